"""The job "drain this account". The order of its runs is in our tables, since DBOS's is not first in, first out."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tronplan.engine.driver import Driver
from tronplan.errors import Error, NodeUnavailable
from tronplan.runtime.runtime import Runtime
from tronplan.store.lines import MovableRun
from tronplan.store.workers import LiveWorker
from tronplan.worker.queues import Job, key_queue, queue_holding

RETRY_SECONDS = 1

_log = logging.getLogger("tronplan.engine")


@dataclass
class _Drain:
    driver: Driver
    woken: asyncio.Event = field(default_factory=asyncio.Event)  # There may be runs to take.


class Accounts:
    def __init__(self, runtime: Runtime, stopping: asyncio.Event) -> None:
        self._runtime, self._stopping = runtime, stopping
        self._draining: dict[tuple[int, str], _Drain] = {}

    async def due(self, workers: Sequence[LiveWorker], admitted: Collection[str]) -> list[tuple[str, Job]]:
        """For runs that no live worker has: those that we can carry out, and for others' sake those `admitted` here."""
        runtime, jobs = self._runtime, {}
        for run in self._unattended(await runtime.store.lines.movable(), workers):
            job, drain = Job("drain_account", f"{run.chain_id}/{run.account}"), self._drain_of(run)
            if run.key_ids <= runtime.key_ids and drain:
                drain.woken.set()
            elif run.key_ids <= runtime.key_ids:
                jobs[job] = key_queue(runtime)
            elif run.id in admitted and (queue := queue_holding(runtime, run.key_ids, workers)):
                jobs[job] = queue
        with suppress(NodeUnavailable):  # Without a node nothing can move, and another chain's runs are not ours.
            chain = f"{await runtime.chain_id()}/" if jobs else ""
            return [(queue, job) for job, queue in jobs.items() if job.subject.startswith(chain)]
        return []

    def _drain_of(self, run: MovableRun) -> _Drain | None:
        return self._draining.get((run.chain_id, run.account))

    def _unattended(self, runs: Sequence[MovableRun], workers: Sequence[LiveWorker]) -> list[MovableRun]:
        own_id = self._runtime.store.workers.own_id
        others = {worker.id for worker in workers} - {own_id}
        return [run for run in runs if run.worker not in others and not (run.worker == own_id and self._drain_of(run))]

    def expect_run(self, chain_id: int, account: str) -> bool:
        """True if the account is being drained here, so that its new run needs no job."""
        if (drain := self._draining.get((chain_id, account))) and drain.driver.is_idle:
            drain.woken.set()
        return drain is not None

    def wake_all(self) -> None:
        for drain in self._draining.values():
            drain.woken.set()

    async def drain(self, subject: str) -> None:
        """Runs that have ended are followed to finality beside the next ones."""
        line = int(subject.partition("/")[0]), subject.partition("/")[2]
        drain = self._draining[line] = _Drain(Driver(self._runtime, *line))
        drain.woken.set()
        try:
            while not self._stopping.is_set() and (seconds := await self._advance(drain, *line)) is not None:
                await pause(drain.woken, seconds)
        finally:
            del self._draining[line]

    async def _advance(self, drain: _Drain, chain_id: int, account: str) -> float | None:
        try:
            if drain.woken.is_set():
                drain.woken.clear()
                await self._take(chain_id, account)
            was_idle, seconds = drain.driver.is_idle, await drain.driver.advance()
        except Exception as error:
            _log.warning("The engine will try again: %s", error, exc_info=not isinstance(error, Error))
            await pause(self._stopping, RETRY_SECONDS)
            drain.woken.set()
            return 0
        if drain.driver.is_idle and not was_idle:
            drain.woken.set()
        return 0 if drain.woken.is_set() else seconds

    async def _take(self, chain_id: int, account: str) -> None:
        runtime, store = self._runtime, self._runtime.store
        runs = await store.lines.movable(account, but_of=store.workers.own_id)
        workers = await store.workers.alive() if any(run.worker for run in runs) else []
        possible = [run for run in runs if run.chain_id == chain_id and run.key_ids <= runtime.key_ids]
        if absent := {run.worker for run in self._unattended(possible, workers)}:
            await store.lines.take(chain_id, account, runtime.key_ids, absent, store.workers.own_id)


async def pause(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
