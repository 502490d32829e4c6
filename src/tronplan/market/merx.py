"""MERX: an aggregator that picks the seller itself, and allows only ten calls about orders a minute."""

import asyncio
import math
import time
from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any
from urllib.parse import urlencode

from tronplan.market.adapter import DAY_WINDOW_SECONDS, STEP, Adapter, compact, is_turned_away, segment, unit_cap
from tronplan.market.provider import NotOffered, ProviderError, Quote, order_size
from tronplan.market.wire import Count, Number, Price, Reply, Shape, read, read_field
from tronplan.model.market import Need, OrderReply, OrderRequest
from tronplan.tron.amounts import SUN_PER_TRX

_MINIMUM = {"energy": 65_000, "bandwidth": STEP}
_NOTHING_DONE = {
    *("VALIDATION_ERROR", "INVALID_ADDRESS", "INVALID_AMOUNT", "INVALID_OPERATION"),
    *("BELOW_MINIMUM_ORDER", "ORDER_MIN_AMOUNT", "INSUFFICIENT_FUNDS", "INSUFFICIENT_BALANCE"),
    *("PROVIDER_UNAVAILABLE", "PRICE_EXCEEDED", "INSUFFICIENT_SUPPLY"),
    *("UNAUTHORIZED", "API_KEY_REQUIRED", "RATE_LIMITED", "RATE_LIMIT_EXCEEDED"),
}
_MAY_EXIST = {"DUPLICATE_REQUEST", "IDEMPOTENCY_CONFLICT", "DELEGATION_TIMEOUT", "INTERNAL_ERROR"}
_FAILED = ("FAILED", "CANCELLED")
_NAME_LENGTH = 40
_MATCH_SECONDS = (-5, 120)  # How long after our attempt a listed order may have been created, if it is ours.
_NOTES = {"itrx": "iTRX takes a one-hour rental back as soon as it is used"}


class _Term(Shape):
    duration_sec: Count
    price_sun: Number


class _Seller(Shape):
    provider: str
    energy_prices: list[_Term] = []
    bandwidth_prices: list[_Term] = []
    available_energy: Count | None = None
    available_bandwidth: Count | None = None
    fetched_at: datetime | None = None


class _Route(Shape):
    provider: str
    price_sun: Price
    cost_trx: Number | None = None
    duration_sec: Count


class _Preview(Shape):
    best: _Route | None = None


class _Fill(Shape):
    provider: str | None = None
    amount: Count = 0
    cost_sun: Count = 0
    tx_id: str | None = None
    delegation_tx: str | None = None


class _MerxOrder(Shape):
    id: str | None = None
    status: str
    total_cost_sun: Count | None = None
    total_fee_sun: Count = 0
    fills: list[_Fill] = []
    target_address: str | None = None
    amount: Count | None = None
    created_at: datetime | None = None


