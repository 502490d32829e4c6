"""When a run rents. The first rental, the next offer after a refusal and a top-up all cover what the coming steps
lack now. The planner's buyer chooses; here its choice is held to the cap and the policy, and ordered."""

from collections.abc import Mapping

from tronplan.engine import checks, stake
from tronplan.engine.checks import NotYet, Stop
from tronplan.engine.credit import is_whole
from tronplan.engine.delegations import read_limit
from tronplan.engine.progress import Progress
from tronplan.engine.rentals import Renting
from tronplan.ledger.accounts import Account
from tronplan.ledger.resources import reported_limit
from tronplan.market.stake import lenders
from tronplan.model.market import Need
from tronplan.model.plan import Demand, Forecast
from tronplan.node.fork import Fork
from tronplan.planner.purchases import Buyer, RentalPlan, buy_as_asked, deliveries
from tronplan.planner.shortfall import Stock, use
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.lending import Lending
from tronplan.tron.transaction import Resource

MAX_TOP_UPS = 3
ASK_AGAIN_UNITS = 1_000
CONFIRMING_READS = 4
LAG_BLOCKS = 10  # For so long after a delivery, its absence is put down to a node that lags, or to a fork.


def window_end(progress: Progress, number: int) -> int:
    """The last step that one rental ordered now is for."""
    size = progress.plan.steps_per_order
    return min(len(progress.plan.intent.steps), (number - 1) // size * size + size)


class Supplier:
    def __init__(self, runtime: Runtime, renting: Renting) -> None:
        self._runtime, self._renting, self._market = runtime, renting, runtime.market
        self._will_burn: dict[tuple[int, Resource], int] = {}  # Shortfalls that were found cheaper to burn.
        self._doubted_at_block: int | None = None

    async def buy_as_asked(self, progress: Progress, number: int, need: Need) -> None:
        need = need.model_copy(update={"amount": need.amount - progress.bought_for(number)})
        own = progress.asked_by(number)
        tried = frozenset(rental.purchase.provider for rental in own if rental.delivered < rental.purchase.amount)
        chosen = RentalPlan(1, lenders(self._market), tried)
        buy_as_asked(chosen, need, await self._market.quote(need), number)
        if failure := chosen.failure:
            refusals = [rental for rental in own if rental.state == "refused"]
            said = "".join(f"; {r.purchase.provider} refused: {r.reply.message}" for r in refusals if r.reply)
            raise Stop(failure.model_copy(update={"message": failure.message + said}))
        cost_sun = progress.committed_sun + chosen.cost_sun
        await checks.require_affordable(self._runtime, progress, cost_sun, {}, number)
        await self._renting.order(progress, chosen.rentals, cost_sun, {})

    async def supply(self, progress: Progress, fork: Fork, fresh: Mapping[int, Forecast]) -> bool:
        """Cover what the steps in `fresh`, and the rest that one rental is for, still lack. True if it ordered any."""
        plan, number, opening = progress.plan, min(fresh), progress.run.opening
        if plan.intent.resource_strategy == "no_resources":
            return False
        assert opening is not None
        last, stock = window_end(progress, number), Stock.of(fork, plan.intent.sender)
        demands = [
            Demand() if n in progress.completed else fresh[n].demand if n in fresh else opening.demands[n - 1]
            for n in range(number, last + 1)
        ]
        asked = [rental for rental in plan.orders if rental.explicit and number < rental.step <= last]
        gains = deliveries(asked, plan.intent.sender, number)
        lacking = {
            resource: shortfall
            for resource, shortfall in use(stock, demands, gains, fork.chain).shortfalls.items()
            if shortfall.amount > self._will_burn.get((last, resource), -ASK_AGAIN_UNITS) + ASK_AGAIN_UNITS
        }
        if not lacking:
            return False
        refused = frozenset(rental.purchase.provider for rental in progress.run.rentals if rental.state == "refused")
        chosen = RentalPlan(last - number + 1, lenders(self._market), refused)
        if _may_top_up(progress, last):
            lending = Lending(fork, self._market, (stake.loan(progress, rental) for rental in progress.stake_out))
            stock = stock.plus(await Buyer(self._market, plan.intent, fork).cover(chosen, lacking, number, lending))
        cost_sun = progress.committed_sun + chosen.cost_sun + sum(rental.purchase.total_sun for rental in asked)
        cost_sun += use(stock, demands, gains, fork.chain).burn_sun + sum(demand.flat_fee_sun for demand in demands)
        account = fork.account(plan.intent.sender) or Account()
        held = {each: reported_limit(account.meter(each), fork.pool(each), fork.chain) for each in lacking}
        if (chosen.rentals or cost_sun > plan.max_cost_sun) and not await self._is_confirmed(progress, fork, held):
            raise NotYet
        await checks.require_affordable(self._runtime, progress, cost_sun, fresh, number)
        for resource in lacking.keys() - {rental.purchase.resource for rental in chosen.rentals}:
            self._will_burn[last, resource] = lacking[resource].amount
        if chosen.rentals:
            await self._renting.order(progress, chosen.rentals, cost_sun, held)
        return bool(chosen.rentals)

    async def _is_confirmed(self, progress: Progress, fork: Fork, held: Mapping[Resource, int]) -> bool:
        """What was delivered and is now missing may be only a node that lags: ask again, and a block later too."""
        sender, node = progress.plan.intent.sender, self._runtime.node
        own = (rental for rental in reversed(progress.run.rentals) if rental.purchase.receiver == sender)
        rental = next((rental for rental in own if rental.delivered and rental.purchase.resource in held), None)
        if rental is None or is_whole(held[rental.purchase.resource] - rental.limit_before, rental.delivered):
            return True
        readings = [(await read_limit(node, sender, rental.purchase.resource))[0] for _ in range(CONFIRMING_READS)]
        if max(readings) > held[rental.purchase.resource] + ASK_AGAIN_UNITS or self._doubted_at_block is None:
            self._doubted_at_block = fork.head.number
        if fork.head.number < max(self._doubted_at_block + 2, rental.closed_block + LAG_BLOCKS):
            return False
        self._doubted_at_block = None
        return True


def _may_top_up(progress: Progress, last: int) -> bool:
    planned = sum(window_end(progress, rental.step) == last for rental in progress.plan.orders)
    delivered = sum(window_end(progress, rental.step) == last for rental in progress.run.rentals if rental.delivered)
    return delivered <= planned + MAX_TOP_UPS
