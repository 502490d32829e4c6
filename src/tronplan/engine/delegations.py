"""Reads what the chain has given to the receivers of open rentals. Each block is read once, for all of them."""

import asyncio
from collections import defaultdict
from typing import Any

from tronplan.engine.credit import Delivery, named_txids
from tronplan.errors import NodeUnavailable
from tronplan.ledger.accounts import Pool
from tronplan.ledger.resources import units_of
from tronplan.model.run import Rental
from tronplan.node import decode
from tronplan.node.api import Node
from tronplan.tron.address import Address
from tronplan.tron.chain import Block
from tronplan.tron.transaction import Resource

MAX_BLOCKS = 100  # After a longer pause, older blocks are read only where a provider names a transaction.
STEADY_READINGS = 3  # A node's limit includes pending delegations. A rise that lasts so many blocks is real.

_DELEGATION = "DelegateResourceContract"
_STAKING = (_DELEGATION, "FreezeBalanceV2Contract", "CancelAllUnfreezeV2Contract", "UnDelegateResourceContract")


async def read_limit(node: Node, address: Address, resource: Resource) -> tuple[int, Pool]:
    reply = await node.resources(address)
    pool = decode.pools(reply)[resource] if reply else Pool(1, 1)
    return reply.get("EnergyLimit" if resource == "energy" else "NetLimit", 0), pool


class Delegations:
    def __init__(self, node: Node) -> None:
        self._node = node
        # Its staking, by the account whose limit that changes: txid, type and fields.
        self._blocks: dict[int, tuple[Block, dict[str, list[tuple[str, str, Any]]]]] = {}
        self._pools: dict[Resource, Pool] = {}
        self._limits: dict[tuple[Address, Resource], dict[int, tuple[int, Pool]]] = defaultdict(dict)  # By block.

    async def of(self, rental: Rental, head: int) -> list[Delivery] | None:
        """Up to block `head`. None while the node lacks a block, or after a fork."""
        numbers = set(range(max(rental.first_block, head - MAX_BLOCKS), head + 1))
        if head - MAX_BLOCKS > rental.first_block:
            receipts = await asyncio.gather(*(self._node.receipt(bytes.fromhex(t)) for t in named_txids(rental)))
            numbers |= {receipt.block_number for receipt in receipts if receipt}
        await asyncio.gather(*map(self._read_block, numbers - self._blocks.keys()))
        ids = {number: block.id for number, (block, _) in self._blocks.items()}
        if any(ids.get(n - 1, block.parent_id) != block.parent_id for n, (block, _) in self._blocks.items()):
            self._blocks.clear()
        if not numbers <= self._blocks.keys():
            return None
        resource, found = rental.purchase.resource, []
        for number, txid, kind, fields in self._since(rental):
            if kind == _DELEGATION and fields.get("resource", "BANDWIDTH").lower() == resource:
                if resource not in self._pools:
                    self._pools[resource] = (await self._readings(rental, head))[-1][1]
                units = units_of(fields["balance"], self._pools[resource])
                found.append(Delivery(txid, str(Address.from_hex(fields["owner_address"])), units, number))
        return found

    async def rise(self, rental: Rental, head: int, *, is_late: bool) -> int:
        """In the receiver's limit since it was ordered. 0 if the receiver's own staking may be the cause."""
        has_staked = any(kind != _DELEGATION for _, _, kind, _ in self._since(rental))
        if has_staked or head < rental.first_block:
            return 0
        limits = [limit for limit, _ in (await self._readings(rental, head))[-STEADY_READINGS:]]
        return max(0, min(limits) - rental.limit_before) if is_late or len(limits) == STEADY_READINGS else 0

    def _since(self, rental: Rental) -> list[tuple[int, str, str, Any]]:
        receiver = rental.purchase.receiver.hex()
        blocks = ((number, staking) for number, (_, staking) in self._blocks.items() if number >= rental.first_block)
        return [(number, *each) for number, staking in blocks for each in staking.get(receiver, ())]

    async def _readings(self, rental: Rental, head: int) -> list[tuple[int, Pool]]:
        key = rental.purchase.receiver, rental.purchase.resource
        if head not in self._limits[key]:
            self._limits[key][head] = await read_limit(self._node, *key)
        return list(self._limits[key].values())

    async def _read_block(self, number: int) -> None:
        body = {"id_or_num": str(number), "detail": True}
        reply = await self._node.ask("getblock", dict, body)
        try:
            contracts = [(each["txID"], each["raw_data"]["contract"][0]) for each in reply.get("transactions", ())]
            staking = defaultdict(list)
            for txid, kind, fields in (
                (t, c["type"], c["parameter"]["value"]) for t, c in contracts if c["type"] in _STAKING
            ):
                account = fields["receiver_address" if kind == _DELEGATION else "owner_address"]
                staking[account].append((txid, kind, fields))
            if reply:
                self._blocks[number] = decode.block(reply), staking
        except (LookupError, TypeError, ValueError, AttributeError):
            raise NodeUnavailable(f"The node's reply about block {number} is malformed.") from None
