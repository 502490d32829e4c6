"""One fetch for all who ask at about the same time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, TypeVar

K = TypeVar("K")
T = TypeVar("T")


class Batcher(Generic[K, T]):
    """One fetch runs at a time, and begins after its callers have asked. A caller who has no company never waits."""

    def __init__(self, fetch: Callable[[set[K]], Awaitable[T]], gap_seconds: Callable[[], float]) -> None:
        """While callers overlap, fetches begin at least `gap_seconds` apart, so that each serves more of them."""
        self._fetch, self._gap_seconds = fetch, gap_seconds
        self._keys: set[K] = set()
        self._next: asyncio.Task[T] | None = None
        self._turn = asyncio.Lock()
        self._callers, self._was_shared, self._began = 0, False, 0.0

    async def ask(self, keys: Iterable[K]) -> T:
        self._keys.update(keys)
        self._callers += 1
        if self._next is None:
            self._next = asyncio.create_task(self._run())
            self._next.add_done_callback(lambda task: task.cancelled() or task.exception())  # Its callers may be gone.
        return await asyncio.shield(self._next)

    async def _run(self) -> T:
        is_busy = self._turn.locked() or self._was_shared
        async with self._turn:
            if is_busy:
                await asyncio.sleep(self._began + self._gap_seconds() - time.monotonic())
            keys, self._keys, self._next = self._keys, set(), None
            self._was_shared, self._callers, self._began = self._callers > 1, 0, time.monotonic()
            return await self._fetch(keys)
