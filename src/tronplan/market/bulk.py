"""Orders for many receivers, by the same calls at every provider: in batches where it takes them, and else singly."""

import asyncio
import math
from asyncio import sleep
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from fractions import Fraction
from functools import partial
from time import monotonic
from typing import TypeVar
from weakref import WeakKeyDictionary

from tronplan.market.adapter import BATCH, UNKNOWN_CALLS_PER_SECOND, Adapter
from tronplan.market.batch import Batch, BatchAdapter, Rows
from tronplan.market.justlend import JustLend
from tronplan.market.lender import Lender
from tronplan.market.provider import Provider, ProviderError
from tronplan.model.market import OrderReply, OrderRequest
from tronplan.tron.transaction import Resource

# Single orders are stored before they are sent, so a crash leaves those of so many seconds in doubt.
_ROUND_SECONDS = 2
_CALLS_PER_ORDER = 2  # The order, and a look before or after it.
_SPACING = 1.1  # Requests bunch up on their way, and a provider counts their arrivals.
_UNASKED = OrderReply(state="unknown", message="its answer to the order was never stored")

_T = TypeVar("_T")


class _Pace:
    """Spaces one process's calls to a provider, and knows which open order has waited longest for a look."""

    def __init__(self, calls_per_second: Fraction | None) -> None:
        self._gap_seconds = _SPACING / calls_per_second if calls_per_second else 0.0
        self._free_at = -math.inf
        self._turn = asyncio.Lock()
        self.asked_at: dict[str, float] = {}

    async def call(self, send: Callable[[], Awaitable[_T]]) -> _T:
        if self._gap_seconds:
            async with self._turn:
                await sleep(max(0, self._free_at - monotonic()))
                self._free_at = monotonic() + self._gap_seconds
        return await send()

    def calls_this_round(self) -> int | None:
        if not self._gap_seconds:
            return None
        return max(0, math.ceil((_ROUND_SECONDS - max(0, self._free_at - monotonic())) / self._gap_seconds))


_paces: "WeakKeyDictionary[Provider, _Pace]" = WeakKeyDictionary()


def _calls_per_second(provider: Provider) -> Fraction | None:
    if isinstance(provider, Lender):
        return None
    return provider.calls_per_second if isinstance(provider, Adapter) else UNKNOWN_CALLS_PER_SECOND


def _pace(provider: Provider) -> _Pace:
    if isinstance(provider, Lender):
        return _Pace(None)
    if provider not in _paces:
        _paces[provider] = _Pace(_calls_per_second(provider))
    return _paces[provider]


def _batching(provider: Provider, resource: Resource) -> BatchAdapter | None:
    return provider if isinstance(provider, BatchAdapter) and resource == "energy" else None


def receivers_per_second(provider: Provider, resource: Resource = "energy") -> Fraction | None:
    """How fast it takes orders. None is no limit, and 0 that it serves only the plan's own wallet."""
    if isinstance(provider, JustLend):
        return Fraction(0)
    if (calls_per_second := _calls_per_second(provider)) is None:
        return None
    if provider.one_order_at_a_time:
        return min(Fraction(1), calls_per_second / _CALLS_PER_ORDER)
    batching = _batching(provider, resource)
    return calls_per_second / _CALLS_PER_ORDER * (batching.batch_size if batching else 1)


def batches(provider: Provider, requests: Sequence[OrderRequest]) -> list[list[OrderRequest]]:
    """Each is prepared, stored and placed as one. It has one resource, and no receiver twice."""
    made: list[list[OrderRequest]] = []
    receivers: set[bytes] = set()
    for request in sorted(requests, key=lambda request: request.purchase.resource):
        resource, receiver = request.purchase.resource, request.purchase.receiver
        is_new = not made or receiver in receivers or made[-1][0].purchase.resource != resource
        if is_new or len(made[-1]) >= _batch_size(provider, resource):
            made.append([])
            receivers.clear()
        made[-1].append(request)
        receivers.add(receiver)
    return made


