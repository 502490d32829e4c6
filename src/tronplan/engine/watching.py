"""Watches exported transactions that we are not sending. Whoever holds them may send them, for up to a day.

A day has 28,800 blocks, so they are not read one by one while there is a sound way round that.
"""

import asyncio
from collections.abc import Sequence

from tronplan.engine import receipts
from tronplan.engine.follower import WrongChain
from tronplan.engine.progress import Progress
from tronplan.errors import NodeUnavailable
from tronplan.model.run import Attempt, Fate
from tronplan.node import decode
from tronplan.node.api import Node
from tronplan.node.presence import are_absent
from tronplan.runtime.runtime import Runtime
from tronplan.tron.chain import Block
from tronplan.tron.transaction import Transaction

QUIET_BLOCKS = 10  # So long after an account's last operation, every node shows its receipt.
CHUNK_BLOCKS = 16  # Of a proof. Each part is stored, so that a restart loses none.
FEW_BLOCKS = 64  # No more than these are simply read.
MAX_REMEMBERED = 1_000

_searched_at: dict[str, int] = {}  # By run: the account's last operation as of the last search. It only saves requests.


async def look(runtime: Runtime, progress: Progress) -> dict[bytes, Fate]:
    """The fates that have changed. Until they expire, nothing is searched for unless the account has sent something."""
    node, run, held = runtime.node, progress.run, progress.held
    head, record = await asyncio.gather(node.head(), node.account(progress.plan.intent.sender))
    last_ms = account.last_operation_ms if (account := decode.account(record, head.time_ms)) else 0
    if _searched_at.get(run.id) != last_ms:
        if found := await search(node, progress, held):
            return found
        if len(_searched_at) >= MAX_REMEMBERED:
            _searched_at.clear()
        if head.time_ms >= last_ms + QUIET_BLOCKS * node.block_ms:
            _searched_at[run.id] = last_ms
    if (
        head.time_ms < progress.valid_until_ms
        or (solid := await node.head(solid=True)).time_ms < progress.valid_until_ms
    ):
        return {}
    node.observe_pace(solid, head)
    return await _prove(node, progress, solid)


async def search(node: Node, progress: Progress, attempts: Sequence[Attempt]) -> dict[bytes, Fate]:
    """The fates of those that someone has sent."""
    found = await asyncio.gather(*(node.receipt(attempt.txid) for attempt in attempts))
    return {
        attempt.txid: Fate(
            state="included",
            outcome=receipts.judge(progress.plan, attempt, receipt),
            block_time_ms=receipt.block_time_ms,
            replaced=attempt.fate.replaced,
            collected=attempt.fate.collected,
        )
        for attempt, receipt in zip(attempts, found, strict=True)
        if receipt
    }


async def _prove(node: Node, progress: Progress, solid: Block) -> dict[bytes, Fate]:
    """Reads on through the solidified blocks since the export, each the child of the one before.

    The first transaction in them is a witness: a node that knows it, and has `solid`, knows all that lie between.
    """
    held, until_ms = progress.held, progress.valid_until_ms
    reference, txids = held[0].signing.reference_block, [attempt.txid for attempt in held]
    parent_id = min(attempt.collected.absent_through for attempt in held)  # An id starts with its block's number.
    start = int.from_bytes(parent_id[:8]) + 1 if parent_id else reference
    numbers, may_leap = range(start, min(start + CHUNK_BLOCKS, solid.number + 1)), True
    for contents in await asyncio.gather(*(node.block_contents(number, solid=True) for number in numbers)):
        if contents is None:
            break
        block, within = contents
        if block.number == reference and block.id[8:16] != Transaction.decode(held[0].signed).raw.ref_block_hash:
            raise WrongChain
        if parent_id and block.parent_id != parent_id:
            return _with_progress(held, b"")  # Either may be the wrong one, so all are read anew.
        if landed := [attempt for attempt in held if attempt.txid in within]:
            return await search(node, progress, landed)
        if block.time_ms >= until_ms:
            return await _dead(node, held, block, solid)
        if within and may_leap and until_ms - block.time_ms > FEW_BLOCKS * node.block_ms:
            if await are_absent(node, txids, min(within), solid):
                return await _dead(node, held, solid, solid)
            may_leap = False
        parent_id = block.id
    return _with_progress(held, parent_id)


def _with_progress(held: Sequence[Attempt], block_id: bytes) -> dict[bytes, Fate]:
    behind = (attempt for attempt in held if attempt.collected.absent_through != block_id)
    return {attempt.txid: attempt.with_collected(absent_through=block_id) for attempt in behind}


async def _dead(node: Node, held: Sequence[Attempt], last: Block, solid: Block) -> dict[bytes, Fate]:
    """No child vouches for the last block of a proof, so the solidified head and the other nodes must."""
    if (last.number == solid.number and last.id != solid.id) or not await node.is_undisputed(last):
        raise NodeUnavailable(f"The nodes do not agree on solidified block {last.number}.")
    return {attempt.txid: attempt.fate.model_copy(update={"state": "dead"}) for attempt in held}
