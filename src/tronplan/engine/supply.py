"""When a wave rents. The first rental, the next offer after a refusal and a top-up all cover what the coming steps
lack now. The planner's buyer chooses; here its choice is held to the cap and the policy, and ordered."""

from collections.abc import Mapping, Sequence, Set

from tronplan.engine import checks, loans
from tronplan.engine.checks import Cost, NotYet, Stop
from tronplan.engine.credit import is_whole
from tronplan.engine.delegations import read_limit
from tronplan.engine.progress import Progress
from tronplan.engine.rentals import Order, Renting
from tronplan.engine.wave import Wave, as_one, spans
from tronplan.ledger.accounts import Account
from tronplan.ledger.resources import reported_limit
from tronplan.market.lender import lenders
from tronplan.market.stake import StakeProvider
from tronplan.model.market import Need
from tronplan.model.plan import Demand, Forecast, PlannedRental
from tronplan.model.run import Rental, Share
from tronplan.node.fork import Fork
from tronplan.planner.purchases import Buyer, RentalPlan, buy_as_asked, deliveries
from tronplan.planner.shortfall import Shortfall, Stock, use
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.lending import Lending
from tronplan.tron.address import Address
from tronplan.tron.chain import Chain
from tronplan.tron.transaction import Resource

MAX_TOP_UPS = 3
TRIFLE_UNITS = 1_000  # A shortfall that grows by less is not worth asking the market again.
CONFIRMING_READS = 4
LAG_BLOCKS = 10  # For so long after a delivery, its absence is put down to a node that lags, or to a fork.


