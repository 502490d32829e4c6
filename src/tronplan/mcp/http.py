"""MCP over HTTP: streamable at /mcp and SSE at /mcp/sse. Anyone may read, within limits; the token opens the rest."""

import hmac
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tronplan.errors import ConfigError, Refused
from tronplan.intent.limits import MAX_INTENT_BYTES
from tronplan.mcp.server import Context, open_face
from tronplan.mcp.tokenless import SmallMessages
from tronplan.mcp.tool import RateLimited
from tronplan.node.share import Share, charging
from tronplan.operations.operator import mark_as_operators
from tronplan.operations.service import Service

TOKEN_VARIABLE = "TRONPLAN_API_TOKEN"
MAX_BODY_BYTES = MAX_INTENT_BYTES + 2**20

# Without the token.
OPEN_RATE_PER_ADDRESS = RateLimitItemPerMinute(120)
OPEN_RATE_IN_ALL = RateLimitItemPerMinute(600)
OPEN_AT_ONCE_PER_ADDRESS = 20  # An SSE stream counts for as long as it lasts.
OPEN_AT_ONCE_IN_ALL = 200

# The SDK ties an SSE session to the user that opened it, and refuses it to any other.
_OPERATOR = AuthenticatedUser(AccessToken(token="", client_id="operator", scopes=[]))


@asynccontextmanager
async def open_routes(service: Service) -> AsyncIterator[list[Route]]:
    """Host and Origin are not checked here: put `hosts.HostCheck` around the whole application."""
    gate = _Gate(service.runtime.config.secret(TOKEN_VARIABLE))
    async with open_face(service, _is_operator) as face:
        server = face.server
        # With no sessions, each request is judged by its own token, and any of several servers can answer it.
        streamable = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=MAX_BODY_BYTES)
        sse = SseServerTransport("/mcp/messages", max_request_body_size=MAX_BODY_BYTES)

        async def stream(scope: Scope, receive: Receive, send: Send) -> None:
            async with sse.connect_sse(scope, receive, send) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())

        async with streamable.run():
            yield [
                Route("/mcp", _Guarded(gate, face.share, streamable.handle_request)),
                Route("/mcp/", _Guarded(gate, face.share, streamable.handle_request)),
                Route("/mcp/sse", _Guarded(gate, face.share, stream), methods=["GET"]),
                Route("/mcp/messages", _Guarded(gate, face.share, sse.handle_post_message)),
            ]


def _is_operator(context: Context) -> bool:
    return context.request is not None and context.request.scope.get("user") is _OPERATOR


class _Gate:
    def __init__(self, token: str | None) -> None:
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise ConfigError(f"{TOKEN_VARIABLE} has characters that cannot go in a header.")
        self._token = token.encode()
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self.open_requests: list[str] = []  # The address of each.

    def has_token(self, scope: Scope) -> bool:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), self._token)
        return bool(self._token) and scheme.lower() == "bearer" and matches

    def refusal(self, scope: Scope) -> Response | None:
        """Of a request that does not have the token."""
        address, under_way = _address(scope), self.open_requests
        for rate, key in ((OPEN_RATE_PER_ADDRESS, address), (OPEN_RATE_IN_ALL, "all")):
            if not self._limiter.hit(rate, key):
                return _slow_down(self._limiter.get_window_stats(rate, key).reset_time - time.time())
        if len(under_way) >= OPEN_AT_ONCE_IN_ALL or under_way.count(address) >= OPEN_AT_ONCE_PER_ADDRESS:
            return _slow_down(10)
        if self._token and "authorization" in Headers(scope=scope):
            remedy = f"Send the server's {TOKEN_VARIABLE}, or no Authorization header for the open tools."
            error = Refused("The bearer token is wrong.", code="UNAUTHORIZED", remedy=remedy)
            return JSONResponse(error.as_json(), 401, {"WWW-Authenticate": 'Bearer error="invalid_token"'})
        return None


class _Guarded:
    def __init__(self, gate: _Gate, share: Share, app: ASGIApp) -> None:
        self._gate, self._share, self._app = gate, share, app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        gate = self._gate
        if gate.has_token(scope):
            mark_as_operators(scope)
            await self._app({**scope, "user": _OPERATOR}, receive, send)
        elif refusal := gate.refusal(scope):
            await refusal(scope, receive, send)
        else:
            gate.open_requests.append(_address(scope))
            try:
                with charging(self._share):
                    await SmallMessages(self._app, self._share)(scope, receive, send)
            finally:
                gate.open_requests.remove(_address(scope))


def _address(scope: Scope) -> str:
    return str(scope["client"][0]) if scope.get("client") else ""


def _slow_down(seconds: float) -> Response:
    wait = max(1, math.ceil(seconds))
    return JSONResponse(RateLimited(wait).as_json(), 429, {"Retry-After": str(wait)})
