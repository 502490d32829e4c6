"""All the tools, and how each is shown to a client."""

from functools import cache
from typing import Any

import mcp_types as types
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from tronplan.mcp import actions, automation, plans, prices, reads
from tronplan.mcp.tool import Tool
from tronplan.model.results import Omissible, Result

TOOLS = {tool.name: tool for module in (plans, actions, prices, reads, automation) for tool in module.TOOLS}

# MERX's names for tools that take the same arguments here. They are answered, but not listed.
OTHER_NAMES = {"simulate": "simulate_intent", "get_account_info": "check_address_resources"}
# What to use for the rest of MERX's. By spelling alone, the tool nearest to get_order would be one that buys.
REPLACEMENTS = {
    "get_order": "wait_for_delegation",
    "get_order_status": "wait_for_delegation",
    "list_orders": "list_intents",
    "estimate_contract_call": "estimate_transaction_cost",
    "calculate_savings": "estimate_transaction_cost",
    "compare_providers": "get_prices",
    "analyze_prices": "get_prices",
    "list_providers": "get_prices",
}


class Mistake(Result):
    error: str
    message: str
    step: Omissible[int] = None
    field: Omissible[str] = None
    row: Omissible[int] = None


class ToolError(Result):
    """What a call with isError holds."""

    error: str
    message: str
    remedy: str
    retryable: bool
    problems: Omissible[list[Mistake]] = None
    plan_id: Omissible[str] = None


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@cache
def described(name: str) -> types.Tool:
    tool = TOOLS[name]
    return types.Tool(
        name=name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=_output_schema(tool.results),
        annotations=_annotations(tool),
    )


def _annotations(tool: Tool) -> types.ToolAnnotations:
    return types.ToolAnnotations(
        read_only_hint=tool.effect == "reads",
        destructive_hint=tool.effect in ("withdraws", "spends"),
        idempotent_hint=tool.effect == "reads" or tool.idempotent,
        open_world_hint=True,
    )


@cache
def _output_schema(results: tuple[type[Result], ...]) -> dict[str, Any]:
    """Errors are among the alternatives, because some clients check those against the schema too."""
    models = [(model, "serialization") for model in (*results, ToolError)]
    references, definitions = models_json_schema(models, schema_generator=_Untitled)  # type: ignore[arg-type]
    return {"type": "object", "anyOf": list(references.values()), **definitions}
