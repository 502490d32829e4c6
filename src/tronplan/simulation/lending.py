"""Prices loans. Each costs what its transactions burn, which depends on the ones before it, and what a market keeps."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

from tronplan.ledger.accounts import Pool
from tronplan.ledger.billing import Payer
from tronplan.ledger.resources import bandwidth_left, delegatable_sun, free_bandwidth_left, stake_for
from tronplan.ledger.world import World
from tronplan.market.justlend import JustLend, MarketQuote
from tronplan.market.market import Market
from tronplan.market.provider import Answer
from tronplan.market.stake import DELEGATION_BYTES, StakeProvider
from tronplan.model.market import Deposit, Need, Purchase
from tronplan.model.plan import Forecast
from tronplan.model.quorum import fewest
from tronplan.node.fork import Fork
from tronplan.simulation.loans import Loan, MarketLoan, StakeLoan, call_fees_sun, kept_for_return_sun
from tronplan.simulation.sending import Signers, signature_count
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX, TRX, trx_text
from tronplan.tron.transaction import Resource


@dataclass(frozen=True)
class Borrower:
    """What decides whether the sender can put down a deposit."""

    permission_id: int
    forecasts: Sequence[Forecast]  # Of all that it will send while the deposit is out.
    run_seconds: int
    sends_all_trx: bool
    is_behind_others: bool = False  # So a position that it has now is theirs, and is closed before its turn.
    signers: Signers = field(default_factory=dict)

    def needs_sun(self, payer: Payer, rented_energy: int) -> int:
        """The most TRX that its steps are ever down by, should all their bandwidth be burned."""
        chain, down_sun, most_sun = payer.chain, 0, 0
        for forecast in self.forecasts:
            demand, route = forecast.demand, forecast.route
            down_sun += demand.flat_fee_sun + demand.bandwidth * chain.byte_price_sun
            change_sun = sum(c.delta for c in forecast.changes if (c.holder, c.asset) == (payer.address, TRX))
            most_sun = max(most_sun, down_sun + (route.most_in if route and change_sun < 0 else max(0, -change_sun)))
            down_sun -= change_sun
        energy = sum(each.demand.energy for each in self.forecasts) - payer.staked_energy(payer.account) - rented_energy
        return most_sun + max(0, energy) * chain.energy_price_sun


def stake_to_lend(amount: int, pool: Pool, free_sun: int) -> int:
    """A thousandth more than `amount` takes, since the network's ratio may slip before the last step."""
    return min(stake_for(amount + amount // 1000, pool), free_sun)


def can_lend(fork: Fork, signers: Signers, provider: StakeProvider) -> bool:
    """Whether the keys here weigh enough for the staker."""
    signer = provider.staker, provider.permission_id
    here, permission = signers.get(signer), fork.permission(*signer)
    return here is None or bool(permission and fewest(permission.weights, permission.threshold, here))


class Lending:
    """The lenders' accounts as the orders so far leave them. A plan and its run choose by it, and so choose alike."""

    def __init__(self, fork: Fork, market: Market, borrower: Borrower, out: Iterable[Loan] = ()) -> None:
        self._borrower = borrower
        self._markets = {name: each for name, each in market.providers.items() if isinstance(each, JustLend)}
        self._offered: dict[str, tuple[MarketLoan, Deposit]] = {}
        self._has_position = False
        self._fork, self._world = fork, World(fork)
        self._providers = {name: each for name, each in market.providers.items() if isinstance(each, StakeProvider)}
        self._return_bytes: dict[Address, list[int]] = {}
        for loan in out:
            self._owe_return(loan)
        self._received_sun: Counter[Address] = Counter()

    async def priced(self, need: Need, answers: Sequence[Answer], committed_sun: Mapping[str, int]) -> list[Answer]:
        """The answers, with each staker's stock, price and funds as they are for this next order."""
        stakers = [self._providers[a.provider].staker for a in answers if a.quote and a.provider in self._providers]
        if stakers:
            await self._fork.evaluate(lambda: [self._fork.account(staker) for staker in stakers])
        if any(isinstance(answer.quote, MarketQuote) for answer in answers):
            asked = answers
            answers = await self._fork.evaluate(lambda: [self._priced_at_market(need, answer) for answer in asked])
        return [self._priced(need, answer, committed_sun.get(answer.provider, 0)) for answer in answers]

    def lend(self, purchase: Purchase) -> tuple[Purchase, Loan | None]:
        """The purchase with its deposit, if it takes one. No loan for an order from a seller."""
        if purchase.provider in self._offered:
            self._has_position, (position, deposit) = True, self._offered[purchase.provider]
            return purchase.model_copy(update={"deposit": deposit}), position
        if (provider := self._providers.get(purchase.provider)) is None:
            return purchase, None
        loan = self._loan(provider, purchase.receiver, purchase.resource, purchase.amount)
        self._world.balances[loan.signer] = self._world.balance(loan.signer) - self._delegate(self._world, loan)
        self._owe_return(loan)
        return purchase, loan

    def note_payments(self, forecasts: Iterable[Forecast]) -> None:
        """A staker that these steps pay can burn that TRX afterwards."""
        for forecast in forecasts if self._providers else ():
            self._received_sun.update({each.holder: each.delta for each in forecast.changes if each.asset == TRX})

    def _priced_at_market(self, need: Need, answer: Answer) -> Answer:
        """It is for the whole need and once in a run, since a wallet's rentals there merge into one position."""
        quote, wallet, borrower, chain = answer.quote, need.receiver, self._borrower, self._fork.chain
        if not isinstance(quote, MarketQuote) or wallet is None:
            return answer
        if self._has_position or borrower.sends_all_trx:  # The refund would come after "all" has left.
            return replace(answer, quote=replace(quote, available=0))
        terms, contract = quote.terms, self._markets[answer.provider].contract
        stake_sun = stake_to_lend(need.amount, self._fork.pool("energy"), terms.free_sun)
        seconds = borrower.run_seconds
        deposit_sun = terms.ample_deposit_sun(stake_sun, max(need.duration_seconds, 2 * seconds))  # A run may be slow.
        loan = MarketLoan(
            wallet, borrower.permission_id, wallet, "energy", stake_sun, contract, deposit_sun, terms, seconds
        )
        rent_sun, return_sun = call_fees_sun(World(self._fork), self._fork.head, chain, wallet, contract, terms)
        charge_sun = terms.full_charge_sun(stake_sun, seconds)
        deposit = Deposit(
            contract=contract,
            stake_sun=stake_sun,
            sun=deposit_sun,
            full_charge_sun=charge_sun,
            rent_fee_sun=rent_sun,
            held_seconds=seconds,
        )
        self._offered[answer.provider] = loan, deposit
        quote = replace(
            quote,
            price_sun=Fraction(charge_sun, need.amount),
            flat_sun=rent_sun + return_sun,
            minimum=need.amount,
            minimum_deposit_sun=deposit_sun,
        )
        payer = self._payer(World(self._fork), wallet)
        spare_sun = payer.balance_sun - borrower.needs_sun(payer, need.amount) - rent_sun - kept_for_return_sun(chain)
        obstacle = None
        if (wallet, borrower.permission_id) in borrower.signers:
            obstacle = "a wallet with `signers` does not rent there"
        elif terms.position_sun and not borrower.is_behind_others:
            obstacle = "the wallet has a rental there already, with which another would merge"
        elif spare_sun < deposit_sun:
            obstacle = f"it comes from the wallet, which lacks {trx_text(deposit_sun - spare_sun)} for that"
        return replace(answer, quote=quote, account="no_key" if obstacle else "open", note=obstacle)

    def _priced(self, need: Need, answer: Answer, committed_sun: int) -> Answer:
        provider = self._providers.get(answer.provider)
        if provider is None or answer.quote is None or need.receiver is None:
            return answer
        staker, pool = provider.staker, self._fork.pool(need.resource)
        if not can_lend(self._fork, self._borrower.signers, provider):
            return replace(answer, account="no_key", note=f"the keys here are too few to sign for {staker}")
        available = max(0, self._free_sun(staker, need.resource) // SUN_PER_TRX - 1) * pool.limit // pool.weight_trx
        loan = self._loan(provider, need.receiver, need.resource, min(need.amount, available))
        owed, layer = self._return_bytes.get(staker, []), World(self._world)
        owed_sun = self._returns_sun(layer, staker, owed)
        sizes = [*owed, loan.as_transaction(self._fork.head, back=True).billed_bytes]
        flat_sun = max(0, self._delegate(layer, loan) + self._returns_sun(layer, staker, sizes) - owed_sun)
        flat_sun += 2 * self._fork.chain["getMultiSignFee"] * (loan.signature_count > 1)
        spare_sun = max(0, self._world.balance(staker) + self._received_sun[staker] - owed_sun)
        note = f"{staker} has only {trx_text(spare_sun)} for the bandwidth of a delegation and its return"
        return replace(
            answer,
            quote=replace(answer.quote, flat_sun=flat_sun, available=available),
            balance_sun=spare_sun + committed_sun,  # The choice takes off what is committed, as is done here already.
            note=answer.note or (note if spare_sun < flat_sun else None),
        )

    def _loan(self, provider: StakeProvider, receiver: Address, resource: Resource, amount: int) -> Loan:
        stake_sun = stake_to_lend(amount, self._fork.pool(resource), self._free_sun(provider.staker, resource))
        signer = provider.staker, provider.permission_id
        count = signature_count(self._fork, self._borrower.signers, *signer)
        return StakeLoan(*signer, receiver, resource, stake_sun, signature_count=count)

    def _owe_return(self, loan: Loan) -> None:
        size = loan.as_transaction(self._fork.head, back=True).billed_bytes
        self._return_bytes.setdefault(loan.signer, []).append(size)

    def _payer(self, world: World, staker: Address) -> Payer:
        return Payer(world, staker, self._fork.head.time_ms, self._fork.chain)

    def _free_sun(self, staker: Address, resource: Resource) -> int:
        payer = self._payer(self._world, staker)
        meter = payer.account.meter(resource)
        if resource == "bandwidth":  # The delegation's own bytes need stake too.
            meter = replace(meter, usage=meter.usage + DELEGATION_BYTES, used_at_slot=payer.slot)
        return delegatable_sun(meter, self._fork.pool(resource), payer.slot)

    def _delegate(self, world: World, loan: Loan) -> int:
        payer = self._payer(world, loan.signer)
        size = loan.as_transaction(self._fork.head, back=False).billed_bytes
        burn_sun, account = payer.use_bandwidth(size, activates=False).fee_sun, payer.account
        meter = account.meter(loan.resource)
        meter = replace(meter, staked_sun=meter.staked_sun - loan.stake_sun)
        world.accounts[loan.signer] = account.with_meter(loan.resource, meter)
        return burn_sun

    def _returns_sun(self, world: World, staker: Address, sizes: Sequence[int]) -> int:
        """Stake comes back with its usage, so it pays for none of the later returns."""
        payer, chain = self._payer(world, staker), self._fork.chain
        staked = bandwidth_left(payer.account, world.pool("bandwidth"), chain, payer.slot)
        free, burned = free_bandwidth_left(payer.account, chain, payer.slot), 0
        for size in sizes:
            if size <= staked:
                staked -= size
            elif size <= free:
                free -= size
            else:
                burned += size
        return burned * chain.byte_price_sun
