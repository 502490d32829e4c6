"""What a message without the token must pass before the protocol's own parser sees it."""

import mcp_types as types
from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tronplan.errors import InputError
from tronplan.node.share import TimeShare
from tronplan.operations.tokenless import MAX_MESSAGE_BYTES, TooLarge, check_values


async def pass_in_turn(app: ASGIApp, share: TimeShare, scope: Scope, receive: Receive, send: Send) -> None:
    """For an application that holds a request to the limits by itself."""
    await share.turn()
    await app(scope, receive, send)


async def pass_if_small(app: ASGIApp, share: TimeShare, scope: Scope, receive: Receive, send: Send) -> None:
    """For MCP. A caller queues only once its body has arrived, or many could get a turn and then send together."""
    body = bytearray()
    try:
        async for part in Request(scope, receive).stream():
            body += part
            if len(body) > MAX_MESSAGE_BYTES:
                await _error(413, types.INVALID_REQUEST, TooLarge())(scope, receive, send)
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
    try:
        check_values(message)
    except TooLarge as error:
        return _error(413, types.INVALID_REQUEST, error, message.get("id"))
    return None


def _error(status: int, code: int, error: InputError, request_id: object = None) -> Response:
    body = {"code": code, "message": error.message, "data": error.as_json()}
    known_id = request_id if isinstance(request_id, str | int) else None
    return JSONResponse({"jsonrpc": "2.0", "id": known_id, "error": body}, status)
