"""What rules work with. The client, which is above this folder, fills it in."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from tronplan.automation.notices import letters_of
from tronplan.errors import NodeUnavailable
from tronplan.model.intent import Asset, SigningKey
from tronplan.model.plan import Plan
from tronplan.model.results import ExecutionResult, SimulationResult
from tronplan.model.rule import Ensure, Rule
from tronplan.model.settings import Settings
from tronplan.planner.planner import Planner
from tronplan.policy.policy import Policy
from tronplan.store.notices import QueuedNotice
from tronplan.store.store import Store

CHAIN_ID_SECONDS = 5
CHECK_EVERY_BLOCKS = 10


class Plans(Protocol):
    """The one path for money."""

    async def simulate_firing(self, rule: Rule, document: object) -> SimulationResult: ...

    async def start(
        self, plan_id: str, *, approved: bool = False, caps: Mapping[Asset, int] | None = None
    ) -> SimulationResult | ExecutionResult: ...

    async def status(self, plan_id: str, *, check: bool = True) -> SimulationResult | ExecutionResult: ...


@dataclass(frozen=True)
class Desk:
    settings: Settings
    store: Store
    planner: Planner
    policy: Policy
    plans: Plans
    keys: frozenset[str]  # The wallets that this process can sign for.
    ask_chain_id: Callable[[], Awaitable[int]]
    trial: Callable[[dict[str, Any], SigningKey | None], Awaitable[Plan]]  # Simulates an intent, and stores nothing.
    deficit_steps: Callable[[Ensure], Awaitable[list[dict[str, Any]]]]

    @property
    def check_ms(self) -> int:
        seconds = self.settings.check_seconds
        return seconds * 1000 if seconds else CHECK_EVERY_BLOCKS * self.planner.node.block_ms

    async def chain_id(self) -> int | None:
        """Rules must be listed, stopped and reported on while the node is down, so then the last one's is taken."""
        with suppress(NodeUnavailable, TimeoutError):
            return await asyncio.wait_for(self.ask_chain_id(), CHAIN_ID_SECONDS)
        return await self.store.rules.newest_chain_id(self.settings.network)

    def letters(self, rule: Rule) -> list[QueuedNotice]:
        return letters_of(rule, list(self.settings.channels))

    async def save(self, changed: Sequence[Rule]) -> list[Rule]:
        return await self.store.rules.save(changed, self.letters) if changed else []
