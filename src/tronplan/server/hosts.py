"""Refuses requests that a web page elsewhere could make a browser send: by its own name, or from its own origin."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tronplan.errors import ConfigError, Refused

HOSTS_VARIABLE = "TRONPLAN_ALLOWED_HOSTS"
LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})


def parse_hosts(text: str | None) -> frozenset[str]:
    """Names with commas between them. A port is ignored."""
    names = set()
    for entry in (text or "").replace(",", " ").split():
        if "*" in entry or not (name := _place(entry if "://" in entry else f"//{entry}")[0]):
            raise ConfigError(f"{HOSTS_VARIABLE}: {entry[:60]!r} is not a host name, such as pay.example.com.")
        names.add(name)
    return frozenset(names)


class HostCheck:
    """Loopback and the address that a request came in on are always allowed."""

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app, self._names = app, frozenset(names)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = (self._refusal(scope) if scope["type"] == "http" else None) or self._app
        await app(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host, port = _place("//" + headers.get("host", ""))
        if host not in self._names | LOOPBACK and host != scope["server"][0]:
            return _refused(421, "This server does not answer to the name in the Host header.")
        if "origin" in headers:
            origin, origin_port = _place(headers["origin"])
            is_ours = origin_port == port and (origin == host or {origin, host} <= LOOPBACK)
            if not is_ours and origin not in self._names:
                return _refused(403, "This server takes no requests from the page in the Origin header.")
        return None


def _place(url: str) -> tuple[str, int | None]:
    """The host in lower case, and the port. The host is empty if the text is not one."""
    try:
        parts = urlsplit(url)
        return "" if "@" in parts.netloc or parts.path.strip("/") else parts.hostname or "", parts.port
    except ValueError:
        return "", None


def _refused(status: int, message: str) -> JSONResponse:
    error = Refused(message, code="UNAUTHORIZED", remedy=f"The operator can add the name to {HOSTS_VARIABLE}.")
    return JSONResponse(error.as_json(), status)
