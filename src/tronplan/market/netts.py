"""Netts: one price call a minute, no price cap, and no way to look for an order whose reply was lost.

It would activate a receiver that has no account, and charge for that. A plan for such a receiver fails its simulation.
"""

import hashlib
import ipaddress
import math
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import httpx2
from pydantic import StrictBool, TypeAdapter

from tronplan.errors import ConfigError
from tronplan.market.adapter import STEP, Adapter, compact, is_turned_away, require_one_hour, require_within_cap
from tronplan.market.provider import NoKey, NotOffered, ProviderError, Quote, terms_for
from tronplan.market.rationed import Rationed
from tronplan.market.wire import Count, Number, Price, Reply, Shape, read, read_field
from tronplan.model.market import HOUR_SECONDS, Need, OrderReply, OrderRequest
from tronplan.model.settings import ProviderSettings
from tronplan.tron.amounts import SUN_PER_TRX

_MINIMUM = 61_000
_TERMS = {HOUR_SECONDS: ("1h", 3_000_000), 300: ("5m", 650_000)}  # By seconds: its name, and the largest order.
_PRICE_INTERVAL_SECONDS = 60
_SUCCESS, _NO_FUNDS = "10000", "1004"
_MAY_EXIST = {_SUCCESS, "5000"}
_NO_STOCK = {"5001", "5002", "5003", "5004"}

_Size = tuple[int, int, int, Fraction]  # Seconds, the least and the most units, and sun per unit.


class _Tier(Shape):
    min_energy: Count = 0
    max_energy: Count | None = None
    price: Price


class _Period(Shape):
    is_current: StrictBool = False
    price: Number = Fraction(0)
    tiers: list[_Tier] = []


class _NettsOrder(Shape):
    orderId: str
    hash: str | None = None
    energy: Count | None = None
    paidTRX: Number | None = None


class Netts(Adapter):
    urls = {"mainnet": "https://netts.io"}
    prefix = "/apiv2"
    calls_per_second = Fraction(2)
    timeout_seconds = 60.0  # It answers an order only once it has delegated.

    def __init__(
        self, name: str, settings: ProviderSettings, http: httpx2.AsyncClient, network: str, cache: Path | None = None
    ) -> None:
        super().__init__(name, settings, http, network, cache)
        self._public_ip = (settings.public_ip or "").strip()
        try:
            ipaddress.ip_address(self._public_ip or "::")
        except ValueError:
            raise ConfigError(f"the public_ip of the provider {name} is not an IPv4 or IPv6 address") from None
        account = hashlib.sha256(f"{self._base_url} {self._credentials.key}".encode()).hexdigest()[:16]
        stored_as = TypeAdapter(tuple[float, list[_Size]])
        self.prices = Rationed(
            self._ask_prices, stored_as, _PRICE_INTERVAL_SECONDS, cache and cache / f"netts-{account}"
        )

    async def quote(self, need: Need) -> Quote:
        if need.resource != "energy":
            raise NotOffered("it rents only energy")
        require_one_hour(need)
        sizes = [size for size in await self._sizes() if size.duration_seconds >= need.duration_seconds]
        if not sizes:
            raise NotOffered("it names no price for so long")
        terms = terms_for(need.amount, sizes)
        return replace(terms, other_sizes=tuple(size for size in sizes if size is not terms))

    async def _sizes(self) -> list[Quote]:
        self._headers()  # With no key there is no price, not even one that another process has kept.
        sizes, age = await self.prices.get()
        return [
            Quote(price_sun=price, duration_seconds=seconds, minimum=least, step=STEP, maximum=most, age_seconds=age)
            for seconds, least, most, price in sizes
        ]

    async def _ask_prices(self) -> list[_Size]:
        reply, sizes = await self._send("GET", "/pricing", self._headers()), []
        self._body(reply)
        for seconds, (name, most) in _TERMS.items():
            periods = reply.at("data", "services", f"energy_{name}", "periods")
            # The field of the short term is unconfirmed, so what it holds must not cost us the other.
            try:
                listed = read_field(list[_Period], {"periods": periods}, "periods")
            except ProviderError:
                if seconds == HOUR_SECONDS:
                    raise
                continue
            if current := next((period for period in listed if period.is_current), None):
                sizes += _priced_sizes(current, seconds, most)
        return sizes

    async def balance_sun(self) -> int:
        reply = await self._send("GET", "/userinfo", self._headers())
        self._body(reply)
        return math.floor(read_field(Number, reply.at("stats"), "balance") * SUN_PER_TRX)

    async def prepare(self, request: OrderRequest) -> dict[str, str]:
        amount, seconds = request.purchase.amount, request.purchase.duration_seconds
        for size in await self._sizes():
            if size.duration_seconds == seconds and size.minimum <= amount <= (size.maximum or 0):
                require_within_cap(request, size.total_sun(amount))
                return {}
        raise ProviderError("it no longer names a price for this order")

    async def _send_order(self, request: OrderRequest) -> Reply:
        purchase = request.purchase
        headers = self._headers() | {"X-Idempotency-Key": hashlib.sha256(request.order_id.encode()).hexdigest()}
        body = compact({"amount": purchase.amount, "receiveAddress": str(purchase.receiver)})
        return await self._send("POST", f"/order{_TERMS[purchase.duration_seconds][0]}", headers, body)

    def _is_refusal(self, reply: Reply) -> bool:
        code = _code(reply)
        if code in _MAY_EXIST or reply.status == 409:
            return False
        if reply.status >= 500:
            return reply.status == 503 and code in _NO_STOCK
        return code == _NO_FUNDS or is_turned_away(reply, None)  # It lists no codes for a 400 or a 422.

    def _read_order(self, request: OrderRequest, reply: Reply) -> OrderReply:
        if not reply.ok or _code(reply) != _SUCCESS:
            raise self._failure(reply)
        order = read(_NettsOrder, _field(reply, "data"))
        return self._placed(
            order.orderId,
            cost_sun=math.ceil(order.paidTRX * SUN_PER_TRX) if order.paidTRX else None,
            filled_amount=order.energy or request.purchase.amount,
            txids=[order.hash],
        )

    async def _find_order(self, request: OrderRequest) -> OrderReply:
        raise ProviderError("it has no look-up by our id, so only the chain can show this order")

    def _headers(self) -> dict[str, str]:
        key = self._key()
        if not self._public_ip:
            raise NoKey(f"no address: set {self._variable}_PUBLIC_IP to this machine's, as on the key's allow-list")
        return {"X-API-KEY": key, "X-Real-IP": self._public_ip}


def _priced_sizes(period: _Period, seconds: int, most: int) -> list[_Size]:
    """Ranges that do not overlap, each at the price of its tier, or else of the period. Of two tiers, the dearer."""
    edges = {edge for tier in period.tiers for edge in (tier.min_energy, (tier.max_energy or most) + 1)}
    starts = sorted({_MINIMUM, *(edge for edge in edges if _MINIMUM < edge <= most)})
    sizes = []
    for start, end in zip(starts, [*starts[1:], most + 1], strict=True):
        prices = (tier.price for tier in period.tiers if tier.min_energy <= start <= (tier.max_energy or most))
        if price := max(prices, default=period.price):
            sizes.append((seconds, start, end - 1, price))
    return sizes


def _field(reply: Reply, name: str) -> Any:
    """It may be at the top or under `detail`."""
    nested = reply.at("detail", name)
    return reply.at(name) if nested is None else nested


def _code(reply: Reply) -> str | None:
    code = _field(reply, "code")
    return None if code is None else str(code)
