"""The local clock. It times our own records, and proves nothing about a chain."""

import time
from datetime import UTC, datetime
from time import monotonic

from tronplan.tron.chain import DAY_MS as DAY_MS

MINUTE_MS = 60_000


class Clock:
    """The engine and the store read the time only through one of these, so that a test can give them another."""

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def monotonic_seconds(self) -> float:
        return monotonic()


SYSTEM_CLOCK = Clock()
now_ms = SYSTEM_CLOCK.now_ms


def moment(time_ms: int) -> datetime:
    return datetime.fromtimestamp(time_ms // 1000, UTC)


def time_text(time_ms: int) -> str:
    return f"{moment(time_ms):%Y-%m-%d %H:%M:%S} UTC"


def expiry_text(time_ms: int) -> str:
    """Rounded up, so that nothing is said to have expired before it has."""
    return f"{moment(time_ms + 999):%Y-%m-%d %H:%M:%S} UTC"
