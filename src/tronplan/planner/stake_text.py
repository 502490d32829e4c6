"""What a step does to stake and votes, in words."""

from collections.abc import Iterator

from tronplan.model.clock import time_text
from tronplan.model.plan import StakeChange
from tronplan.tron.amounts import trx_text
from tronplan.tron.text import counted


def effects(change: StakeChange) -> Iterator[str]:
    for resource, sun in change.staked_sun.items():
        yield f"the stake for {resource} {'rises' if sun > 0 else 'falls'} by {trx_text(abs(sun))}"
    for resource, units in change.units.items():
        yield f"the wallet has {abs(units):,} {resource} {'more' if units > 0 else 'less'} to use"
    if change.ends_ms:
        yield f"it can be {'taken back' if change.delegated_sun else 'withdrawn'} from {time_text(change.ends_ms)}"
    if change.withdrawn_sun:
        yield f"{trx_text(change.withdrawn_sun)} that has finished unstaking goes to the balance"
    for producer, count in change.votes or ():
        yield f"{producer} then has {counted(count, 'vote')} of the wallet's"


def warnings(change: StakeChange) -> Iterator[str]:
    if change.votes_trimmed:
        left = sum(count for _, count in change.votes or ())
        yield (
            f"too little stake is left for the wallet's votes, so the network trims them from "
            f"{left + change.votes_trimmed:,} to {left:,}. Cancelling the unstake does not bring them back"
        )
    if change.relocked_sun and change.ends_ms:
        yield (
            f"the new lock also holds the {trx_text(change.relocked_sun)} that is locked for this receiver already, "
            f"until {time_text(change.ends_ms)}"
        )
