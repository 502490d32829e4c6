"""Everything that one configuration gives rise to, opened and closed together on one event loop."""

import asyncio
import time
from contextlib import AsyncExitStack
from typing import Literal, Self

from tronplan.config.loading import Config
from tronplan.engine.host import Host
from tronplan.engine.parts import Parts
from tronplan.keys.keyring import Keyring
from tronplan.keys.signer import Signer
from tronplan.model.names import Names
from tronplan.node.cache import NodeCache
from tronplan.planner.planner import Planner
from tronplan.policy.policy import Policy
from tronplan.runtime import wiring
from tronplan.store.store import Store

# "lasting" is for `serve` and `worker`, which can be counted on to be there later.
EngineMode = Literal["off", "on", "lasting"]

CHAIN_ID_SECONDS = 5


class Runtime:
    def __init__(
        self, config: Config, *, signer: Signer | None = None, read_only: bool = False, engine: EngineMode = "on"
    ) -> None:
        self.config, self.read_only = config, read_only
        self.network_name, self.network = config.settings.network, config.network
        self.wallets = Keyring(config, signer)
        self.names = Names(self.network.tokens, self.network.router, frozenset(self.wallets.by_address))
        self.policy = Policy(config.settings.policy, self.names)
        self.host: Host | None = None
        self._engine = engine
        self._stack = AsyncExitStack()
        self._chain_id: tuple[float, int] | None = None

    @property
    def can_sign(self) -> bool:
        return not self.read_only and any(wallet.open_signer for wallet in self.wallets.by_name.values())

    async def __aenter__(self) -> Self:
        config = self.config
        async with AsyncExitStack() as stack:
            self.http = await wiring.open_http(config, stack)
            self.node = wiring.build_node(config, self.http)
            self.market = wiring.build_market(config, self.http, self.node, self.wallets)
            self.cache = NodeCache(config.make_home() / "cache", self.node.url)
            self.planner = Planner(self.node, self.cache, self.market, self.names, self.network_name, self.network.note)
            self.store = await asyncio.to_thread(Store, config.database_url)
            stack.callback(self.store.close)
            timeout_seconds = config.settings.delivery_timeout_seconds
            self.parts = Parts(self.store, self.planner, self.policy, self.wallets.by_key_id, timeout_seconds)
            if self._engine != "off" and self.can_sign:
                if self._engine == "lasting":  # A wrong passphrase should stop it now, not a payment later.
                    await asyncio.gather(*(w.unlock() for w in self.wallets.by_name.values() if w.open_signer))
                self.host = Host(self.parts, self.chain_id, lasting=self._engine == "lasting")
                stack.push_async_callback(self.host.stop)
                await self.host.start()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def chain_id(self, *, fresh: bool = False) -> int:
        """Asked again now and then, since a sandbox can be reset under us."""
        if fresh or self._chain_id is None or time.monotonic() - self._chain_id[0] > CHAIN_ID_SECONDS:
            self._chain_id = (time.monotonic(), int.from_bytes((await self.node.genesis_id())[-4:]))
        return self._chain_id[1]
