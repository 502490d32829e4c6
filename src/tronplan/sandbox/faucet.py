"""Play money for any address: ordinary transfers from the market maker, so it works on a served sandbox too."""

import asyncio
import secrets
import time
from collections.abc import Sequence

from tronplan.config.sandbox_accounts import MARKET_MAKER, account_address, account_key
from tronplan.errors import InputError, NodeUnavailable
from tronplan.node.api import Call, Node
from tronplan.tron import trc20
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.crypto import address_of_key, sign
from tronplan.tron.transaction import TYPE_NUMBERS, Operation, Transaction, call, transfer

_GIVER = account_address(MARKET_MAKER)
_FEE_LIMIT_SUN = 100 * SUN_PER_TRX
_LIFE_MS = 24 * 3_600_000  # The longest that a node allows, since the sandbox's blocks may be an hour apart.
_POLL_SECONDS = 0.1


async def fund(node: Node, address: Address, sun: int, tokens: dict[Address, int]) -> list[bytes]:
    """The txIDs, once all are in a block. Nothing is sent unless the market maker has enough of everything."""
    await _check(node, address, sun, tokens)
    operations: list[Operation] = [transfer(_GIVER, address, sun)] if sun else []
    operations += [call(_GIVER, token, trc20.transfer(address, amount)) for token, amount in tokens.items() if amount]
    return await _send(node, account_key(MARKET_MAKER), operations)


async def shared_account(node: Node, threshold: int, keys: Sequence[Address]) -> Address:
    """A new one, for which `threshold` of the keys sign, as its owner and as permission 2. Its own key is forgotten."""
    key = secrets.token_bytes(32)
    account = Address(address_of_key(key))
    await fund(node, account, (await node.parameters())["getUpdateAccountPermissionFee"], {})
    kinds = (number for kind, number in TYPE_NUMBERS.items() if kind is not wire.AccountPermissionUpdateContract)
    operations = sum(1 << number for number in kinds).to_bytes(32, "little")
    weights = [wire.Key(address=each, weight=1) for each in keys]
    owner = wire.Permission(type="Owner", permission_name="owner", threshold=threshold, keys=weights)
    active = wire.Permission(
        type="Active", permission_name="active", threshold=threshold, keys=weights, operations=operations
    )
    await _send(node, key, [wire.AccountPermissionUpdateContract(owner_address=account, owner=owner, actives=[active])])
    return account


async def _send(node: Node, key: bytes, operations: Sequence[Operation]) -> list[bytes]:
    head, solid = await asyncio.gather(node.head(), node.head(solid=True))
    txids: list[bytes] = []
    for operation in operations:
        transaction = Transaction.build(
            operation,
            reference_block_id=solid.id,
            expiration_ms=head.time_ms + _LIFE_MS,
            timestamp_ms=time.time_ns() // 1_000_000,
            fee_limit_sun=_FEE_LIMIT_SUN,
        )
        reply = await node.broadcast(transaction.signed_with([sign(key, transaction.txid)]))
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
