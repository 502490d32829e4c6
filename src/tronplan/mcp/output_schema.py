"""The main fields of a tool's results. They hold more, which /openapi.json describes in full."""

from collections.abc import Collection, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from tronplan.model.request import Schema

# Inside a result's objects, only these are given.
_MAIN_INNER_FIELDS = ("steps", "summary", "tx_hash", "total_cost_trx", "warnings")
_MINOR_FIELDS = (
    *("note", "resumes", "resumed_by", "job_status", "retryable", "definition", "channels", "executions_today"),
    *("max_executions", "total_spent_sun", "created_at", "last_executed", "approved_at", "rejected_at"),
)
_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", BaseModel: "object", Mapping: "object"}


@cache
def main_fields(results: tuple[type[BaseModel], ...]) -> Schema:
    """Nothing is required and nothing forbidden, because some clients check an error against the schema too."""
    by_model = [_fields(model) for model in results]
    fields = {name: each for own in by_model for name, each in own.items() if name not in _MINOR_FIELDS}
    is_agreed = {name: all(own.get(name, each) == each for own in by_model) for name, each in fields.items()}
    return {"type": "object", "properties": {name: each for name, each in fields.items() if is_agreed[name]}}


def _fields(model: type[BaseModel], only: Collection[str] | None = None) -> Schema:
    return {
        info.serialization_alias or name: _shape(info.annotation, may_be_null=info.exclude_if is None)
        for name, info in model.model_fields.items()
        if not info.exclude and (only is None or name in only)
    }


def _shape(kind: Any, *, may_be_null: bool = True) -> Schema:
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin is Annotated:
        return _shape(parts[0], may_be_null=may_be_null)
    if origin in (Union, UnionType):
        shapes = [_shape(part) for part in parts if may_be_null or part is not NoneType]
        distinct = [shape for position, shape in enumerate(shapes) if shape not in shapes[:position]]
        return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
    if origin is Literal:
        return _shape(type(parts[0]))
    if origin in (Any, NoneType):
        return {} if origin is Any else {"type": "null"}
    name = "array" if origin is tuple else next((n for base, n in _TYPES.items() if issubclass(origin, base)), "string")
    if issubclass(origin, BaseModel) and (fields := _fields(origin, _MAIN_INNER_FIELDS)):
        return {"type": name, "properties": fields}
    if origin is list and parts and "properties" in (items := _shape(parts[0])):
        return {"type": name, "items": items}
    return {"type": name}
