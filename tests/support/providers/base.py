"""What the providers' servers share: the port, the book of orders, and the switches that a test throws."""

import base64
import hashlib
import hmac
import json
import math
import re
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.providers.delegation import Staker
from tronplan.errors import InputError
from tronplan.model.settings import ProviderSettings
from tronplan.tron.address import Address

KEY = "example-key-0001"
SECRET = "example-secret-0001"


class Rejection(Exception):
    """`reason` is a key of the server's `errors`."""

    def __init__(self, reason):
        self.reason = reason


def require(condition, reason="invalid"):
    if not condition:
        raise Rejection(reason)


@dataclass
class Call:
    method: str
    target: str  # The path and query, as sent.
    headers: object
    body: bytes

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        try:
            return json.loads(self.body, parse_float=Fraction)
        except ValueError:
            raise Rejection("invalid") from None


@dataclass
class Order:
    id: str
    client_id: str | None
    resource: str
    amount: int
    receiver: str
    seconds: int
    total_sun: int
    terms: bytes = b""  # What a repeat of the same id must say.
    state: str = "pending"  # Then delivered, failed or ended.
    delivered: int = 0
    stake_sun: int = 0
    txid: str | None = None
    created: float = field(default_factory=time.time)


class ProviderServer:
    """Switches are attributes, which may also be given as keywords, and changed while it runs."""

    kind = prefix = order_path = batch_path = ""
    errors = {}  # By reason: the HTTP status and the provider's code.
    minimum = 65_000
    bandwidth_minimum = 1_000
    maximum = 100_000_000
    id_lifetime_seconds = None  # None: a repeated id buys again.

    price_sun = 30
    bandwidth_price_sun = 600
    balance_sun = 1_000_000_000
    stock = 100_000_000
    refuse = False  # Every order, as out of stock, whatever the price list says.
    delivery = (
        "now"  # "never"; "claimed": reported, but not on the chain; "fail": failed and refunded once asked about.
    )
    delivered_share = 1
    names_transactions = True
    outage = None  # On every route: "hang", "drop", "500", "garbage", "redirect" or "echo".
    lookups_fail = False  # Orders are taken, but asking about them gives a 500.
    on_accept = None  # Called with each new order, before the reply is sent.

    def __init__(self, node_url=None, **switches):
        for name, value in switches.items():
            assert hasattr(self, name), f"no switch is called {name}"
            setattr(self, name, value)
        self.orders = []  # Those really accepted and charged.
        self.batches = {}  # By our id.
        self.calls = []
        self.accepted = threading.Event()
        self._faults = []
        self._staker = Staker(node_url) if node_url else None
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self._staker:
            self._staker.close()

    def settings(self, **changes):
        return ProviderSettings(**{"kind": self.kind, "base_url": self.url, "key": KEY, "secret": SECRET, **changes})

    def environment(self, name=None):
        variable = f"TRONPLAN_{(name or self.kind).upper()}"
        return {f"{variable}_KEY": KEY, f"{variable}_SECRET": SECRET}

    @property
    def order_calls(self):
        return [call for call in self.calls if self._is_order(call)]

    def fail_orders(self, how, *, accepted, times=1):
        """The next order calls end as in an `outage`, after the order was accepted or before it was seen."""
        self._faults += [(how, accepted)] * times

    def deliver(self, order):
        with self._lock:
            order.delivered = int(order.amount * self.delivered_share)
            order.txid = hashlib.sha256(order.id.encode()).hexdigest()
            if self._staker and self.delivery != "claimed":
                order.txid, order.stake_sun = self._staker.delegate(order.receiver, order.resource, order.delivered)
            order.txid, order.state = order.txid if self.names_transactions else None, "delivered"

    def take_back(self):
        with self._lock:
            for order in self.orders:
                if order.state == "delivered":
                    if order.stake_sun:
                        self._staker.undelegate(order.receiver, order.resource, order.stake_sun)
                    order.state = "ended"

    def route(self, call, path):
        """The status and the JSON of the answer to a call; `path` is what follows the prefix."""
        raise NotImplementedError

    def error_body(self, code, reason):
        raise NotImplementedError

    def unit_price_sun(self, resource):
        return Fraction(str(self.price_sun if resource == "energy" else self.bandwidth_price_sun))

    def total_sun(self, resource, amount):
        return math.ceil(self.unit_price_sun(resource) * amount)

    def minimum_of(self, resource):
        return self.minimum if resource == "energy" else self.bandwidth_minimum

    def check_size(self, resource, amount):
        require(resource in ("energy", "bandwidth") and type(amount) is int)
        require(self.minimum_of(resource) <= amount <= self.maximum, "size")

    def check_hmac(self, call, key_header, time_header, signature_header):
        require(call.headers[key_header] == KEY, "key")
        timestamp = call.headers[time_header] or ""
        require(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", timestamp), "clock")
        require(abs(datetime.fromisoformat(timestamp).timestamp() - time.time()) <= 5, "clock")
        message = (timestamp + call.method + call.target).encode() + call.body
        expected = base64.b64encode(hmac.digest(SECRET.encode(), message, "sha256")).decode()
        require(call.headers[signature_header] == expected, "signature")

    def replayed(self, client_id):
        """The order that a repeat of this id returns, while the provider remembers it."""
        since = time.time() - (self.id_lifetime_seconds or 0)
        return next((o for o in self.orders if o.client_id == client_id and o.created > since), None)

    def admit(self, receiver):
        require(not self._staker or self._staker.knows(receiver), "inactive")

    def accept(self, client_id, resource, amount, receiver, *, seconds=3_600, total_sun=None, terms=b""):
        self.check_size(resource, amount)
        try:
            Address.parse(receiver)
        except InputError:
            raise Rejection("address") from None
        self.admit(receiver)
        require(not self.refuse and amount <= self.stock, "stock")
        total_sun = total_sun or self.total_sun(resource, amount)
        require(total_sun <= self.balance_sun, "funds")
        self.balance_sun -= total_sun
        self.stock -= amount
        order_id = f"{self.kind}-{len(self.orders) + 1}"
        order = Order(order_id, client_id, resource, amount, receiver, seconds, total_sun, terms)
        self.orders.append(order)
        if self.delivery in ("now", "claimed"):
            self.deliver(order)
        self.accepted.set()
        if self.on_accept:
            self.on_accept(order)
        return order

    def accept_row(self, batch_id, amount, receiver, cap_sun=math.inf):
        """The order for one row of a batch, or the reason why there is none."""
        try:
            require(self.total_sun("energy", amount) <= cap_sun, "cap")
            return self.accept(f"{batch_id}:{receiver}", "energy", amount, receiver)
        except Rejection as rejection:
            return rejection.reason

    def find_batch(self, batch_id):
        self.listed()
        require(batch_id in self.batches, "no batch")
        return self.batches[batch_id]

    def listed(self):
        require(not self.lookups_fail, "internal")
        for order in self.orders:
            if self.delivery == "fail" and order.state == "pending":
                order.state = "failed"
                self.balance_sun += order.total_sun
        return self.orders[::-1]

    def find(self, **fields):
        ((name, value),) = fields.items()
        order = next((order for order in self.listed() if getattr(order, name) == value), None)
        require(order, "missing")
        return order

    def _is_order(self, call):
        paths = [self.prefix + path for path in (self.order_path, self.batch_path) if path]
        return call.method == "POST" and call.path in paths

    def _answer(self, call):
        """The status and the body, or None to close the connection."""
        with self._lock:
            self.calls.append(call)
            fault, accepted = self._faults.pop(0) if self._faults and self._is_order(call) else (self.outage, False)
            if accepted or not fault:
                status, body = self._routed(call)
        if fault == "hang":
            self._closing.wait()
        if fault:
            echo = json.dumps({"msg": f"\x1b[31mbad key {KEY}\nor secret {SECRET} " + "x" * 5_000})
            pages = {"500": (500, "<h1>Oops</h1>"), "garbage": (200, "{"), "redirect": (307, ""), "echo": (418, echo)}
            return pages.get(fault)
        return status, body if isinstance(body, str) else json.dumps(body, default=float)

    def _routed(self, call):
        try:
            if call.path.startswith(self.prefix + "/") and (
                answer := self.route(call, call.path.removeprefix(self.prefix))
            ):
                return answer
        except Rejection as rejection:
            status, code = self.errors.get(rejection.reason) or self.errors["invalid"]
            return status, self.error_body(code, rejection.reason)
        return 404, {"message": "no such route"}


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.provider._answer(Call(self.command, self.path, self.headers, body))
        if answer:
            with suppress(ConnectionError):  # The client may have given up, or been killed.
                self.send_response(answer[0])
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(answer[1].encode())))
                if answer[0] == 307:
                    self.send_header("Location", self.path)
                self.end_headers()
                self.wfile.write(answer[1].encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass
