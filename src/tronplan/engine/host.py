"""Keeps runs moving in this process: claims those that have no live worker, and drives each in a workflow."""

import asyncio
import contextvars
import importlib
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import ModuleType

from tronplan.engine.driver import Driver
from tronplan.engine.parts import Parts
from tronplan.errors import Error
from tronplan.store.workers import Claimable

LOOK_EVERY_SECONDS = 0.4
ANNOUNCE_EVERY_SECONDS = 3
STEP_SECONDS = 30  # One workflow step makes many moves, so that DBOS is not written to at every poll.

_log = logging.getLogger("tronplan.engine")


class Host:
    def __init__(self, parts: Parts, chain_id: Callable[[], Awaitable[int]], *, lasting: bool) -> None:
        self.wallets = frozenset(key_id for key_id, wallet in parts.wallets.items() if wallet.open_signer)
        self._parts, self._workers, self._chain_id, self._lasting = parts, parts.store.workers, chain_id, lasting
        self._driving: dict[str, asyncio.Task[None]] = {}
        self._woken, self._stopping = asyncio.Event(), asyncio.Event()
        self._launching = asyncio.Lock()
        self._durable: ModuleType | None = None
        self._announced_at: float | None = None
        self._moves: set[asyncio.Task[float | None]] = set()
        self._loops: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        if self._lasting:
            await self.launch()
        await self._announce()
        self._loops = [asyncio.create_task(self._repeat(work)) for work in (self._dispatch, self._stay_announced)]

    async def launch(self) -> None:
        """DBOS is slow to load, so a process that never drives a run never loads it."""
        async with self._launching:
            if self._durable is None:
                durable = await asyncio.to_thread(importlib.import_module, "tronplan.engine.durable")
                await durable.acquire(self._parts.store.database)
                self._durable = durable

    def wake(self) -> None:
        self._woken.set()

    @property
    def is_healthy(self) -> bool:
        return self._announced_at is not None and time.monotonic() - self._announced_at < 4 * ANNOUNCE_EVERY_SECONDS

    async def stop(self) -> None:
        """Moves under way get a moment to finish. Cutting one short is as safe as a crash, only slower to mend."""
        self._stopping.set()
        self.wake()
        if self._moves:
            await asyncio.wait(self._moves, timeout=5)
        for task in (*self._moves, *self._loops):
            task.cancel()
        await asyncio.gather(*self._loops, *self._driving.values(), return_exceptions=True)
        with suppress(Error):
            await self._workers.leave()
        if self._durable:
            await self._durable.release()

    async def _repeat(self, work: Callable[[], Awaitable[None]]) -> None:
        while not self._stopping.is_set():
            try:
                await work()
            except Exception as error:
                _log.warning("The engine will try again: %s", error, exc_info=not isinstance(error, Error))
                await self._pause(2)

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)

    async def _announce(self) -> None:
        await self._workers.announce(self.wallets, lasting=self._lasting)
        self._announced_at = time.monotonic()

    async def _stay_announced(self) -> None:
        await self._pause(ANNOUNCE_EVERY_SECONDS)
        if not self._stopping.is_set():
            await self._announce()

    async def _dispatch(self) -> None:
        self._woken.clear()
        waiting = [run for run in await self._workers.claimable(self.wallets) if run.id not in self._driving]
        if waiting:
            others = {worker.id for worker in await self._workers.alive()} - {self._workers.own_id}
            waiting = [run for run in waiting if run.worker not in others]
        for run in waiting:
            if run.chain_id == await self._chain_id() and not self._stopping.is_set():
                await self.launch()
                if await self._workers.claim(run):
                    self._driving[run.id] = asyncio.create_task(self._drive(run))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), LOOK_EVERY_SECONDS)

    async def _drive(self, run: Claimable) -> None:
        done = asyncio.Event()
        try:
            driver = Driver(self._parts, (await self._parts.store.plans.get(run.id)).plan)

            async def advance_for_a_while() -> bool:
                until = time.monotonic() + STEP_SECONDS
                while time.monotonic() < until:
                    if self._stopping.is_set() or (pause := await self._advance(driver)) is None:
                        done.set()
                        return False
                    if pause:
                        await self._pause(pause)
                    elif driver.has_ended:
                        self.wake()  # The wallet's next run may start.
                return True

            assert self._durable is not None
            await self._durable.drive(run.id, run.claims + 1, advance_for_a_while, done)
        except Exception as error:
            _log.warning("Run %s will be taken up again: %s", run.id, error, exc_info=not isinstance(error, Error))
        finally:
            await self._pause(1)  # A run that cannot be driven is not claimed again at once.
            del self._driving[run.id]

    async def _advance(self, driver: Driver) -> float | None:
        move = asyncio.create_task(driver.advance(), context=contextvars.Context())
        self._moves.add(move)
        await asyncio.wait([move])
        self._moves.discard(move)
        if move.cancelled():
            return None
        if error := move.exception():
            _log.warning("The engine will try again: %s", error, exc_info=None if isinstance(error, Error) else error)
            return 1
        return move.result()
