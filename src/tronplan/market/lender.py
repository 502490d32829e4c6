"""A provider that takes no order. Its rental is a loan: our own transactions make it, and undo it after the run."""

from dataclasses import dataclass
from typing import ClassVar

from tronplan.market.market import Market
from tronplan.model.market import OrderReply, OrderRequest
from tronplan.node.api import Node


@dataclass
class Lender:
    name: str
    node: Node

    check_interval_seconds: ClassVar[float] = 0.0
    one_order_at_a_time: ClassVar[bool] = False

    async def balance_sun(self) -> int | None:
        return None

    async def place(self, request: OrderRequest) -> OrderReply:
        return OrderReply(state="placed")

    async def settle(self, request: OrderRequest, last: OrderReply | None) -> OrderReply:
        return OrderReply(state="placed")

    async def check(self, request: OrderRequest, last: OrderReply) -> OrderReply:
        return last


def lenders(market: Market, kind: type[Lender] = Lender) -> frozenset[str]:
    """They lend only for the length of a run, and so cannot fill a buy_resource step."""
    return frozenset(name for name, provider in market.providers.items() if isinstance(provider, kind))
