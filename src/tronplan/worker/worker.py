"""One runtime's part in the work: it shows that it is alive, enqueues what is due, and performs what it is handed."""

import asyncio
import contextvars
import importlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from tronplan.automation.watched import share_counts
from tronplan.errors import Error
from tronplan.model.plan import Plan
from tronplan.plans import history, signatures
from tronplan.runtime.runtime import Runtime
from tronplan.store.database import Database
from tronplan.store.workers import SILENCE_MS, LiveWorker
from tronplan.worker.accounts import Accounts
from tronplan.worker.automation import Automation
from tronplan.worker.queues import Job, executor_id, key_queue, shared_queue

if TYPE_CHECKING:
    from dbos import DBOSClient

    from tronplan.worker import executor

LIVENESS_SECONDS = 1
HEARTBEAT_SECONDS = 3
HISTORY_SECONDS = 3
PRUNE_SECONDS = 60
STOP_SECONDS = 5

T = TypeVar("T")

_log = logging.getLogger("tronplan.worker")


class Worker:
    """With no key it carries out no run, and unless it is lasting it only enqueues for others."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._now = runtime, runtime.clock.monotonic_seconds
        self.queues: list[str] = []
        self.scheduled_queue: str | None = None
        self._stopping, self._woken, self._joining = asyncio.Event(), asyncio.Event(), asyncio.Lock()
        self._accounts = Accounts(runtime, self._stopping)
        self._automation = Automation(runtime, self._stopping, self._woken) if runtime.engine == "lasting" else None
        self._is_listening = False
        self._client: DBOSClient | None = None  # For enqueueing without listening.
        self._admitted: set[str] = set()
        self._loops: list[asyncio.Task[None]] = []
        self._jobs: dict[Job, asyncio.Task[None]] = {}
        self._succeeded_at: dict[str, float] = {}
        self._pruned_at, self._enqueued_at = self._now(), -float("inf")

    async def start(self) -> None:
        runtime, self._loop = self._runtime, asyncio.get_running_loop()
        self._stopping.clear()  # A client that was closed opens again when it is used.
        self.scheduled_queue = shared_queue(runtime) if self._automation else None
        self.queues = [*([key_queue(runtime)] if runtime.key_ids else ()), *filter(None, [self.scheduled_queue])]
        if self.queues:
            await self._heartbeat()
            self._repeat("heartbeat", self._heartbeat, HEARTBEAT_SECONDS)
            self._repeat("history", lambda: history.copy_settled(runtime.store), HISTORY_SECONDS)
        if self._automation:  # A wrong passphrase should stop it now, not a payment later.
            await asyncio.gather(*(each.unlock() for each in runtime.wallets.one_of_each if each.open_signer))
            await self.listen()
            self._repeat("watch of exports", lambda: signatures.watch(runtime), runtime.check_ms / 1000)
            # Payments are followed by one worker at a time, which may be on a machine whose `count` is not raised yet.
            self._repeat("count of addresses", lambda: share_counts(runtime), HEARTBEAT_SECONDS)
            await self._enqueue([(shared_queue(runtime), Job("keep_house", ""))])
        self._repeat("liveness", self._check, LIVENESS_SECONDS if self.queues else None, self._woken)

    async def stop(self) -> None:
        """Moves under way get a moment to finish. Cutting one short is as safe as a crash, only slower to mend."""
        self._stopping.set()
        self._woken.set()
        self._accounts.wake_all()
        if tasks := [*self._jobs.values(), *self._loops]:
            await asyncio.wait(tasks, timeout=STOP_SECONDS)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(Error):
            if self._is_listening:
                await _in_thread(executor.leave, self)
        if self._client:
            await _in_thread(self._client.destroy)
        self._is_listening, self._client, self._loops = False, None, []
        with suppress(Error):
            if self.queues:
                await self._runtime.store.workers.leave()

    @property
    def database(self) -> Database:
        return self._runtime.store.database

    @property
    def is_healthy(self) -> bool:
        return all(self._now() - at < SILENCE_MS / 1000 for at in self._succeeded_at.values())

    async def listen(self) -> None:
        """Launch DBOS, or join it. A process that never carries out a run never does."""
        async with self._joining:
            if not self._is_listening:
                await _load_executor()
                await _in_thread(executor.join, self)
                self._is_listening = True

    def enqueue(self, run_id: str, plan: Plan) -> None:
        """Have a run that was just admitted enqueued at once. If that fails, a worker finds it within a second."""
        is_own = self._runtime.wallets.queue_key_id(plan.intent) in self._runtime.key_ids
        if not (is_own and self._accounts.expect_run(plan.chain_id, plan.intent.line)):
            self._admitted.add(run_id)
            self._woken.set()

    def perform(self, job: Job) -> Future[None]:
        """Called by a workflow, from DBOS's thread."""
        return contextvars.Context().run(asyncio.run_coroutine_threadsafe, self._perform(job), self._loop)

    async def _perform(self, job: Job) -> None:
        if job not in self._jobs and not self._stopping.is_set():
            self._jobs[job] = asyncio.create_task(self._run(job))
        if job in self._jobs:
            await asyncio.wait([self._jobs[job]])  # A restart of DBOS cancels the workflow, and must not cancel a move.

    async def _run(self, job: Job) -> None:
        try:
            if job.name == "drain_account":
                await self._accounts.drain(job.subject)
            elif job.name == "enqueue_due":
                await self._enqueue_due(await self._runtime.store.workers.alive())
            elif self._automation:
                await self._automation.perform(job)
        except Exception as error:
            _log.warning("%s will be tried again: %s", job.partition, error, exc_info=not isinstance(error, Error))
        finally:
            del self._jobs[job]

    def _repeat(
        self, name: str, work: Callable[[], Awaitable[object]], seconds: float | None, wake: asyncio.Event | None = None
    ) -> None:
        async def until_stopped() -> None:
            while not self._stopping.is_set():
                try:
                    await work()
                    self._succeeded_at[name] = self._now()
                except Exception as error:
                    _log.warning("The %s will be tried again: %s", name, error, exc_info=not isinstance(error, Error))
                    self._succeeded_at[name] = -SILENCE_MS
                with suppress(TimeoutError):
                    await asyncio.wait_for((wake or self._stopping).wait(), seconds)

        self._succeeded_at[name] = self._now()
        self._loops.append(asyncio.create_task(until_stopped(), context=contextvars.Context()))

    async def _heartbeat(self) -> None:
        runtime = self._runtime
        await runtime.store.workers.announce(
            executor_id(), key_queue(runtime), runtime.key_ids, lasting=bool(self._automation)
        )

    async def _check(self) -> None:
        """Recovers the workflows of dead workers, and enqueues what is due unless the schedule has just done so.

        The schedule runs in only one lasting worker at a time, and stops while the process that fires it is frozen.
        """
        is_woken = self._woken.is_set()
        self._woken.clear()
        if not self.queues and not self._admitted:
            return
        workers = await self._runtime.store.workers.alive()
        if is_woken or not self._automation or self._now() - self._enqueued_at > HEARTBEAT_SECONDS:
            await self._enqueue_due(workers)
        if self._is_listening:
            await self._call(executor.recover, self.database, [worker.executor_id for worker in workers])
            if self._now() - self._pruned_at > PRUNE_SECONDS:
                self._pruned_at = self._now()
                await self._call(executor.prune)

    async def _enqueue_due(self, workers: Sequence[LiveWorker]) -> None:
        admitted, self._admitted, self._enqueued_at = self._admitted, set(), self._now()
        jobs = await self._accounts.due(workers, admitted)
        if self._automation:
            jobs += await self._automation.due(workers)
        if jobs:
            await self._enqueue(jobs)

    async def _enqueue(self, jobs: Sequence[tuple[str, Job]]) -> None:
        if any(queue in self.queues for queue, _ in jobs):
            await self.listen()
        if self._is_listening:
            await self._call(executor.enqueue, jobs)
        else:
            await _load_executor()
            self._client = self._client or await _in_thread(executor.open_client, self.database)
            await _in_thread(executor.enqueue, jobs, self._client)

    async def _call(self, function: Callable[..., None], *arguments: object) -> None:
        """Our own tables have just answered, so if DBOS's do not, they are damaged or gone."""
        try:
            await _in_thread(function, *arguments)
        except Exception as error:
            _log.warning("DBOS failed with %s, and is started anew.", type(error).__name__)
            await _in_thread(executor.restart)
            await _in_thread(function, *arguments)


async def _load_executor() -> None:
    global executor
    executor = await asyncio.to_thread(importlib.import_module, "tronplan.worker.executor")


async def _in_thread(function: Callable[..., T], *arguments: object) -> T:
    """With no context: a caller inside a workflow of its host program must not make this a step of that."""
    return await asyncio.get_running_loop().run_in_executor(None, contextvars.Context().run, function, *arguments)
