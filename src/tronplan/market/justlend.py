"""JustLend's energy rental, a contract that needs no account. The engine calls it through its outbox."""

import asyncio
from dataclasses import dataclass
from fractions import Fraction

from tronplan.errors import NodeUnavailable
from tronplan.ledger.accounts import Meter, Pool
from tronplan.ledger.resources import stake_for
from tronplan.market.lender import Lender
from tronplan.market.market import Market
from tronplan.market.provider import NotOffered, ProviderError, Quote
from tronplan.model.market import HOUR_SECONDS, Need, OrderRequest
from tronplan.node import decode
from tronplan.node.api import Call, Node
from tronplan.tron.abi import selector, word_at, words
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.amounts import SUN_PER_TRX, ceil_div, trx_text
from tronplan.tron.chain import BLOCK_MS, Receipt
from tronplan.tron.transaction import Operation, call
from tronplan.tron.trc20 import event_id

KIND = "justlend"
NETWORKS = ("mainnet", "sandbox")  # It is at the same address on both.
CONTRACT = Address.parse("TU2MJ5Veik1LRAgjeSzEdvmDYx7mefJZvd")
IMPLEMENTATION = Address.parse("TNoHbPuBQrVanVf9qxUsSvHdB2eDkeDAKD")

# As on mainnet. A return cannot be tried before its rent, and our TVM lacks the opcodes of both.
RENT_ENERGY, FIRST_RENT_ENERGY, RETURN_ENERGY = 69_306, 84_306, 74_135
# Enough for either call if the owner stops paying its share. No more, since a return's limit is charged as if used.
LIMIT_ENERGY = 100_000
WORTHWHILE_ENERGY = 60_000  # From here it has beaten burning at every rate on record.
SPARE_SECONDS = 6 * HOUR_SECONDS  # Of rent beyond the run's term, before anyone may liquidate.
NO_POSITION = "no enough rental resource"  # In the revert of a return.

_ONE, _ENERGY, _DAY_SECONDS = 10**18, 1, 24 * HOUR_SECONDS
_USUAL_FEES_ENERGY, _USUAL_FEES_BYTES = (FIRST_RENT_ENERGY + RETURN_ENERGY) // 10, 761
_RETURNED = event_id(f"ReturnResource(address,address{',uint256' * 7})")


