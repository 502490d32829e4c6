"""When an address's rentals end. The chain knows only of locked ones; the terms of the rest are in our orders."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tronplan.errors import NodeUnavailable
from tronplan.ledger.resources import units_of
from tronplan.model.clock import MINUTE_MS
from tronplan.model.rule import Rentals
from tronplan.model.run import Rental
from tronplan.node import decode
from tronplan.node.api import Node
from tronplan.tron.address import Address
from tronplan.tron.transaction import Resource

MAX_LENDERS = 200
SAME_END_MS = 5 * MINUTE_MS  # A lock that ends so near one of our orders is that order.


@dataclass(frozen=True)
class RentalTerm:
    resource: Resource
    units: int
    ends_ms: int
    began_ms: int = 0  # The chain does not say.


async def read_locks(node: Node, receiver: Address) -> list[RentalTerm]:
    async def ask(endpoint: str, **body: str) -> Any:
        return await node.transport.post(f"{node.url}/wallet/{endpoint}", body)

    try:
        lenders = (await ask("getdelegatedresourceaccountindexv2", value=receiver.hex())).get("fromAccounts", [])
        if len(lenders) > MAX_LENDERS:
            raise NodeUnavailable(f"{receiver} has {len(lenders):,} lenders; at most {MAX_LENDERS} are read.")
        replies = await asyncio.gather(
            *(ask("getdelegatedresourcev2", fromAddress=lender, toAddress=receiver.hex()) for lender in lenders)
        )
        pools = decode.pools(await node.resources(receiver)) if lenders else {}
        return [
            RentalTerm(resource, units_of(int(record.get(f"frozen_balance_for_{resource}", 0)), pool), int(ends_ms))
            for reply in replies
            for record in reply.get("delegatedResource", ())
            for resource, pool in pools.items()
            if (ends_ms := record.get(f"expire_time_for_{resource}"))
        ]
    except (KeyError, TypeError, ValueError, AttributeError):
        raise NodeUnavailable(f"The node's reply about the delegations to {receiver} is malformed.") from None


def ending_units(gauge: Rentals, orders: Sequence[Rental], locks: Sequence[RentalTerm], now_ms: int) -> int:
    """What a plan rented for its own steps is meant to end, so only what a step asked for is counted."""
    own = [(order.explicit, _rental(order)) for order in orders if order.request.purchase.receiver == gauge.address]
    own = [(explicit, rental) for explicit, rental in own if rental.resource == gauge.resource]
    rentals = [rental for explicit, rental in own if explicit]
    for lock in (lock for lock in locks if lock.resource == gauge.resource):
        if all(abs(lock.ends_ms - rental.ends_ms) > SAME_END_MS for _, rental in own):
            rentals.append(lock)
    window_ms = gauge.window_seconds * 1000
    renewed_ms = max((rental.began_ms for rental in rentals if rental.ends_ms > now_ms + window_ms), default=0)
    ending = (rental for rental in rentals if now_ms < rental.ends_ms <= now_ms + window_ms)
    return sum(rental.units for rental in ending if renewed_ms < rental.ends_ms - window_ms)


def _rental(order: Rental) -> RentalTerm:
    purchase, began_ms = order.request.purchase, order.request.attempted_at_ms
    return RentalTerm(purchase.resource, order.delivered, began_ms + purchase.duration_seconds * 1000, began_ms)
