"""The sums that a plan shows."""

from collections.abc import Sequence
from itertools import accumulate

from tronplan.model.intent import Intent
from tronplan.model.plan import Forecast, Funding, Plan, PlannedRental
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.chain import Chain

MAX_COST_MARGIN_PERCENT = 10


def step_costs_sun(
    intent: Intent, forecasts: Sequence[Forecast], rentals: Sequence[PlannedRental], fundings: Sequence[Funding]
) -> list[int]:
    """Each step's burn and its share of the rent, by what it uses. They add up to the plan's cost exactly.

    What a sponsor supplies to a sender is borne by the first step that needs it.
    """
    costs, is_sponsored = [forecast.burn_sun for forecast in forecasts], intent.is_sponsored
    for funding in fundings:
        costs[funding.step - 1] += funding.fee_sun
    for rental in rentals:
        if rental.explicit or is_sponsored:
            costs[rental.step - 1] += rental.purchase.total_sun
    if is_sponsored:
        return costs
    for resource, used in (
        ("energy", [forecast.energy - forecast.energy_from_contract for forecast in forecasts]),
        ("bandwidth", [forecast.bandwidth for forecast in forecasts]),
    ):
        rent_sun = sum(o.purchase.total_sun for o in rentals if not o.explicit and o.purchase.resource == resource)
        total, given_sun = sum(used), 0
        for position, so_far in enumerate(accumulate(used) if rent_sun and total else ()):
            share_sun = rent_sun * so_far // total - given_sun
            costs[position] += share_sun
            given_sun += share_sun
    return costs


def default_max_cost_sun(cost_sun: int, forecasts: Sequence[Forecast], chain: Chain) -> int:
    margin_sun = sum(forecast.margin_energy for forecast in forecasts) * chain.energy_price_sun
    flat_sun = max(SUN_PER_TRX, chain["getFreeNetLimit"] * chain.byte_price_sun)  # The free bandwidth may be used up.
    return cost_sun + cost_sun * MAX_COST_MARGIN_PERCENT // 100 + flat_sun + margin_sun


def worst_case_sun(plan: Plan) -> int:
    """A failure stops the run, so beyond the plan's cost only the limits that are in flight at once can burn.

    A plan that continues can fail again and again, until its cap stops it. A deposit can be lost whole.
    """
    at_risk = [max(0, forecast.fee_limit_sun - forecast.energy_burn_sun) for forecast in plan.forecasts]
    totals = [0, *accumulate(at_risk)]
    width = min(plan.intent.max_in_flight, len(at_risk))
    in_flight_sun = max(totals[end] - totals[end - width] for end in range(width, len(totals)))
    cost_sun = max(plan.cost_sun, plan.bare_cost_sun) + plan.refund_sun
    if plan.intent.on_failure == "continue":
        return min(cost_sun + totals[-1], max(cost_sun, plan.max_cost_sun + plan.refund_sun) + in_flight_sun)
    return cost_sun + in_flight_sun
