"""The orders that a plan will place: those its steps ask for, then those that beat burning."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tronplan.ledger.resources import units_of
from tronplan.market.choice import choose
from tronplan.market.market import Market
from tronplan.market.provider import Answer
from tronplan.market.stake import lenders
from tronplan.model.intent import BuyResource, Intent
from tronplan.model.market import HOUR_SECONDS, Choice, MissedSaving, Need
from tronplan.model.plan import Failure, Forecast, PlannedRental
from tronplan.node.fork import Fork
from tronplan.planner.shortfall import Stock, steps_within_an_hour, term_seconds, use
from tronplan.simulation.lending import Lending, Loan
from tronplan.simulation.script import SimulatedPass, Supply
from tronplan.tron.address import Address
from tronplan.tron.amounts import trx_text
from tronplan.tron.transaction import Resource


@dataclass
class RentalPlan:
    steps_per_order: int
    orders: list[PlannedRental] = field(default_factory=list)
    lenders: frozenset[str] = frozenset()
    loans: dict[int, list[Loan]] = field(default_factory=dict)  # The lenders' orders, by the step that they precede.
    warnings: list[str] = field(default_factory=list)
    failure: Failure | None = None

    def deliveries(self, sender: Address) -> dict[int, list[tuple[Resource, int]]]:
        """What reaches the sender before each step, apart from the loans."""
        arriving: dict[int, list[tuple[Resource, int]]] = {}
        for order in self.orders:
            if order.purchase.receiver == sender and order.purchase.provider not in self.lenders:
                arriving.setdefault(order.step, []).append((order.purchase.resource, order.purchase.amount))
        return arriving

    def supply(self, measured: SimulatedPass, sender: Address) -> Supply:
        return Supply(measured, self.deliveries(sender), self.loans)

    def as_billed(self, billed: SimulatedPass) -> Iterator[PlannedRental]:
        """The orders, each loan at what its own two transactions burned."""
        burns_sun = iter(billed.loan_burns_sun)
        for order in self.orders:
            if order.purchase.provider in self.lenders:
                purchase = order.purchase.model_copy(update={"total_sun": next(burns_sun)})
                order = order.model_copy(update={"purchase": purchase})
            yield order

    def committed_sun(self) -> Counter[str]:
        committed: Counter[str] = Counter()
        for order in self.orders:
            committed[order.purchase.provider] += order.purchase.total_sun
        return committed


def need_of(step: BuyResource) -> Need:
    return Need(resource=step.resource, amount=step.units, duration_seconds=step.duration_seconds, receiver=step.target)


def no_provider(need: Need, answers: Sequence[Answer], choice: Choice, step: int) -> Failure:
    causes = "; ".join(f"{answer.provider}: {answer.note}" for answer in answers if answer.note)
    if not causes:
        causes = "none has the stock, the term and the funds" if answers else "none is configured on this network"
    remedy = "Set up and fund a provider; `tronplan doctor` checks them."
    if choice.missed:
        remedy = f"Deposit {trx_text(choice.missed.deposit_sun)} at {choice.missed.provider} and set its key."
    message = f"no provider can rent {need.amount:,} {need.resource} for {need.duration_seconds:,} s ({causes})"
    return Failure(error="NO_PROVIDER", message=message, remedy=remedy, step=step)


class Buyer:
    def __init__(self, market: Market, intent: Intent, fork: Fork) -> None:
        self._market, self._intent, self._fork = market, intent, fork
        self._stock, self._chain = Stock.of(fork, intent.sender), fork.chain
        self._asked: dict[tuple[object, ...], asyncio.Task[list[Answer]]] = {}

    async def shop(self, measured: SimulatedPass) -> RentalPlan:
        """For the steps before the first that failed."""
        forecasts = [forecast for forecast in measured.forecasts if not forecast.failure]
        count, strategy = len(self._intent.steps), self._intent.resource_strategy
        rental_plan = await self._shop(forecasts, 1 if strategy == "per_step" else count)
        hourly = steps_within_an_hour(self._intent)
        if strategy == "batch_cheapest" and count > hourly and all(order.explicit for order in rental_plan.orders):
            return await self._shop(forecasts, hourly)  # Nobody rents for so long at a price that beats burning.
        return rental_plan

    async def _shop(self, forecasts: Sequence[Forecast], steps_per_order: int) -> RentalPlan:
        rental_plan = RentalPlan(steps_per_order, lenders=lenders(self._market))
        for number, (step, forecast) in enumerate(zip(self._intent.steps, forecasts, strict=False), 1):
            # One that has run already is forecast as nothing.
            if (
                isinstance(step, BuyResource)
                and forecast.amount
                and not await self._buy_as_asked(rental_plan, step, number)
            ):
                forecasts = forecasts[: number - 1]
                break
        if self._intent.resource_strategy != "no_resources":
            await self._buy_shortfalls(rental_plan, forecasts)
        rental_plan.orders.sort(key=lambda order: (order.step, order.explicit))
        return rental_plan

    async def _buy_as_asked(self, rental_plan: RentalPlan, step: BuyResource, number: int) -> bool:
        need = need_of(step)
        answers = await self._answers(need)
        choice = choose(need, answers, None, exclude=rental_plan.lenders, committed_sun=rental_plan.committed_sun())
        rental_plan.orders += [
            PlannedRental(purchase=purchase, step=number, explicit=True) for purchase in choice.purchases
        ]
        if not choice.purchases:
            rental_plan.failure = no_provider(need, answers, choice, number)
        return bool(choice.purchases)

    async def _buy_shortfalls(self, rental_plan: RentalPlan, forecasts: Sequence[Forecast]) -> None:
        demands, lending = [forecast.demand for forecast in forecasts], Lending(self._fork, self._market)
        sender, size, stock = self._intent.sender, rental_plan.steps_per_order, self._stock
        asked_for, committed = rental_plan.deliveries(sender), rental_plan.committed_sun()
        term = term_seconds(self._intent, size) if size > 1 else HOUR_SECONDS
        missed: list[MissedSaving] = []
        unpriced_sun = 0
        for start in range(0, len(demands), size):
            window = demands[start : start + size]
            gains = {at: asked_for[start + at + 1] for at in range(len(window)) if start + at + 1 in asked_for}
            shortfalls = use(stock, window, gains, self._chain).shortfalls
            needs = [
                Need(resource=resource, amount=shortfall.amount, duration_seconds=term, receiver=sender)
                for resource, shortfall in shortfalls.items()
            ]
            first_step = start + 1 + next((at for at, demand in enumerate(window) if demand.bandwidth), 0)
            for need, answers in zip(needs, await asyncio.gather(*map(self._answers, needs)), strict=True):
                answers = await lending.priced(need, answers, committed)
                choice = choose(need, answers, shortfalls[need.resource].burn_price_sun, committed_sun=committed)
                for purchase in choice.purchases:
                    rental_plan.orders.append(PlannedRental(purchase=purchase, step=first_step))
                    committed[purchase.provider] += purchase.total_sun
                    units = purchase.amount
                    if loan := lending.lend(purchase):
                        rental_plan.loans.setdefault(first_step, []).append(loan)
                        units = units_of(loan.stake_sun, self._fork.pool(loan.resource))
                    stock = stock.plus([(purchase.resource, units)])
                missed += [choice.missed] if choice.missed else []
                if need.resource == "energy" and not any(answer.quote for answer in answers):
                    unpriced_sun += shortfalls["energy"].burn_sun
            stock = use(stock, window, gains, self._chain).left
            lending.note_payments(forecasts[start : start + size])
        rental_plan.warnings += _missed_warnings(missed)
        if unpriced_sun:
            rental_plan.warnings.append(
                f"Energy is burned for {trx_text(unpriced_sun)}, because no provider is set up or gave a price. "
                "Renting usually costs much less; `tronplan prices` and `tronplan doctor` show more."
            )

    async def _answers(self, need: Need) -> list[Answer]:
        """Terms hold for any amount near the one asked about, so a plan of many orders asks only a few times."""
        key = (need.resource, need.duration_seconds, need.receiver, need.amount.bit_length())
        if key not in self._asked:
            self._asked[key] = asyncio.create_task(self._market.quote(need))
        return await self._asked[key]


def _missed_warnings(missed: Sequence[MissedSaving]) -> list[str]:
    warnings = []
    for provider in dict.fromkeys(each.provider for each in missed):
        own = [each for each in missed if each.provider == provider]
        saving_sun, deposit_sun = sum(each.saving_sun for each in own), sum(each.deposit_sun for each in own)
        warnings.append(
            f"This plan burns TRX where renting at {provider} would save {trx_text(saving_sun)}. "
            f"That needs a deposit of {trx_text(deposit_sun)} there ({own[0].reason})."
        )
    return warnings
