"""What a message without the token must pass before the protocol's own parser sees it."""

import mcp_types as types
from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tronplan.errors import InputError
from tronplan.intent.limits import MAX_NESTING
from tronplan.node.share import TimeShare

MAX_BODY_BYTES = 256 * 1024
MAX_VALUES = 1_000


async def pass_if_small(app: ASGIApp, share: TimeShare, scope: Scope, receive: Receive, send: Send) -> None:
    """A caller queues only once its body has arrived, or many could get a turn each and then send them together."""
    body = bytearray()
    try:
        async for part in Request(scope, receive).stream():
            body += part
            if len(body) > MAX_BODY_BYTES:
                await _too_large(f"be at most {MAX_BODY_BYTES // 1024} KiB")(scope, receive, send)
                return
    except ClientDisconnect:
        return
    await share.turn()
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    refusal = _refusal(body) if scope["method"] == "POST" else None
    await (refusal or app)(scope, replay, send)


def _refusal(body: bytearray) -> Response | None:
    try:
        message = from_json(body)
    except ValueError as error:
        return _error(400, types.PARSE_ERROR, InputError(f"This is not JSON that can be read: {error}."))
    if not isinstance(message, dict):
        return _error(400, types.INVALID_REQUEST, InputError("A message is one JSON object; batches are not taken."))
    level, count = [message], 0
    for _ in range(MAX_NESTING):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return None
        if (count := count + sum(map(len, containers))) > MAX_VALUES:
            break
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return _too_large(f"hold at most {MAX_VALUES:,} values, {MAX_NESTING} levels deep", message.get("id"))


def _too_large(limit: str, request_id: object = None) -> Response:
    message = f"A message without the token may {limit}."
    error = InputError(message, code="LIMIT_EXCEEDED", remedy="Make it smaller, or send the server's token with it.")
    return _error(413, types.INVALID_REQUEST, error, request_id)


def _error(status: int, code: int, error: InputError, request_id: object = None) -> Response:
    body = {"code": code, "message": error.message, "data": error.as_json()}
    known_id = request_id if isinstance(request_id, str | int) else None
    return JSONResponse({"jsonrpc": "2.0", "id": known_id, "error": body}, status)
