"""The job "drain this account". The order of its runs is in our tables, since DBOS's is not first in, first out."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from contextlib import suppress

from tronplan.engine.driver import Driver
from tronplan.errors import Error, NodeUnavailable
from tronplan.runtime.runtime import Runtime
from tronplan.store.runs import MovableRun
from tronplan.store.workers import LiveWorker
from tronplan.worker.queues import Job, key_queue, queue_holding

RETRY_SECONDS = 1

_log = logging.getLogger("tronplan.engine")


class Accounts:
    def __init__(self, runtime: Runtime, stopping: asyncio.Event) -> None:
        self._runtime, self._stopping = runtime, stopping
        self._draining: dict[str, asyncio.Event] = {}  # Set to have that job look at its account again.
        self._driving: set[str] = set()

    async def due(self, workers: Sequence[LiveWorker], admitted: Collection[str]) -> list[tuple[str, Job]]:
        """For runs that no live worker has: those that we can carry out, and for others' sake those `admitted` here."""
        runtime, jobs = self._runtime, {}
        for run in self._unattended(await runtime.store.runs.movable(), workers):
            job = Job("drain_account", f"{run.chain_id}/{run.account}")
            if run.key_ids <= runtime.key_ids and job.subject in self._draining:
                self._draining[job.subject].set()
            elif run.key_ids <= runtime.key_ids:
                jobs[job] = key_queue(runtime)
            elif run.id in admitted and (queue := queue_holding(runtime, run.key_ids, workers)):
                jobs[job] = queue
        with suppress(NodeUnavailable):  # Without a node nothing can move, and another chain's runs are not ours.
            chain = f"{await runtime.chain_id()}/" if jobs else ""
            return [(queue, job) for job, queue in jobs.items() if job.subject.startswith(chain)]
        return []

    def _unattended(self, runs: Sequence[MovableRun], workers: Sequence[LiveWorker]) -> list[MovableRun]:
        others = {worker.id for worker in workers} - {self._runtime.store.workers.own_id}
        return [run for run in runs if run.worker not in others and run.id not in self._driving]

    def wake_all(self) -> None:
        for woken in self._draining.values():
            woken.set()

    async def drain(self, subject: str) -> None:
        """A run that has ended is followed to finality beside the next one."""
        runtime, store = self._runtime, self._runtime.store
        chain_id, account = int(subject.partition("/")[0]), subject.partition("/")[2]
        woken = self._draining[subject] = asyncio.Event()
        driving: set[asyncio.Task[None]] = set()
        try:
            while not self._stopping.is_set():
                woken.clear()
                with suppress(Error):  # It is woken again for as long as a run is unattended.
                    runs = [run for run in await store.runs.movable(account) if run.id not in self._driving]
                    workers = await store.workers.alive() if any(run.worker for run in runs) else []
                    for run in self._unattended(runs, workers):
                        is_possible = run.key_ids <= runtime.key_ids and run.chain_id == chain_id
                        if is_possible and await store.runs.take(run, store.workers.own_id):
                            self._driving.add(run.id)
                            driving.add(asyncio.create_task(self._drive(run.id, woken)))
                if not (driving := {task for task in driving if not task.done()}):
                    return
                await woken.wait()
            await asyncio.gather(*driving)
        finally:
            del self._draining[subject]
            for task in driving:
                task.cancel()

    async def _drive(self, run_id: str, woken: asyncio.Event) -> None:
        try:
            driver = Driver(self._runtime, (await self._runtime.store.plans.get(run_id)).plan)
            while not self._stopping.is_set() and (seconds := await _advance(driver)) is not None:
                if seconds:
                    await pause(self._stopping, seconds)
                elif driver.has_ended:
                    woken.set()  # The account's next run may start.
            if not driver.is_settled:
                await pause(self._stopping, RETRY_SECONDS)  # A run that cannot be driven is not taken again at once.
        except Error as error:
            _log.warning("Run %s will be taken up again: %s", run_id, error)
            await pause(self._stopping, RETRY_SECONDS)
        finally:
            self._driving.discard(run_id)
            woken.set()


async def _advance(driver: Driver) -> float | None:
    try:
        return await driver.advance()
    except Exception as error:
        _log.warning("The engine will try again: %s", error, exc_info=not isinstance(error, Error))
        return RETRY_SECONDS


async def pause(stopping: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(stopping.wait(), seconds)
