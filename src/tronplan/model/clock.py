"""The local clock. It times our own records, and proves nothing about a chain."""

import time

MINUTE_MS = 60_000
DAY_MS = 24 * 60 * MINUTE_MS


def now_ms() -> int:
    return time.time_ns() // 1_000_000
