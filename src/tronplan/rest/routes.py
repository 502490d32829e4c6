"""The method and the path of each tool."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tronplan.model.request import Schema
from tronplan.model.results import ExecutionResult
from tronplan.operations.operation import WAIT_SECONDS, Operation
from tronplan.operations.table import TOOLS

PREFIX = "/v1"
DESCRIPTION_PATH = "/openapi.json"

# A name in braces is an argument of the tool. One that is not here gets its place from `_usual_place`.
_PLACES = {
    "execute_intent": "POST /intents",
    "simulate_intent": "POST /simulations",
    "get_intent": "GET /intents/{plan_id}",
    "confirm_intent": "POST /intents/{plan_id}/confirm",
    "resume_intent": "POST /intents/{plan_id}/resume",
    "cancel_intent": "POST /intents/{plan_id}/cancel",
    "create_standing_order": "POST /standing-orders",
    "get_standing_order": "GET /standing-orders/{order_id}",
    "pause_standing_order": "POST /standing-orders/{order_id}/pause",
    "cancel_standing_order": "POST /standing-orders/{order_id}/cancel",
    "create_monitor": "POST /monitors",
    "cancel_monitor": "POST /monitors/{monitor_id}/cancel",
    "get_transaction": "GET /transactions/{tx_hash}",
}


@dataclass(frozen=True)
class StandIn:
    """Another tool, which answers a route's request when `applies` to its arguments."""

    tool: Operation[Any]
    applies: Callable[[Mapping[str, Any]], bool]
    description: str


_STAND_INS = {
    "list_intents": StandIn(
        TOOLS["get_intent"],
        lambda arguments: "idempotency_key" in arguments,
        "With idempotency_key, the answer is the one plan that has that key, as get_intent gives it.",
    )
}


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    tool: Operation[Any]
    stand_in: StandIn | None

    @cached_property
    def tools(self) -> tuple[Operation[Any], ...]:
        return (self.tool, self.stand_in.tool) if self.stand_in else (self.tool,)

    @cached_property
    def path_names(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)

    @cached_property
    def schema(self) -> Schema:
        """Of all its arguments, wherever in the request they stand."""
        own, *others = (tool.request.json_schema() for tool in self.tools)
        for other in others:
            added = {name: each for name, each in other["properties"].items() if name != "plan_id"}
            own["properties"] = added | own["properties"]
        return own

    @cached_property
    def can_wait(self) -> bool:
        return any(ExecutionResult in tool.results for tool in self.tools)

    @property
    def usual_wait_seconds(self) -> int:
        """One that takes new steps answers as soon as they are queued. The others wait as their tools do."""
        return 0 if self.can_wait and self.tool.takes_document else WAIT_SECONDS

    def tool_for(self, arguments: Mapping[str, Any]) -> Operation[Any]:
        return self.stand_in.tool if self.stand_in and self.stand_in.applies(arguments) else self.tool


def _usual_place(tool: Operation[Any]) -> str:
    """get_history is GET /history, and transfer_trx is POST /transfer-trx."""
    method = "GET" if tool.effect == "reads" else "POST"
    return f"{method} /{re.sub('^(get|list)_', '', tool.name).replace('_', '-')}"


def _route(tool: Operation[Any]) -> Route:
    method, path = (_PLACES.get(tool.name) or _usual_place(tool)).split()
    return Route(method, PREFIX + path, tool, _STAND_INS.get(tool.name))


ROUTES = [_route(tool) for tool in TOOLS.values()]
