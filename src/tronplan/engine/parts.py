"""What the engine works with, and its timings."""

from collections.abc import Mapping
from dataclasses import dataclass

from tronplan.errors import ConfigError
from tronplan.keys.wallet import Wallet
from tronplan.model.clock import MINUTE_MS
from tronplan.planner.planner import Planner
from tronplan.policy.policy import Policy
from tronplan.store.store import Store

STALE_AFTER_MS = 15 * MINUTE_MS
EXPIRY_BLOCKS = 20
DELIVERY_BLOCKS = 30


@dataclass(frozen=True)
class Parts:
    store: Store
    planner: Planner
    policy: Policy
    wallets: Mapping[str, Wallet]  # By key id.
    delivery_timeout_seconds: int | None = None

    def wallet(self, key_id: str) -> Wallet:
        if key_id not in self.wallets:
            raise ConfigError(
                f"There is no key for {key_id.partition('/')[0]}.",
                remedy="Set TRON_PRIVATE_KEY, or add the wallet with `tronplan wallet import`.",
            )
        return self.wallets[key_id]

    # Timings follow the pace of the chain, within bounds that a busy machine can keep.

    @property
    def expiry_ms(self) -> int:
        return max(15_000, EXPIRY_BLOCKS * self.planner.node.block_ms)

    @property
    def delivery_ms(self) -> int:
        if self.delivery_timeout_seconds:
            return self.delivery_timeout_seconds * 1000
        return max(30_000, DELIVERY_BLOCKS * self.planner.node.block_ms)

    @property
    def poll_seconds(self) -> float:
        node = self.planner.node
        rate = node.transport.pacer.per_second
        return max(0.05, node.block_ms / 12_000, 3 / rate if rate else 0)
