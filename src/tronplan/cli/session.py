"""Opens the product for the length of one piece of work."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from tronplan.config.loading import Config, load_config
from tronplan.operations.operation import PROGRAM, Caller, Operation
from tronplan.operations.service import Service
from tronplan.runtime.runtime import EngineMode

T = TypeVar("T")


def ask(
    operation: Operation[T], arguments: object, config: Config | None = None, caller: Caller = PROGRAM, **options: Any
) -> T:
    return in_service(lambda service: operation(service, arguments, caller, **options), config)


def in_service(work: Callable[[Service], Awaitable[T]], config: Config | None, *, engine: EngineMode = "off") -> T:
    """With `engine` on it also takes up runs that others left behind, so only work that waits for a run asks that."""

    async def run() -> T:
        async with Service(config or load_config(), engine=engine) as service:
            return await work(service)

    return asyncio.run(run())
