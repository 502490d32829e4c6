"""The ticks of a cron expression, in a time zone."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from tronplan.errors import InputError
from tronplan.model.clock import DAY_MS, MINUTE_MS
from tronplan.model.rule import Schedule


def check_cron(cron: str) -> str:
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except StopIteration:
        raise InputError(f"{cron!r:.80} never comes") from None
    except CronSimError as error:
        form = "minute hour day month weekday, with seconds first if there are six"
        raise InputError(f"{cron!r:.80} is not a cron expression ({form}): {str(error).lower()}") from None
    return " ".join(cron.split())


def in_words(schedule: Schedule) -> str:
    *time, day, month, weekday = schedule.cron.split()
    parsed = CronSim(schedule.cron, datetime.now(UTC))
    is_every_weekday = set(range(1, 7)) <= parsed.weekdays and not parsed.weekdays.isdisjoint({0, 7})
    # Either of the two is enough for a tick. CronSim's words leave out the one that matches every day.
    if not parsed.day_and and (is_every_weekday or set(range(1, 32)) <= parsed.days):
        day = weekday = "*"
    words = CronSim(" ".join([*time, day, month, weekday]), datetime.now(UTC)).explain()
    return f"{words} ({schedule.timezone})"


def ticks_after(schedule: Schedule, after_ms: int) -> Iterator[int]:
    """When clocks change, a fixed time of day comes once: the first time, or as soon as the gap has passed.

    CronSim keeps to that only with five fields, so it is asked for the minutes, and the seconds are added here.
    """
    start = datetime.fromtimestamp(after_ms // MINUTE_MS * 60 - 1, ZoneInfo(schedule.timezone))
    seconds = sorted(CronSim(schedule.cron, start).seconds)
    for minute in CronSim(" ".join(schedule.cron.split()[-5:]), start):
        for second in seconds:
            if (tick_ms := (int(minute.timestamp()) + second) * 1000) > after_ms:
                yield tick_ms


def next_tick_ms(schedule: Schedule | None, after_ms: int) -> int | None:
    return next(ticks_after(schedule, after_ms), None) if schedule else None


def first_tick_of_day_ms(schedule: Schedule, tick_ms: int) -> int:
    """Of the day that ends with this tick. Yesterday's same tick is outside it, even if clocks have gone forward."""
    yesterday = datetime.fromtimestamp(tick_ms // 1000, ZoneInfo(schedule.timezone)) - timedelta(days=1)
    return next(ticks_after(schedule, max(tick_ms - DAY_MS, int(yesterday.timestamp()) * 1000)))
