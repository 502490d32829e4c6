"""A V3 pool as ranges of liquidity around a price, and what it must hold to honour them.

A price here is the square root of token1 per token0, times 2**96, as in PoolV3.sol.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import isqrt
from typing import Any, Self

from tronplan.tron.address import Address

_LOWEST_PRICE = 4295128739
_HIGHEST_PRICE = 1461446703485210103287273052203988822378723970342
_BPS = 10_000


@dataclass(frozen=True)
class RangedPool:
    token0: Address
    token1: Address
    fee: int  # In millionths.
    price: int
    edges: tuple[int, ...]
    depths: tuple[int, ...]  # The liquidity between each two edges.

    @classmethod
    def like(cls, reserves: Mapping[Address, int], fee: int, multiples: Mapping[int, int]) -> Self:
        """At the price of a V2 pool with these reserves.

        `multiples` maps a distance from that price, in basis points and ascending, to how many times as deep as the V2
        pool it is up to there.
        """
        (token0, held0), (token1, held1) = sorted(reserves.items())
        squared = (held1 << 192) // held0
        below = [isqrt(squared * _BPS // (_BPS + bps)) for bps in reversed(multiples)]
        above = [isqrt(squared * (_BPS + bps) // _BPS) for bps in multiples]
        outward = [isqrt(held0 * held1) * multiple for multiple in multiples.values()]
        return cls(token0, token1, fee, isqrt(squared), (*below, *above), (*reversed(outward), *outward[1:]))

    def holdings(self) -> dict[Address, int]:
        held = dict.fromkeys((self.token0, self.token1), 0)
        for (low, high), depth in zip(pairwise(self.edges), self.depths, strict=True):
            price = min(max(self.price, low), high)
            held[self.token0] += (depth << 96) // price - (depth << 96) // high + 1
            held[self.token1] += (depth * (price - low) >> 96) + 1
        return held

    def variables(self) -> dict[str, Any]:
        """As PoolV3's constructor and `open` leave them."""
        return {
            "token0": self.token0,
            "token1": self.token1,
            "fee": self.fee,
            "price": self.price,
            "range": sum(edge <= self.price for edge in self.edges),
            "idle": True,
            "edges": dict(enumerate((_LOWEST_PRICE, *self.edges, _HIGHEST_PRICE))),
            "depths": dict(enumerate(self.depths, start=1)),
            "volume": 1,
        }
