"""From an HTTP request to a tool's arguments. The tool checks them; nothing is checked twice."""

from typing import Any

from starlette.requests import Request

from tronplan.errors import InputError, Problem
from tronplan.intent.limits import MAX_INTENT_BYTES, load_json
from tronplan.model.json_text import holds_json
from tronplan.model.request import Schema, scaled
from tronplan.operations.operation import WAIT_SECONDS
from tronplan.operations.tokenless import MAX_MESSAGE_BYTES, TooLarge, check_values
from tronplan.rest.errors import HttpError
from tronplan.rest.routes import Route

JSON = "application/json"
KEY_HEADER = "Idempotency-Key"
MAX_WAIT_SECONDS = 300

_wait_ms = scaled(1_000, 0, 10**12)


async def read(route: Route, request: Request, *, is_operator: bool) -> tuple[dict[str, Any], float]:
    """The arguments, and how many seconds the call may wait."""
    query, seconds = _query(request), float(route.usual_wait_seconds)
    wait = query.pop("wait", None) if route.can_wait else None
    if wait is not None:
        seconds = _seconds(wait)
    if route.method == "GET":
        types = route.schema["properties"]
        arguments = {name: _typed(name, text, types.get(name, {})) for name, text in query.items()}
        if wait is not None and "wait" in route.tool_for(arguments).request.model_fields:
            arguments["wait"] = True
    else:
        if query:  # To pass over ?dry_run=true would spend money.
            raise _mistake(next(iter(query)), "a POST takes its arguments in the JSON body, not in the URL")
        arguments = await _body(request, is_operator=is_operator)
        _add_key(route, request, arguments)
    for name in route.path_names:
        _add(arguments, name, request.path_params[name], "the path")
    if not is_operator:
        check_values(arguments)
    return arguments, seconds


def _query(request: Request) -> dict[str, str]:
    query: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if name in query:
            raise _mistake(name, "appears twice in the URL, so it is unclear which is meant")
        query[name] = value
    return query


def _seconds(wait: str) -> float:
    """`true` and `false` are the tools' spelling."""
    try:
        wait_ms: int = _wait_ms({"true": WAIT_SECONDS, "false": 0}.get(wait.lower(), wait))
    except InputError:
        raise _mistake("wait", f"must be a number of seconds, such as 30, not {wait!r:.60}") from None
    return min(wait_ms / 1_000, MAX_WAIT_SECONDS)


def _typed(name: str, text: str, schema: Schema) -> object:
    """The tool reads numbers and booleans from text. JSON is read here, so that the limits count its values."""
    if schema.get("type") in ("array", "object") and holds_json(text):
        try:
            return load_json(text.encode())
        except InputError as error:
            raise _mistake(name, f"must be a JSON {schema['type']}. {error.message}") from None
    return text


async def _body(request: Request, *, is_operator: bool) -> dict[str, Any]:
    body, limit = bytearray(), MAX_INTENT_BYTES if is_operator else MAX_MESSAGE_BYTES
    async for part in request.stream():
        body += part
        if len(body) > limit:
            raise _too_large() if is_operator else TooLarge()
    if not body:
        return {}
    if (kind := request.headers.get("content-type", JSON).partition(";")[0].strip().lower()) != JSON:
        remedy = f"This call did nothing. Send JSON, with the header `Content-Type: {JSON}`."
        raise HttpError(415, f"The body must be {JSON}, not {kind!r:.60}.", remedy=remedy)
    if not isinstance(document := load_json(bytes(body)), dict):
        raise InputError("The body must be one JSON object.")
    return document


def _add_key(route: Route, request: Request, arguments: dict[str, Any]) -> None:
    """A route that takes no key is safe to repeat without one."""
    for written in request.headers.getlist(KEY_HEADER) if "idempotency_key" in route.tool.request.model_fields else ():
        try:
            key = written.encode("latin-1").decode()  # So that it is the same key as in a body or a URL.
        except UnicodeError:
            raise _mistake(KEY_HEADER, "must be ASCII or UTF-8") from None
        _add(arguments, "idempotency_key", key, f"the {KEY_HEADER} header")


def _add(arguments: dict[str, Any], name: str, value: str, source: str) -> None:
    if arguments.get(name) not in (None, value):
        raise _mistake(name, f"is {arguments[name]!r:.60}, but {source} says {value!r:.60}; give only one")
    arguments[name] = value


def _mistake(name: str, message: str) -> InputError:
    error = InputError.of([Problem("VALIDATION_ERROR", message, field=repr(name)[1:-1][:60])])
    error.remedy = "This call did nothing. Correct its arguments and try again."
    return error


def _too_large() -> HttpError:
    message = f"The body is larger than the limit of {MAX_INTENT_BYTES // 2**20} MiB."
    return HttpError(413, message, code="LIMIT_EXCEEDED", remedy="Nothing was spent. Split it into smaller intents.")
