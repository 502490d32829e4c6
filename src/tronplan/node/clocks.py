"""When a node's newest block is far from this machine's time: whether the node lags, or the clock is wrong."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from tronplan.errors import NodeUnavailable
from tronplan.model.clock import MINUTE_MS, now_ms
from tronplan.node.api import Node
from tronplan.tron.chain import Block

WARNING_GAP_MS = 2 * MINUTE_MS
OLD_HEAD_MS = 10 * MINUTE_MS  # Nothing is decided on state that may be older.
LOOKS = 4  # At the head, half a block apart.

Cause = Literal["clock", "node", "both", "either"]

_SET_CLOCK = "Set this machine's clock"
_REMEDIES: dict[Cause, str] = {
    "clock": _SET_CLOCK,
    "node": "Let the node catch up",
    "both": f"{_SET_CLOCK} and let the node catch up",
    "either": "Check this machine's clock and, if it is right, let the node catch up",
}


@dataclass(frozen=True)
class TimeGap:
    """`message` and `remedy` are clauses, without a full stop."""

    cause: Cause
    message: str

    @property
    def remedy(self) -> str:
        return _REMEDIES[self.cause]

    @property
    def code(self) -> str:
        return "CONFIG_ERROR" if self.cause == "clock" else "NODE_UNAVAILABLE"

    @property
    def sentences(self) -> str:
        return f"{self.message[0].upper()}{self.message[1:]}. {self.remedy}."


async def time_gap(node: Node, head: Block, tolerance_ms: int, *, watch: bool = True) -> TimeGap | None:
    """None, at no cost, if `head` is within the tolerance of our time. `watch` may take the time of two blocks."""
    age_ms = now_ms() - head.time_ms
    if abs(age_ms) <= tolerance_ms:
        return None
    if age_ms < 0:  # No node has a block from the future.
        return TimeGap("clock", f"this machine's clock is {_span(-age_ms)} behind the network's")
    server_ms = await node.server_time_ms()
    # A server whose time is before its own newest block has a wrong clock itself, and is no witness.
    is_witnessed = server_ms is not None and server_ms > head.time_ms - MINUTE_MS
    if server_ms is not None and is_witnessed and (ahead_ms := now_ms() - server_ms) > tolerance_ms / 2:
        clock = f"this machine's clock is {_span(ahead_ms)} ahead of the network's"
        if (lag_ms := server_ms - head.time_ms) <= tolerance_ms:
            return TimeGap("clock", clock)
        return TimeGap("both", f"{clock}, and the node's newest block is {_span(lag_ms)} old")
    old = f"the node's newest block is {_span(age_ms)} old"
    # A server that agrees with us may share our clock, so only a head that stands still settles it.
    if not await _advances(node, head) if watch else is_witnessed:
        return TimeGap("node", old)
    return TimeGap("either", f"{old} by this machine's clock: the node lags, or that clock is ahead")


async def old_head(node: Node, head: Block) -> TimeGap | None:
    """Why the node's state cannot be trusted. A clock that is behind does no harm: we sign by the chain's time."""
    return await time_gap(node, head, OLD_HEAD_MS) if head.time_ms < now_ms() else None


async def time_warnings(node: Node, head: Block) -> list[str]:
    """For a simulation, which does not wait for blocks."""
    gap = await time_gap(node, head, WARNING_GAP_MS, watch=False)
    if gap is None:
        return []
    return [gap.sentences if gap.cause == "clock" else f"These figures may be out of date: {gap.message}."]


async def _advances(node: Node, head: Block) -> bool:
    for _ in range(LOOKS):
        await asyncio.sleep(node.block_ms / 2_000)
        with suppress(NodeUnavailable):
            if (await node.head()).number > head.number:
                return True
    return False


def _span(ms: int) -> str:
    return f"{round(ms / MINUTE_MS):,} minutes" if ms >= 2 * MINUTE_MS else f"{ms // 1000} s"
