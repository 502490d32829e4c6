"""TronBid: energy in fixed packages, for 15 or 60 minutes. It takes no price cap and names no delegation."""

import math
import time
from dataclasses import replace
from fractions import Fraction

from pydantic import StrictBool

from tronplan.market.adapter import Adapter, compact, is_turned_away, require_within_cap, segment
from tronplan.market.provider import NotOffered, ProviderError, Quote, terms_for
from tronplan.market.wire import Count, Number, Price, Reply, Shape, read, read_field
from tronplan.model.market import Need, OrderReply, OrderRequest, Purchase
from tronplan.tron.amounts import SUN_PER_TRX

_PUBLIC_PREFIX = "/api/public/quick-rent"


class _Package(Shape):
    energy_amount: Count
    duration_minutes: Count
    price_trx: Number = Fraction(0)


class _TronBidQuote(Shape):
    price_trx: Price
    available: StrictBool


class _TronBidOrder(Shape):
    id: str
    status: str = ""
    amount_trx: Number | None = None
    effective_energy_amount: Count | None = None


class TronBid(Adapter):
    urls = {"mainnet": "https://tronbid.com"}
    prefix = "/api/v2/quick-rent"
    # It does not say how long it keeps a key. It must know the order for as long as its shortest rental lasts.
    resend_window_seconds = 15 * 60

    async def quote(self, need: Need) -> Quote:
        if need.resource != "energy":
            raise NotOffered("it rents only energy")
        reply = await self._send("GET", "/skus?resource_type=energy", prefix=_PUBLIC_PREFIX)
        sizes = [
            Quote(
                price_sun=package.price_trx * SUN_PER_TRX / package.energy_amount,
                duration_seconds=package.duration_minutes * 60,
                minimum=package.energy_amount,
                step=package.energy_amount,
                maximum=package.energy_amount,
            )
            for package in read_field(list[_Package], self._body(reply), "skus")
            if package.energy_amount and package.price_trx and package.duration_minutes * 60 >= need.duration_seconds
        ]
        if not sizes:
            raise NotOffered("it has no package for so long")
        sizes.sort(key=lambda size: (size.price_sun, -size.duration_seconds))
        terms = terms_for(need.amount, sizes)
        return replace(terms, other_sizes=tuple(size for size in sizes if size is not terms))

    async def balance_sun(self) -> int:
        reply = await self._call("GET", "/balance")
        return math.floor(read_field(Number, self._body(reply), "balance_trx") * SUN_PER_TRX)

    async def prepare(self, request: OrderRequest) -> dict[str, str]:
        reply = await self._call("POST", "/quote", compact(_package(request.purchase)))
        quote = read(_TronBidQuote, self._body(reply))
        if not quote.available:
            raise ProviderError("that package is out of stock")
        require_within_cap(request, math.ceil(quote.price_trx * SUN_PER_TRX))
        return {}

    async def _send_order(self, request: OrderRequest) -> Reply:
        fields = {
            **_package(request.purchase),
            "target_address": str(request.purchase.receiver),
            "idempotency_key": request.order_id,
            "payment_mode": "balance",  # By default it would wait for a transfer.
        }
        return await self._call("POST", "/orders", compact(fields))

    def _is_refusal(self, reply: Reply) -> bool:
        # It lists no names of errors, so only the status tells. A 409 means that the key has an order.
        return reply.at("id") is None and is_turned_away(reply, None)

    def _read_order(self, request: OrderRequest, reply: Reply) -> OrderReply:
        order, purchase = read(_TronBidOrder, self._body(reply)), request.purchase
        # Once the term is over, `expired` could as well mean a rental that was paid for and has ended.
        is_within_term = time.time() < request.attempted_at_ms / 1000 + purchase.duration_seconds
        if order.status in ("failed", "cancelled") or (order.status == "expired" and is_within_term):
            return self._failed(order.id, order.status)
        is_done = order.status in ("delegated", "expired")
        return self._placed(
            order.id,
            cost_sun=math.ceil(order.amount_trx * SUN_PER_TRX) if order.amount_trx else None,
            filled_amount=(order.effective_energy_amount or purchase.amount) if is_done else None,
        )

    async def _fetch_order(self, request: OrderRequest, provider_order_id: str) -> OrderReply:
        return self._read_order(request, await self._call("GET", f"/orders/{segment(provider_order_id)}"))

    async def _find_order(self, request: OrderRequest) -> OrderReply:
        raise ProviderError("it has no look-up by our id")

    async def _call(self, method: str, path: str, body: str = "") -> Reply:
        return await self._send(method, path, {"Authorization": f"Bearer {self._key()}"}, body)


def _package(purchase: Purchase) -> dict[str, int]:
    return {"energy_amount": purchase.amount, "duration_minutes": purchase.duration_seconds // 60}
