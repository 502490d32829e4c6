"""The buyer of a sponsored plan: the cheapest way to give each sender its activation, energy and bandwidth.

Senders are prepared in rounds, each of which is used before the next is bought.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from statistics import median_low

from tronplan.keys.wallet import Wallet
from tronplan.ledger.resources import delegatable_sun, slot_of, units_of
from tronplan.market.bulk import receivers_per_second
from tronplan.market.lender import lenders
from tronplan.market.market import Market
from tronplan.market.provider import Answer
from tronplan.market.spread import spread
from tronplan.market.stake import DELEGATION_BYTES, StakeProvider
from tronplan.model.intent import Intent
from tronplan.model.market import Choice, Need, Purchase
from tronplan.model.plan import Failure, Funding
from tronplan.node.fork import Fork
from tronplan.planner.purchases import RentalPlan
from tronplan.planner.senders import Measured, Sender, first_round
from tronplan.planner.shortfall import Shortfall, Stock, steps_within_an_hour
from tronplan.simulation import funding
from tronplan.simulation.lending import can_lend, stake_to_lend
from tronplan.simulation.loans import StakeLoan
from tronplan.simulation.script import Script, SimulatedPass
from tronplan.simulation.sending import signature_count
from tronplan.tron import wire_pb2
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX, TRX, trx_text
from tronplan.tron.transaction import RESOURCES, Resource

MAX_ROUND_STEPS = 1_000
ROUND_SECONDS = 60  # What the sellers cannot take in this time waits for the next round.

_LENDING = wire_pb2.DelegateResourceContract | wire_pb2.UnDelegateResourceContract

Senders = dict[Address, Sender]


def round_steps(intent: Intent) -> int:
    """So many are sent within a rental's shortest term."""
    return 1 if intent.resource_strategy == "per_step" else min(MAX_ROUND_STEPS, steps_within_an_hour(intent))


def short_of_trx(sponsor: Address, lacking_sun: int) -> Failure | None:
    if not lacking_sun:
        return None
    message = f"The sponsor {sponsor} lacks {trx_text(lacking_sun)} to activate the senders and pay what they burn."
    return Failure(error="INSUFFICIENT_BALANCE", message=message, remedy=f"Add {trx_text(lacking_sun)} to {sponsor}.")


