"""The bearer token, and the limits on requests without it. Anyone may read; the token opens the rest."""

import asyncio
import hmac
import math
import re
import time
from collections.abc import Awaitable, Callable

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tronplan.errors import ConfigError, Refused
from tronplan.mcp.http import OPERATOR
from tronplan.node.share import TimeShare, charging
from tronplan.operations.tokenless import RateLimited, mark_as_operators

TOKEN_VARIABLE = "TRONPLAN_API_TOKEN"

# Without the token.
OPEN_RATE_PER_ADDRESS = RateLimitItemPerMinute(120)
OPEN_RATE_IN_ALL = RateLimitItemPerMinute(600)
OPEN_AT_ONCE_PER_ADDRESS = 20  # An SSE stream counts for as long as it lasts.
OPEN_AT_ONCE_IN_ALL = 200

_BEARER = re.compile(rb"\r\nauthorization: *bearer ([^\r]*)\r\n", re.IGNORECASE)

Screen = Callable[[ASGIApp, TimeShare, Scope, Receive, Send], Awaitable[None]]


class TokenGuard:
    def __init__(self, token: str | None, share: TimeShare) -> None:
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise ConfigError(f"{TOKEN_VARIABLE} has characters that cannot go in a header.")
        self._token, self._share = token.encode(), share
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._open_requests: list[str] = []  # The address of each.

    async def __call__(self, app: ASGIApp, screen: Screen, scope: Scope, receive: Receive, send: Send) -> None:
        """A request without the token reaches `app` through `screen`."""
        if self._has_token(scope):
            mark_as_operators(scope)
            await asyncio.sleep(0)  # Until its first pause, a request is charged to the share of new connections.
            await app({**scope, "user": OPERATOR}, receive, send)
        elif refusal := self._refusal(scope):
            await refusal(scope, receive, send)
        else:
            self._open_requests.append(_address(scope))
            try:
                with charging(self._share):
                    await screen(app, self._share, scope, receive, send)
            finally:
                self._open_requests.remove(_address(scope))

    def is_shown_in(self, start: bytes) -> bool:
        """Whether the start of a request, not yet parsed, has the token among its headers."""
        found = _BEARER.search(start.partition(b"\r\n\r\n")[0] + b"\r\n")
        return bool(found and self._is_token(found[1]))

    def _is_token(self, given: bytes) -> bool:
        return hmac.compare_digest(given.strip(), self._token) and bool(self._token)

    def _has_token(self, scope: Scope) -> bool:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        return self._is_token(given.encode()) and scheme.lower() == "bearer"

    def _refusal(self, scope: Scope) -> Response | None:
        """Of a request that does not have the token."""
        address, under_way = _address(scope), self._open_requests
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


def _address(scope: Scope) -> str:
    return str(scope["client"][0]) if scope.get("client") else ""


def _slow_down(seconds: float) -> Response:
    wait = max(1, math.ceil(seconds))
    return JSONResponse(RateLimited(wait).as_json(), 429, {"Retry-After": str(wait)})
