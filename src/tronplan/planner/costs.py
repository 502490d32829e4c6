"""The sums that a plan shows."""

from collections.abc import Sequence
from itertools import accumulate

from tronplan.model.plan import Forecast, Plan, PlannedRental
from tronplan.tron.amounts import SUN_PER_TRX

MAX_COST_MARGIN_PERCENT = 10


def step_costs_sun(forecasts: Sequence[Forecast], orders: Sequence[PlannedRental]) -> list[int]:
    """Each step's burn and its share of the rent, by what it uses. They add up to the plan's cost exactly."""
    costs = [forecast.burn_sun for forecast in forecasts]
    for order in orders:
        if order.explicit:
            costs[order.step - 1] += order.purchase.total_sun
    for resource, used in (
        ("energy", [forecast.energy - forecast.energy_from_contract for forecast in forecasts]),
        ("bandwidth", [forecast.bandwidth for forecast in forecasts]),
    ):
        rent_sun = sum(o.purchase.total_sun for o in orders if not o.explicit and o.purchase.resource == resource)
        total, given_sun = sum(used), 0
        for position, so_far in enumerate(accumulate(used) if rent_sun and total else ()):
            share_sun = rent_sun * so_far // total - given_sun
            costs[position] += share_sun
            given_sun += share_sun
    return costs


def default_max_cost_sun(cost_sun: int, forecasts: Sequence[Forecast], energy_price_sun: int) -> int:
    margin_sun = sum(forecast.margin_energy for forecast in forecasts) * energy_price_sun
    return cost_sun + cost_sun * MAX_COST_MARGIN_PERCENT // 100 + SUN_PER_TRX + margin_sun


def worst_case_sun(plan: Plan) -> int:
    """A failure stops the run, so beyond the plan's cost only the limits that are in flight at once can burn."""
    at_risk = [max(0, forecast.fee_limit_sun - forecast.energy_burn_sun) for forecast in plan.forecasts]
    totals = [0, *accumulate(at_risk)]
    width = min(plan.intent.max_in_flight, len(at_risk))
    return plan.cost_sun + max(totals[end] - totals[end - width] for end in range(width, len(totals)))
