"""The tools: each operation that an agent may ask, as it is shown to a client."""

from functools import cache
from typing import Any

import mcp_types as types
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from tronplan.operations.paging import PAGED, ToolError
from tronplan.operations.table import TOOLS


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}


@cache
def described(name: str) -> types.Tool:
    tool = TOOLS[name]
    return types.Tool(
        name=name,
        title=tool.title,
        description=tool.description,
        input_schema=_without_descriptions(tool.request.json_schema(), tool.undescribed),
        output_schema=_output_schema(tool.results),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect == "reads",
            destructive_hint=tool.effect in ("withdraws", "spends"),
            idempotent_hint=tool.effect == "reads" or tool.idempotent,
            open_world_hint=True,
        ),
    )


def _without_descriptions(schema: Any, names: tuple[str, ...], key: str = "") -> Any:
    if isinstance(schema, list):
        return [_without_descriptions(item, names) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {k: _without_descriptions(v, names, k) for k, v in schema.items() if k != "description" or key not in names}


@cache
def _output_schema(results: tuple[type, ...]) -> dict[str, Any]:
    """Errors are among the alternatives, because some clients check those against the schema too."""
    models = [(PAGED.get(model, model), "serialization") for model in (*results, ToolError)]
    references, definitions = models_json_schema(models, schema_generator=_Untitled)  # type: ignore[arg-type]
    return {"type": "object", "anyOf": list(references.values()), **definitions}
