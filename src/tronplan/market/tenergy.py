"""TEnergy: energy and bandwidth for one hour, with public prices and a cap on the order's total."""

from fractions import Fraction
from urllib.parse import urlencode

from pydantic import StrictBool

from tronplan.market.adapter import (
    BATCH,
    DAY_WINDOW_SECONDS,
    STEP,
    compact,
    is_turned_away,
    require_one_hour,
    segment,
)
from tronplan.market.batch import Batch, BatchAdapter, ByReceiver
from tronplan.market.provider import NotOffered, ProviderError, Quote, order_size
from tronplan.market.wire import Count, Price, Reply, Shape, read, read_field
from tronplan.model.market import HOUR_SECONDS, Need, OrderReply, OrderRequest

_TIER = "1h"
_NOTHING_DONE = {
    *("1002", "1003", "1004", "1005", "1100", "2001", "2003", "2004", "2006"),
    *("3004", "3005", "3006", "3026", "4001", "5001"),
}
_SEEN_BEFORE = {"1009", "3010"}  # This signature or this id, so an order may exist.
_DELIVERED = {"confirmed", "active", "expired", "reclaimed"}


class _Item(Shape):
    resource: str
    tier: str = ""
    available: StrictBool | Count = True  # Whether there is stock, or how much.
    min_amount: Count = 1
    max_amount: Count | None = None


class _TEnergyEstimate(Shape):
    total_amount_sun: Price  # Unlike the price list, this includes the service fee.
    activate_amount_sun: Count = 0


class _TEnergyOrder(Shape):
    id: str
    status: str = ""
    amount: Count | None = None
    delivered_amount: Count | None = None
    total_amount_sun: Count | None = None
    refunded_amount_sun: Count = 0
    delegate_hashes: list[str | None] = []


class _Row(Shape):
    receiver: str
    status: str = ""
    amount: Count | None = None
    delivered_amount: Count | None = None
    charged_amount_sun: Count | None = None
    delegate_hashes: list[str | None] = []


class _TEnergyBatch(Shape):
    id: str
    items: list[_Row] = []


class TEnergy(BatchAdapter):
    urls = {"mainnet": "https://api.tenergy.me", "nile": "https://api-nile.tenergy.me"}
    prefix = "/v1"
    header_prefix = "X-API-"
    needs_secret = True
    resend_window_seconds = batch_resend_window_seconds = DAY_WINDOW_SECONDS
    calls_per_second = Fraction(30)
    batch_size = 100

    async def quote(self, need: Need) -> Quote:
        require_one_hour(need)
        items = read_field(list[_Item], self._body(await self._send("GET", "/prices")), "items")
        item = next((item for item in items if (item.resource, item.tier) == (need.resource, _TIER)), None)
        if item is None or not item.available:
            raise NotOffered(f"it has no {need.resource} to rent now")
        available = None if item.available is True else item.available
        limits = [limit for limit in (item.max_amount, available) if limit]
        amount = max(item.min_amount, min([order_size(need.amount, item.min_amount, STEP), *limits]), 1)
        query = urlencode({"resource": need.resource, "amount": amount, "tier": _TIER})
        estimate = read(_TEnergyEstimate, self._body(await self._send("GET", f"/estimate?{query}")))
        if estimate.total_amount_sun <= estimate.activate_amount_sun:
            raise ProviderError("its estimate leaves nothing for the rental itself")
        return Quote(
            price_sun=(estimate.total_amount_sun - estimate.activate_amount_sun) / amount,
            duration_seconds=HOUR_SECONDS,
            minimum=item.min_amount,
            step=STEP,
            maximum=item.max_amount or None,
            available=available,
        )

    async def balance_sun(self) -> int:
        return read_field(Count, self._body(await self._send_signed("GET", "/balance")), "available_sun")

    async def _send_order(self, request: OrderRequest) -> Reply:
        fields = {
            "client_order_id": request.order_id,
            "resource": request.purchase.resource,
            "amount": request.purchase.amount,
            "tier": _TIER,
            "receiver": str(request.purchase.receiver),
            "activate": False,
            "max_price_sun": request.max_total_sun,
        }
        return await self._send_signed("POST", "/orders", compact(fields))

    def _is_refusal(self, reply: Reply) -> bool:
        code = reply.code("error", "code")
        if code in _SEEN_BEFORE:
            return False
        if reply.status >= 500:  # Its own 503 stores nothing; a gateway's, which has no code, proves nothing.
            return reply.status == 503 and code is not None
        return code in _NOTHING_DONE or is_turned_away(reply, code)

    def _read_order(self, request: OrderRequest, reply: Reply) -> OrderReply:
        order = read(_TEnergyOrder, self._body(reply))
        if order.status in ("failed", "refunded"):
            return self._failed(order.id, order.status)
        delivered = order.amount if order.delivered_amount is None else order.delivered_amount
        charged_sun = order.total_amount_sun
        return self._placed(
            order.id,
            cost_sun=None if charged_sun is None else max(0, charged_sun - order.refunded_amount_sun),
            filled_amount=delivered if order.status in _DELIVERED else None,
            txids=order.delegate_hashes,
        )

    async def _fetch_order(self, request: OrderRequest, provider_order_id: str) -> OrderReply:
        return self._read_order(request, await self._send_signed("GET", f"/orders/{segment(provider_order_id)}"))

    async def _find_order(self, request: OrderRequest) -> OrderReply:
        return await self._fetch_order(request, f"cid:{request.order_id}")

    async def _send_batch(self, batch: Batch) -> Reply:
        amount = batch[0].purchase.amount
        defaults = {"resource": "energy", "tier": _TIER, "amount": amount, "activate": False, "bandwidth": False}
        items = [
            {"receiver": str(row.purchase.receiver), "amount": row.purchase.amount, "max_price_sun": row.max_total_sun}
            for row in batch
        ]
        fields = {"client_batch_id": batch[0].memo[BATCH], "defaults": defaults, "items": items}
        return await self._send_signed("POST", "/batches", compact(fields))

    def _read_batch(self, batch: Batch, reply: Reply) -> ByReceiver:
        found = read(_TEnergyBatch, self._body(reply))
        return {row.receiver: self._row(found.id, row) for row in found.items}

    def _row(self, batch_id: str, row: _Row) -> OrderReply:
        has_failed = row.status in ("failed", "insufficient_funds", "cancelled")
        if has_failed and not (row.charged_amount_sun or row.delivered_amount):
            return self._failed(batch_id, row.status)
        if not has_failed and row.status not in ("completed", "partial"):
            return self._placed(batch_id, txids=row.delegate_hashes)
        delivered = row.amount if row.status == "completed" and row.delivered_amount is None else row.delivered_amount
        return self._placed(
            batch_id, cost_sun=row.charged_amount_sun, filled_amount=delivered or 0, txids=row.delegate_hashes
        )

    async def _find_batch(self, batch: Batch) -> ByReceiver:
        name = segment(f"cid:{batch[0].memo[BATCH]}")
        return self._read_batch(batch, await self._send_signed("GET", f"/batches/{name}"))