class Merx(Adapter):
    urls = {"mainnet": "https://merx.exchange"}
    prefix = "/api/v1"
    resend_window_seconds = DAY_WINDOW_SECONDS
    check_interval_seconds = 10.0
    calls_per_second = Fraction(8, 60)  # Of its ten a minute, previews may take the rest.

    async def quote(self, need: Need) -> Quote:
        amount = order_size(need.amount, _MINIMUM[need.resource], STEP)
        sellers, preview = await asyncio.gather(self._sellers(need), self._preview(need, amount))
        routed = self._routed(need, amount, sellers, preview)
        others = (seller for seller in sellers if seller.filled_by != routed.filled_by)
        blocked = routed.blocked or f"{self.name} picks the seller, and would pick {routed.filled_by}"
        return replace(routed, other_sellers=tuple(replace(seller, blocked=blocked) for seller in others))

    def _routed(self, need: Need, amount: int, sellers: list[Quote], preview: _Preview | None) -> Quote:
        """The seller that an order would go to: the one in its preview, or else the cheapest listed with stock."""
        best = preview.best if preview else None
        if best and best.duration_sec >= need.duration_seconds:
            price_sun = best.cost_trx * SUN_PER_TRX / amount if best.cost_trx else best.price_sun
            previewed = self._terms(need, best.provider, price_sun, best.duration_sec)
            listed = next((seller for seller in sellers if seller.filled_by == previewed.filled_by), previewed)
            if _has(listed, amount):
                return replace(previewed, available=listed.available, age_seconds=listed.age_seconds)
        if not sellers:
            raise NotOffered(f"none of its sellers rents {need.resource} for so long")
        stocked = next((seller for seller in sellers if _has(seller, amount)), None)
        if stocked is None:
            return max(sellers, key=lambda seller: seller.available or 0)
        if preview and best is None and stocked.duration_seconds == need.duration_seconds:
            return replace(stocked, blocked=f"{self.name} finds no seller for this order")
        return stocked

    async def _sellers(self, need: Need) -> list[Quote]:
        """Each listed seller's cheapest term that is long enough, the cheapest seller first."""
        quotes, listed = [], {"sellers": self._data(await self._send("GET", "/prices"))}
        for seller in read_field(list[_Seller], listed, "sellers"):
            energy = need.resource == "energy"
            terms = seller.energy_prices if energy else seller.bandwidth_prices
            long_enough = [term for term in terms if term.price_sun and term.duration_sec >= need.duration_seconds]
            if long_enough:
                term = min(long_enough, key=lambda term: (term.price_sun, term.duration_sec))
                quote = self._terms(need, seller.provider, term.price_sun, term.duration_sec)
                age_seconds = max(0, int(time.time() - _epoch_seconds(seller.fetched_at))) if seller.fetched_at else 0
                available = seller.available_energy if energy else seller.available_bandwidth
                quotes.append(replace(quote, available=available, age_seconds=age_seconds))
        return sorted(quotes, key=lambda quote: quote.price_sun)

    async def _preview(self, need: Need, amount: int) -> _Preview | None:
        query = urlencode({"resource": need.resource.upper(), "amount": amount, "duration": need.duration_seconds})
        try:
            return read(_Preview, self._data(await self._send("GET", f"/orders/preview?{query}")))
        except ProviderError:
            return None  # It may count as one of the ten calls; the price list and the order's cap do without it.

    def _terms(self, need: Need, seller: str, price_sun: Fraction, seconds: int) -> Quote:
        return Quote(
            price_sun=price_sun,
            duration_seconds=seconds,
            minimum=_MINIMUM[need.resource],
            step=STEP,
            filled_by=self._credentials.scrub(seller, _NAME_LENGTH),
            note=_NOTES.get(seller.lower()),
        )

    async def balance_sun(self) -> int:
        return math.floor(read_field(Number, self._data(await self._get("/balance")), "trx") * SUN_PER_TRX)

    async def _send_order(self, request: OrderRequest) -> Reply:
        purchase = request.purchase
        fields = {
            "resource_type": purchase.resource.upper(),
            "order_type": "MARKET",  # It fails above the cap, where a limit order would wait.
            "amount": purchase.amount,
            "duration_sec": purchase.duration_seconds,
            "target_address": str(purchase.receiver),
            "max_price_sun": unit_cap(request, Fraction(purchase.amount)),
        }
        headers = {"X-API-Key": self._key(), "Idempotency-Key": request.order_id}
        return await self._send("POST", "/orders", headers, compact(fields))

    def _is_refusal(self, reply: Reply) -> bool:
        code = reply.code("error", "code")
        if reply.status >= 500 or code in _MAY_EXIST:
            return False
        return code in _NOTHING_DONE or is_turned_away(reply, code)

    def _read_order(self, request: OrderRequest, reply: Reply) -> OrderReply:
        order = read(_MerxOrder, self._data(reply))
        if order.id is None:
            raise ProviderError("its reply names no order")
        return self._state(order.id, order)

    async def _read_resent(self, request: OrderRequest, reply: Reply) -> OrderReply:
        first_answer = self._read_order(request, reply)  # A replay repeats it, however the order has fared since.
        return await self.check(request, first_answer) if first_answer.state == "placed" else first_answer

    async def _fetch_order(self, request: OrderRequest, provider_order_id: str) -> OrderReply:
        reply = await self._get(f"/orders/{segment(provider_order_id)}")
        return self._state(provider_order_id, read(_MerxOrder, self._data(reply)))

    async def _find_order(self, request: OrderRequest) -> OrderReply:
        """The list does not show our id, so a match is a likeness: it is a last resort, and never proves a failure."""
        if self._may_resend(request):
            raise ProviderError("it has no look-up by our id")
        data = self._data(await self._get("/orders?limit=100&offset=0"))
        purchase, (earliest, latest) = request.purchase, _MATCH_SECONDS
        matches = [
            order
            for order in read_field(list[_MerxOrder], {"orders": data} if isinstance(data, list) else data, "orders")
            if (order.target_address, order.amount) == (str(purchase.receiver), purchase.amount)
            and order.created_at
            and earliest <= _epoch_seconds(order.created_at) - request.attempted_at_ms / 1000 <= latest
        ]
        if len(matches) != 1 or matches[0].id is None or matches[0].status in _FAILED:
            raise ProviderError("it is too late to resend, and no order in its list is clearly this one")
        return self._state(matches[0].id, matches[0])

    def _state(self, order_id: str, order: _MerxOrder) -> OrderReply:
        filled = sum(fill.amount for fill in order.fills)
        if order.status in _FAILED and not filled:
            return self._failed(order_id, order.status)
        fills_sun = sum(fill.cost_sun for fill in order.fills)
        # Its total may or may not include its fee; the fills show which.
        cost_sun = max(order.total_cost_sun or 0, fills_sun + order.total_fee_sun)
        done = order.status in ("FILLED", *_FAILED)
        sellers = dict.fromkeys(self._credentials.scrub(fill.provider) for fill in order.fills if fill.provider)
        return self._placed(
            order_id,
            cost_sun=cost_sun if done and cost_sun else None,
            filled_amount=(filled or order.amount) if done else None,
            filled_by=self._credentials.scrub(", ".join(sellers), 3 * _NAME_LENGTH) or None,
            txids=[fill.tx_id or fill.delegation_tx for fill in order.fills],
        )

    async def _get(self, path: str) -> Reply:
        return await self._send("GET", path, {"X-API-Key": self._key()})

    def _data(self, reply: Reply) -> Any:
        body = self._body(reply)
        if reply.at("error"):
            raise self._failure(reply)
        return body if reply.at("data") is None else reply.at("data")


def _has(seller: Quote, amount: int) -> bool:
    return seller.available is None or seller.available >= amount


def _epoch_seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
