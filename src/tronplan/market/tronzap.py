"""TronZap: money in decimal TRX, prices by size of order, no price cap, and no promise to merge a repeated id."""

import csv
import hashlib
import io
import json
import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from pydantic import AliasChoices, Field

from tronplan.market.adapter import BATCH, STEP, is_turned_away, require_one_hour, require_within_cap, unknown
from tronplan.market.batch import LEFT_OUT, Batch, BatchAdapter, ByReceiver
from tronplan.market.provider import NotOffered, ProviderError, Quote, terms_for
from tronplan.market.wire import Count, Number, Price, Reply, Shape, read, read_field
from tronplan.model.market import HOUR_SECONDS, Need, OrderReply, OrderRequest
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX, trx_text
from tronplan.tron.text import quoted

_NOTHING_DONE = {"1", "2", "5", "6", "10", "11", "12", "24", "25", "35", "50", "429", *map(str, range(90, 97))}
_LIST_PRICE = "its price for paying by transfer; the price with a key may differ"


class _Tier(Shape):
    duration: Count = 1  # Hours.
    minimum: Count = Field(default=1, validation_alias=AliasChoices("min_amount", "min_energy"))
    maximum: Count | None = Field(default=None, validation_alias=AliasChoices("max_amount", "max_energy"))
    price: Price  # TRX for 1,000 units.


class _Calculation(Shape):
    total: Price
    activation_fee: Number = Fraction(0)


class _TronZapOrder(Shape):
    id: str
    status: str = ""
    amount: Number | None = None  # The TRX charged.
    hash: str | None = None


class _Rejected(Shape):
    row: Count  # From 1.
    reason: str = ""


class _BulkCalculation(Shape):
    id: str
    total_amount: Price
    rejected: list[_Rejected] = []


class _Row(Shape):
    address: str
    amount: Count
    status: str
    reason: str = ""
    charged: Number | None = None


