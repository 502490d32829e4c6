"""The one context object: all that a configuration gives rise to, opened and closed together on one event loop."""

import asyncio
import copy
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Literal, Self

from tronplan.config.loading import Config
from tronplan.errors import ConfigError, Refused
from tronplan.keys.keyring import Keyring
from tronplan.keys.signer import Signer
from tronplan.keys.wallet import Wallet
from tronplan.model.clock import SYSTEM_CLOCK, Clock
from tronplan.model.intent import account_of
from tronplan.model.names import Names
from tronplan.node.cache import NodeCache
from tronplan.node.heads import Heads
from tronplan.planner.planner import Planner
from tronplan.policy.policy import Policy
from tronplan.runtime import wiring
from tronplan.runtime.nodes import build_node
from tronplan.store.store import Store

# "lasting" is for `serve` and `worker`, which can be counted on to be there later.
EngineMode = Literal["off", "on", "lasting"]

CHAIN_ID_SECONDS = 5
EXPIRY_BLOCKS = 20
DELIVERY_BLOCKS = 30
CHECK_EVERY_BLOCKS = 10


class Runtime:
    def __init__(
        self,
        config: Config,
        *,
        signer: Signer | None = None,
        read_only: bool = False,
        engine: EngineMode = "on",
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self.config, self.read_only, self.clock = config, read_only, clock
        self.engine: EngineMode = "off" if read_only else engine
        self.network_name, self.network = config.settings.network, config.network
        self.wallets = Keyring(config, signer)
        self.names = Names(
            self.network.tokens,
            self.network.router,
            self.wallets.accounts,
            routers=self.network,
            contacts=config.settings.contacts,
            without_own_key=self.wallets.without_own_key,
            signers=self.wallets.signers,
        )
        self.policy = Policy(config.settings.policy, self.names, self.wallets.knows_all_accounts)
        # Of the keys whose runs it carries out.
        self.key_ids = self.wallets.unlocked_key_ids if self.engine != "off" else frozenset()
        self._stack = AsyncExitStack()
        self._chain_id: tuple[float, int] | None = None

    async def __aenter__(self) -> Self:
        config = self.config
        async with AsyncExitStack() as stack:
            self.http = await wiring.open_http(config, stack)
            self.node = build_node(config, self.http)
            self.heads = Heads(self.node)
            self.market = wiring.build_market(config, self.http, self.node, self.wallets)
            self.cache = NodeCache(config.make_home() / "cache", self.node.url)
            self.planner = Planner(
                self.node, self.cache, self.market, self.names, self.wallets, self.network_name, self.network.note
            )
            self.store = await asyncio.to_thread(Store, config.database_url, self.clock)
            stack.callback(self.store.close)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def chain_id(self, *, fresh: bool = False) -> int:
        """Asked again now and then, since a sandbox can be reset under us."""
        now = self.clock.monotonic_seconds
        if fresh or self._chain_id is None or now() - self._chain_id[0] > CHAIN_ID_SECONDS:
            self._chain_id = (now(), int.from_bytes((await self.node.genesis_id())[-4:]))
        return self._chain_id[1]

    def for_caller(self, is_operator: bool) -> Self:
        """Whoever lacks the token cannot use the operator's contacts, nor learn that one exists."""
        if is_operator or not self.names.contacts:
            return self
        public = copy.copy(self)
        public.names = replace(self.names, contacts={})
        return public

    def require_writable(self) -> None:
        if self.read_only:
            raise Refused("This process is read-only.", code="UNAUTHORIZED")

    def wallet(self, key_id: str) -> Wallet:
        if (wallet := self.wallets.with_key_id(key_id)) is None:
            raise ConfigError(
                f"There is no key for {account_of(key_id)}.",
                remedy="Set TRON_PRIVATE_KEY, or add the wallet with `tronplan wallet import`.",
            )
        return wallet

    # Timings follow the pace of the chain, within bounds that a busy machine can keep.

    @property
    def expiry_ms(self) -> int:
        return max(15_000, EXPIRY_BLOCKS * self.node.block_ms)

    @property
    def delivery_ms(self) -> int:
        seconds = self.config.settings.delivery_timeout_seconds
        return seconds * 1000 if seconds else max(30_000, DELIVERY_BLOCKS * self.node.block_ms)

    @property
    def check_ms(self) -> int:
        """Between two readings of what rules watch."""
        seconds = self.config.settings.check_seconds
        return seconds * 1000 if seconds else CHECK_EVERY_BLOCKS * self.node.block_ms

    @property
    def poll_seconds(self) -> float:
        return self.heads.poll_seconds
