"""The newest blocks, asked for once for all the runs that follow the chain, and only when one is due."""

import time

from tronplan.node.api import Node
from tronplan.node.batching import Batcher
from tronplan.tron.chain import Block

POLLS_A_BLOCK = 12


class Heads:
    """A block can be seen late, by a poll or two. Whatever is signed or simulated asks the node itself."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._reading = Batcher[None, Block](self._read, lambda: 0)
        self._reading_solid = Batcher[None, Block](self._read_solid, lambda: 0)
        self._head: Block | None = None
        self._solid: tuple[Block | None, Block] | None = None  # The head at which it was read, and the block.
        self._read_at = self._changed_at = self._due_at = -float("inf")

    @property
    def poll_seconds(self) -> float:
        rate = self._node.transport.pacer.per_second
        return max(0.05, self._node.block_ms / 1000 / POLLS_A_BLOCK, 3 / rate if rate else 0)

    async def newest(self) -> Block:
        return self._current() or await self._reading.ask(())

    async def solidified(self) -> Block:
        """It moves with the head, so it is read once for each."""
        return self._current_solid() or await self._reading_solid.ask(())

    def _current(self) -> Block | None:
        return self._head if time.monotonic() < max(self._due_at, self._read_at + self.poll_seconds * 0.8) else None

    def _current_solid(self) -> Block | None:
        return self._solid[1] if self._solid and self._solid[0] == self._head else None

    async def _read(self, _: object) -> Block:
        if head := self._current():
            return head
        previous, head = self._head, await self._node.head()
        now, pace = time.monotonic(), self._node.block_ms / 1000
        if head != previous:
            is_on_time = previous and head.parent_id == previous.id and abs(now - self._changed_at - pace) < pace / 4
            # This block came after the last look, or else about when it was due. The next comes as much later.
            came_at = max(self._read_at, self._due_at - self.poll_seconds)
            self._due_at, self._changed_at = came_at + pace if is_on_time else now, now
        self._head, self._read_at = head, now
        return head

    async def _read_solid(self, _: object) -> Block:
        if not (solid := self._current_solid()):
            head, solid = self._head, await self._node.head(solid=True)
            self._solid = head, solid
        return solid
