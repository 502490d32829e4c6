"""Runs rules and notices in a lasting worker. A sweep starts whatever is due, and is safe to repeat anywhere."""

import asyncio
import contextvars
import importlib
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from types import ModuleType

from tronplan.automation import firing, triggers
from tronplan.automation.delivery import Courier
from tronplan.automation.desk import Desk
from tronplan.automation.gauges import quote, read_gauges
from tronplan.automation.parse.conditions import USUAL_AMOUNTS
from tronplan.engine.host import ANNOUNCE_EVERY_SECONDS
from tronplan.errors import Error
from tronplan.model.clock import DAY_MS, MINUTE_MS, now_ms
from tronplan.model.market import Need
from tronplan.notify import Notifier

IDLE_SECONDS = 2.5  # A beat goes to one process only, and stops if the process that fires them is frozen.
BUSY_SECONDS = 0.5
RETRY_SECONDS = 2
CHAIN_SECONDS = 15
SAMPLE_EVERY_MS = 10 * MINUTE_MS
HOUSEKEEPING_SECONDS = 60
FIRINGS_AT_ONCE = 4
SAVED_AT_ONCE = 200

_log = logging.getLogger("tronplan.automation")


class Sweeper:
    def __init__(self, desk: Desk, notifier: Notifier, *, announces: bool) -> None:
        """A worker with no key has no engine, so it `announces` itself."""
        self._desk, self._store, self._announces = desk, desk.store, announces
        self._courier = Courier(desk, notifier)
        self._chain_id: int | None = None
        self._knows_pace = False
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._woken = asyncio.Event()
        self._slots = asyncio.Semaphore(FIRINGS_AT_ONCE)
        self._swept_at = time.monotonic()
        self._durable: ModuleType | None = None

    async def start(self) -> None:
        durable = await asyncio.to_thread(importlib.import_module, "tronplan.engine.durable")  # It is slow to load.
        await durable.acquire(self._store.database)
        self._durable = durable
        await durable.beat.listen(self.wake)
        if self._announces:
            await self._store.workers.announce((), lasting=True)
            self._keep("announce", self._stay_announced)
        self._keep("chain", self._follow_chain)
        self._keep("sweep", self._sweep_and_wait)

    async def stop(self) -> None:
        """Cutting any of this short is as safe as a crash."""
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._announces:
            with suppress(Error):
                await self._store.workers.leave()
        if self._durable:
            self._durable.beat.listeners.discard(self.wake)
            await self._durable.release()

    def wake(self) -> None:
        self._woken.set()

    @property
    def is_healthy(self) -> bool:
        return time.monotonic() - self._swept_at < 10 * IDLE_SECONDS

    def _keep(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        async def forever() -> None:
            while True:
                await _enduring(name, work)

        self._tasks[name] = asyncio.create_task(forever(), context=contextvars.Context())

    def _spawn(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """Each job goes its own way, so that a slow node or channel holds up no other. None runs twice at once."""
        if name not in self._tasks:
            self._tasks[name] = asyncio.create_task(_enduring(name, work))
            self._tasks[name].add_done_callback(lambda _: self._tasks.pop(name))

    async def _stay_announced(self) -> None:
        await asyncio.sleep(ANNOUNCE_EVERY_SECONDS)
        await self._store.workers.announce((), lasting=True)

    async def _follow_chain(self) -> None:
        """A sandbox can be reset under us, and test networks have their own pace."""
        node, known = self._desk.planner.node, self._chain_id
        self._chain_id = await self._desk.chain_id()
        if known is None:
            self.wake()
        if not self._knows_pace:
            with suppress(Error):
                solid, head = await asyncio.gather(node.head(solid=True), node.head())
                node.observe_pace(solid, head)
                self._knows_pace = solid.number > 0
        await asyncio.sleep(CHAIN_SECONDS if self._knows_pace else IDLE_SECONDS)

    async def _sweep_and_wait(self) -> None:
        self._woken.clear()
        seconds = await self._sweep()
        self._swept_at = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._woken.wait()

    async def _sweep(self) -> float:
        """Seconds until something is known to be due."""
        self._spawn("plan notices", self._courier.collect)
        for channel in self._courier.channels:
            self._spawn(f"channel {channel}", partial(self._courier.deliver, channel))
        self._spawn("housekeeping", self._keep_house)
        if self._chain_id is None:
            return IDLE_SECONDS
        self._spawn("readings", partial(self._watch, self._chain_id))
        now, seconds = now_ms(), min(IDLE_SECONDS, self._desk.check_ms / 1000)
        for rule_id, due_ms in await self._store.rules.due(self._chain_id, now + int(IDLE_SECONDS * 1000)):
            if due_ms <= now:
                self._spawn(rule_id, partial(self._tend, rule_id))
            seconds = min(seconds, (due_ms - now) / 1000 if due_ms > now else BUSY_SECONDS)
        return seconds

    async def _tend(self, rule_id: str) -> None:
        async with self._slots:
            await firing.tend(self._desk, rule_id)

    async def _watch(self, chain_id: int) -> None:
        """One worker reads for all rules at each check. A new rule does not wait for that."""
        desk = self._desk
        is_check = await self._store.rules.take_duty(f"readings {chain_id}", desk.check_ms)
        rules = await self._store.rules.watching(chain_id, only_unread=not is_check)
        if not rules:
            return
        readings = await read_gauges(desk, chain_id, {each.gauge for rule in rules for each in rule.terms.conditions})
        now = now_ms()
        changed = [after for rule in rules if (after := triggers.at_reading(rule, readings, now)) != rule]
        for start in range(0, len(changed), SAVED_AT_ONCE):
            await desk.save(changed[start : start + SAVED_AT_ONCE])
            self.wake()

    async def _keep_house(self) -> None:
        network = self._desk.settings.network
        if await self._store.rules.take_duty(f"prices {network}", SAMPLE_EVERY_MS):
            for resource, amount in USUAL_AMOUNTS.items():
                rows = await quote(self._desk, Need(resource=resource, amount=amount))
                await self._store.prices.add(network, resource, rows)
        if await self._store.rules.take_duty("pruning", DAY_MS):
            await self._store.rules.prune()
            await self._store.notices.prune()
        await asyncio.sleep(HOUSEKEEPING_SECONDS)


async def _enduring(name: str, work: Callable[[], Awaitable[None]]) -> None:
    try:
        await work()
    except Exception as error:
        _log.warning("The work on %s will be tried again: %s", name, error, exc_info=not isinstance(error, Error))
        await asyncio.sleep(RETRY_SECONDS)
