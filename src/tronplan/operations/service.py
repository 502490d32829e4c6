"""A runtime with its worker, for our own faces. Programs use `Client`, which is a promise; this is not."""

from contextlib import AsyncExitStack
from typing import Any, Self

from tronplan.config.loading import Config
from tronplan.runtime.runtime import Runtime
from tronplan.worker.worker import Worker


class Service:
    """An async context manager. It stays on the event loop that entered it."""

    def __init__(self, config: Config, *, real_prices: bool = False, **options: Any) -> None:
        """With `real_prices` and no configuration, prices are mainnet's by default. `options` go to `Runtime`."""
        self.runtime = Runtime(config, **options)
        self.worker = Worker(self.runtime)
        self.started_run_ids: set[str] = set()
        self.price_runtimes = {config.settings.network.lower(): self.runtime}  # By network, the default first.
        if real_prices and (other := config.for_prices()).settings.network != config.settings.network:
            mainnet = Runtime(other, read_only=True, engine="off")
            self.price_runtimes = {mainnet.network_name: mainnet} | self.price_runtimes

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            for runtime in reversed(self.price_runtimes.values()):  # Our own is among them.
                await stack.enter_async_context(runtime)
            stack.push_async_callback(self.worker.stop)
            await self.worker.start()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()
