"""All that can be asked, by name."""

from typing import Any

from tronplan.operations import (
    attention,
    automation,
    contracts,
    deliveries,
    history,
    holdings,
    overview,
    plans,
    prices,
    quotes,
    reads,
    signatures,
    single_action,
    sweep,
)
from tronplan.operations.operation import Operation

OPERATIONS: dict[str, Operation[Any]] = {
    each.name: each
    for module in (
        plans,
        single_action,
        sweep,
        prices,
        quotes,
        reads,
        history,
        holdings,
        contracts,
        deliveries,
        automation,
        attention,
        overview,
        signatures,
    )
    for each in (*getattr(module, "GENERATED", ()), *vars(module).values())
    if isinstance(each, Operation)
}

# What an agent may ask. Each is a tool of MCP and a route of the REST API.
TOOLS = {name: each for name, each in OPERATIONS.items() if each.access in ("anyone", "operator", "spending")}
