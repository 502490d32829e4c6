"""Finds the plans that the operator must hear of, and delivers stored notices, again and again if need be."""

import asyncio
import logging
from collections.abc import Collection

from tronplan.automation.notices import plan_notices
from tronplan.notify import DeliveryFailed, Notice, Notifier
from tronplan.plans.status import status
from tronplan.runtime.runtime import Runtime
from tronplan.store.notices import NoticeStore, QueuedNotice

RETRY_SECONDS = (2, 30, 300, 900, 3_600, 3 * 3_600, 6 * 3_600, 12 * 3_600)
AT_ONCE = 4

_log = logging.getLogger("tronplan.automation")


async def queue_plan_notices(runtime: Runtime, channels: Collection[str]) -> None:
    store = runtime.store
    for plan_id, news in await store.notices.untold_plans(runtime.network_name):
        # A rule's approval answers for its firing, or else the rule asks for one.
        if news == "needs_approval" and (await store.plans.get(plan_id)).plan.rule_id:
            continue
        report = await status(runtime, plan_id, check=False)
        if report.status == news:
            await store.notices.add_once(plan_notices(report, channels))


async def deliver(runtime: Runtime, notifier: Notifier, channel: str) -> None:
    """All that is due. A notice may arrive twice if the process dies after sending it; its id tells."""
    while due := await runtime.store.notices.due(channel, AT_ONCE):
        await asyncio.gather(*(_attempt(runtime.store.notices, notifier, queued) for queued in due))


async def _attempt(store: NoticeStore, notifier: Notifier, queued: QueuedNotice) -> None:
    try:
        await notifier.send(queued.channel, Notice.model_validate_json(queued.notice))
    except DeliveryFailed as failure:
        if failure.retryable and queued.attempts < len(RETRY_SECONDS):
            seconds = RETRY_SECONDS[queued.attempts]
            _log.warning("About %s, %s. It is tried again in %s s.", queued.subject, failure.message, seconds)
            await store.conclude(queued, "pending", seconds * 1000)
        else:
            _log.error("About %s, %s. It is given up.", queued.subject, failure.message)
            await store.conclude(queued, "abandoned")
    else:
        await store.conclude(queued, "delivered")
