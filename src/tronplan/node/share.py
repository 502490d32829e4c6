"""A share of this process's time, for work that must not delay the engine: that of callers without the token.

Work belongs to the share that is current in its context, which its tasks and threads inherit. `MeteredLoop` charges it
for what it uses, and it waits off its debt only where it holds nothing that the engine needs. The transport gives such
work a part of the node's rate.

The charge is the time that passes, not the processor's: on a busy machine, that is how long the engine was kept out.
"""

import asyncio
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context, ContextVar
from functools import partial
from types import FrameType
from typing import Any, TypeVar

from tronplan.errors import InputError

FRACTION = 0.1
BURST_SECONDS = 0.5  # Saved up while idle, so that a lone call is not slowed.
SLICE_SECONDS = 0.002
MAX_COMPUTATION_SECONDS = 2.0
THREADS = 2

T = TypeVar("T")

current_share: ContextVar["TimeShare | None"] = ContextVar("share", default=None)


class _Stopped(BaseException):
    """Not an Exception, so that the computation cannot take it for a failure of its own."""


class TimeShare:
    def __init__(self, clock: Callable[[], float] = time.monotonic, sleep: Callable[[float], None] = time.sleep):
        self._clock, self._sleep = clock, sleep
        self._paid_off_at = -float("inf")
        self._charging = threading.Lock()
        self._queue = asyncio.Lock()

    @property
    def wait_seconds(self) -> float:
        return max(0, self._paid_off_at - self._clock())

    def charge(self, seconds: float) -> None:
        with self._charging:
            self._paid_off_at = max(self._paid_off_at, self._clock() - BURST_SECONDS / FRACTION) + seconds / FRACTION

    async def turn(self) -> None:
        """Callers pass one at a time, when nothing is owed."""
        async with self._queue:
            await asyncio.sleep(0)  # The one before runs first, and is charged.
            while seconds := self.wait_seconds:
                await asyncio.sleep(seconds)

    def timed(self, work: Callable[..., T], *arguments: Any) -> T:
        began = time.perf_counter()
        try:
            return work(*arguments)
        finally:
            self.charge(time.perf_counter() - began)

    def sliced(self, work: Callable[[], T], abandoned: threading.Event) -> T:
        """For a thread. It competes for the interpreter's lock, so it is paused from inside, by a profiling hook."""
        self._sleep(self.wait_seconds)
        processor_began, slice_began = time.thread_time(), time.perf_counter()

        def pause(frame: FrameType, *_: object) -> None:
            nonlocal slice_began
            if (seconds := time.perf_counter() - slice_began) < SLICE_SECONDS:
                return
            self.charge(seconds)
            if not _is_importing(frame):  # The engine may be waiting for the same module.
                if abandoned.is_set() or time.thread_time() - processor_began > MAX_COMPUTATION_SECONDS:
                    raise _Stopped
                self._sleep(self.wait_seconds)
            slice_began = time.perf_counter()

        try:
            try:
                sys.setprofile(pause)
                return work()
            finally:
                sys.setprofile(None)
        except _Stopped:
            message = "This takes more computing than a call without the token may use."
            raise InputError(message, code="LIMIT_EXCEEDED", remedy="Send the server's token with it.") from None
        finally:
            self.charge(time.perf_counter() - slice_began)


def _is_importing(frame: FrameType) -> bool:
    return any(each.f_code.co_name == "_find_and_load" for each, _ in traceback.walk_stack(frame))


@contextmanager
def charging(share: TimeShare | None) -> Iterator[None]:
    token = current_share.set(share)
    try:
        yield
    finally:
        current_share.reset(token)


class MeteredLoop(asyncio.SelectorEventLoop):
    """Charges each callback to its share, and keeps a share's threads apart from those that reach the database."""

    def __init__(self) -> None:
        super().__init__()
        self._share_threads = ThreadPoolExecutor(THREADS, "share")

    def call_soon(self, callback: Any, *arguments: Any, context: Context | None = None) -> asyncio.Handle:  # type: ignore[override]
        if share := current_share.get() if context is None else context.get(current_share):
            return super().call_soon(share.timed, callback, *arguments, context=context)
        return super().call_soon(callback, *arguments, context=context)

    def run_in_executor(self, executor: Any, work: Any, *arguments: Any) -> "asyncio.Future[Any]":  # type: ignore[override]
        if (share := current_share.get()) is None:
            return super().run_in_executor(executor, work, *arguments)
        if executor is not None:  # Others queue for that thread, so it is not paused.
            return super().run_in_executor(executor, share.timed, work, *arguments)
        abandoned = threading.Event()
        future = super().run_in_executor(self._share_threads, share.sliced, partial(work, *arguments), abandoned)
        future.add_done_callback(lambda _: abandoned.set())
        return future

    def close(self) -> None:
        self._share_threads.shutdown(wait=False, cancel_futures=True)
        super().close()
