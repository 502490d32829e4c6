"""Which channels must hear of a plan that has changed."""

from tronplan.automation.notices import plan_notices
from tronplan.model.clock import DAY_MS
from tronplan.model.results import ExecutionResult
from tronplan.notify import Notifier
from tronplan.plans.status import status
from tronplan.runtime.runtime import Runtime
from tronplan.store.notices import News, QueuedNotice

TROUBLE_IS_NEWS_MS = 3 * DAY_MS  # So that a new channel is not told of all the past.
NEWS_AT_ONCE = 100

_NEED_A_PERSON = ("needs_approval", "awaiting_signatures", "partial_execution", "outcome_unknown")


async def write_notices(runtime: Runtime, notifier: Notifier) -> None:
    """Of the oldest news. A change that comes meanwhile makes news of its own."""
    news = await runtime.store.notices.news(runtime.network_name, NEWS_AT_ONCE)
    by_plan = {each.plan_id: each for each in news}
    queued = [notice for each in by_plan.values() for notice in await _notices(runtime, notifier, each)]
    await runtime.store.notices.tell(news, queued)


def _listeners(notifier: Notifier, news: News, now_ms: int) -> dict[str, set[str]]:
    """By event, in the order of telling."""
    if news.status in ("queued", "running") or (news.status == "needs_approval" and news.expires_ms <= now_ms):
        return {}
    channels = set(notifier.asking.get(f"plan.{news.status}", ()))
    is_trouble = news.was_unknown or news.status in _NEED_A_PERSON
    if is_trouble and now_ms - news.created_ms < TROUBLE_IS_NEWS_MS:
        channels.update(notifier.plan_channels)
    events = {news.status: channels, "final": set(notifier.asking.get("plan.final", ()) if news.is_settled else ())}
    return {event: channels for event, channels in events.items() if channels}


async def _notices(runtime: Runtime, notifier: Notifier, news: News) -> list[QueuedNotice]:
    if not (listeners := _listeners(notifier, news, runtime.clock.now_ms())):
        return []
    # A rule's approval answers for its firing, or else the rule asks for one.
    if news.status == "needs_approval" and (await runtime.store.plans.get(news.plan_id)).plan.rule_id:
        return []
    report = await status(runtime, news.plan_id, check=False)
    if report.status != news.status:
        return []
    if isinstance(report, ExecutionResult) or report.resumes:
        key = await _key_of_job(runtime, report.plan_id, report.resumes)
    else:
        key = (await runtime.store.plans.get(news.plan_id)).plan.intent.idempotency_key
    return [notice for event, channels in listeners.items() for notice in plan_notices(report, event, key, channels)]


async def _key_of_job(runtime: Runtime, run_id: str, resumes: str | None) -> str | None:
    """A resume answers to the key of the run that it continues."""
    while not (key := await runtime.store.notices.key_of(run_id)) and resumes:
        run_id, resumes = resumes, (await runtime.store.plans.get(resumes)).plan.resumes
    return key
