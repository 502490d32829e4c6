"""The sandbox on a port of this machine."""

import socket
import socketserver
import threading
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

import tomli_w

from tronplan.config.networks import SANDBOX_ROUTERS
from tronplan.config.sandbox_accounts import NOTE, PROVIDER_NAMES, ROUTER, USDD, USDT, WTRX
from tronplan.errors import InputError
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.http import MAX_BODY_BYTES, HttpReply, error_page, handle

_HOST = "127.0.0.1"
_NETWORK_NAME = "local-sandbox"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Server"

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not length.isdecimal():
            self._refuse(411, "Length Required")
        elif int(length) > MAX_BODY_BYTES:
            self._refuse(413, "Payload Too Large")
        else:
            self._send(handle(self.server.sandbox, self.command, self.path, self.rfile.read(int(length))))

    do_GET = do_POST

    def _refuse(self, status: int, reason: str) -> None:
        self.close_connection = True  # The body is left unread.
        self._send(error_page(status, reason))

    def _send(self, reply: HttpReply) -> None:
        """In one write, so that the client wakes once."""
        lines = [
            f"{self.protocol_version} {reply.status} {HTTPStatus(reply.status).phrase}",
            f"Date: {self.date_time_string()}",
            f"Content-Type: {reply.content_type}",
            f"Content-Length: {len(reply.body)}",
            *(["Connection: close"] if self.close_connection else ()),
        ]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode() + reply.body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may go away at any moment.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, sandbox: Sandbox, port: int) -> None:
        self.sandbox = sandbox
        self._connections: set[socket.socket] = set()
        super().__init__((_HOST, port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        """A server that has stopped must not go on answering over the connections that were kept alive."""
        super().server_close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class SandboxServer:
    """Listens from the moment it is made. It answers inside a `with` block."""

    def __init__(self, sandbox: Sandbox, port: int = 0) -> None:
        try:
            self._server = _Server(sandbox, port)
        except (OSError, OverflowError) as error:
            raise InputError(f"the sandbox cannot listen on port {port}: {error}", remedy="Choose another.") from error
        self.url = f"http://{_HOST}:{self._server.server_address[1]}"
        self._thread = threading.Thread(target=self._serve, name="sandbox", daemon=True)

    def _serve(self) -> None:
        with self._server:
            self._server.serve_forever()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # Where this is allowed, it ends the server's wait of half a second at once.
            self._server.socket.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()
        self._thread.join()


def is_written_config(text: str, url: str) -> bool:
    """Whether this is what `config_text` gives, or gave before the sandbox had more than one router."""
    return text in (config_text(url), config_text(url, {"router": str(ROUTER)}))


def config_text(url: str, routers: Mapping[str, object] = SANDBOX_ROUTERS) -> str:
    """A config.toml that points another tronplan at the sandbox on this URL, and at its providers."""
    tokens = {"USDT": str(USDT), "USDD": str(USDD), "WTRX": str(WTRX)}
    network = {"full_node": url, **routers, "note": NOTE, "tokens": tokens}
    providers = {name: {"kind": "sandbox", "base_url": f"{url}/providers/{name}"} for name in PROVIDER_NAMES}
    return tomli_w.dumps({"network": _NETWORK_NAME, "networks": {_NETWORK_NAME: network}, "providers": providers})
