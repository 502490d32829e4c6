"""Delivers stored notices, again and again if need be."""

import asyncio
import logging

from tronplan.notify import DeliveryFailed, Notice, Notifier
from tronplan.runtime.runtime import Runtime
from tronplan.store.notices import Concluded, QueuedNotice

RETRY_SECONDS = (2, 30, 300, 900, 3_600, 3 * 3_600, 6 * 3_600, 12 * 3_600)

_log = logging.getLogger("tronplan.automation")


async def deliver(runtime: Runtime, notifier: Notifier, channel: str, stopping: asyncio.Event) -> None:
    """All that is due. A notice may arrive twice if the process dies after sending it; its id tells."""
    store = runtime.store.notices
    while not stopping.is_set() and (due := await store.due(channel, notifier.at_once(channel))):
        await store.conclude(await asyncio.gather(*(_attempt(notifier, queued) for queued in due)))


async def _attempt(notifier: Notifier, queued: QueuedNotice) -> Concluded:
    try:
        await notifier.send(queued.channel, Notice.model_validate_json(queued.notice))
    except DeliveryFailed as failure:
        if failure.retryable and queued.attempts < len(RETRY_SECONDS):
            seconds = RETRY_SECONDS[queued.attempts]
            _log.warning("About %s, %s. It is tried again in %s s.", queued.subject, failure.message, seconds)
            return Concluded(queued, "pending", seconds * 1000, failure.cause)
        _log.error("About %s, %s. It is given up.", queued.subject, failure.message)
        return Concluded(queued, "abandoned", failure=failure.cause)
    return Concluded(queued, "delivered")
