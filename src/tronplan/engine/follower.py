"""Sends stored transactions, and learns their fates from the chain.

Only a receipt says that one landed. Only solidified blocks say that it is final, or that it never can land. A refused
broadcast, an empty reply and the local clock prove nothing. What is kept here only saves requests.
"""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from typing import Literal, TypeVar, get_args

from tronplan.engine import receipts
from tronplan.errors import NodeUnavailable
from tronplan.model.plan import Plan
from tronplan.model.run import Attempt, Fate, Purpose
from tronplan.node.api import BUSY_CODES, Broadcast
from tronplan.node.heads import Heads
from tronplan.runtime.runtime import Runtime
from tronplan.tron.chain import Block, Receipt
from tronplan.tron.transaction import Transaction

RESEND_BLOCKS = 4
DOUBT_BLOCKS = 8
DOUBT_SECONDS_LEAST = 3  # However fast the blocks come,
DOUBT_SECONDS_MOST = 30  # and even if none comes.
BY_ID_MOST = 3  # More transactions than this are looked for block by block.
SCAN_BLOCKS_MOST = 25
PROOF_CHUNK_BLOCKS = 8

T = TypeVar("T")


class WrongChain(NodeUnavailable):
    def __init__(self) -> None:
        super().__init__("The node is not on the chain that this plan was made for.")


