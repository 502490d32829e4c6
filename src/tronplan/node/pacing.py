"""Keeping requests within a rate: the configured one, or for a while a lower one that the node has named."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

WINDOW_SECONDS = 1.02
FIRST_HOLD_SECONDS = 60
LONGEST_HOLD_SECONDS = 3_600


class Pacer:
    """Keeps requests within a rate, and holds all of them back during a suspension."""

    def __init__(self, most_per_second: int | None, clock: Callable[[], float] = time.monotonic) -> None:
        self.most_per_second, self._clock = most_per_second, clock
        self._arrivals: dict[object, float] = {}  # For each recent request, the latest that it reaches the node.
        self._resume_at = -math.inf
        self._named_per_second, self._held_until, self._hold_seconds = 0, -math.inf, 0.0
        self._turn = asyncio.Lock()

    @property
    def per_second(self) -> int | None:
        if self._clock() >= self._held_until:
            return self.most_per_second
        return min(self._named_per_second, self.most_per_second or self._named_per_second)

    @asynccontextmanager
    async def paced(self, latest_arrival_seconds: float = math.inf) -> AsyncIterator[None]:
        """The node counts arrivals, and these bunch up. Only a reply shows that a request has arrived."""
        request = object()
        async with self._turn:
            while (delay := self._next_start() - self._clock()) > 0:
                await asyncio.sleep(min(delay, WINDOW_SECONDS))
            self._arrivals[request] = arrival = self._clock() + latest_arrival_seconds
        try:
            yield
        finally:
            self._arrivals[request] = min(arrival, self._clock())

    def _next_start(self) -> float:
        since, rate = self._clock() - WINDOW_SECONDS, self.per_second
        if rate or next(iter(self._arrivals.values()), since) < since - WINDOW_SECONDS:  # With no rate, now and then.
            self._arrivals = {request: moment for request, moment in self._arrivals.items() if moment > since}
        if rate and len(self._arrivals) >= rate:
            return max(self._resume_at, sorted(self._arrivals.values())[-rate] + WINDOW_SECONDS)
        return self._resume_at

    def suspend(self, seconds: float, allowed_per_second: int | None) -> None:
        """A named rate lapses. Trying more costs a suspension, so one that is soon named again holds twice as long."""
        now = self._clock()
        self._resume_at = max(self._resume_at, now + seconds)
        if not allowed_per_second:
            return
        if now >= self._held_until:
            is_again = now < self._held_until + LONGEST_HOLD_SECONDS
            self._hold_seconds = min(LONGEST_HOLD_SECONDS, 2 * self._hold_seconds) if is_again else FIRST_HOLD_SECONDS
        self._named_per_second, self._held_until = allowed_per_second, self._resume_at + self._hold_seconds
