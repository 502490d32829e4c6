"""The jobs of a lasting worker: firings, readings, incoming payments, notices and housekeeping."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from tronplan.automation import delivery, firing, plan_news
from tronplan.automation.checking import check_conditions
from tronplan.automation.gauges import quote
from tronplan.automation.incoming import Follower
from tronplan.automation.parse.conditions import USUAL_AMOUNTS
from tronplan.automation.storage import chain_id_of_rules
from tronplan.errors import Error
from tronplan.model.intent import account_of
from tronplan.model.market import Need
from tronplan.notify import Notifier
from tronplan.runtime.runtime import CHECK_EVERY_BLOCKS, Runtime
from tronplan.store.workers import LiveWorker
from tronplan.worker.accounts import pause
from tronplan.worker.queues import Job, queue_holding, shared_queue

LOOK_AHEAD_MS = 2_000  # A rule's job starts so early, so that it fires on its tick and not a queue's delay later.
BUSY_SECONDS = 0.5
CHAIN_SECONDS = 15
FIRINGS_AT_ONCE = 4
LEAST_LOOK_SECONDS = 0.25  # Between two looks for payments, however fast a test network is.


class Automation:
    def __init__(self, runtime: Runtime, stopping: asyncio.Event, work_is_due: asyncio.Event) -> None:
        self._runtime, self._stopping, self._work_is_due = runtime, stopping, work_is_due
        self._notifier = Notifier(runtime.config.settings.channels, runtime.config.environment)
        self._slots = asyncio.Semaphore(FIRINGS_AT_ONCE)
        self._chain_id: int | None = None
        self._chain_asked_at = -float("inf")
        self._knows_pace = self._has_subscribed = False
        self._follower: Follower | None = None
        self._next_look_at = -float("inf")

    async def due(self, workers: Sequence[LiveWorker]) -> list[tuple[str, Job]]:
        runtime, shared = self._runtime, shared_queue(self._runtime)
        jobs = [(shared, job) for job in await self._notices_due()]
        if runtime.clock.monotonic_seconds() - self._chain_asked_at > (CHAIN_SECONDS if self._chain_id else 0):
            self._chain_asked_at = runtime.clock.monotonic_seconds()
            self._chain_id = await chain_id_of_rules(runtime)  # A sandbox can be reset under us.
        if self._chain_id is None:
            return jobs
        for rule_id, key_ids in await self._runtime.store.rules.due(
            self._chain_id, runtime.clock.now_ms() + LOOK_AHEAD_MS
        ):
            # Its wallet may have been given another key since. With none anywhere, it still expires and reports.
            wanted = [frozenset(map(form, key_ids)) for form in (runtime.wallets.holder_of, str, account_of) if key_ids]
            queue = next(filter(None, (queue_holding(runtime, each, workers) for each in wanted)), None)
            jobs.append((queue or shared, Job("advance_rule", rule_id)))
        if await self._runtime.store.rules.watches_any(self._chain_id):
            jobs.append((shared, Job("check_conditions", str(self._chain_id))))
        if await self._runtime.store.incoming.follows_any(self._chain_id):
            jobs.append((shared, Job("follow_payments", str(self._chain_id))))
        return jobs

    async def perform(self, job: Job) -> None:
        match job.name:
            case "advance_rule":
                await self._advance_rule(job.subject)
            case "check_conditions":
                await self._check_conditions(int(job.subject))
            case "follow_payments":
                await self._follow_payments(int(job.subject))
            case "write_notices":
                await plan_news.write_notices(self._runtime, self._notifier)
                self._work_is_due.set()  # Their sending, and any more news.
            case "send_notices":
                await delivery.deliver(self._runtime, self._notifier, job.subject, self._stopping)
            case "keep_house":
                await self._keep_house()

    async def _notices_due(self) -> list[Job]:
        notices, network, notifier = self._runtime.store.notices, self._runtime.network_name, self._notifier
        if not self._has_subscribed:
            await notices.subscribe(network, to_every_run=bool(notifier.asking))
            self._has_subscribed = True
        jobs = [Job("send_notices", name) for name in notifier.names if await notices.due(name, 1)]
        if (notifier.plan_channels or notifier.asking) and await notices.news(network, 1):
            jobs.append(Job("write_notices", network))
        return jobs

    async def _advance_rule(self, rule_id: str) -> None:
        """For as long as it is busy, or about to be."""
        runtime, revision = self._runtime, None
        while not self._stopping.is_set():
            async with self._slots:
                rule = await firing.advance(runtime, rule_id)
            if rule is None or rule.revision != revision:
                self._work_is_due.set()  # A run, or a notice.
            if rule is None or rule.due_ms is None or (wait_ms := rule.due_ms - runtime.clock.now_ms()) > LOOK_AHEAD_MS:
                return
            if not runtime.wallets.key_ids_today(rule.terms) <= runtime.key_ids:
                return  # So that a worker with its key gets it, once there is one.
            revision = rule.revision
            await pause(self._stopping, wait_ms / 1000 if wait_ms > 0 else BUSY_SECONDS)

    async def _check_conditions(self, chain_id: int) -> None:
        """One check of all rules. It keeps its partition until the next is due, and meanwhile reads only new rules."""
        runtime, only_unread = self._runtime, False
        await self._learn_pace()
        until_ms = runtime.clock.now_ms() + runtime.check_ms - 1_000  # The next is enqueued within a second.
        while not self._stopping.is_set():
            if await check_conditions(runtime, chain_id, only_unread=only_unread):
                self._work_is_due.set()
            if not 0 < (left_ms := until_ms - runtime.clock.now_ms()) <= runtime.check_ms:  # Or the clock was set back.
                return
            only_unread = True
            await pause(self._stopping, min(1, left_ms / 1000))

    async def _follow_payments(self, chain_id: int) -> None:
        """A look for each block. It then gives up its partition, since another worker may have a better node."""
        runtime, now = self._runtime, self._runtime.clock.monotonic_seconds
        if self._follower is None or self._follower.chain_id != chain_id:
            self._follower = Follower(runtime, chain_id)
        await self._learn_pace()
        follower, block_seconds = self._follower, runtime.node.block_ms / 1000
        until = now() + max(1, min(runtime.check_ms / 1000, CHECK_EVERY_BLOCKS * block_seconds))
        while True:
            await pause(self._stopping, max(0, self._next_look_at - now()))
            if self._stopping.is_set():
                return
            began, is_behind = now(), await follower.look()
            self._next_look_at = began + (0 if is_behind else max(block_seconds, LEAST_LOOK_SECONDS))
            if is_last := now() >= until:
                await follower.review()
            if follower.has_news:
                follower.has_news = False
                self._work_is_due.set()
            if is_last:
                return

    async def _learn_pace(self) -> None:
        """Test networks have their own, and the time between checks is counted in blocks."""
        node = self._runtime.node
        if not self._knows_pace:
            with suppress(Error):
                solid, head = await asyncio.gather(node.head(solid=True), node.head())
                node.observe_pace(solid, head)
                self._knows_pace = solid.number > 0

    async def _keep_house(self) -> None:
        await self._runtime.store.rules.prune()
        await self._runtime.store.notices.prune()
        await self._learn_pace()
        for resource, amount in USUAL_AMOUNTS.items():
            rows = await quote(self._runtime, Need(resource=resource, amount=amount))
            await self._runtime.store.prices.add(self._runtime.network_name, resource, rows)
