"""How calls without the token share this process. A request counts as one until it is marked as the operator's."""

import asyncio
from collections.abc import AsyncIterator, Mapping, MutableMapping
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from tronplan.errors import Error, InputError
from tronplan.model.json_text import MAX_NESTING
from tronplan.node.pacing import Pacer
from tronplan.node.share import TimeShare, charging, current_share
from tronplan.node.transport import LATEST_ARRIVAL_SECONDS
from tronplan.operations.operation import Lane

CALLS_AT_ONCE: Mapping[Lane, int] = {"quick": 4, "market": 2, "simulation": 1, "waiting": 4}
MARKET_CALLS_PER_SECOND = 2  # Providers limit the rate of the key that orders are placed with.
CALL_SECONDS = 55
MAX_MESSAGE_BYTES = 256 * 1024
MAX_VALUES = 1_000

_MARK = "is_operator"


class RateLimited(Error):
    default_code = "RATE_LIMITED"
    retryable = True

    def __init__(self, wait_seconds: int) -> None:
        super().__init__("There are too many requests without the token.", remedy=f"Try again in {wait_seconds} s.")
        self.wait_seconds = wait_seconds


class TooLarge(InputError):
    default_code = "LIMIT_EXCEEDED"
    default_remedy = "Make it smaller, or send the server's token with it."

    def __init__(self, limit: str = f"be at most {MAX_MESSAGE_BYTES // 1024} KiB") -> None:
        super().__init__(f"A message without the token may {limit}.")


def check_values(message: Mapping[str, Any]) -> None:
    level: list[Any] = [message]
    count = 0
    for _ in range(MAX_NESTING):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        if (count := count + sum(map(len, containers))) > MAX_VALUES:
            break
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise TooLarge(f"hold at most {MAX_VALUES:,} values, {MAX_NESTING} levels deep")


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
                    async with (
                        self._market_pacer.paced(LATEST_ARRIVAL_SECONDS)
                        if lane in ("market", "simulation")
                        else nullcontext()
                    ):
                        yield
            except TimeoutError:
                raise RateLimited(60) from None


def mark_as_operators(scope: MutableMapping[str, Any]) -> None:
    scope.setdefault("state", {})[_MARK] = True
    current_share.set(None)


def is_operators(scope: Mapping[str, Any]) -> bool:
    return _MARK in scope.get("state", ())
