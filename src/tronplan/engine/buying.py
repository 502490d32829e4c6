"""Decides what to buy next. The first order, the next offer after a refusal and a top-up are all one question:
what do the coming steps lack now, and what is the cheapest way to cover it?"""

import asyncio
from collections import Counter
from collections.abc import Mapping
from enum import Enum, auto

from tronplan.engine import checks, stake
from tronplan.engine.checks import Stop
from tronplan.engine.progress import DELIVERED_PERCENT, Progress
from tronplan.engine.rentals import Orders, resource_limit
from tronplan.ledger.resources import reported_limit
from tronplan.market.choice import choose
from tronplan.market.stake import lenders
from tronplan.model.intent import BuyResource
from tronplan.model.market import Need, Purchase
from tronplan.model.plan import Demand, Forecast
from tronplan.node.fork import Fork
from tronplan.planner.purchases import need_of, no_provider
from tronplan.planner.shortfall import Gains, Shortfall, Stock, term_seconds, use
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.lending import Lending
from tronplan.tron.address import Address
from tronplan.tron.transaction import Resource

MAX_TOP_UPS = 3
ASK_AGAIN_UNITS = 1_000
CONFIRMING_READS = 4
LAG_BLOCKS = 10  # For so long after a delivery, its absence is put down to a node that lags, or to a fork.


class Supplied(Enum):
    READY = auto()
    ORDERED = auto()
    NOT_YET = auto()


