"""The OpenAPI description, from the same models as the tools' schemas."""

import operator
from functools import reduce
from importlib.metadata import version
from typing import Any

from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute

from tronplan.model.request import Schema
from tronplan.operations.paging import PAGED, ToolError
from tronplan.rest.arguments import JSON, KEY_HEADER, MAX_WAIT_SECONDS
from tronplan.rest.errors import MEANINGS
from tronplan.rest.routes import ROUTES, Route

INTRODUCTION = """\
tronplan simulates a whole TRON plan, rents its energy in one order, and executes each step at most once.
Each route is one of its MCP tools, whose name is the route's operationId. Write amounts with their unit: "100 USDT".
A plan that is refused, or whose simulation fails, is an answer with HTTP 200: read its `status`.
Give each payment an Idempotency-Key, and after a timeout repeat the request with the same key.
Only a person can approve a plan that needs_approval. No route does."""

_ERROR = {JSON: {"schema": {"$ref": f"#/components/schemas/{ToolError.__name__}"}}}


def describe() -> Schema:
    """It takes a while, so the routes that answer requests carry none of it."""
    document = get_openapi(
        title="tronplan", version=version("tronplan"), description=INTRODUCTION, routes=list(map(_described, ROUTES))
    )
    token = {"type": "http", "scheme": "bearer", "description": "The server's TRONPLAN_API_TOKEN"}
    document["components"]["securitySchemes"] = {"token": token}
    return document


def _described(route: Route) -> APIRoute:
    tool, results = route.tool, [PAGED.get(model, model) for tool in route.tools for model in tool.results]
    errors: dict[int | str, Any] = {code: {"description": text, "content": _ERROR} for code, text in MEANINGS.items()}
    responses = errors | {400: {"description": MEANINGS[400], "model": ToolError}}
    return APIRoute(
        route.path,
        lambda: None,
        methods=[route.method],
        operation_id=tool.name,
        name=tool.name,
        summary=tool.title,
        description=" ".join([tool.description, *([route.stand_in.description] if route.stand_in else [])]),
        response_model=reduce(operator.or_, results),
        response_description="The tool's result",
        responses=responses,
        openapi_extra=_request(route) | {"security": [{"token": []}, *([{}] if tool.access == "anyone" else [])]},
    )


def _request(route: Route) -> Schema:
    fields, required = dict(route.schema.get("properties", {})), route.schema.get("required", [])
    parameters = [_parameter(name, "path", fields.pop(name), is_required=True) for name in route.path_names]
    if route.can_wait:
        meaning = f"Seconds to wait for the run to end. It waits at most {MAX_WAIT_SECONDS}"
        parameters.append(_parameter("wait", "query", {"type": "number", "minimum": 0, "description": meaning}))
    if route.method == "GET":
        said_otherwise = {"wait", "timeout_sec"} if route.can_wait else set()
        said_otherwise |= {"idempotency_key"} if "plan_id" in route.path_names else set()
        in_query = (name for name in fields if name not in said_otherwise)
        parameters += [_parameter(name, "query", fields[name], is_required=name in required) for name in in_query]
        return {"parameters": parameters}
    if "idempotency_key" in fields:
        parameters.append(_parameter(KEY_HEADER, "header", fields["idempotency_key"]))
    body = route.schema | {"properties": fields, "required": [name for name in required if name in fields]}
    return {
        "parameters": parameters,
        "requestBody": {"required": bool(body["required"]), "content": {JSON: {"schema": body}}},
    }


def _parameter(name: str, place: str, schema: Schema, *, is_required: bool = False) -> Schema:
    plain = {"schema": {key: value for key, value in schema.items() if key != "description"}}
    form = {"content": {JSON: plain}} if schema.get("type") in ("array", "object") else plain
    return {"name": name, "in": place, "required": is_required, "description": schema.get("description"), **form}
