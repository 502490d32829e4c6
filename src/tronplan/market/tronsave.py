"""TronSave: an order book that takes no id of ours, so an order is recognised by being new in the account's list."""

import json
import math
from fractions import Fraction
from typing import Any

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from tronplan.market.adapter import STEP, Adapter, compact, is_turned_away, segment, unit_cap
from tronplan.market.provider import NotOffered, ProviderError, Quote, order_size
from tronplan.market.wire import Count, Number, Reply, Shape, read, read_field
from tronplan.model.market import Need, OrderReply, OrderRequest
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.transaction import Resource

_MINIMUM = {"energy": 65_000, "bandwidth": STEP}
_SHORTEST_SECONDS = 300
_DAY_SECONDS = 86_400
_PAGE_SIZE = 10
_MAX_PAGES = 10
_NOTHING_DONE = (
    *("MISSING_PARAMS", "INVALID_PARAMS", "MIN_PRICE_INVALID", "FST_ERR_VALIDATION", "CANNOT_FULFILLED"),
    *("INTERNAL_ACCOUNT_NOT_FOUND", "INTERNAL_BALANCE_ACCOUNT_TOO_LOW", "API_KEY_REQUIRED", "INVALID_API_KEY"),
    *("MUST_BE_WAIT_PREVIOUS_ORDER_FILLED", "PRICE_EXCEED_MAX_PRICE_REQUIRED"),
)


class _Camel(Shape):
    model_config = ConfigDict(alias_generator=to_camel)


class _TronSaveEstimate(_Camel):
    unit_price: Number
    duration_sec: Count | None = None
    estimate_trx: Number  # In sun, despite its name.
    available_resource: Count


class _Delegation(Shape):
    txid: str | None = None


class _TronSaveOrder(_Camel):
    id: str
    receiver: str = ""
    resource_type: str | None = None
    resource_amount: Count = 0
    remain_amount: Count = 0
    duration_sec: Count = 0
    payout_amount: Number | None = None  # In sun.
    fulfilled_percent: Number = Fraction(0)
    delegates: list[_Delegation] = []


class TronSave(Adapter):
    urls = {"mainnet": "https://api.tronsave.io", "nile": "https://api-dev.tronsave.io"}
    prefix = "/v2"
    one_order_at_a_time = True
    calls_per_second = Fraction(15)

    async def quote(self, need: Need) -> Quote:
        amount = order_size(need.amount, _MINIMUM[need.resource], STEP)
        seconds = max(need.duration_seconds, _SHORTEST_SECONDS)
        body = compact(_fields(need.resource, amount, seconds, need.receiver))
        estimate = read(_TronSaveEstimate, self._data(await self._send("POST", "/estimate-buy-resource", body=body)))
        # When the book is short, the estimate may be for only the part that it has.
        in_stock = estimate.available_resource >= amount
        price_sun = estimate.estimate_trx / amount if in_stock else estimate.unit_price * _billed_days(seconds)
        if not price_sun:
            raise NotOffered(f"it names no price for {need.resource} now")
        return Quote(
            price_sun=price_sun,
            duration_seconds=min(seconds, estimate.duration_sec or seconds),
            minimum=_MINIMUM[need.resource],
            step=STEP,
            available=None if estimate.available_resource == amount else estimate.available_resource,
            minimum_deposit_sun=10 * SUN_PER_TRX,
        )

    async def balance_sun(self) -> int:
        return read_field(Count, self._data(await self._call("GET", "/user-info")), "balance")

    async def prepare(self, request: OrderRequest) -> dict[str, str]:
        return {"known_ids": json.dumps([self._credentials.scrub(order.id) for order in await self._page(0)])}

    async def _send_order(self, request: OrderRequest) -> Reply:
        purchase = request.purchase
        days = _billed_days(purchase.duration_seconds)
        options = {
            "onlyCreateWhenFulfilled": True,  # Or it would wait in the book, and could fill when nobody needs it.
            "allowPartialFill": False,
            "preventDuplicateIncompleteOrders": True,
            "maxPriceAccepted": unit_cap(request, purchase.amount * days, exclusive=True),
        }
        fields = _fields(purchase.resource, purchase.amount, purchase.duration_seconds, purchase.receiver)
        return await self._call("POST", "/buy-resource", compact({**fields, "options": options}))

    def _is_refusal(self, reply: Reply) -> bool:
        if reply.status >= 500 or reply.at("data", "orderId") is not None:
            return False
        # An error's name may be anywhere in its JSON, so any JSON counts as a code of its own.
        code = None if reply.json is None else reply.text
        return any(name in reply.text for name in _NOTHING_DONE) or is_turned_away(reply, code)

    def _read_order(self, request: OrderRequest, reply: Reply) -> OrderReply:
        return self._placed(read_field(str, self._data(reply), "orderId"))

    async def _fetch_order(self, request: OrderRequest, provider_order_id: str) -> OrderReply:
        reply = await self._call("GET", f"/order/{segment(provider_order_id)}")
        return self._state(read(_TronSaveOrder, self._data(reply)))

    async def _find_order(self, request: OrderRequest) -> OrderReply:
        if "known_ids" not in request.memo:
            raise ProviderError("the orders before it were not noted, so it cannot be told from them")
        purchase = request.purchase
        wanted = (str(purchase.receiver), purchase.amount, purchase.duration_seconds)
        for order in reversed(await self._orders_since(set(json.loads(request.memo["known_ids"])))):
            same_resource = order.resource_type in (None, purchase.resource.upper())
            if same_resource and (order.receiver, order.resource_amount, order.duration_sec) == wanted:
                return self._state(order)
        raise ProviderError("no such order is in its list yet")

    async def _orders_since(self, known_ids: set[str]) -> list[_TronSaveOrder]:
        newer: list[_TronSaveOrder] = []
        for number in range(_MAX_PAGES):
            page = await self._page(number)
            for order in page:
                if self._credentials.scrub(order.id) in known_ids:
                    return newer
                newer.append(order)
            if len(page) < _PAGE_SIZE:
                break
        return newer

    async def _page(self, number: int) -> list[_TronSaveOrder]:
        data = self._data(await self._call("GET", f"/orders?page={number}&pageSize={_PAGE_SIZE}"))
        return read_field(list[_TronSaveOrder], {"data": data} if isinstance(data, list) else data, "data")

    def _state(self, order: _TronSaveOrder) -> OrderReply:
        filled = order.fulfilled_percent >= 100
        return self._placed(
            order.id,
            cost_sun=math.ceil(order.payout_amount) if filled and order.payout_amount else None,
            filled_amount=max(0, order.resource_amount - order.remain_amount) if filled else None,
            txids=[delegation.txid for delegation in order.delegates],
        )

    async def _call(self, method: str, path: str, body: str = "") -> Reply:
        return await self._send(method, path, {"apikey": self._key()}, body)

    def _data(self, reply: Reply) -> Any:
        if not reply.ok or reply.at("error") or reply.at("data") is None:
            raise self._failure(reply)
        return reply.at("data")


def _fields(resource: Resource, amount: int, seconds: int, receiver: Address | None) -> dict[str, object]:
    # The term is always sent: left out, it is three days.
    fields = {"resourceType": resource.upper(), "resourceAmount": amount, "durationSec": seconds, "unitPrice": "MEDIUM"}
    return {**fields, "receiver": str(receiver)} if receiver else fields


def _billed_days(seconds: int) -> Fraction:
    """Its unit price is for any term up to a day, and by the day above that."""
    return max(Fraction(1), Fraction(seconds, _DAY_SECONDS))
