"""The steps that bring an address up to a level of energy or bandwidth."""

from typing import Any

from tronplan.model.market import HOUR_SECONDS
from tronplan.node.fork import Fork
from tronplan.planner.shortfall import Stock
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import Address


async def resource_deficit_steps(
    runtime: Runtime, target: Address, *, energy: int = 0, bandwidth: int = 0, duration_seconds: int = HOUR_SECONDS
) -> list[dict[str, Any]]:
    """The buy_resource steps that bring `target` up to so much. There are none if it has enough."""
    stock = Stock.of(await Fork.open(runtime.node, runtime.cache, target), target)
    # A transaction draws on staked or on free bandwidth, never on both, so the two do not add up.
    bandwidth_deficit = 0 if stock.free_bandwidth >= bandwidth else bandwidth - stock.staked_bandwidth
    terms = {"duration_sec": duration_seconds, "target_address": str(target)}
    return [
        {"action": "buy_resource", "params": {"resource_type": resource, "amount": deficit, **terms}}
        for resource, deficit in (("energy", energy - stock.energy), ("bandwidth", bandwidth_deficit))
        if deficit > 0
    ]
