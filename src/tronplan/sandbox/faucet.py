"""Play money for any address: ordinary transfers from the market maker, so it works on a served sandbox too."""

import asyncio
import time

from tronplan.config.sandbox_accounts import MARKET_MAKER, account_address, account_key
from tronplan.errors import InputError, NodeUnavailable
from tronplan.node.api import Call, Node
from tronplan.tron import trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.crypto import sign
from tronplan.tron.transaction import Transaction, call, transfer

_GIVER = account_address(MARKET_MAKER)
_FEE_LIMIT_SUN = 100 * SUN_PER_TRX
_LIFE_MS = 24 * 3_600_000  # The longest that a node allows, since the sandbox's blocks may be an hour apart.
_POLL_SECONDS = 0.1


async def fund(node: Node, address: Address, sun: int, tokens: dict[Address, int]) -> list[bytes]:
    """The txIDs, once all are in a block. Nothing is sent unless the market maker has enough of everything."""
    await _check(node, address, sun, tokens)
    head, solid = await asyncio.gather(node.head(), node.head(solid=True))
    operations = [transfer(_GIVER, address, sun)] if sun else []
    operations += [call(_GIVER, token, trc20.transfer(address, amount)) for token, amount in tokens.items() if amount]
    txids: list[bytes] = []
    for operation in operations:
        transaction = Transaction.build(
            operation,
            reference_block_id=solid.id,
            expiration_ms=head.time_ms + _LIFE_MS,
            timestamp_ms=time.time_ns() // 1_000_000,
            fee_limit_sun=_FEE_LIMIT_SUN,
        )
        reply = await node.broadcast(transaction.signed_with([sign(account_key(MARKET_MAKER), transaction.txid)]))
        if reply.outcome != "accepted":
            raise NodeUnavailable(f"The sandbox did not take transfer {len(txids) + 1}: {reply.message}")
        txids.append(transaction.txid)
    for txid in txids:
        while not (receipt := await node.receipt(txid)):
            await asyncio.sleep(_POLL_SECONDS)
        if not receipt.succeeded:
            raise InputError(f"The transfer {txid.hex()} failed with {receipt.vm_result}.")
    return txids


async def _check(node: Node, address: Address, sun: int, tokens: dict[Address, int]) -> None:
    if address == _GIVER:
        raise InputError(f"{address} is the market maker, from whom the funds come.")
    giver, receiver = await asyncio.gather(node.account(_GIVER), node.account(address))
    if sun and receiver.get("type") == "Contract":
        raise InputError(f"{address} is a contract, which takes no plain transfer of TRX.", remedy="Add --trx 0.")
    has_enough = giver.get("balance", 0) >= sun + _FEE_LIMIT_SUN * (1 + len(tokens))
    for token, amount in tokens.items():
        held = await node.dry_run(Call(_GIVER, token, trc20.balance_of(_GIVER)))
        has_enough &= int.from_bytes(held.output) >= amount
    if not has_enough:
        remedy = "Ask for less, or start afresh with `tronplan sandbox reset`."
        raise InputError("The sandbox's market maker does not have that much.", remedy=remedy)
