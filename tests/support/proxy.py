"""An HTTP proxy on loopback, to stand between tronplan and a node: `stage.configure(url=proxy.url)`.

    with Proxy(stage.url) as proxy:
        proxy.on("broadcasthex", lose_reply, times=1)
        proxy.on("getaccount", answer("<html>", 502))
        proxy.on("getblock", rewrite(lambda reply: {}), when=lambda request: request.json.get("detail"))

A hook takes the Request and returns a Reply, or raises Drop. `request.forward()` is what the node would have said.
"""

import json
import socketserver
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

import httpx2

from tests.support import listening
from tronplan.sandbox.http import handle


class Drop(Exception):
    """Closes the connection without a reply."""


@dataclass
class Reply:
    body: bytes
    status: int = 200
    headers: dict = field(default_factory=dict)

    @classmethod
    def of(cls, content, status=200, headers=None):
        """Text goes as it is, and anything else as JSON."""
        return cls((content if isinstance(content, str) else json.dumps(content)).encode(), status, headers or {})

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Request:
    path: str
    body: bytes
    headers: object
    forward: Callable[[], Reply]
    query: str = ""
    at: float = field(default_factory=time.monotonic)

    @property
    def json(self):
        return json.loads(self.body or b"{}")


@dataclass(eq=False)
class Rule:
    ending: str
    hook: Callable[[Request], Reply]
    times: int | None
    when: Callable[[Request], bool] | None
    used: int = 0


def lose_request(request):
    raise Drop


def lose_reply(request):
    request.forward()
    raise Drop


def answer(content, status=200, headers=None, *, forward=False):
    """With `forward`, the node gets the request all the same."""

    def hook(request):
        if forward:
            request.forward()
        return Reply.of(content, status, headers)

    return hook


def rewrite(change):
    """`change` takes the JSON of the node's reply, and returns what to send instead."""
    return lambda request: Reply.of(change(request.forward().json))


def delay(seconds):
    def hook(request):
        time.sleep(seconds)
        return request.forward()

    return hook


class Proxy:
    def __init__(self, node, tls=None):
        """`node` is a URL, or a Sandbox, which saves each request a second trip. With `tls`, it serves HTTPS."""
        self._node = node
        self.requests = []  # Every one that arrived, in order.
        self._rules = []
        self._lock = threading.Lock()
        self._http = httpx2.Client(timeout=60, trust_env=False, verify=False)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        listening.start(self._server)
        return self

    def __exit__(self, *_):
        listening.stop(self._server)
        self._http.close()

    def on(self, ending, hook, *, times=None, when=None):
        """For paths that end so ("" is all). The first rule that fits is used; its `used` counts the times."""
        rule = Rule(ending, hook, times, when)
        with self._lock:
            self._rules.append(rule)
        return rule

    def off(self, *rules):
        """Removes the rules named, or else all."""
        with self._lock:
            self._rules = [rule for rule in self._rules if rules and rule not in rules]

    def seen(self, ending):
        return [request for request in list(self.requests) if request.path.endswith(ending)]

    def switch_off_json_rpc(self):
        return self.on("/jsonrpc", answer("<html><body>Not Found</body></html>", 404))

    def switch_off_constant_calls(self):
        message = "this node does not support constant"
        refusal = {"result": {"code": "CONTRACT_VALIDATE_ERROR", "message": message.encode().hex()}}
        return self.on("/triggerconstantcontract", answer(refusal))

    def _reply(self, method, path, body, headers):
        def forward():
            try:
                if not isinstance(self._node, str):
                    direct = handle(self._node, method, path, body)
                    return Reply(direct.body, direct.status)
                response = self._http.request(method, self._node + path, content=body)
            except (httpx2.HTTPError, RuntimeError, sqlite3.ProgrammingError):  # The node is down, or we are closing.
                raise Drop from None
            return Reply(response.content, response.status_code)

        request = Request(path.partition("?")[0], body, headers, forward, path.partition("?")[2])
        with self._lock:
            self.requests.append(request)
            rule = next((rule for rule in self._rules if _fits(rule, request)), None)
            if rule:
                rule.used += 1
        return rule.hook(request) if rule else forward()


def _fits(rule, request):
    is_left = rule.times is None or rule.used < rule.times
    return is_left and request.path.endswith(rule.ending) and (rule.when is None or rule.when(request))


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # The headers and the body leave together.

    def handle(self):
        with suppress(ConnectionError):  # A client may be killed at any moment.
            super().handle()

    def finish(self):
        with suppress(ConnectionError):
            super().finish()

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        try:
            if len(body) < length:
                raise Drop
            reply = self.server.proxy._reply(self.command, self.path, body, self.headers)
        except Drop:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST

    def log_message(self, *_):
        pass
