"""Steps that are sent together may land in any order. This cuts a group down to where that cannot matter. No I/O."""

from collections.abc import Iterable, Iterator
from itertools import islice

from tronplan.engine.wave import Place, by_run
from tronplan.model.plan import Forecast
from tronplan.simulation.script import SimulatedPass
from tronplan.tron.address import Address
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


def independent(places: Iterable[Place]) -> Iterator[Place]:
    """The first transfers of a sponsored run, for as long as each has a sender that no other of them uses or pays."""
    senders, payees = set[Address](), set[Address]()
    for place in places:
        step, sender = place.step, place.sender
        if not step.payee or not (step.is_fixed_transfer or (step.spends_all and step.is_token_transfer)):
            return
        if sender in senders or sender in payees or step.payee in senders:
            return
        senders.add(sender)
        payees.add(step.payee)
        yield place


def of_several_senders(group: Group) -> Group:
    """Each has just what its own step needs, so a payee's first receipt, which takes more, must land first."""
    most: dict[object, tuple[int, bool]] = {}
    for size, (place, forecast) in enumerate(group.items()):
        key, needs = (place.step.payee, place.step.asset), (forecast.energy, forecast.activates_account)
        if needs < most.setdefault(key, needs):
            return dict(islice(group.items(), size))
    return group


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