@dataclass(frozen=True)
class Terms:
    """The market's settings, and what one wallet has there. Rates are per second, and they and ratios are in 10^-18."""

    rate: int
    stable_rate: int
    least_reserve_sun: int
    reserve_ratio: int
    usage_ratio: int
    threshold_seconds: int
    free_sun: int
    position_sun: int
    is_first_rent: bool

    def call_energy(self, *, back: bool) -> int:
        return RETURN_ENERGY if back else FIRST_RENT_ENERGY if self.is_first_rent else RENT_ENERGY

    def deposit_sun(self, stake_sun: int, seconds: int) -> int:
        """With this, nobody can liquidate the position for so long."""
        seconds += _DAY_SECONDS + self.threshold_seconds
        reserve_sun = max(self.least_reserve_sun, stake_sun * self.reserve_ratio // _ONE)
        return stake_sun * max(self.rate, self.stable_rate) * seconds // _ONE + reserve_sun + 1

    def charge_sun(self, stake_sun: int, held_seconds: int, meter: Meter, pool: Pool) -> int:
        """What a return keeps of the deposit. `meter` is the receiver's: all its usage is shared over all its stake."""
        spent_sun, all_sun = int(meter.usage * pool.weight_trx / pool.limit * SUN_PER_TRX), meter.usable_stake_sun
        used_sun = stake_sun - (int(stake_sun * ((all_sun - spent_sun) / all_sun)) if spent_sun < all_sun else 0)
        restore_seconds = meter.window_millislots // 1000 * BLOCK_MS // 1000
        usage_sun = (used_sun * restore_seconds * self.usage_ratio // _ONE + stake_sun * 3) * self.rate // _ONE
        return usage_sun + (stake_sun * self.rate * held_seconds + _ONE // 2) // _ONE

    def full_charge_sun(self, stake_sun: int, held_seconds: int = 0) -> int:
        """If all the energy is used."""
        return self.charge_sun(stake_sun, held_seconds, Meter(), Pool(1, 1))

    def ample_deposit_sun(self, stake_sun: int, term_seconds: int) -> int:
        return ceil_div(self.deposit_sun(stake_sun, term_seconds + SPARE_SECONDS), SUN_PER_TRX) * SUN_PER_TRX


@dataclass(frozen=True, kw_only=True)
class MarketQuote(Quote):
    terms: Terms


@dataclass
class JustLend(Lender):
    contract: Address = CONTRACT
    implementation: Address = IMPLEMENTATION

    async def quote(self, need: Need) -> Quote:
        if need.resource != "energy":
            raise NotOffered("it rents only energy")
        try:
            resources, parameters = await asyncio.gather(self.node.resources(self.contract), self.node.parameters())
            if not resources:
                raise NotOffered(f"this chain has no market at {self.contract}")
            pool = decode.pools(resources)["energy"]
            stake_sun = stake_for(max(1, need.amount), pool)
            terms = await self.terms(need.receiver or ZERO_ADDRESS, stake_sun)
        except NodeUnavailable as error:
            raise ProviderError(error.message) from None
        fees_sun = _USUAL_FEES_ENERGY * parameters["getEnergyFee"] + _USUAL_FEES_BYTES * parameters["getTransactionFee"]
        deposit = trx_text(terms.ample_deposit_sun(stake_sun, need.duration_seconds))
        return MarketQuote(
            price_sun=Fraction(terms.full_charge_sun(stake_sun), max(1, need.amount)),
            flat_sun=fees_sun,
            duration_seconds=need.duration_seconds,
            available=max(0, terms.free_sun // SUN_PER_TRX - 1) * pool.limit // pool.weight_trx,
            note=f"returned after each run; it takes a deposit of {deposit} from the wallet meanwhile",
            terms=terms,
        )

    async def terms(self, wallet: Address, stake_sun: int) -> Terms:
        """In one request. Raises ProviderError unless it is the known market and is renting."""
        views = [
            _data("implementation"),
            _data("rentPaused", _ENERGY),
            _data("_rentalRate", stake_sun, _ENERGY),
            _data("_stableRate", _ENERGY),
            *map(_data, ("minFee", "feeRatio", "usageChargeRatio", "liquidateThreshold")),
            _data("maxRentableOfType", _ENERGY),
            _position(wallet),
        ]
        ends = {"from": f"0x{wallet[1:].hex()}", "to": f"0x{self.contract[1:].hex()}"}
        results = await self.node.rpc([("eth_call", [ends | {"data": f"0x{data.hex()}"}, "latest"]) for data in views])
        *settings, position = (bytes.fromhex(result[2:]) for result in results)
        code, is_paused, rate, stable, reserve, ratio, usage, threshold, free = (word_at(each, 0) for each in settings)
        if (found := Address.from_word(code)) != self.implementation:
            raise ProviderError(f"its code has been replaced by {found}, whose rules tronplan does not know")
        if is_paused:
            raise NotOffered("it has paused renting")
        held_sun, is_first = word_at(position, 0), not word_at(position, 2)
        return Terms(rate, stable, reserve, ratio, usage, threshold, free, held_sun, is_first)

    async def prepare(self, request: OrderRequest) -> dict[str, str]:
        return {}


def is_on(market: Market) -> bool:
    return any(isinstance(provider, JustLend) for provider in market.providers.values())


def rent(contract: Address, wallet: Address, stake_sun: int, deposit_sun: int) -> Operation:
    data = selector("rentResource(address,uint256,uint256)") + words(wallet.word, stake_sun, _ENERGY)
    return call(wallet, contract, data, deposit_sun)


def give_back(contract: Address, wallet: Address, stake_sun: int) -> Operation:
    data = selector("returnResource(address,uint256,uint256)") + words(wallet.word, stake_sun, _ENERGY)
    return call(wallet, contract, data, 0)


async def position_sun(node: Node, contract: Address, wallet: Address) -> int | None:
    """The stake that the wallet has rented for itself. None if the contract does not say."""
    answer = await node.dry_run(Call(wallet, contract, _position(wallet)))
    return word_at(answer.output, 0) if answer.outcome == "success" and answer.output else None


def refund_sun(receipt: Receipt, contract: Address) -> int:
    return sum(word_at(log.data, 3) for log in receipt.logs if (log.address, *log.topics[:1]) == (contract, _RETURNED))


def _position(wallet: Address) -> bytes:
    return selector("rentals(address,address,uint256)") + words(wallet.word, wallet.word, _ENERGY)


def _data(name: str, *numbers: int) -> bytes:
    return selector(f"{name}({','.join(['uint256'] * len(numbers))})") + words(*numbers)