def _batch_size(provider: Provider, resource: Resource) -> float:
    if provider.one_order_at_a_time:
        return 1
    if batching := _batching(provider, resource):
        return batching.batch_size
    calls_per_second = _calls_per_second(provider)
    return math.inf if calls_per_second is None else max(1, int(calls_per_second * _ROUND_SECONDS))


async def prepare_all(provider: Provider, batch: Batch) -> list[OrderRequest]:
    """Only reads. The requests with their memos, to be stored before `place_all`. Raises ProviderError."""
    if len(batches(provider, batch)) != 1:
        raise ProviderError("these orders do not make one batch")
    pace = _pace(provider)
    if batching := _batching(provider, batch[0].purchase.resource):
        memos = await pace.call(partial(batching.prepare_batch, batch))
    else:
        alike = {_terms(provider, request): request for request in batch}
        # One after another, so that none is left running when one fails. Ours check a price, which is not an order.
        call = (lambda send: send()) if isinstance(provider, Adapter) else pace.call
        noted = {terms: await call(partial(provider.prepare, request)) for terms, request in alike.items()}
        memos = [noted[_terms(provider, request)] for request in batch]
    return [request.model_copy(update={"memo": memo}) for request, memo in zip(batch, memos, strict=True)]


def _terms(provider: Provider, request: OrderRequest) -> object:
    """What `prepare` depends on. A plug-in's may depend on anything."""
    if isinstance(provider, Adapter):
        return request.purchase.amount, request.purchase.duration_seconds, request.max_total_sun
    return request.order_id


async def place_all(provider: Provider, batch: Batch) -> list[OrderReply]:
    """Sends each order of a prepared batch at most once. Never raises."""
    pace = _pace(provider)
    if isinstance(provider, BatchAdapter) and any(BATCH in request.memo for request in batch):
        return await pace.call(partial(provider.place_batch, batch))
    return await asyncio.gather(*(pace.call(partial(provider.place, request)) for request in batch))


async def ask_all(provider: Provider, batch: Rows, *, may_resend: bool) -> list[OrderReply]:
    """Settles the unknown rows and checks the placed, of any batches, without ever buying twice. Never raises.

    It asks about as many as the provider's rate allows in a moment, the longest unasked first, and so is to be called
    again. A row that is over, was not asked about or could not be read gets its last reply, the same object.
    """
    pace, replies = _pace(provider), [last or _UNASKED for _, last in batch]
    orders = defaultdict(list)
    for position, (request, _) in enumerate(batch):
        orders[_batch_of(provider, request) or request.order_id].append(position)
    now, interval_seconds = monotonic(), provider.check_interval_seconds
    pace.asked_at = {name: at for name, at in pace.asked_at.items() if now - at < 3_600}
    waits = {name: now - pace.asked_at.get(name, -math.inf) for name in orders}
    due = [
        name for name in orders if waits[name] >= interval_seconds and any(_is_open(replies[at]) for at in orders[name])
    ]
    due.sort(key=lambda name: (-waits[name], replies[orders[name][0]].state != "unknown"))

    async def ask(name: str) -> None:
        pace.asked_at[name] = now
        answers = await pace.call(partial(_ask, provider, [batch[at] for at in orders[name]], may_resend))
        for at, answer in zip(orders[name], answers, strict=True):
            replies[at] = answer

    await asyncio.gather(*map(ask, due[: pace.calls_this_round()]))
    return replies


def _batch_of(provider: Provider, request: OrderRequest) -> str | None:
    return request.memo.get(BATCH) if isinstance(provider, BatchAdapter) else None


def _is_open(reply: OrderReply) -> bool:
    return reply.state == "unknown" or (reply.state == "placed" and reply.filled_amount is None)


async def _ask(provider: Provider, rows: Rows, may_resend: bool) -> list[OrderReply]:
    request, last = rows[0]
    if isinstance(provider, BatchAdapter) and BATCH in request.memo:
        return await provider.ask_batch(rows, may_resend=may_resend)
    if last and last.state == "placed":
        return [await provider.check(request, last)]
    if may_resend:
        return [await provider.settle(request, last)]
    # A plug-in's only way to look for an order may also send it.
    return [await provider.check(request, last or _UNASKED) if isinstance(provider, Adapter) else last or _UNASKED]
