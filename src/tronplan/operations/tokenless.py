"""How calls without the token share this process. A request counts as one until it is marked as the operator's."""

import asyncio
from collections.abc import AsyncIterator, Mapping, MutableMapping
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from tronplan.errors import Error
from tronplan.node.share import TimeShare, charging, current_share
from tronplan.node.transport import Pacer
from tronplan.operations.operation import Lane

CALLS_AT_ONCE: Mapping[Lane, int] = {"quick": 4, "market": 2, "simulation": 1, "waiting": 4}
MARKET_CALLS_PER_SECOND = 2  # Providers limit the rate of the key that orders are placed with.
CALL_SECONDS = 55

_MARK = "is_operator"


class RateLimited(Error):
    default_code = "RATE_LIMITED"
    retryable = True

    def __init__(self, wait_seconds: int) -> None:
        super().__init__("There are too many requests without the token.", remedy=f"Try again in {wait_seconds} s.")


class Lanes:
    def __init__(self) -> None:
        self.share = TimeShare()
        self._lanes = {lane: asyncio.Semaphore(count) for lane, count in CALLS_AT_ONCE.items()}
        self._market_pacer = Pacer(MARKET_CALLS_PER_SECOND)

    @asynccontextmanager
    async def turn(self, lane: Lane, *, is_operator: bool) -> AsyncIterator[None]:
        with charging(None if is_operator else self.share):
            if is_operator:
                yield
                return
            try:
                async with asyncio.timeout(CALL_SECONDS), self._lanes[lane]:
                    await self.share.turn()
                    async with self._market_pacer.paced() if lane in ("market", "simulation") else nullcontext():
                        yield
            except TimeoutError:
                raise RateLimited(60) from None


def mark_as_operators(scope: MutableMapping[str, Any]) -> None:
    scope.setdefault("state", {})[_MARK] = True
    current_share.set(None)


def is_operators(scope: Mapping[str, Any]) -> bool:
    return _MARK in scope.get("state", ())
