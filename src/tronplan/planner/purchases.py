"""The one buyer: what to rent, for a plan and again for its run. First what steps ask for, then what beats burning."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tronplan.ledger.resources import units_of
from tronplan.market import justlend
from tronplan.market.choice import choose
from tronplan.market.lender import lenders
from tronplan.market.market import Market
from tronplan.market.provider import Answer
from tronplan.market.stake import StakeProvider
from tronplan.model.intent import Intent
from tronplan.model.market import MissedSaving, Need, Purchase
from tronplan.model.plan import Failure, Forecast, Funding, PlannedRental
from tronplan.node.fork import Fork
from tronplan.planner.shortfall import Gains, Shortfall, Stock, run_seconds, steps_within_an_hour, term_seconds, use
from tronplan.simulation.lending import Borrower, Lending
from tronplan.simulation.loans import Loan
from tronplan.simulation.script import Script, SimulatedPass, Supply
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, trx_text
from tronplan.tron.transaction import Resource

Quotes = dict[tuple[object, ...], "asyncio.Task[list[Answer]]"]  # By what was asked.


@dataclass
class RentalPlan:
    """What the buyer has chosen so far."""

    steps_per_rental: int
    lenders: frozenset[str]
    exclude: frozenset[str] = frozenset()  # Providers not to rent from.
    rentals: list[PlannedRental] = field(default_factory=list)
    loans: dict[int, list[Loan]] = field(default_factory=dict)  # The lenders' rentals, by the step that they precede.
    fundings: dict[int, list[Funding]] = field(default_factory=dict)  # Likewise, a sponsor's.
    committed_sun: Counter[str] = field(default_factory=Counter)  # By provider.
    burn_sun: int = 0  # For what is not rented.
    prepared_steps: int = 0  # How many of its script's steps a sponsor has seen to.
    burn_only_funding_sun: int = 0  # The fees of a sponsor that rents nothing.
    unpriced_sun: int = 0  # The part of that for which no provider gave a price.
    burned_energy: int = 0
    missed: list[MissedSaving] = field(default_factory=list)
    failure: Failure | None = None

    def add(self, purchases: Sequence[Purchase], step: int, *, explicit: bool) -> None:
        for purchase in purchases:
            self.rentals.append(PlannedRental(purchase=purchase, step=step, explicit=explicit))
            self.committed_sun[purchase.provider] += purchase.total_sun

    @property
    def cost_sun(self) -> int:
        return self.committed_sun.total() + self.burn_sun

    def supply(self, measured: SimulatedPass, sender: Address) -> Supply:
        bought = (rental for rental in self.rentals if rental.purchase.provider not in self.lenders)
        return Supply(measured, deliveries(bought, sender), self.fundings, self.loans)

    def fundings_as_billed(self, billed: SimulatedPass) -> Iterator[Funding]:
        fundings = (funding for each in self.fundings.values() for funding in each)
        for funding, fee_sun in zip(fundings, billed.funding_fees_sun, strict=False):
            yield funding.model_copy(update={"fee_sun": fee_sun})

    def as_billed(self, billed: SimulatedPass) -> Iterator[PlannedRental]:
        """The rentals, each loan at what its own two transactions cost."""
        costs_sun = iter(billed.loan_costs_sun)
        for rental in self.rentals:
            if rental.purchase.provider in self.lenders:
                purchase = rental.purchase.model_copy(update={"total_sun": next(costs_sun)})
                rental = rental.model_copy(update={"purchase": purchase})
            yield rental

    def warnings(self, *, could_use_justlend: bool) -> Iterator[str]:
        for provider in dict.fromkeys(each.provider for each in self.missed):
            own = [each for each in self.missed if each.provider == provider]
            saving_sun, deposit_sun = sum(each.saving_sun for each in own), sum(each.deposit_sun for each in own)
            yield (
                f"This plan burns TRX where renting at {provider} would save {trx_text(saving_sun)}. "
                f"That needs a deposit of {trx_text(deposit_sun)} there ({own[0].reason})."
            )
        if self.unpriced_sun:
            yield (
                f"Energy is burned for {trx_text(self.unpriced_sun)}, because no provider is set up or gave a price. "
                "Renting usually costs much less; `tronplan prices` and `tronplan doctor` show more."
            )
        if could_use_justlend and self.burned_energy >= justlend.WORTHWHILE_ENERGY:
            yield (
                "JustLend rents energy with no account, against a deposit from the wallet, and usually for less than "
                "burning. To switch it on, the operator adds the line `[providers.justlend]` to config.toml."
            )


def deliveries(rentals: Iterable[PlannedRental], sender: Address, first: int = 0) -> Gains:
    """What reaches each step's sender before it, by that step's distance from step `first`."""
    arriving: dict[int, list[tuple[Resource, int]]] = {}
    for rental in (rental for rental in rentals if rental.purchase.receiver == sender or not rental.explicit):
        arriving.setdefault(rental.step - first, []).append((rental.purchase.resource, rental.purchase.amount))
    return arriving


def buy_as_asked(chosen: RentalPlan, need: Need, answers: Sequence[Answer], step: int) -> None:
    """All of it, or else `chosen` gets a failure."""
    choice = choose(need, answers, None, exclude=chosen.exclude | chosen.lenders, committed_sun=chosen.committed_sun)
    chosen.add(choice.purchases, step, explicit=True)
    if choice.purchases:
        return
    causes = "; ".join(f"{answer.provider}: {answer.note}" for answer in answers if answer.note)
    if not causes:
        causes = "none has the stock, the term and the funds" if answers else "none is configured on this network"
    remedy = "Set up and fund a provider; `tronplan doctor` checks them."
    if choice.missed:
        remedy = f"Deposit {trx_text(choice.missed.deposit_sun)} at {choice.missed.provider} and set its key."
    message = f"no provider can rent {need.amount:,} {need.resource} for {need.duration_seconds:,} s ({causes})"
    chosen.failure = Failure(error="NO_PROVIDER", message=message, remedy=remedy, step=step)


class Buyer:
    def __init__(
        self, market: Market, intent: Intent, script: Script, fork: Fork, quotes: Quotes | None = None
    ) -> None:
        self._script = script
        self._market, self._intent, self._fork = market, intent, fork
        self._stock, self._lenders = Stock.of(fork, intent.sender), lenders(market)
        self._asked = {} if quotes is None else quotes

    async def choose_rentals(self, measured: SimulatedPass, *, bare: bool = False) -> RentalPlan:
        """For the steps before the first that failed. If `bare`, with no staked or rented resource to count on."""
        forecasts = measured.forecasts[:-1] if measured.failure else measured.forecasts
        count, strategy = len(self._intent.steps), self._intent.resource_strategy
        borrower = self.borrower(forecasts)
        chosen = await self._shop(borrower, 1 if strategy == "per_step" else count, bare)
        hourly = steps_within_an_hour(self._intent)
        if strategy == "batch_cheapest" and count > hourly and all(rental.explicit for rental in chosen.rentals):
            return await self._shop(borrower, hourly, bare)  # Nobody rents for so long at a price that beats burning.
        return chosen

    def borrower(self, forecasts: Sequence[Forecast]) -> Borrower:
        sends_all_trx = any(step.spends_all and step.asset == TRX for step in self._intent.steps)
        script, seconds = self._script, run_seconds(self._intent, len(forecasts))
        return Borrower(
            script.permission_id, forecasts, seconds, sends_all_trx, script.is_behind_others, script.names.signers
        )

    async def cover(
        self, chosen: RentalPlan, lacking: Mapping[Resource, Shortfall], step: int, lending: Lending
    ) -> list[tuple[Resource, int]]:
        """Rent, before `step`, what is cheaper to rent than to burn. Returns what will arrive."""
        term, gains, committed_sun = term_seconds(self._intent, chosen.steps_per_rental), [], chosen.committed_sun
        needs = [
            Need(resource=resource, amount=shortfall.amount, duration_seconds=term, receiver=self._intent.sender)
            for resource, shortfall in lacking.items()
        ]
        for need, answers in zip(needs, await asyncio.gather(*map(self._answers, needs)), strict=True):
            answers, short = await lending.priced(need, answers, committed_sun), lacking[need.resource]
            choice = choose(need, answers, short.burn_price_sun, exclude=chosen.exclude, committed_sun=committed_sun)
            for purchase, loan in map(lending.lend, choice.purchases):
                chosen.add([purchase], step, explicit=False)
                units = purchase.amount
                if loan:
                    chosen.loans.setdefault(step, []).append(loan)
                    units = units_of(loan.stake_sun, self._fork.pool(loan.resource))
                gains.append((purchase.resource, units))
            chosen.missed += [choice.missed] if choice.missed else []
            chosen.burned_energy += choice.uncovered if need.resource == "energy" else 0
            if need.resource == "energy" and not any(answer.quote for answer in answers):
                chosen.unpriced_sun += short.burn_sun
        return gains

    async def _shop(self, borrower: Borrower, size: int, bare: bool) -> RentalPlan:
        forecasts, stakers = borrower.forecasts, lenders(self._market, StakeProvider)
        chosen = RentalPlan(size, self._lenders, stakers if bare else frozenset())
        for number, (step, forecast) in enumerate(zip(self._intent.steps, forecasts, strict=False), 1):
            if step.rental and forecast.amount:  # One that has run already is forecast as nothing.
                buy_as_asked(chosen, step.rental, await self._answers(step.rental), number)
            if chosen.failure:
                forecasts = forecasts[: number - 1]
                break
        stock = Stock(free_bandwidth=self._stock.free_bandwidth) if bare else self._stock
        asked_for = deliveries(chosen.rentals, self._intent.sender)
        lending = Lending(self._fork, self._market, borrower)
        for start in range(0, len(forecasts), size):
            window = [forecast.demand for forecast in forecasts[start : start + size]]
            gains = {at: asked_for[start + at + 1] for at in range(len(window)) if start + at + 1 in asked_for}
            if self._intent.resource_strategy != "no_resources":
                first = start + 1 + next((at for at, demand in enumerate(window) if demand.bandwidth), 0)
                lacking = use(stock, window, gains, self._fork.chain).shortfalls
                stock = stock.plus(await self.cover(chosen, lacking, first, lending))
            used = use(stock, window, gains, self._fork.chain)
            stock, chosen.burn_sun = used.left, chosen.burn_sun + used.burn_sun
            lending.note_payments(forecasts[start : start + size])
        chosen.rentals.sort(key=lambda rental: (rental.step, rental.explicit))
        return chosen

    async def _answers(self, need: Need) -> list[Answer]:
        """Terms hold for any amount near the one asked about, so a plan of many rentals asks only a few times."""
        key = (need.resource, need.duration_seconds, need.receiver, need.amount.bit_length())
        if key not in self._asked:
            self._asked[key] = asyncio.create_task(self._market.quote(need))
        return await asyncio.shield(self._asked[key])
