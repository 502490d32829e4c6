"""A runtime with its worker, for our own faces. Programs use `Client`, which is a promise; this is not."""

from contextlib import AsyncExitStack
from typing import Any, Self

from tronplan.config.loading import Config
from tronplan.operations.automation import Rules
from tronplan.operations.plans import Plans
from tronplan.runtime.runtime import Runtime
from tronplan.worker.worker import Worker


class Service:
    """An async context manager. It stays on the event loop that entered it."""

    def __init__(self, config: Config, **options: Any) -> None:
        """`options` are those of `Runtime`."""
        self.runtime = Runtime(config, **options)
        self.worker = Worker(self.runtime)
        self.plans, self.rules = Plans(self.runtime, self.worker), Rules(self.runtime)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.runtime)
            stack.push_async_callback(self.worker.stop)
            await self.worker.start()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()
