"""Which delegations on the chain are a rental's. No I/O. Each unit of a delegation is credited to one rental."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tronplan.model.run import Rental

WHOLE_PERCENT = 98  # The network's ratio of stake to resource drifts between a provider's sums and ours.
UNLISTED = ""  # In place of a transaction's id, for a rise in the receiver's limit that no block explains.


class Delivery(NamedTuple):
    """A delegation to the rental's receiver, of its resource, in a block made since it was ordered."""

    txid: str
    owner: str
    units: int
    block: int


def is_whole(units: int, amount: int) -> bool:
    return units * 100 >= amount * WHOLE_PERCENT


def named_txids(rental: Rental) -> set[str]:
    texts = (text.lower().removeprefix("0x") for text in (rental.reply.delegation_txids if rental.reply else ()))
    return {text for text in texts if re.fullmatch("[0-9a-f]{64}", text)}


def filled_amount(rental: Rental) -> int | None:
    return rental.reply.filled_amount if rental.reply else None


def credits(
    rental: Rental, others: Sequence[Rental], seen: Sequence[Delivery], rise: int, *, named_only: bool, final: bool
) -> dict[str, int]:
    """The units by transaction. `rise` is that of the receiver's limit, which alone shows what a contract delegates.

    Until it is `final`, a delegation that no provider names goes to nobody unless there is enough for all who wait.
    """
    amount, named = rental.purchase.amount, named_txids(rental)
    taken = sum((Counter(other.credits) for other in others), Counter[str]())
    left = {delivery.txid: delivery.units - taken[delivery.txid] for delivery in seen}
    # What another rental left of a delegation is a provider's rounding, unless one transaction filled both orders.
    free = {txid: units for txid, units in left.items() if not taken[txid] or is_whole(units, amount)}
    found = _take({txid: free[txid] for txid in named & free.keys()}, amount)
    promised = min(amount, filled_amount(rental) or amount)
    if named_only or is_whole(sum(found.values()), promised):
        return found
    claimed = named | {delivery.txid for delivery in seen if any(_claims(other, delivery) for other in others)}
    # A named transaction is waited for. In the end, it may have been dropped and replaced, or not be the delegation.
    unnamed = {txid: free[txid] for txid in free.keys() - claimed} if final or named <= left.keys() else {}
    since = (other for other in others if _arrived_after(other, rental))
    explained = sum(other.delivered - sum(other.credits.get(txid, 0) for txid in left) for other in since)
    unnamed[UNLISTED] = max(0, rise - explained - sum(delivery.units for delivery in seen))
    wanted = promised - sum(found.values())
    rivals = [other for other in others if other.is_open and not other.is_loan and not named_txids(other) & left.keys()]
    all_wanted = wanted + sum(rival.purchase.amount for rival in rivals)
    if rivals and not is_whole(sum(unnamed.values()), all_wanted):
        unnamed = {t: n for t, n in unnamed.items() if final and all(_fit(r, n) <= _fit(rental, n) for r in rivals)}
    return found | _take(unnamed, wanted)


def closed(rental: Rental, found: Mapping[str, int], block: int) -> Rental:
    amount, units = rental.purchase.amount, sum(found.values())
    state, delivered = "delivered" if units else "undelivered", amount if is_whole(units, amount) else units
    return rental.model_copy(update={"state": state, "delivered": delivered, "credits": found, "closed_block": block})


def _claims(other: Rental, delivery: Delivery) -> bool:
    if other.staker and not other.credits:
        return delivery.owner == other.staker and other.state != "refused"
    is_older = other.delivered and not other.credits  # It was delivered before credits were recorded.
    return delivery.txid in named_txids(other) or bool(is_older and delivery.block <= other.closed_block)


def _arrived_after(other: Rental, rental: Rental) -> bool:
    was_counted = is_whole(rental.limit_before - other.limit_before, other.delivered)
    return other.closed_block >= rental.first_block and not was_counted


def _fit(rental: Rental, units: int) -> tuple[bool, int]:
    """Its claim to a delegation of `units`: first by its provider's word, then by its size."""
    return filled_amount(rental) is not None, -abs(rental.purchase.amount - units)


def _take(free: Mapping[str, int], wanted: int) -> dict[str, int]:
    """The nearest in size first. Under 1 % is only the ratio's drift."""
    found: dict[str, int] = {}
    for txid in sorted(free, key=lambda txid: (abs(free[txid] - wanted), txid)):
        if free[txid] * 100 >= wanted and not is_whole(sum(found.values()), wanted):
            found[txid] = min(free[txid], wanted - sum(found.values()))
    return found
