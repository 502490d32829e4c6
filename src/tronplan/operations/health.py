"""Whether this process can do its work, and counts for the metrics."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Literal, get_args

from tronplan.errors import Error
from tronplan.model.results import RunStatus
from tronplan.model.rule_results import NoticeState, RuleKind, RuleStatus
from tronplan.node.share import charging
from tronplan.operations.service import Service

DEADLINE_SECONDS = 3
REUSE_SECONDS = 1  # However often strangers ask, the node and the database are asked no more than this.


@dataclass(frozen=True)
class Counts:
    workers: int
    runs: dict[str, int]
    rules: dict[tuple[str, str], int]
    notices: dict[str, int]


@dataclass(frozen=True)
class Vitals:
    checks: dict[str, bool]
    counts: Counts | None  # None if the database cannot be read.

    @property
    def status(self) -> Literal["ok", "degraded", "down"]:
        """Restarting this process would not bring its node back, so that alone is not `down`."""
        failed = {name for name, ok in self.checks.items() if not ok}
        return "down" if failed - {"node"} else "degraded" if failed else "ok"


class Health:
    def __init__(self, service: Service) -> None:
        self._service, self._runtime = service, service.runtime
        self._asking = asyncio.Lock()
        self._last: tuple[float, Vitals] | None = None

    async def vitals(self) -> Vitals:
        async with self._asking:
            if self._last is None or time.monotonic() - self._last[0] > REUSE_SECONDS:
                with charging(None):  # A probe must not queue behind strangers' reads.
                    counts, node_answers = await asyncio.gather(self._counts(), self._node_answers())
                checks = {"database": counts is not None, "node": node_answers}
                parts = {"engine": bool(self._runtime.key_ids), "rules": self._runtime.engine == "lasting"}
                checks |= {name: self._service.worker.is_healthy for name, is_there in parts.items() if is_there}
                self._last = (time.monotonic(), Vitals(checks, counts))
            return self._last[1]

    async def _node_answers(self) -> bool:
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self._runtime.chain_id(), DEADLINE_SECONDS)
            return True
        return False

    async def _counts(self) -> Counts | None:
        """Every known label is there, at zero if need be, so that an alert on its rise can fire."""
        store = self._runtime.store
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(DEADLINE_SECONDS):
                if not self._runtime.read_only:
                    await store.workers.require_writable()
                rules = {(kind, status): count for kind, status, count in await store.usage.rules_by_status()}
                return Counts(
                    workers=sum(worker.lasting for worker in await store.workers.alive()),
                    runs=dict.fromkeys(get_args(RunStatus), 0) | await store.usage.runs_by_status(),
                    rules=dict.fromkeys(product(get_args(RuleKind), get_args(RuleStatus)), 0) | rules,
                    notices=dict.fromkeys(get_args(NoticeState), 0) | await store.notices.counts(),
                )
        return None
