"""Rentals. Each is stored before its order is sent, and a closed one never changes but for its bill."""

import json
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from tronplan.model.clock import MINUTE_MS
from tronplan.model.run import Rental, Run, Share
from tronplan.store.database import Repository, off_loop
from tronplan.store.runs import Overtaken, revise
from tronplan.store.tables import rental_shares, rentals, runs
from tronplan.tron.address import Address

OPEN_BLOCK = 2**62  # The `closed_block` of an open rental.
FORK_BLOCKS = 30  # A fork can move a delegation that is credited already into a later block.


class RentalStore(Repository):
    @off_loop
    def add(
        self, shares: Sequence[tuple[Run, Share]], chain_id: int, rental: Rental, *, one_at_a_time: bool = False
    ) -> bool:
        """The first of the runs orders it.

        False, with nothing added, if the provider takes one order at a time and a live run has an unknown one.
        """
        purchase, run = rental.purchase, shares[0][0]
        is_unknown = sa.select(sa.func.count()).where(rentals.c.run_id == runs.c.id).correlate(runs)
        is_unknown = is_unknown.where(rentals.c.provider == purchase.provider, rentals.c.state == "unknown")
        is_live = ~runs.c.settled & (runs.c.touched_ms > self._database.clock.now_ms() - 2 * MINUTE_MS)
        blocking = sa.select(runs.c.id).where(is_live, is_unknown.scalar_subquery() > 0).limit(1)
        row = {"id": rental.id, "run_id": run.id, "chain_id": chain_id, "explicit": rental.explicit}
        row |= {"receiver": str(purchase.receiver), "resource": purchase.resource, "provider": purchase.provider}
        with revise(self._database, [each for each, _ in shares], alone=True) as connection:
            if one_at_a_time and connection.scalar(blocking):
                return False
            connection.execute(rentals.insert(), row | _changing(rental))
            if len(shares) > 1:
                rows = [{"run_id": each.id, "rental_id": rental.id, "share": json.dumps(s)} for each, s in shares]
                connection.execute(rental_shares.insert(), rows)
            if rental.staker:  # Its key is needed to take the stake back.
                key_ids = " ".join(sorted(run.key_ids | {rental.staker_key_id}))
                connection.execute(runs.update().filter_by(id=run.id).values(key_ids=key_ids))
        return True

    @off_loop
    def update(self, run: Run, chain_id: int, rental: Rental, beside: Sequence[Rental] | None = None) -> None:
        """What a provider or the chain said holds whatever the run's revision, but only from the run's present worker:
        an earlier worker's "refused" may be about an order that the next has resent.

        A credit is stored only if `beside`, on which it was decided, still stands. So no two rentals get the same one.
        """
        next_revision = runs.update().values(revision=runs.c.revision + 1)
        others = (
            sa.select(rental_shares.c.run_id).filter_by(rental_id=rental.id).where(rental_shares.c.run_id != run.id)
        )
        earlier = ["unknown"] if rental.state == "unknown" else ["unknown", "placed"]
        change = rentals.update().where(rentals.c.id == rental.id, rentals.c.state.in_(earlier))
        with self._database.write(alone=True) as connection:
            is_ours = connection.execute(next_revision.filter_by(id=run.id, worker=run.worker)).rowcount
            if not is_ours or (beside is not None and _beside(connection, chain_id, rental) != beside):
                raise Overtaken
            connection.execute(next_revision.where(runs.c.id.in_(others)))
            connection.execute(change.values(_changing(rental)))

    @off_loop
    def beside(self, chain_id: int, rental: Rental) -> list[Rental]:
        """The other rentals, of any run, that have or may claim a delegation which could pass for this one's."""
        with self._database.read() as connection:
            return _beside(connection, chain_id, rental)

    @off_loop
    def delivered(self, chain_id: int, to: Address, resource: str, near: Collection[tuple[int, int]]) -> list[Rental]:
        """All that a step asked for and that may not have ended, and one other that ends in each span of `near`."""
        ours, since_ms = _of(chain_id, to, resource), min([self._database.clock.now_ms(), *(ms for ms, _ in near)])
        queries = [ours.filter_by(explicit=True).where(rentals.c.ends_ms >= since_ms)]
        queries += [ours.filter_by(explicit=False).where(rentals.c.ends_ms.between(*span)).limit(1) for span in near]
        with self._database.read() as connection:
            return [Rental.model_validate_json(text) for query in queries for text in connection.scalars(query).all()]


def _of(chain_id: int, receiver: Address, resource: str) -> sa.Select[str]:
    return sa.select(rentals.c.record).filter_by(chain_id=chain_id, receiver=str(receiver), resource=resource)


def _beside(connection: sa.Connection, chain_id: int, rental: Rental) -> list[Rental]:
    query = _of(chain_id, rental.purchase.receiver, rental.purchase.resource)
    texts = connection.scalars(query.where(rentals.c.closed_block >= rental.first_block - FORK_BLOCKS))
    return [other for other in map(Rental.model_validate_json, sorted(texts)) if other.id != rental.id]


def _changing(rental: Rental) -> dict[str, Any]:
    return {
        "state": rental.state,
        "closed_block": OPEN_BLOCK if rental.is_open else rental.closed_block,
        "ends_ms": rental.ends_ms if rental.state == "delivered" else None,
        "record": rental.model_dump_json(exclude_none=True),
    }
