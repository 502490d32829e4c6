"""All that can be asked, by name."""

from typing import Any

from tronplan.operations import automation, deliveries, overview, plans, prices, quotes, reads, single_action
from tronplan.operations.operation import Operation

OPERATIONS: dict[str, Operation[Any]] = {
    each.name: each
    for module in (plans, single_action, prices, quotes, reads, deliveries, automation, overview)
    for each in (*getattr(module, "GENERATED", ()), *vars(module).values())
    if isinstance(each, Operation)
}
