"""The sandbox's own providers: made-up prices, no key and no deposit."""

from fractions import Fraction

from tronplan.market.adapter import DAY_WINDOW_SECONDS, compact, segment
from tronplan.market.batch import Batch, BatchAdapter, ByReceiver
from tronplan.market.provider import NotOffered, ProviderError, Quote
from tronplan.market.wire import Count, Number, Reply, Shape, read, read_field
from tronplan.model.market import HOUR_SECONDS, Need, OrderReply, OrderRequest
from tronplan.tron.amounts import ceil_div


class _SandboxOffer(Shape):
    price_sun: Number  # Per unit and started hour.
    minimum: Count
    step: Count
    available: Count


class _SandboxOrder(Shape):
    id: str
    status: str
    amount: Count
    total_sun: Count
    txid: str | None = None


class _Row(Shape):
    order: _SandboxOrder | None = None
    error: str | None = None


class SandboxProvider(BatchAdapter):
    resend_window_seconds = batch_resend_window_seconds = DAY_WINDOW_SECONDS
    calls_per_second = Fraction(100)
    batch_size = 1_000
    check_interval_seconds = 0.1

    async def quote(self, need: Need) -> Quote:
        reply = await self._send("GET", "/offers")
        self._body(reply)
        if reply.at(need.resource) is None:
            raise NotOffered(f"it rents no {need.resource}")
        offer = read(_SandboxOffer, reply.at(need.resource))
        hours = max(1, ceil_div(need.duration_seconds, HOUR_SECONDS))
        return Quote(
            price_sun=offer.price_sun * hours,
            duration_seconds=hours * HOUR_SECONDS,
            minimum=offer.minimum,
            step=offer.step,
            available=offer.available,
            made_up=True,
        )

    async def balance_sun(self) -> None:
        return None

    async def _send_order(self, request: OrderRequest) -> Reply:
        return await self._send("POST", "/orders", body=compact(_fields(request)))

    def _is_refusal(self, reply: Reply) -> bool:
        return reply.status == 400 and reply.at("error") is not None

    def _read_order(self, request: OrderRequest, reply: Reply) -> OrderReply:
        return self._state(read(_SandboxOrder, self._body(reply)))

    def _state(self, order: _SandboxOrder) -> OrderReply:
        if order.status == "failed":
            return self._failed(order.id, order.status)
        filled_amount = order.amount if order.status in ("delivered", "ended") else None
        return self._placed(order.id, cost_sun=order.total_sun, filled_amount=filled_amount, txids=[order.txid])

    async def _find_order(self, request: OrderRequest) -> OrderReply:
        return self._read_order(request, await self._send("GET", f"/orders/{segment(request.order_id)}"))

    async def _send_batch(self, batch: Batch) -> Reply:
        return await self._send("POST", "/batches", body=compact({"orders": [_fields(request) for request in batch]}))

    def _read_batch(self, batch: Batch, reply: Reply) -> ByReceiver:
        rows = zip(batch, read_field(list[_Row], self._body(reply), "rows"), strict=True)
        return {
            str(request.purchase.receiver): self._state(row.order) if row.order else self._failed(None, row.error or "")
            for request, row in rows
            if row.order or row.error
        }

    async def _find_batch(self, batch: Batch) -> ByReceiver:
        body = compact({"client_order_ids": [request.order_id for request in batch]})
        found = self._read_batch(batch, await self._send("POST", "/batches/find", body=body))
        if not found:
            raise ProviderError("it has no such batch")
        return found


def _fields(request: OrderRequest) -> dict[str, object]:
    purchase = request.purchase
    return {
        "client_order_id": request.order_id,
        "resource": purchase.resource,
        "amount": purchase.amount,
        "duration_seconds": purchase.duration_seconds,
        "receiver": str(purchase.receiver),
        "max_total_sun": request.max_total_sun,
    }
