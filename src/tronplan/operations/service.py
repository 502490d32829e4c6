"""The whole product behind one object, for our own faces. Programs use `Client`, which is a promise; this is not."""

from typing import Self

from tronplan.automation.sweeper import Sweeper
from tronplan.config.loading import Config
from tronplan.keys.signer import Signer
from tronplan.notify import Notifier
from tronplan.operations.automation import Rules
from tronplan.operations.plans import Plans
from tronplan.runtime.runtime import EngineMode, Runtime


class Service:
    """An async context manager. It stays on the event loop that entered it."""

    def __init__(
        self, config: Config, *, signer: Signer | None = None, read_only: bool = False, engine: EngineMode = "on"
    ) -> None:
        self.runtime = Runtime(config, signer=signer, read_only=read_only, engine=engine)
        self.plans = Plans(self.runtime)
        self.rules = Rules(self.runtime, self.plans)
        self.sweeper: Sweeper | None = None
        self._runs_rules = engine == "lasting" and not read_only

    async def __aenter__(self) -> Self:
        config = self.runtime.config
        notifier = Notifier(config.settings.channels, config.environment) if self._runs_rules else None
        await self.runtime.__aenter__()
        if notifier:
            self.sweeper = Sweeper(self.rules.desk, notifier, announces=self.runtime.host is None)
            self.rules.on_change = self.sweeper.wake
            try:
                await self.sweeper.start()
            except BaseException:
                await self.__aexit__()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            if self.sweeper:
                await self.sweeper.stop()
        finally:
            await self.runtime.__aexit__()
