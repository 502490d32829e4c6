"""An adapter whose provider takes many receivers of energy in one order, and the rules against buying one twice."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from tronplan.market.adapter import BATCH, Adapter, NotSent, unknown
from tronplan.market.provider import NoKey, ProviderError
from tronplan.market.wire import Reply
from tronplan.model.market import OrderReply, OrderRequest

LEFT_OUT = "left_out"  # In a memo: why the provider took the row out of the batch before it was ordered.

Batch = Sequence[OrderRequest]
Rows = Sequence[tuple[OrderRequest, OrderReply | None]]
ByReceiver = Mapping[str, OrderReply]

_NOT_LISTED = OrderReply(state="unknown", message="its answer about the batch leaves this receiver out")


class BatchAdapter(Adapter):
    batch_size: ClassVar[int]
    batch_resend_window_seconds: ClassVar[int]  # How long the same batch surely returns the first one.

    async def _prepare_batch(self, batch: Batch) -> list[dict[str, str]]:
        return [{} for _ in batch]

    @abstractmethod
    async def _send_batch(self, batch: Batch) -> Reply: ...

    @abstractmethod
    def _read_batch(self, batch: Batch, reply: Reply) -> ByReceiver:
        """The answer to an order. Raises ProviderError if it holds no batch."""

    @abstractmethod
    async def _find_batch(self, batch: Batch) -> ByReceiver:
        """By our id. Raises ProviderError if it is not found."""

    async def prepare_batch(self, batch: Batch) -> list[dict[str, str]]:
        name, memos = _name(batch), await self._prepare_batch(batch)
        return [{BATCH: name, "row": str(row), **memo} for row, memo in enumerate(memos)]

    async def place_batch(self, batch: Batch) -> list[OrderReply]:
        try:
            if not _is_whole(batch):
                raise NotSent("this is not the batch that was prepared")
            reply = await self._send_batch(batch)
            if self._is_refusal(reply):
                return _each(batch, {}, OrderReply(state="refused", message=self._failure(reply).message))
            return _each(batch, self._read_batch(batch, reply), _NOT_LISTED)
        except (NotSent, NoKey) as error:
            return _each(batch, {}, OrderReply(state="refused", message=error.message))
        except Exception as error:
            return _each(batch, {}, unknown(error))

    async def ask_batch(self, rows: Rows, *, may_resend: bool) -> list[OrderReply]:
        """`rows` are of one batch, in any order."""
        batch = sorted((request for request, _ in rows), key=lambda request: int(request.memo["row"]))
        # Once any row is answered for, the batch either exists or has been replaced by other orders.
        is_unanswered = all(not last or last.state == "unknown" or LEFT_OUT in request.memo for request, last in rows)
        is_in_time = all(self._is_younger(request, self.batch_resend_window_seconds) for request in batch)
        found: ByReceiver = {}
        try:
            found = await self._learn(batch, may_resend and is_unanswered and is_in_time and _is_whole(batch))
            otherwise = _NOT_LISTED
        except Exception as error:
            otherwise = unknown(error)
        replies = _each([request for request, _ in rows], found, otherwise)
        return [
            last if last and (last.state == "refused" or (last.state, new.state) == ("placed", "unknown")) else new
            for (_, last), new in zip(rows, replies, strict=True)
        ]

    async def _learn(self, batch: Batch, may_resend: bool) -> ByReceiver:
        try:
            return await self._find_batch(batch)
        except ProviderError:
            if not may_resend:
                raise
        reply = await self._send_batch(batch)
        if self._is_refusal(reply):  # It says nothing about the first attempt.
            raise self._failure(reply)
        return self._read_batch(batch, reply)


def _name(batch: Batch) -> str:
    return "batch-" + hashlib.sha256(" ".join(request.order_id for request in batch).encode()).hexdigest()[:32]


def _is_whole(batch: Batch) -> bool:
    return {request.memo.get(BATCH) for request in batch} == {_name(batch)}


def _each(batch: Batch, found: ByReceiver, otherwise: OrderReply) -> list[OrderReply]:
    return [
        OrderReply(state="refused", message=request.memo[LEFT_OUT])
        if LEFT_OUT in request.memo
        else found.get(str(request.purchase.receiver), otherwise)
        for request in batch
    ]