def window_end(progress: Progress, number: int) -> int:
    """The last step that one rental ordered now is for."""
    size = progress.plan.steps_per_order
    return min(len(progress.plan.intent.steps), (number - 1) // size * size + size)


class Supplier:
    def __init__(self, runtime: Runtime, renting: Renting) -> None:
        self._runtime, self._renting, self._market = runtime, renting, runtime.market
        self._window: tuple[str, int] | None = None  # The steps that what follows is about.
        self._will_burn: dict[Resource, int] = {}  # Shortfalls that were found cheaper to burn.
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
            raise Stop(failure.model_copy(update={"message": failure.message + said}), progress)
        costs = [Cost(progress, progress.committed_sun + chosen.cost_sun, {}, number)]
        await checks.require_affordable(self._runtime, costs)
        await self._renting.order(
            [Order(each, {progress: Share(0, 1, 1, number)}) for each in chosen.rentals], costs, {}
        )

    async def supply(self, wave: Wave, fork: Fork, fresh: Mapping[Progress, Mapping[int, Forecast]]) -> bool:
        """Cover what the coming steps that one rental is for still lack. True if it ordered any.

        `fresh` has the figures of those that were simulated just now.
        """
        first, intent = wave[0], as_one(wave)
        if intent.resource_strategy == "no_resources":
            return False
        own = {progress: _demands(progress, fresh.get(progress, {})) for progress in wave}
        demands, stock = [demand for each in own.values() for demand in each], Stock.of(fork, intent.sender)
        number, last = first.step_due, window_end(first, first.step_due)
        asked = [rental for rental in first.plan.orders if rental.explicit and number < rental.step <= last]
        gains = deliveries(asked, intent.sender, number)
        if self._window != (window := (wave[-1].run.id, last)):
            self._window, self._will_burn, self._doubted_at_block = window, {}, None
        lacking = {
            resource: shortfall
            for resource, shortfall in use(stock, demands, gains, fork.chain).shortfalls.items()
            if shortfall.amount > self._will_burn.get(resource, -TRIFLE_UNITS) + TRIFLE_UNITS
        }
        if not lacking:
            return False
        rentals = [rental for progress in wave for rental in progress.run.rentals]
        spent = frozenset(
            r.purchase.provider for r in rentals if r.state in ("refused", "undelivered") or r.purchase.deposit
        )
        chosen = RentalPlan(len(demands), lenders(self._market), spent)
        unsupplied = stock
        if all(_may_top_up(progress) for progress in wave):
            script = self._runtime.planner.script(intent, self._runtime.wallet(intent.key_id).permission_id)
            buyer = Buyer(self._market, intent, script, fork)
            rest = [each for p in wave for n, each in enumerate(p.plan.forecasts, 1) if p.is_to_do(n)]
            lending = Lending(fork, self._market, buyer.borrower(rest), loans.stake_out(wave))
            stock = stock.plus(await buyer.cover(chosen, lacking, number, lending))
        orders = share_out(chosen.rentals, own, unsupplied, fork.chain, lenders(self._market, StakeProvider))
        costs, asked_sun = [], sum(rental.purchase.total_sun for rental in asked)
        for progress in wave:
            used = use(stock, own[progress], gains, fork.chain)
            stock, cost_sun = used.left, progress.committed_sun + asked_sun + used.burn_sun
            cost_sun += sum(demand.flat_fee_sun for demand in own[progress]) + rent_sun(progress, orders)
            costs.append(
                Cost(progress, cost_sun, fresh.get(progress, {}), progress.step_due, refund_sun(progress, orders))
            )
        account = fork.account(intent.sender) or Account()
        held = {each: reported_limit(account.meter(each), fork.pool(each), fork.chain) for each in lacking}
        is_dear = any(cost.sun > cost.progress.plan.max_cost_sun for cost in costs)
        if (orders or is_dear) and not await self._is_confirmed(intent.sender, rentals, fork, held):
            raise NotYet
        await checks.require_affordable(self._runtime, costs)
        for resource in lacking.keys() - {rental.purchase.resource for rental in chosen.rentals}:
            self._will_burn[resource] = lacking[resource].amount
        if orders:
            await self._renting.order(orders, costs, held)
        return bool(orders)

    async def _is_confirmed(
        self, sender: Address, rentals: Sequence[Rental], fork: Fork, held: Mapping[Resource, int]
    ) -> bool:
        """What was delivered and is now missing may be only a node that lags: ask again, and a block later too."""
        node = self._runtime.node
        own = (rental for rental in reversed(rentals) if rental.purchase.receiver == sender)
        rental = next((rental for rental in own if rental.delivered and rental.purchase.resource in held), None)
        if rental is None or is_whole(held[rental.purchase.resource] - rental.limit_before, rental.delivered):
            return True
        readings = [(await read_limit(node, sender, rental.purchase.resource))[0] for _ in range(CONFIRMING_READS)]
        if max(readings) > held[rental.purchase.resource] + TRIFLE_UNITS or self._doubted_at_block is None:
            self._doubted_at_block = fork.head.number
        if fork.head.number < max(self._doubted_at_block + 2, rental.closed_block + LAG_BLOCKS):
            return False
        self._doubted_at_block = None
        return True


def _demands(progress: Progress, fresh: Mapping[int, Forecast]) -> list[Demand]:
    """From its next step to the last that one rental is for."""
    opening, numbers = progress.run.opening, range(progress.step_due, window_end(progress, progress.step_due) + 1)
    assert opening is not None
    return [
        Demand() if not progress.is_to_do(n) else fresh[n].demand if n in fresh else opening.demands[n - 1]
        for n in numbers
    ]


def share_out(
    chosen: Sequence[PlannedRental],
    own: Mapping[Progress, Sequence[Demand]],
    stock: Stock,
    chain: Chain,
    stakers: Set[str],
) -> list[Order]:
    """By what each run lacks in its turn, so none pays for a neighbour's want.

    A loan of the user's own stake costs little, and is the first user's alone. Of several orders, the first are
    the first runs', so that if the later ones must be chosen again, those whom they are for have not paid already.
    """
    lacks: dict[Progress, dict[Resource, Shortfall]] = {}
    for progress, demands in own.items():
        used = use(stock, demands, {}, chain)
        stock, lacks[progress] = used.left, used.shortfalls
    orders = []
    for index, rental in enumerate(chosen):
        resource, is_stake = rental.purchase.resource, rental.purchase.provider in stakers
        amounts = {p: each[resource].amount for p, each in lacks.items() if resource in each} or {next(iter(own)): 1}
        if not is_stake:
            prices_sun = [
                each.purchase.total_sun * (each.purchase.resource == resource and each.purchase.provider not in stakers)
                for each in chosen
            ]
            amounts = _part(amounts, *spans(prices_sun)[index], sum(prices_sun)) or amounts
        users = list(amounts)[: 1 if is_stake else None]
        bounds = spans(amounts[progress] for progress in users)
        shares = {p: Share(*bound, bounds[-1][1], p.step_due) for p, bound in zip(users, bounds, strict=True)}
        orders.append(Order(rental, shares))
    return orders


def _part(amounts: Mapping[Progress, int], start: int, end: int, total: int) -> dict[Progress, int]:
    """With the amounts laid end to end, what each has between `start / total` and `end / total` of their length."""
    first, last = (sum(amounts.values()) * bound // max(1, total) for bound in (start, end))
    overlaps = (min(last, high) - max(first, low) for low, high in spans(amounts.values()))
    return {progress: units for progress, units in zip(amounts, overlaps, strict=True) if units > 0}


def rent_sun(progress: Progress, orders: Sequence[Order]) -> int:
    return sum(shares[progress].of(each.purchase.total_sun) for each, shares in orders if progress in shares)


def refund_sun(progress: Progress, orders: Sequence[Order]) -> int:
    return sum(shares[progress].of(each.purchase.refund_sun) for each, shares in orders if progress in shares)


def _may_top_up(progress: Progress) -> bool:
    last = window_end(progress, progress.step_due)
    planned = sum(window_end(progress, rental.step) == last for rental in progress.plan.orders)
    delivered = (each for each in progress.run.rentals if each.delivered and window_end(progress, each.step) == last)
    # Orders that were chosen together count once, since a wave may need many more packages than any of its plans.
    return len({rental.first_block or rental.id for rental in delivered}) <= planned + MAX_TOP_UPS
