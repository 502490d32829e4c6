"""TEnergy: energy and bandwidth for one hour, with public prices and a cap on the order's total."""

from urllib.parse import urlencode

from pydantic import StrictBool

from tronplan.market.adapter import (
    DAY_WINDOW_SECONDS,
    STEP,
    Adapter,
    compact,
    is_turned_away,
    require_one_hour,
    segment,
)
from tronplan.market.provider import NotOffered, ProviderError, Quote, order_size
from tronplan.market.wire import Count, Price, Reply, Shape, read, read_field
from tronplan.model.market import HOUR_SECONDS, Need, OrderReply, OrderRequest

_TIER = "1h"
_NOTHING_DONE = {
    *("1002", "1003", "1004", "1005", "1100", "2001", "2003", "2004"),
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


class TEnergy(Adapter):
    urls = {"mainnet": "https://api.tenergy.me", "nile": "https://api-nile.tenergy.me"}
    prefix = "/v1"
    header_prefix = "X-API-"
    needs_secret = True
    resend_window_seconds = DAY_WINDOW_SECONDS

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
