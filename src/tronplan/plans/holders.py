"""Which of many addresses hold an asset, and how much."""

from collections.abc import Sequence
from functools import partial

from tronplan.errors import InputError
from tronplan.model.intent import Asset
from tronplan.node.fork import Fork
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.view import ForkView
from tronplan.tron import trc20
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.amounts import TRX

ADDRESSES_AT_ONCE = 1_000


async def holders(runtime: Runtime, addresses: Sequence[Address], asset: Asset) -> dict[Address, int]:
    """Those with more than nothing, in the order given. A balance that cannot be read is an error, and never zero.

    The token's own code says where a balance lies, and those places are read in batches. With JSON-RPC off, each
    address takes a request. Like any read of a node, it includes transactions that are only in its pool.
    """
    token = None if asset == TRX else Address.parse(asset)
    fork = await Fork.open(runtime.node, runtime.cache, None, [token] if token else [])
    view = ForkView(fork, fork, fork.head, ZERO_ADDRESS, runtime.names)

    def balances(part: Sequence[Address]) -> list[int | None]:
        return [view.number(token, trc20.balance_of(each)) if token else fork.balance(each) for each in part]

    # One alone comes first, to bring in what all of them read: a proxy's target, say.
    await fork.evaluate(partial(balances, addresses[:1]))
    found: dict[Address, int] = {}
    for start in range(0, len(addresses), ADDRESSES_AT_ONCE):
        part = addresses[start : start + ADDRESSES_AT_ONCE]
        for address, held in zip(part, await fork.evaluate(partial(balances, part)), strict=True):
            if held is None:
                remedy = "Check that it is a TRC-20 on this network, and the node with `tronplan doctor`."
                message = f"The token {asset} gave no balance for {address}."
                raise InputError(message, code="INVALID_ADDRESS", remedy=remedy)
            found |= {address: held} if held else {}
    fork.save()
    return found