class TronZap(BatchAdapter):
    urls = {"mainnet": "https://api.tronzap.com"}
    prefix = "/v1"
    envelope = "result"
    needs_secret = True
    batch_size = 1_000  # It takes 10,000, but their report would be longer than we read.
    batch_resend_window_seconds = 10 * 60  # As long as a calculation holds.

    async def quote(self, need: Need) -> Quote:
        require_one_hour(need)
        sizes = await self._sizes(need)
        terms = terms_for(need.amount, sizes)
        others = tuple(size for size in sizes if size is not terms)
        if self._has_key and need.receiver and need.resource == "energy":
            amount = terms.covering(need.amount)
            amount = min(amount, terms.maximum or amount)
            terms = replace(terms, price_sun=Fraction(await self._total_sun(need.receiver, amount), amount))
        return replace(terms, other_sizes=others)

    async def _sizes(self, need: Need) -> list[Quote]:
        listed = need.resource == "energy" and not self._has_key
        asking = self._send("POST", "/direct-recharge-info", body="{}") if listed else self._call("/services", {})
        reply = await asking
        self._body(reply)
        tiers = reply.at("result", "rates" if listed else need.resource) or []
        sizes = [
            Quote(
                price_sun=tier.price * SUN_PER_TRX / 1_000,
                duration_seconds=HOUR_SECONDS,
                minimum=max(1, tier.minimum),
                step=STEP,
                maximum=tier.maximum or None,
                note=_LIST_PRICE if listed else None,
            )
            for tier in read_field(list[_Tier], {"tiers": tiers}, "tiers")
            if tier.duration == 1
        ]
        if not sizes:
            raise NotOffered(f"it has no {need.resource} to rent now")
        return sizes

    async def _total_sun(self, receiver: Address, amount: int) -> int:
        reply = await self._call("/calculate", {"address": str(receiver), "amount": amount, "duration": 1})
        calculation = read(_Calculation, self._body(reply))
        if calculation.total <= calculation.activation_fee:
            raise ProviderError("its estimate leaves nothing for the rental itself")
        return math.ceil((calculation.total - calculation.activation_fee) * SUN_PER_TRX)

    async def balance_sun(self) -> int:
        return math.floor(read_field(Number, self._body(await self._call("/balance", {})), "balance") * SUN_PER_TRX)

    async def prepare(self, request: OrderRequest) -> dict[str, str]:
        purchase = request.purchase
        if purchase.resource == "energy":
            total_sun = await self._total_sun(purchase.receiver, purchase.amount)
        else:
            sizes = await self._sizes(Need(resource=purchase.resource, amount=purchase.amount))
            total_sun = terms_for(purchase.amount, sizes).total_sun(purchase.amount)
        require_within_cap(request, total_sun)
        return {}

    async def _send_order(self, request: OrderRequest) -> Reply:
        purchase = request.purchase
        params = {"address": str(purchase.receiver), "amounts": {purchase.resource: purchase.amount}, "duration": 1}
        fields = {"service": purchase.resource, "params": params, "external_id": request.order_id}
        return await self._call("/transaction/new", fields)

    def _is_refusal(self, reply: Reply) -> bool:
        code = reply.code("code")
        return code in _NOTHING_DONE or (code not in ("0", "500") and is_turned_away(reply, code))

    def _read_order(self, request: OrderRequest, reply: Reply) -> OrderReply:
        order = read(_TronZapOrder, self._body(reply))
        if order.status == "failed":
            return self._failed(order.id, order.status)
        return self._placed(
            order.id,
            cost_sun=math.ceil(order.amount * SUN_PER_TRX) if order.amount else None,
            filled_amount=request.purchase.amount if order.status == "success" else None,
            txids=[order.hash],
        )

    async def _fetch_order(self, request: OrderRequest, provider_order_id: str) -> OrderReply:
        return self._read_order(request, await self._call("/transaction/check", {"id": provider_order_id}))

    async def _find_order(self, request: OrderRequest) -> OrderReply:
        return self._read_order(request, await self._call("/transaction/check", {"external_id": request.order_id}))

    async def _prepare_batch(self, batch: Batch) -> list[dict[str, str]]:
        """The calculation is free, and an order that names it is refused if the price has changed."""
        items = [{"address": str(row.purchase.receiver), "amount": row.purchase.amount} for row in batch]
        reply = await self._call("/bulk/calculate", {"resource": "energy", "duration": 1, "items": items})
        calculation = read(_BulkCalculation, self._body(reply))
        reasons = {each.row - 1: self._credentials.scrub(each.reason) for each in calculation.rejected}
        cap_sun = sum(row.max_total_sun for at, row in enumerate(batch) if at not in reasons)
        if (total_sun := math.ceil(calculation.total_amount * SUN_PER_TRX)) > cap_sun:
            raise ProviderError(f"its price for the batch is now {trx_text(total_sun)}, above {trx_text(cap_sun)}")
        left_out = {at: {LEFT_OUT: f"it takes no such order: {quoted(reason)}"} for at, reason in reasons.items()}
        return [{"calculation": calculation.id, **left_out.get(at, {})} for at in range(len(batch))]

    async def _send_batch(self, batch: Batch) -> Reply:
        memo = batch[0].memo
        return await self._call("/bulk/create", {"id": memo["calculation"], "external_id": memo[BATCH]})

    def _read_batch(self, batch: Batch, reply: Reply) -> ByReceiver:
        read_field(str, self._body(reply), "id")
        placed = self._placed(batch[0].memo[BATCH])
        return {str(row.purchase.receiver): placed for row in batch}

    async def _find_batch(self, batch: Batch) -> ByReceiver:
        memo = batch[0].memo
        reply = await self._call("/bulk/report", {"external_id": memo[BATCH]})
        if not reply.ok or reply.json is not None:
            raise self._failure(reply)
        try:
            lines = list(csv.DictReader(io.StringIO(reply.text), restkey="more"))
        except csv.Error:
            lines = []
        if not lines:
            raise ProviderError("its report is unreadable")
        return {row.address: self._row(memo[BATCH], row) for row in (read(_Row, line) for line in lines)}

    def _row(self, batch_id: str, row: _Row) -> OrderReply:
        """Its report names the order only by our id, and no transaction of the chain."""
        cost_sun = math.ceil(row.charged * SUN_PER_TRX) if row.charged else None
        match row.status:
            case "pending":
                return self._placed(batch_id)
            case "delivered":
                return self._placed(batch_id, cost_sun=cost_sun, filled_amount=row.amount)
            case "failed" | "skipped" if cost_sun:
                return self._placed(batch_id, cost_sun=cost_sun, filled_amount=0)
            case "failed" | "skipped":
                return self._failed(batch_id, f"{row.status} {row.reason}".strip())
        return unknown(ProviderError(f"its report has the row as {quoted(self._credentials.scrub(row.status))}"))

    async def _call(self, path: str, fields: Mapping[str, object]) -> Reply:
        body = json.dumps(fields)
        signature = hashlib.sha256((body + self._credentials.secret).encode()).hexdigest()
        headers = {"Authorization": f"Bearer {self._key()}", "X-Signature": signature}
        return await self._send("POST", path, headers, body)
