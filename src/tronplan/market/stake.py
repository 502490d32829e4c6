"""The user's own staking account, as a provider. It only quotes: the engine delegates through its outbox."""

import asyncio
from dataclasses import dataclass
from fractions import Fraction

from tronplan.errors import NodeUnavailable
from tronplan.market.lender import Lender
from tronplan.market.provider import NoKey, NotOffered, ProviderError, Quote
from tronplan.model.market import Need, OrderRequest
from tronplan.node import decode
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX

DELEGATION_BYTES = 285  # The most that a delegation or its return takes.


@dataclass
class StakeProvider(Lender):
    staker: Address
    has_key: bool
    key_id: str
    permission_id: int = 0

    async def quote(self, need: Need) -> Quote:
        """It costs only the bandwidth of two transactions, and that only if the staker has none left."""
        if need.receiver == self.staker:
            raise NotOffered("the staking account is the sender, which uses its stake directly")
        try:
            free_sun, resources, parameters = await asyncio.gather(
                self.node.delegatable_sun(self.staker, need.resource),
                self.node.resources(self.staker),
                self.node.parameters(),
            )
        except NodeUnavailable as error:
            raise ProviderError(error.message) from None
        if not resources or free_sun < 2 * SUN_PER_TRX:
            raise NotOffered(f"{self.staker} has no stake for {need.resource} that is free to delegate")
        pool = decode.pools(resources)[need.resource]
        covered = sum(
            max(0, resources.get(limit, 0) - resources.get(used, 0)) // DELEGATION_BYTES
            for limit, used in (("NetLimit", "NetUsed"), ("freeNetLimit", "freeNetUsed"))
        )
        return Quote(
            price_sun=Fraction(0),
            flat_sun=max(0, 2 - covered) * DELEGATION_BYTES * parameters["getTransactionFee"],
            duration_seconds=need.duration_seconds,
            available=(free_sun // SUN_PER_TRX - 1) * pool.limit // pool.weight_trx,
            note="your own stake, taken back after each run",
        )

    async def balance_sun(self) -> int | None:
        if not self.has_key:
            raise NoKey("the staking wallet's key is locked")
        return None

    async def prepare(self, request: OrderRequest) -> dict[str, str]:
        return {"staker": str(self.staker), "key_id": self.key_id}
