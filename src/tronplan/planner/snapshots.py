"""What a stream of withdrawals shares: one reading of the wallet, the tokens and the prices for each block."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from tronplan.model.intent import Intent
from tronplan.node.api import Node
from tronplan.node.cache import NodeCache
from tronplan.node.fork import Fork
from tronplan.node.share import current_share
from tronplan.planner.purchases import Quotes
from tronplan.simulation.simulator import contracts_of
from tronplan.tron.address import Address

MAX_STEPS = 20


def may_share(intent: Intent) -> bool:
    """Transfers of fixed amounts depend little on when each value was read."""
    if current_share.get():  # The work of a caller with no token is slowed, and would slow the others.
        return False
    return len(intent.steps) <= MAX_STEPS and all(step.is_fixed_transfer and not step.sender for step in intent.steps)


@dataclass
class Snapshot:
    opening: "asyncio.Task[Fork]"
    opened_at: float = field(default_factory=time.monotonic)
    quotes: Quotes = field(default_factory=dict)
    users: int = 0

    async def fork(self, contracts: Sequence[Address]) -> Fork:
        return (await asyncio.shield(self.opening)).sibling(contracts)


class Snapshots:
    def __init__(self, node: Node, cache: NodeCache) -> None:
        self._node, self._cache = node, cache
        self._latest: dict[Address, Snapshot] = {}

    @asynccontextmanager
    async def of(self, intent: Intent, *, is_busy: bool, since: float = -float("inf")) -> AsyncIterator[Snapshot]:
        """The wallet's latest, if it is younger than a block and either is in use or the wallet `is_busy`."""
        since = max(since, oldest := time.monotonic() - self._node.block_ms / 1000)
        self._latest = {sender: each for sender, each in self._latest.items() if each.opened_at > oldest}
        latest = self._latest.get(intent.sender)
        if not (latest and latest.opened_at > since and (is_busy or latest.users)):
            opening = asyncio.create_task(Fork.open(self._node, self._cache, intent.sender, contracts_of(intent.steps)))
            opening.add_done_callback(lambda task: self._forget_failure(intent.sender, task))
            latest = self._latest[intent.sender] = Snapshot(opening)
        latest.users += 1
        try:
            yield latest
        finally:
            latest.users -= 1

    def _forget_failure(self, sender: Address, opening: "asyncio.Task[Fork]") -> None:
        if opening.cancelled() or opening.exception():
            self._latest.pop(sender, None)
