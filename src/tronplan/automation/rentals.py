"""When an address's rentals end. The chain knows only of locked ones; the terms of the rest are in our records."""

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
SAME_END_MS = 5 * MINUTE_MS  # A lock that ends so near one of our rentals is that rental.


@dataclass(frozen=True)
class RentalTerm:
    resource: Resource
    units: int
    ends_ms: int
    began_ms: int = 0  # The chain does not say.


async def read_locks(node: Node, receiver: Address) -> list[RentalTerm]:
    async def ask(endpoint: str, **body: str) -> Any:
        return await node.ask(endpoint, dict, body)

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


def ending_units(gauge: Rentals, rentals: Sequence[Rental], locks: Sequence[RentalTerm], now_ms: int) -> int:
    """`rentals` are ours, of the gauge's address and resource. Those for a plan's own steps are meant to end."""
    asked = (rental for rental in rentals if rental.explicit)
    terms = [RentalTerm(gauge.resource, each.delivered, each.ends_ms, each.request.attempted_at_ms) for each in asked]
    for lock in (lock for lock in locks if lock.resource == gauge.resource):
        if all(abs(lock.ends_ms - rental.ends_ms) > SAME_END_MS for rental in rentals):
            terms.append(lock)
    window_ms = gauge.window_seconds * 1000
    renewed_ms = max((term.began_ms for term in terms if term.ends_ms > now_ms + window_ms), default=0)
    ending = (term for term in terms if now_ms < term.ends_ms <= now_ms + window_ms)
    return sum(term.units for term in ending if renewed_ms < term.ends_ms - window_ms)