async def _each(requests: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but one failure cancels the rest, so that a late reply cannot overwrite a newer finding."""
    tasks = [asyncio.ensure_future(request) for request in requests]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def _with_answer(fate: Fate, reply: Broadcast) -> Fate:
    """The first refusal of the transaction itself stands: a node answers the same bytes with "duplicate" afterwards."""
    if fate.refusal and fate.refusal not in BUSY_CODES:
        return fate
    if reply.outcome == "accepted":
        return fate.model_copy(update={"refusal": None, "refusal_message": None})
    if reply.outcome == "refused" and reply.code != "TRANSACTION_EXPIRATION_ERROR":
        return fate.model_copy(update={"refusal": reply.code, "refusal_message": reply.message})
    return fate


class Follower:
    """For all the runs of an account, so that each block is read once however many transactions it holds."""

    def __init__(self, runtime: Runtime, heads: Heads, chain_id: int) -> None:
        self._node, self._clock, self._may_send = runtime.node, runtime.clock, not runtime.read_only
        self._heads, self._chain_id = heads, chain_id
        self._plans: Mapping[bytes, Plan] = {}
        self.head: Block | None = None
        self._looks_at_head = 0
        self._sent_at_block: dict[bytes, int] = {}
        self._watched_since: dict[bytes, tuple[int, float]] = {}  # A block, and the monotonic clock.
        self._taken: set[bytes] = set()  # A node has said that it holds these.
        self._refusals: dict[bytes, Broadcast] = {}  # A node gives its reason once, and storing it may fail.
        self._scanned_block = 0
        self._solid_blocks: dict[int, tuple[Block, frozenset[bytes]]] = {}
        self._undisputed: Block | None = None
        self._unsaved: dict[bytes, Fate] = {}

    async def follow(self, attempts: Sequence[Attempt], plans: Mapping[bytes, Plan]) -> dict[bytes, Fate]:
        """The fates of those that have changed. If the node fails part-way, `learned` still has some."""
        self._plans, self._unsaved = plans, {attempt.txid: attempt.fate for attempt in attempts}
        pending = self._in_state(attempts, "pending")
        self._forget_all_but(pending)
        for attempt in (attempt for attempt in pending if attempt.txid in self._refusals):
            self._unsaved[attempt.txid] = _with_answer(attempt.fate, self._refusals[attempt.txid])
        unsent = [attempt for attempt in pending if attempt.txid not in self._sent_at_block]
        await self._send(unsent)
        if any(self._unsaved[attempt.txid].refusal != attempt.fate.refusal for attempt in pending):
            return self.learned(attempts)  # Store the refusal at once: the node will not repeat it.
        previous, head = self.head, await self._heads.newest()
        # Under a rate limit sending can take several blocks, so the wait for a receipt is counted from here.
        self._sent_at_block |= {attempt.txid: head.number for attempt in unsent if attempt.txid in self._taken}
        is_new = previous is None or (head.id != previous.id and head.number >= previous.number)
        if is_new:
            self.head, self._looks_at_head = head, 0
        self._looks_at_head += 1
        try:
            if pending and self._looks_at_head <= 2:  # A receipt can show a moment after its block does.
                await self._look_for(pending, head)
            if is_new:
                if previous is None or head.parent_id != previous.id:
                    await self._check_still_included(self._in_state(attempts, "included"), previous)
                await self._chase(self._in_state(attempts, "pending"), head)
                await self._prove(attempts, head)
        except NodeUnavailable:
            self.head = previous  # So that this block's work is done again.
            raise
        for attempt in self._in_state(pending, "pending"):
            if self._is_late(attempt, head):
                self._change(attempt, in_doubt=True)
        return self.learned(attempts)

    def learned(self, attempts: Sequence[Attempt], *, node_lost: bool = False) -> dict[bytes, Fate]:
        if node_lost:
            for attempt in self._in_state(attempts, "pending"):
                self._change(attempt, in_doubt=True)
        touched = (attempt for attempt in attempts if self._unsaved[attempt.txid] is not attempt.fate)
        return {a.txid: self._unsaved[a.txid] for a in touched if self._unsaved[a.txid] != a.fate}

    def forget_head(self) -> None:
        """After findings could not be stored, or with transactions that others have sent: look at everything again."""
        self.head, self._scanned_block = None, 0

    def _forget_all_but(self, pending: Sequence[Attempt]) -> None:
        txids = {attempt.txid for attempt in pending}
        self._taken &= txids
        for by_txid in (self._sent_at_block, self._watched_since, self._refusals):
            for txid in by_txid.keys() - txids:
                del by_txid[txid]
        if not pending:
            self._solid_blocks.clear()

    def _in_state(self, attempts: Iterable[Attempt], state: str) -> list[Attempt]:
        return [attempt for attempt in attempts if self._unsaved[attempt.txid].state == state]

    def _change(self, attempt: Attempt, **fields: object) -> None:
        self._unsaved[attempt.txid] = self._unsaved[attempt.txid].model_copy(update=fields)

    async def _send(self, attempts: Iterable[Attempt]) -> None:
        async def send(attempt: Attempt) -> None:
            block = max(attempt.signing.head_block, self.head.number if self.head else 0)
            reply = await self._node.broadcast(Transaction.decode(attempt.signed))
            is_busy = reply.code in BUSY_CODES
            if not (is_busy and attempt.txid in self._taken):
                fate = self._unsaved[attempt.txid] = _with_answer(self._unsaved[attempt.txid], reply)
                if fate.refusal == reply.code and not is_busy:
                    self._refusals.setdefault(attempt.txid, reply)
            if reply.outcome == "accepted":
                self._taken.add(attempt.txid)
                self._sent_at_block[attempt.txid] = block
                return
            self._sent_at_block[attempt.txid] = block - RESEND_BLOCKS + 1  # Try again at the next block.
            if attempt.txid not in self._taken:
                self._change(attempt, in_doubt=True)

        if self._may_send:
            due = list(attempts)
            for purpose in get_args(Purpose):  # Each counts on those before it.
                await _each(send(attempt) for attempt in due if attempt.purpose == purpose)

    async def _look_for(self, pending: Sequence[Attempt], head: Block) -> None:
        signed_at = min(attempt.signing.head_block for attempt in pending)
        blocks = range(max(signed_at + 1, self._scanned_block), head.number + 1)
        if len(pending) <= BY_ID_MOST or len(blocks) > SCAN_BLOCKS_MOST:
            await self._look_by_id(pending if head.number > signed_at else ())
        else:
            txids = [attempt.txid for attempt in pending]
            found = await _each(self._node.receipts_in(number, txids) for number in blocks)
            self._note(pending, [receipt for in_block in found for receipt in in_block], "included")
        self._scanned_block = head.number

    async def _look_by_id(self, attempts: Sequence[Attempt], *, solid: bool = False) -> None:
        found = await _each(self._node.receipt(attempt.txid, solid=solid) for attempt in attempts)
        self._note(attempts, [receipt for receipt in found if receipt], "final" if solid else "included")

    def _note(self, attempts: Sequence[Attempt], found: Iterable[Receipt], state: Literal["included", "final"]) -> None:
        by_id = {attempt.txid: attempt for attempt in attempts}
        for receipt in found:
            attempt = by_id[receipt.txid]
            self._refusals.pop(attempt.txid, None)
            fate, outcome = self._unsaved[attempt.txid], receipts.judge(self._plans[attempt.txid], attempt, receipt)
            replaced = fate.replaced or (fate.outcome if fate.outcome != outcome else None)
            landed = Fate(state=state, outcome=outcome, block_time_ms=receipt.block_time_ms, replaced=replaced)
            self._unsaved[attempt.txid] = landed.model_copy(update={"collected": fate.collected})

    async def _chase(self, pending: Sequence[Attempt], head: Block) -> None:
        """Send again every few blocks: a pool drops what it has held for a minute, or loses it in a restart."""
        due = [a for a in pending if head.number - self._sent_at_block.get(a.txid, 0) >= RESEND_BLOCKS]
        if len(pending) > BY_ID_MOST:  # A node that lagged showed its block as empty.
            await self._look_by_id([a for a in due if head.number - a.signing.head_block >= RESEND_BLOCKS])
        await self._send(a for a in self._in_state(due, "pending") if head.time_ms < a.signing.expires_ms)
        for attempt in self._in_state(due, "pending"):
            if head.time_ms >= attempt.signing.expires_ms or not self._may_send:
                self._sent_at_block[attempt.txid] = head.number

    def _is_late(self, attempt: Attempt, head: Block) -> bool:
        now = self._clock.monotonic_seconds()
        block, since = self._watched_since.setdefault(attempt.txid, (head.number, now))
        patience_seconds = DOUBT_SECONDS_LEAST if head.number - block >= DOUBT_BLOCKS else DOUBT_SECONDS_MOST
        return head.time_ms >= attempt.signing.expires_ms or now - since > patience_seconds

    async def _check_still_included(self, included: Sequence[Attempt], previous: Block | None) -> None:
        """The head does not continue the last one seen, so blocks were skipped or replaced."""
        if included and previous and (again := await self._node.block(previous.number)) and again.id == previous.id:
            return
        await _each(self._recheck(number, group, solid=False) for number, group in self._by_block(included))

    def _by_block(self, included: Iterable[Attempt]) -> list[tuple[int, list[Attempt]]]:
        groups: dict[int, list[Attempt]] = {}
        for attempt in included:
            if outcome := self._unsaved[attempt.txid].outcome:
                groups.setdefault(outcome.block, []).append(attempt)
        return list(groups.items())

    async def _recheck(self, number: int, group: Sequence[Attempt], *, solid: bool) -> None:
        if len(group) == 1:
            found = [receipt] if (receipt := await self._node.receipt(group[0].txid, solid=solid)) else []
        else:
            found = await self._node.receipts_in(number, [attempt.txid for attempt in group], solid=solid)
        self._note(group, found, "final" if solid else "included")
        seen = {receipt.txid for receipt in found}
        if len(seen) == len(group):
            return
        # No receipt may only mean a node that lags. A block at that height without the transaction means a fork.
        if (await self._node.genesis_id())[-4:] != self._chain_id.to_bytes(4):
            raise WrongChain
        if (contents := await self._node.block_contents(number, solid=solid)) is None:
            return
        gone = [attempt for attempt in group if attempt.txid not in seen | contents[1]]
        for attempt in gone:
            fate = self._unsaved[attempt.txid]
            lost = Fate(replaced=fate.replaced or fate.outcome, collected=fate.collected)
            is_ours = fate.collected is None or fate.collected.release  # Otherwise we have no signed bytes to send.
            self._unsaved[attempt.txid] = lost.model_copy(
                update={"in_doubt": True} if is_ours else {"state": "exported"}
            )
            self._sent_at_block.pop(attempt.txid, None)
        await self._look_by_id(gone)

    async def _prove(self, attempts: Sequence[Attempt], head: Block) -> None:
        included = self._in_state(attempts, "included")
        expired = [a for a in self._in_state(attempts, "pending") if head.time_ms >= a.signing.expires_ms]
        if not expired and all(number >= head.number for number, _ in self._by_block(included)):
            return
        solid = await self._heads.solidified()
        self._node.observe_pace(solid, head)
        due = [(number, group) for number, group in self._by_block(included) if number <= solid.number]
        await _each(self._recheck(number, group, solid=True) for number, group in due)
        for attempt in expired:
            if attempt.fate.collected:  # It lives on, so it goes back among those that are only watched.
                self._change(attempt, state="exported", in_doubt=False)
            elif solid.time_ms >= attempt.signing.expires_ms:
                await self._prove_dead(attempt, solid)

    async def _prove_dead(self, attempt: Attempt, solid: Block) -> None:
        """Dead only if absent from every solidified block up to and including the first at or past its expiration.

        Each block is read, because a head and a look-up that finds nothing may come from two different nodes. So may
        two blocks, and so each must be the child of the one before it. Blocks that lead nowhere are read anew.
        """
        reference, parent_id = attempt.signing.reference_block, b""
        for number in range(reference, solid.number + 1):
            if (contents := await self._solid_block(number, solid.number)) is None:
                return
            block, txids = contents
            if number == reference and block.id[8:16] != Transaction.decode(attempt.signed).raw.ref_block_hash:
                self._solid_blocks.clear()
                raise WrongChain
            if number > reference and block.parent_id != parent_id:
                self._solid_blocks.clear()
                raise NodeUnavailable(f"The nodes disagree: solidified block {number} is no child of {number - 1}.")
            parent_id = block.id
            if attempt.txid in txids:
                del self._solid_blocks[number]
                await self._look_by_id([attempt], solid=True)
                return
            if block.time_ms >= attempt.signing.expires_ms:
                await self._require_undisputed(block, solid)
                self._change(attempt, state="dead", in_doubt=False)
                return

    async def _require_undisputed(self, last: Block, solid: Block) -> None:
        """No child vouches for the last block of a proof, so the solidified head and the other nodes must."""
        if last == self._undisputed:
            return
        if (last.number == solid.number and last.id != solid.id) or not await self._node.is_undisputed(last):
            self._solid_blocks.clear()
            raise NodeUnavailable(f"The nodes do not agree on solidified block {last.number}.")
        self._undisputed = last

    async def _solid_block(self, number: int, newest: int) -> tuple[Block, frozenset[bytes]] | None:
        async def fetch(wanted: int) -> None:
            if contents := await self._node.block_contents(wanted, solid=True):
                self._solid_blocks[wanted] = contents

        if number not in self._solid_blocks:
            chunk = range(number, min(newest + 1, number + PROOF_CHUNK_BLOCKS))
            await _each(fetch(wanted) for wanted in chunk if wanted not in self._solid_blocks)
        return self._solid_blocks.get(number)