class Sponsor:
    def __init__(
        self,
        market: Market,
        intent: Intent,
        script: Script,
        fork: Fork,
        wallet: Wallet | None,
        exclude: frozenset[str] = frozenset(),
        loans_out: Iterable[StakeLoan] = (),
    ) -> None:
        self._loans_out = Counter(loan.signer for loan in loans_out)
        self._market, self._intent, self._script, self._fork, self._wallet = market, intent, script, fork, wallet
        self._chain, self._exclude = fork.chain, exclude
        self._stakers = {name: each for name, each in market.providers.items() if isinstance(each, StakeProvider)}
        self._asked: dict[tuple[Resource, int], list[Answer]] = {}

    async def choose_rentals(self, measured: SimulatedPass, *, bare: bool = False, rounds: int = -1) -> RentalPlan:
        """For the steps that pass. If `bare`, with no staked or rented resource to count on."""
        script, fork = self._script, self._fork
        numbered = enumerate(zip(measured.steps, measured.forecasts, strict=False), script.first_number)
        delegatees = {n: Address(o.receiver_address) for n, o in measured.operations.items() if isinstance(o, _LENDING)}
        steps = [
            Measured(n, s, f, s.sender or script.sender, delegatees.get(n)) for n, (s, f) in numbered if f.bandwidth
        ]
        steps = [each for each in steps if not each.forecast.failure]
        accounts = {script.sender, *(each.sender for each in steps), *(each.staker for each in self._stakers.values())}
        senders = await fork.evaluate(lambda: {each: Sender.of(fork, each, bare=bare) for each in accounts})
        exclude = self._exclude.union(self._stakers if bare else ())
        chosen = RentalPlan(round_steps(self._intent), lenders(self._market), exclude)
        while steps and rounds:
            count = await self._prepare(chosen, list(first_round(steps, chosen.steps_per_rental)), senders)
            chosen.prepared_steps = steps[count - 1].number - script.first_number + 1
            steps, rounds = steps[count:], rounds - 1
        return chosen

    async def _prepare(self, chosen: RentalPlan, steps: Sequence[Measured], senders: Senders) -> int:
        """Adds one round to `chosen`, and leaves `senders` as it does. Returns how many of the steps it is for."""
        own = {each.sender: senders[each.sender] for each in steps}
        for sender in own.values():
            sender.steps = []
        for each in steps:
            own[each.sender].steps.append(each)
        lacks = {address: sender.shortfalls(self._chain) for address, sender in own.items()}
        burning = {address: sender.spent(self._chain)[1] for address, sender in own.items()}
        for resource in RESOURCES if self._intent.resource_strategy != "no_resources" else ():
            wanted = {address: short[resource] for address, short in lacks.items() if resource in short}
            choices = await self._choose(chosen, resource, wanted, senders, burning) if wanted else {}
            served = sum(not choice.later for choice in choices.values())
            if resource == "energy" and 0 < served < len(choices):  # Nothing has been added yet.
                first_later = own[list(choices)[served]].steps[0]
                return await self._prepare(chosen, steps[: steps.index(first_later)], senders)
            for address, choice in choices.items():
                self._add(chosen, choice, own[address], steps[0].number)
                chosen.burned_energy += choice.uncovered if resource == "energy" and not choice.later else 0
        for address, sender in own.items():
            senders[address], lacking_sun, burn_sun = sender.spent(self._chain)
            chosen.burn_sun += burn_sun
            if address != self._script.sender:
                chosen.burn_only_funding_sun += self._fee_sun(sender, burning[address])
                self._fund(chosen, address, sender, lacking_sun, steps[0].number)
        for each in steps:
            for change in (c for c in each.forecast.changes if c.asset == TRX and c.holder != each.sender):
                if receiver := senders.get(change.holder):
                    receiver.exists, receiver.balance_sun = True, receiver.balance_sun + change.delta
            if each.delegatee in senders and each.forecast.stake:
                for resource, sun in each.forecast.stake.delegated_sun.items():
                    senders[each.delegatee].delegated(resource, units_of(sun, self._fork.pool(resource)))
        return len(steps)

    async def _choose(
        self,
        chosen: RentalPlan,
        resource: Resource,
        wanted: Mapping[Address, Shortfall],
        senders: Senders,
        burning: Mapping[Address, int],
    ) -> dict[Address, Choice]:
        """`burning` is the TRX that each would have to be given if nothing were rented."""
        needs = [Need(resource=resource, amount=short.amount, receiver=address) for address, short in wanted.items()]
        usual = median_low(need.amount for need in needs)
        if (key := (resource, usual.bit_length())) not in self._asked:
            self._asked[key] = await self._market.quote(next(need for need in needs if need.amount == usual))
        taken = Counter[str]()
        for purchase in (each.purchase for each in chosen.rentals if each.purchase.resource == resource):
            taken[purchase.provider] += purchase.amount
        answers = [self._with_stake(answer, resource, wanted, senders) for answer in self._asked[key]]
        answers = [_less(each, taken[each.provider], chosen.committed_sun[each.provider]) for each in answers]
        if resource == "energy" and not any(answer.quote for answer in answers):
            chosen.unpriced_sun += sum(short.burn_sun for short in wanted.values())
        sending_sun = funding.FUNDING_BYTES * self._chain.byte_price_sun
        # TRX for an account that is activated anyway travels for nothing.
        is_sent = {each: senders[each].exists and burning[each] > 0 for each in wanted}
        prices = [
            Fraction(short.burn_sun + sending_sun * is_sent[each], short.amount) for each, short in wanted.items()
        ]
        rates = {name: receivers_per_second(provider, resource) for name, provider in self._market.providers.items()}
        choices = await asyncio.to_thread(
            spread, needs, answers, prices, exclude=chosen.exclude, rates=rates, within_seconds=ROUND_SECONDS
        )
        return dict(zip(wanted, choices, strict=True))

    def _with_stake(
        self, answer: Answer, resource: Resource, wanted: Mapping[Address, Shortfall], senders: Senders
    ) -> Answer:
        """A staker's quote is for one loan. This is for as many as there are receivers."""
        if (provider := self._stakers.get(answer.provider)) is None or answer.quote is None:
            return answer
        fork, staker, account = self._fork, senders[provider.staker], self._fork.account(provider.staker)
        if account is None or provider.staker in wanted or not can_lend(fork, self._script.names.signers, provider):
            return replace(answer, status="not_offered", quote=None)
        pool, all_bytes = fork.pool(resource), 2 * DELEGATION_BYTES * len(wanted)
        free_sun = delegatable_sun(account.meter(resource), pool, slot_of(fork.head.time_ms))
        # Each loan is a thousandth more than its need, and is rounded up to a whole TRX.
        available = units_of(max(0, free_sun - (len(wanted) + 1) * SUN_PER_TRX), pool) * 1000 // 1001
        available -= sum(each.demand.energy for each in staker.steps) if resource == "energy" else all_bytes
        stock = Stock.of(fork, provider.staker)
        covered = max(0, stock.staked_bandwidth) // DELEGATION_BYTES + stock.free_bandwidth // DELEGATION_BYTES

        def cost_sun(transactions: int) -> int:
            fee_sun = self._chain["getMultiSignFee"] * (self._signature_count(provider) > 1)
            burned_bytes = max(0, transactions - covered) * DELEGATION_BYTES
            return transactions * fee_sun + burned_bytes * self._chain.byte_price_sun

        owed = self._loans_out[provider.staker]  # The TRX for those returns is not spent on further loans.
        flat_sun = (cost_sun(owed + 2 * len(wanted)) - cost_sun(owed)) // len(wanted)
        spare_sun = staker.balance_sun - cost_sun(owed)
        if provider.staker == self._script.sender:
            spare_sun -= sum(self._fee_sun(senders[each], 0) for each in wanted)
        quote = replace(answer.quote, flat_sun=flat_sun, available=max(0, available))
        return replace(answer, quote=quote, balance_sun=max(0, spare_sun))

    def _add(self, chosen: RentalPlan, choice: Choice, sender: Sender, before_step: int) -> None:
        chosen.missed += [choice.missed] if choice.missed else []
        for purchase in (choice.later,) if choice.later else choice.purchases:
            chosen.add([purchase], sender.steps[0].number, explicit=False)
            sender.stock = sender.stock.plus([(purchase.resource, purchase.amount)])
            if provider := self._stakers.get(purchase.provider):
                chosen.loans.setdefault(before_step, []).append(self._loan(provider, purchase))

    def _loan(self, provider: StakeProvider, purchase: Purchase) -> StakeLoan:
        stake_sun = stake_to_lend(purchase.amount, self._fork.pool(purchase.resource), 2**62)
        terms = provider.staker, provider.permission_id, purchase.receiver, purchase.resource, stake_sun
        return StakeLoan(*terms, signature_count=self._signature_count(provider))

    def _signature_count(self, provider: StakeProvider) -> int:
        return signature_count(self._fork, self._script.names.signers, provider.staker, provider.permission_id)

    def _fund(self, chosen: RentalPlan, address: Address, sender: Sender, amount_sun: int, before_step: int) -> None:
        if sender.exists and not amount_sun:
            return
        chosen.burn_sun += self._fee_sun(sender, amount_sun)
        needed = Funding(
            receiver=address, step=sender.steps[0].number, amount_sun=amount_sun, activates=not sender.exists
        )
        sponsor, account = self._script.sender, self._fork.account(self._script.sender)
        if not amount_sun and self._wallet and self._wallet.cannot_sign(account, [funding.operation(sponsor, needed)]):
            needed = needed.model_copy(update={"amount_sun": 1})  # Its permission may allow only transfers.
        chosen.fundings.setdefault(before_step, []).append(needed)

    def _fee_sun(self, sender: Sender, amount_sun: int) -> int:
        """About what it costs to fund it, if the sponsor burns for the bandwidth."""
        if not sender.exists:
            return self._chain["getCreateNewAccountFeeInSystemContract"] + self._chain["getCreateAccountFee"]
        return funding.FUNDING_BYTES * self._chain.byte_price_sun if amount_sun else 0


def _less(answer: Answer, units: int, sun: int) -> Answer:
    """What earlier rounds leave of its stock, and of our balance there."""
    if answer.quote is None:
        return answer
    first, *others = (
        size if size.available is None else replace(size, available=max(0, size.available - units))
        for size in answer.quote.sizes
    )
    balance_sun = None if answer.balance_sun is None else max(0, answer.balance_sun - sun)
    return replace(answer, quote=replace(first, other_sizes=tuple(others)), balance_sun=balance_sun)
