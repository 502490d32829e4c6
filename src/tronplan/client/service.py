"""The whole product behind one object, for our own faces. Programs use `Client`, which is a promise; this is not."""

from typing import Self

from tronplan.client.config import Config
from tronplan.client.plans import Plans
from tronplan.client.rules import Rules
from tronplan.client.runtime import EngineMode, Runtime
from tronplan.keys.signer import Signer


class Service:
    """An async context manager. It stays on the event loop that entered it."""

    def __init__(
        self, config: Config, *, signer: Signer | None = None, read_only: bool = False, engine: EngineMode = "on"
    ) -> None:
        self.runtime = Runtime(config, signer=signer, read_only=read_only, engine=engine)
        self.plans = Plans(self.runtime)
        self.rules = Rules(self.runtime, self.plans)
        self.sweeper = None

    async def __aenter__(self) -> Self:
        await self.runtime.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.runtime.__aexit__()
