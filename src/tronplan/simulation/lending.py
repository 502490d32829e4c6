"""Rentals from the user's own stake. Each costs what its transactions burn, which depends on the ones before it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tronplan.ledger.accounts import Pool
from tronplan.ledger.billing import Payer
from tronplan.ledger.resources import bandwidth_left, delegatable_sun, free_bandwidth_left, stake_for
from tronplan.ledger.world import World
from tronplan.market.market import Market
from tronplan.market.provider import Answer
from tronplan.market.stake import DELEGATION_BYTES, StakeProvider
from tronplan.model.market import Need, Purchase
from tronplan.model.plan import Forecast
from tronplan.node.fork import Fork
from tronplan.tron import transaction
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX, TRX, trx_text
from tronplan.tron.chain import Block
from tronplan.tron.transaction import Resource, Transaction


@dataclass(frozen=True)
class Loan:
    staker: Address
    permission_id: int
    receiver: Address
    resource: Resource
    stake_sun: int

    def as_transaction(self, head: Block, *, back: bool) -> Transaction:
        """The delegation or its return, as large as it will be sent."""
        build = transaction.undelegate if back else transaction.delegate
        return Transaction.build(
            build(self.staker, self.receiver, self.resource, self.stake_sun),
            reference_block_id=head.id,
            expiration_ms=head.time_ms,
            timestamp_ms=head.time_ms,
            permission_id=self.permission_id,
        )


def stake_to_lend(amount: int, pool: Pool, free_sun: int) -> int:
    """A thousandth more than `amount` takes, since the network's ratio may slip before the last step."""
    return min(stake_for(amount + amount // 1000, pool), free_sun)


class Lending:
    """The stakers' accounts as the orders so far leave them. A plan and its run choose by it, and so choose alike."""

    def __init__(self, fork: Fork, market: Market, out: Iterable[Loan] = ()) -> None:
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
        return [self._priced(need, answer, committed_sun.get(answer.provider, 0)) for answer in answers]

    def lend(self, purchase: Purchase) -> Loan | None:
        """None for an order from any other provider."""
        if (provider := self._providers.get(purchase.provider)) is None:
            return None
        loan = self._loan(provider, purchase.receiver, purchase.resource, purchase.amount)
        self._world.balances[loan.staker] = self._world.balance(loan.staker) - self._delegate(self._world, loan)
        self._owe_return(loan)
        return loan

    def note_payments(self, forecasts: Iterable[Forecast]) -> None:
        """A staker that these steps pay can burn that TRX afterwards."""
        for forecast in forecasts if self._providers else ():
            self._received_sun.update({each.holder: each.delta for each in forecast.changes if each.asset == TRX})

    def _priced(self, need: Need, answer: Answer, committed_sun: int) -> Answer:
        provider = self._providers.get(answer.provider)
        if provider is None or answer.quote is None or need.receiver is None:
            return answer
        staker, pool = provider.staker, self._fork.pool(need.resource)
        available = max(0, self._free_sun(staker, need.resource) // SUN_PER_TRX - 1) * pool.limit // pool.weight_trx
        loan = self._loan(provider, need.receiver, need.resource, min(need.amount, available))
        owed, layer = self._return_bytes.get(staker, []), World(self._world)
        owed_sun = self._returns_sun(layer, staker, owed)
        sizes = [*owed, loan.as_transaction(self._fork.head, back=True).billed_bytes]
        flat_sun = max(0, self._delegate(layer, loan) + self._returns_sun(layer, staker, sizes) - owed_sun)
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
        return Loan(provider.staker, provider.permission_id, receiver, resource, stake_sun)

    def _owe_return(self, loan: Loan) -> None:
        size = loan.as_transaction(self._fork.head, back=True).billed_bytes
        self._return_bytes.setdefault(loan.staker, []).append(size)

    def _payer(self, world: World, staker: Address) -> Payer:
        return Payer(world, staker, self._fork.head.time_ms, self._fork.chain)

    def _free_sun(self, staker: Address, resource: Resource) -> int:
        payer = self._payer(self._world, staker)
        meter = payer.account.meter(resource)
        if resource == "bandwidth":  # The delegation's own bytes need stake too.
            meter = replace(meter, usage=meter.usage + DELEGATION_BYTES, used_at_slot=payer.slot)
        return delegatable_sun(meter, self._fork.pool(resource), payer.slot)

    def _delegate(self, world: World, loan: Loan) -> int:
        payer = self._payer(world, loan.staker)
        size = loan.as_transaction(self._fork.head, back=False).billed_bytes
        burn_sun, account = payer.use_bandwidth(size, activates=False).fee_sun, payer.account
        meter = account.meter(loan.resource)
        meter = replace(meter, staked_sun=meter.staked_sun - loan.stake_sun)
        world.accounts[loan.staker] = account.with_meter(loan.resource, meter)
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
