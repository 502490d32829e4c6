"""An answer that a provider gives only so often, shared by all the processes that use one data folder."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from tronplan.market.adapter import NotSent
from tronplan.market.provider import ProviderError

T = TypeVar("T")

# While a new answer cannot be had, as when another machine took the turn, the last one serves for so many intervals.
_STALE_INTERVALS = 3


class Rationed(Generic[T]):
    def __init__(
        self,
        ask: Callable[[], Awaitable[T]],
        stored_as: TypeAdapter[tuple[float, T]],
        interval_seconds: int,
        file: Path | None,
    ) -> None:
        self._ask, self._stored_as, self._interval_seconds, self._file = ask, stored_as, interval_seconds, file
        self.now_seconds: Callable[[], float] = time.time
        self._kept: tuple[float, T] | None = None
        self._asking: asyncio.Task[ProviderError | None] | None = None
        self._asked_at = 0.0

    async def get(self) -> tuple[T, int]:
        """The answer and its age in seconds. Raises ProviderError."""
        if fresh := self._younger_than(self._interval_seconds):
            return fresh
        is_due = not 0 <= self.now_seconds() - self._asked_at < self._interval_seconds
        if self._asking is None or (self._asking.done() and is_due):
            self._asked_at, self._asking = self.now_seconds(), asyncio.create_task(self._renew())
        failure = await asyncio.shield(self._asking)  # A caller that gives up must not waste the turn.
        if stale := self._younger_than(_STALE_INTERVALS * self._interval_seconds):
            return stale
        raise ProviderError(failure.message if failure else "its last answer is too old")

    async def _renew(self) -> ProviderError | None:
        try:
            answer = await self._ask()
        except NotSent as error:
            self._asked_at = 0.0
            return error
        except ProviderError as error:
            return error
        self._keep(answer)
        return None

    def _keep(self, answer: T) -> None:
        self._kept = self.now_seconds(), answer
        if self._file:
            with suppress(OSError):  # Then the other processes ask for themselves.
                self._file.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=self._file.parent, delete=False) as draft:
                    draft.write(self._stored_as.dump_json(self._kept))
                Path(draft.name).replace(self._file)

    def _younger_than(self, seconds: int) -> tuple[T, int] | None:
        known = [self._kept] if self._kept else []
        if self._file:
            with suppress(OSError, ValueError, ArithmeticError):
                known.append(self._stored_as.validate_json(self._file.read_bytes()))
        now = self.now_seconds()
        young = [(answer, int(now - at)) for at, answer in known if 0 <= now - at < seconds]
        return min(young, key=lambda pair: pair[1], default=None)