def window_end(progress: Progress, number: int) -> int:
    """The last step that one purchase made now is for."""
    size = progress.plan.steps_per_order
    return min(len(progress.plan.intent.steps), (number - 1) // size * size + size)


class Buying:
    def __init__(self, runtime: Runtime, orders: Orders) -> None:
        self._runtime, self._orders, self._market = runtime, orders, runtime.market
        self._will_burn: dict[tuple[int, Resource], int] = {}  # Shortfalls that were found cheaper to burn.
        self._doubted_at_block: int | None = None

    async def buy_as_asked(self, progress: Progress, number: int, step: BuyResource) -> bool:
        need = need_of(step).model_copy(update={"amount": step.units - progress.bought_for(number)})
        answers = await self._market.quote(need)
        own = [order for order in progress.run.orders if order.explicit and order.step == number]
        tried = {order.request.purchase.provider for order in own if order.delivered < order.request.purchase.amount}
        choice = choose(need, answers, None, exclude=lenders(self._market) | tried)
        if not choice.purchases:
            failure = no_provider(need, answers, choice, number)
            refusals = [order for order in own if order.state == "refused"]
            said = "".join(f"; {o.request.purchase.provider} refused: {o.reply.message}" for o in refusals if o.reply)
            raise Stop(failure.model_copy(update={"message": failure.message + said}))
        cost_sun = progress.committed_sun + choice.rent_sun
        await checks.require_affordable(self._runtime, progress, cost_sun, {}, number)
        spare_sun = progress.plan.max_cost_sun - cost_sun
        return await self._orders.place(progress, choice.purchases, number, explicit=True, spare_sun=spare_sun)

    async def supply(self, progress: Progress, fork: Fork, fresh: Mapping[int, Forecast]) -> Supplied:
        """Before the steps in `fresh` are signed: cover what they, and the rest that one order is for, still lack."""
        plan, number = progress.plan, min(fresh)
        if plan.intent.resource_strategy == "no_resources":
            return Supplied.READY
        last, stock = window_end(progress, number), Stock.of(fork, plan.intent.sender)
        demands, gains = _coming(progress, number, last, fresh)
        shortfalls = {
            resource: shortfall
            for resource, shortfall in use(stock, demands, gains, fork.chain).shortfalls.items()
            if shortfall.amount > self._will_burn.get((last, resource), -ASK_AGAIN_UNITS) + ASK_AGAIN_UNITS
        }
        if not shortfalls:
            return Supplied.READY
        purchases = await self._choose(progress, fork, shortfalls, number, last)
        stock = stock.plus([(purchase.resource, purchase.amount) for purchase in purchases])
        cost_sun = (
            progress.committed_sun
            + sum(purchase.total_sun for purchase in purchases)
            + sum(o.purchase.total_sun for o in plan.orders if o.explicit and number <= o.step <= last)
            + use(stock, demands, gains, fork.chain).burn_sun
            + sum(demand.flat_fee_sun for demand in demands)
        )
        if (purchases or cost_sun > plan.max_cost_sun) and not await self._is_confirmed(progress, fork, shortfalls):
            return Supplied.NOT_YET
        await checks.require_affordable(self._runtime, progress, cost_sun, fresh, number)
        for resource in shortfalls.keys() - {purchase.resource for purchase in purchases}:
            self._will_burn[last, resource] = shortfalls[resource].amount
        if not purchases:
            return Supplied.READY
        spare_sun = plan.max_cost_sun - cost_sun
        held = {resource: _limit(fork, plan.intent.sender, resource) for resource in shortfalls}
        placed = await self._orders.place(progress, purchases, number, explicit=False, spare_sun=spare_sun, held=held)
        return Supplied.ORDERED if placed else Supplied.NOT_YET

    async def _choose(
        self, progress: Progress, fork: Fork, shortfalls: Mapping[Resource, Shortfall], number: int, last: int
    ) -> list[Purchase]:
        plan, orders = progress.plan, progress.run.orders
        planned = sum(1 for order in plan.orders if window_end(progress, order.step) == last)
        delivered = sum(1 for order in orders if order.delivered and window_end(progress, order.step) == last)
        if delivered > planned + MAX_TOP_UPS:
            return []
        refused = frozenset(order.request.purchase.provider for order in orders if order.state == "refused")
        term = term_seconds(plan.intent, last - number + 1)
        needs = [
            Need(resource=resource, amount=shortfall.amount, duration_seconds=term, receiver=plan.intent.sender)
            for resource, shortfall in shortfalls.items()
        ]
        purchases: list[Purchase] = []
        committed: Counter[str] = Counter()
        lending = Lending(fork, self._market, (stake.loan(progress, order) for order in progress.stake_out))
        for need, answers in zip(needs, await asyncio.gather(*map(self._market.quote, needs)), strict=True):
            burn_price_sun = shortfalls[need.resource].burn_price_sun
            answers = await lending.priced(need, answers, committed)
            for purchase in choose(need, answers, burn_price_sun, exclude=refused, committed_sun=committed).purchases:
                purchases.append(purchase)
                lending.lend(purchase)
                committed[purchase.provider] += purchase.total_sun
        return purchases

    async def _is_confirmed(self, progress: Progress, fork: Fork, shortfalls: Mapping[Resource, Shortfall]) -> bool:
        """What was delivered and is now missing may be only a node that lags: ask again, and a block later too."""
        sender, node = progress.plan.intent.sender, self._runtime.node
        suspect = [
            order
            for order in progress.run.orders
            if order.delivered
            and order.request.purchase.receiver == sender
            and order.request.purchase.resource in shortfalls
        ]
        if not suspect:
            return True
        order = suspect[-1]
        resource = order.request.purchase.resource
        seen = _limit(fork, sender, resource)
        if seen >= order.limit_before + order.delivered * DELIVERED_PERCENT // 100:
            return True
        readings = [await resource_limit(node, sender, resource) for _ in range(CONFIRMING_READS)]
        if max(readings) > seen + ASK_AGAIN_UNITS or self._doubted_at_block is None:
            self._doubted_at_block = fork.head.number
        if fork.head.number < max(self._doubted_at_block + 2, order.closed_block + LAG_BLOCKS):
            return False
        self._doubted_at_block = None
        return True


def _limit(fork: Fork, address: Address, resource: Resource) -> int:
    account = fork.account(address)
    return reported_limit(account.meter(resource), fork.pool(resource), fork.chain) if account else 0


def _coming(progress: Progress, first: int, last: int, fresh: Mapping[int, Forecast]) -> tuple[list[Demand], Gains]:
    """What the steps from `first` to `last` need, and what their own buy_resource steps will bring."""
    plan, opening = progress.plan, progress.run.opening
    assert opening is not None
    demands = [
        Demand() if n in progress.completed else fresh[n].demand if n in fresh else opening.demands[n - 1]
        for n in range(first, last + 1)
    ]
    gains: dict[int, list[tuple[Resource, int]]] = {}
    for order in plan.orders:
        if order.explicit and order.step > first and order.purchase.receiver == plan.intent.sender:
            gains.setdefault(order.step - first, []).append((order.purchase.resource, order.purchase.amount))
    return demands, gains
