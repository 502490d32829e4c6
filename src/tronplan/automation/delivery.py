"""Finds the plans that the operator must hear of, and delivers stored notices, again and again if need be."""

import asyncio
import logging

from tronplan.automation.desk import Desk
from tronplan.automation.notices import plan_letters
from tronplan.notify import DeliveryFailed, Notice, Notifier
from tronplan.store.notices import QueuedNotice

RETRY_SECONDS = (2, 30, 300, 900, 3_600, 3 * 3_600, 6 * 3_600, 12 * 3_600)
AT_ONCE = 4

_log = logging.getLogger("tronplan.automation")


class Courier:
    def __init__(self, desk: Desk, notifier: Notifier) -> None:
        self._desk, self._notifier, self._notices = desk, notifier, desk.store.notices
        self.channels = notifier.names

    async def collect(self) -> None:
        channels = self._notifier.plan_channels
        for plan_id, status in await self._notices.untold_plans(self._desk.settings.network) if channels else ():
            if status == "needs_approval" and await self._is_a_firing(plan_id):
                continue
            report = await self._desk.plans.status(plan_id, check=False)
            if report.status == status:
                await self._notices.add_once(plan_letters(report, channels))

    async def _is_a_firing(self, plan_id: str) -> bool:
        """Its order's approval answers for it, or else the order asks for one."""
        return (await self._desk.store.plans.get(plan_id)).plan.rule_id is not None

    async def deliver(self, channel: str) -> None:
        while letters := await self._notices.claim(channel, AT_ONCE):
            await asyncio.gather(*map(self._attempt, letters))

    async def _attempt(self, letter: QueuedNotice) -> None:
        try:
            await self._notifier.send(letter.channel, Notice.model_validate_json(letter.notice))
        except DeliveryFailed as failure:
            if failure.retryable and letter.attempts <= len(RETRY_SECONDS):
                seconds = RETRY_SECONDS[letter.attempts - 1]
                _log.warning("About %s, %s. It is tried again in %s s.", letter.subject, failure.message, seconds)
                await self._notices.conclude(letter, "pending", seconds * 1000)
            else:
                _log.error("About %s, %s. It is given up.", letter.subject, failure.message)
                await self._notices.conclude(letter, "abandoned")
        else:
            await self._notices.conclude(letter, "delivered")
