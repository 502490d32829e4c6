"""CatFee: energy for one hour. Every call is signed, the price included, and an order takes no price cap."""

import math
from urllib.parse import urlencode

from tronplan.market.adapter import (
    STEP,
    Adapter,
    compact,
    is_turned_away,
    require_one_hour,
    require_within_cap,
    segment,
)
from tronplan.market.provider import NotOffered, ProviderError, Quote, order_size
from tronplan.market.wire import Count, Price, Reply, Shape, read, read_field
from tronplan.model.market import HOUR_SECONDS, Need, OrderReply, OrderRequest

_MINIMUM = 65_000
_MAXIMUM = 2**31 - 1
_NOTHING_DONE = {"1", "2", "100", "101", "102", "106", "107", "108", "110", "201", "202"}
_MAY_EXIST = {"114", "9999"}
_NOT_ACCEPTED = {
    "INSUFFICIENT_BALANCE",
    "QUANTITY_TOO_HIGH",
    "QUANTITY_TOO_LOW",
    "ADDRESS_NOT_ACTIVATED",
    "INVALID_ADDRESS",
}
_FAILED = _NOT_ACCEPTED | {"DELEGATE_FAIL", "DELEGATION_CONFIRMED_FAIL"}
_DELIVERED = {"DELEGATION_CONFIRMED", "RECLAIM_CONFIRMED", "RECLAIM_CONFIRMED_FAIL"}


class _CatFeeOrder(Shape):
    id: str | None = None
    status: str = ""
    confirm_status: str = ""
    quantity: Count | None = None
    pay_amount_sun: Count | None = None
    activate_amount_sun: Count = 0
    delegate_hash: str | None = None


class CatFee(Adapter):
    urls = {"mainnet": "https://api.catfee.io", "nile": "https://nile.catfee.io"}
    prefix = "/v1"
    header_prefix = "CF-ACCESS-"
    envelope = "data"
    needs_secret = True
    # It does not say how long it keeps an id. It must know the order for as long as the rental lasts.
    resend_window_seconds = HOUR_SECONDS

    async def quote(self, need: Need) -> Quote:
        if need.resource != "energy":
            raise NotOffered("it rents only energy")
        require_one_hour(need)
        amount = order_size(min(need.amount, _MAXIMUM - STEP), _MINIMUM, STEP)
        return Quote(
            price_sun=await self._estimate_sun(amount) / amount,
            duration_seconds=HOUR_SECONDS,
            minimum=_MINIMUM,
            step=STEP,
            maximum=_MAXIMUM,
        )

    async def balance_sun(self) -> int:
        reply = await self._call("GET", "/account")
        if not reply.ok or reply.code("code") != "0":
            # Its account holds an API secret, which need not be the one that we know to hide. So no more is shown.
            said = {name: text for name in ("code", "msg") if isinstance(text := reply.at(name), int | str)}
            raise self._failure(Reply(reply.status, compact(said)))
        return read_field(Count, reply.at("data"), "balance")

    async def prepare(self, request: OrderRequest) -> dict[str, str]:
        require_within_cap(request, math.ceil(await self._estimate_sun(request.purchase.amount)))
        return {}

    async def _estimate_sun(self, amount: int) -> Price:
        reply = await self._call("GET", "/estimate", quantity=amount, duration="1h")
        return read_field(Price, {"data": self._body(reply)}, "data")

    async def _send_order(self, request: OrderRequest) -> Reply:
        return await self._call(
            "POST",
            "/order",
            quantity=request.purchase.amount,
            receiver=str(request.purchase.receiver),
            duration="1h",
            client_order_id=request.order_id,
            activate="false",
        )

    def _is_refusal(self, reply: Reply) -> bool:
        code = reply.code("code")
        if reply.status >= 500 or code in _MAY_EXIST:
            return False
        if code == "0":
            return reply.code("data", "status") in _NOT_ACCEPTED
        return code in _NOTHING_DONE or is_turned_away(reply, code)

    def _read_order(self, request: OrderRequest, reply: Reply) -> OrderReply:
        order = read(_CatFeeOrder, self._body(reply))
        states = {order.status, order.confirm_status}
        if failures := states & _FAILED:
            return self._failed(order.id, min(failures))
        if order.id is None:
            raise ProviderError("its reply names no order")
        return self._placed(
            order.id,
            cost_sun=None if order.pay_amount_sun is None else order.pay_amount_sun + order.activate_amount_sun,
            filled_amount=order.quantity if states & _DELIVERED else None,
            txids=[order.delegate_hash],
        )

    async def _fetch_order(self, request: OrderRequest, provider_order_id: str) -> OrderReply:
        return self._read_order(request, await self._call("GET", f"/order/{segment(provider_order_id)}"))

    async def _find_order(self, request: OrderRequest) -> OrderReply:
        return self._read_order(request, await self._call("GET", "/order", client_order_id=request.order_id))

    async def _call(self, method: str, path: str, **query: object) -> Reply:
        return await self._send_signed(method, f"{path}?{urlencode(query)}" if query else path)
