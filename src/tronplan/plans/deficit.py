"""The steps that bring an address up to a level of energy or bandwidth."""

from typing import Any

from tronplan.actions.buy_resource import rental_entry
from tronplan.model.market import HOUR_SECONDS
from tronplan.node.fork import Fork
from tronplan.planner.shortfall import Stock
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import Address
from tronplan.tron.transaction import Resource


async def resource_deficit_steps(
    runtime: Runtime, target: Address, *, energy: int = 0, bandwidth: int = 0, duration_seconds: int = HOUR_SECONDS
) -> list[dict[str, Any]]:
    """The buy_resource steps that bring `target` up to so much. There are none if it has enough."""
    stock = Stock.of(await Fork.open(runtime.node, runtime.cache, target), target)
    # A transaction draws on staked or on free bandwidth, never on both, so the two do not add up.
    bandwidth_deficit = 0 if stock.free_bandwidth >= bandwidth else bandwidth - stock.staked_bandwidth
    deficits: dict[Resource, int] = {"energy": energy - stock.energy, "bandwidth": bandwidth_deficit}
    return [rental_entry(kind, units, duration_seconds, target) for kind, units in deficits.items() if units > 0]
