"""Steps that are sent together may land in any order. This cuts a group down to where that cannot matter. No I/O."""

from itertools import islice

from tronplan.engine.wave import Place, by_run
from tronplan.model.plan import Forecast
from tronplan.simulation.script import SimulatedPass
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Chain

Group = dict[Place, Forecast]  # In the order of its simulation.


def in_any_order(group: Group, billed: SimulatedPass, chain: Chain) -> Group:
    """As many of its first steps as can go together. The rest go in a later block."""
    size = len(group)
    while size > 1:
        part = dict(islice(group.items(), size))
        left_sun = billed.balance_left_sun + sum(_takes_sun(*each) for each in islice(group.items(), size, None))
        if not (_may_run_short(part, left_sun, chain) or _may_pass_a_cap(part, chain)):
            return part
        size = size - 1 if size == len(group) else size // 2
    return dict(islice(group.items(), 1))


def _takes_sun(place: Place, forecast: Forecast) -> int:
    return forecast.burn_sun + forecast.bound_sun + forecast.outflows(place.progress.plan.intent.sender).get(TRX, 0)


def _may_run_short(group: Group, left_sun: int, chain: Chain) -> bool:
    """In another order the group may burn more for bandwidth, which it or its plan's later steps could then lack."""
    unburned = [each for each in group.values() if not each.bandwidth_burn_sun]
    if len(unburned) == len(group):
        return False
    progress, last = next(reversed(group))
    risk_sun = max(each.bandwidth for each in group.values()) * chain.byte_price_sun * (len(unburned) + 1)
    later = enumerate(progress.plan.forecasts[last:] if unburned else (), last + 1)
    return left_sun - sum(_takes_sun(Place(progress, number), each) for number, each in later) < risk_sun


def _may_pass_a_cap(group: Group, chain: Chain) -> bool:
    """Whichever run's step lands last does the burning, and each run has a cap of its own."""
    runs = by_run(group)
    energy_sun = sum(each.energy_burn_sun for each in group.values())
    burns_bandwidth = any(each.bandwidth_burn_sun for each in group.values())
    for progress, own in runs.items() if len(runs) > 1 else ():
        demands = [forecast.demand for forecast in own.values()]
        most_sun = progress.committed_sun + sum(demand.flat_fee_sun for demand in demands)
        most_sun += min(energy_sun, sum(demand.energy for demand in demands) * chain.energy_price_sun)
        for demand in demands if burns_bandwidth else ():
            most_sun += (
                chain["getCreateAccountFee"] if demand.activates_account else demand.bandwidth * chain.byte_price_sun
            )
        if most_sun > progress.plan.max_cost_sun:
            return True
    return False
