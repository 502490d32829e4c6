"""A schedule in words: the approver goes by them, so they must say when it really fires."""

from collections import defaultdict
from datetime import UTC, datetime
from itertools import product, takewhile

import pytest
from cronsim import CronSim

from tronplan.automation.cron import in_words
from tronplan.model.rule import Schedule

SECONDS = ("0", "30", "*", "*/10", "0,30", "10-20", "5/15", "0-59", "0-59/20", "*/1", "0,10-12")
MINUTES = ("0", "9", "*", "*/7", "0,30", "10-20", "5/15", "0-59", "10-40/20", "*/1", "0,10-12")
HOURS = ("0", "9", "*", "*/5", "9,17", "9-17", "1/6", "0-23", "9-17/4", "*/1", "0,9-11")
DAYS = ("*", "1", "1,15", "*/2", "1-7", "1-31", "1/1", "*/1", "L", "LW", "1-15,16-31")
MONTHS = ("*", "7", "*/3")
WEEKDAYS = ("*", "1", "7", "mon-fri", "0-6", "0-7", "1-7", "*/2", "*/1", "5L", "1#2")


def words(cron, timezone="UTC"):
    return in_words(Schedule(cron=cron, timezone=timezone, grace_ms=0))


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 9 * * 1", "At 09:00 on Monday"),
        ("0 9 * * * 1", "At minute 9 of every hour on Monday"),
        ("30 0 9 * * 1", "At 09:00:30 on Monday"),
        ("* * * * * *", "Every second"),
        ("0 9 L * *", "At 09:00 on the last day of every month"),
        ("0 9 1-31 * 1", "At 09:00 every day"),
        ("0 9 1 * 0-7", "At 09:00 every day"),
    ],
)
def test_the_words(cron, expected):
    assert words(cron, "Asia/Tokyo") == f"{expected} (Asia/Tokyo)"


def clashes(crons, ticks):
    found = defaultdict(dict)
    for cron in crons:
        found[words(cron)][ticks(CronSim(cron, datetime(2030, 1, 1, tzinfo=UTC)))] = cron
    return {text: list(each.values()) for text, each in found.items() if len(each) > 1}


def test_schedules_that_fire_at_other_times_of_day_have_other_words():
    crons = (f"{' '.join(time)} * * *" for time in product(SECONDS, MINUTES, HOURS))
    assert clashes(crons, lambda cron: tuple(map(frozenset, (cron.seconds, cron.minutes, cron.hours)))) == {}


def test_schedules_that_fire_on_other_days_have_other_words():
    crons = (f"0 9 {' '.join(date)}" for date in product(DAYS, MONTHS, WEEKDAYS))
    assert clashes(crons, lambda cron: tuple(takewhile(lambda tick: tick.year == 2030, cron))) == {}
