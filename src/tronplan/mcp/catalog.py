"""The tools: each operation that an agent may ask, as it is shown to a client."""

from functools import cache
from typing import Literal

import mcp_types as types

from tronplan.mcp.input_schema import offered
from tronplan.mcp.output_schema import main_fields
from tronplan.operations.operation import Caller
from tronplan.operations.table import TOOLS
from tronplan.runtime.runtime import Runtime

ToolSet = Literal["all", "core"]

LISTED = [name for name, tool in TOOLS.items() if tool.is_listed]

# Enough to make and follow any plan, and to answer the everyday questions.
CORE = (
    *("execute_intent", "confirm_intent", "get_intent", "list_intents", "resume_intent", "cancel_intent"),
    *("get_portfolio", "get_allowances", "list_contacts", "describe_contract", "read_contract"),
)


def listed(runtime: Runtime, caller: Caller, tool_set: ToolSet) -> list[types.Tool]:
    """A tool that is left out of the core is still answered."""
    names = [name for name in LISTED if not TOOLS[name].refusal(runtime, caller)]
    core = CORE if "execute_intent" in names else (*CORE, "simulate_intent")
    return [described(name) for name in names if tool_set == "all" or name in core]


@cache
def described(name: str) -> types.Tool:
    tool = TOOLS[name]
    return types.Tool(
        name=name,
        title=tool.title,
        description=tool.description,
        input_schema=offered(tool.request.json_schema(), tool.undescribed),
        output_schema=main_fields(tool.results),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect == "reads",
            destructive_hint=tool.effect in ("withdraws", "spends"),
            idempotent_hint=tool.effect == "reads" or tool.idempotent,
            open_world_hint=True,
        ),
    )
