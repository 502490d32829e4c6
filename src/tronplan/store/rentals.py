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

# For each rental, the others, of any run, that have or may claim a delegation which could pass for its own.
Beside = dict[str, list[Rental]]


class RentalStore(Repository):
    @off_loop
    def add(
        self,
        shares: Sequence[tuple[Run, Share | None]],
        chain_id: int,
        new: Sequence[Rental],
        *,
        one_at_a_time: Collection[str] = (),
    ) -> bool:
        """The first of the runs orders them.

        False, with nothing added, if a live run has an unknown order at a provider that takes `one_at_a_time`.
        """
        run = shares[0][0]
        is_unknown = sa.select(sa.func.count()).where(rentals.c.run_id == runs.c.id).correlate(runs)
        is_unknown = is_unknown.where(rentals.c.provider.in_(one_at_a_time), rentals.c.state == "unknown")
        is_live = ~runs.c.settled & (runs.c.touched_ms > self._database.clock.now_ms() - 2 * MINUTE_MS)
        blocking = sa.select(runs.c.id).where(is_live, is_unknown.scalar_subquery() > 0).limit(1)
        rows = [{"run_id": run.id, "chain_id": chain_id} | _fixed(rental) | _changing(rental) for rental in new]
        with revise(self._database, [each for each, _ in shares], alone=True) as connection:
            if one_at_a_time and connection.scalar(blocking):
                return False
            connection.execute(rentals.insert(), rows)
            for rental in new if len(shares) > 1 else ():
                rows = [{"run_id": each.id, "rental_id": rental.id, "share": json.dumps(s)} for each, s in shares]
                connection.execute(rental_shares.insert(), rows)
            if stakers := {each.staker_key_id for each in new if each.staker}:  # To take the stake back with.
                key_ids = " ".join(sorted(run.key_ids | stakers))
                connection.execute(runs.update().filter_by(id=run.id).values(key_ids=key_ids))
        return True

    @off_loop
    def update(self, run: Run, chain_id: int, changed: Sequence[Rental], beside: Beside | None = None) -> None:
        """What a provider or the chain said holds whatever the run's revision, but only from the run's present worker:
        an earlier worker's "refused" may be about an order that the next has resent.

        A credit is stored only if `beside`, on which it was decided, still stands. So no two rentals get the same one.
        """
        next_revision = runs.update().values(revision=runs.c.revision + 1)
        others = sa.select(rental_shares.c.run_id).where(rental_shares.c.rental_id.in_([each.id for each in changed]))
        others = others.where(rental_shares.c.run_id != run.id)
        was_open = (rentals.c.state == "unknown") | (rentals.c.state == sa.bindparam("or_state"))
        change = rentals.update().where(rentals.c.id == sa.bindparam("rental_id"), was_open)
        rows = [
            {"rental_id": each.id, "or_state": "unknown" if each.state == "unknown" else "placed"} | _changing(each)
            for each in changed
        ]
        credited = [each for each in changed if beside and each.id in beside]
        with self._database.write(alone=True) as connection:
            is_ours = connection.execute(next_revision.filter_by(id=run.id, worker=run.worker)).rowcount
            if not is_ours or (beside and _beside(connection, chain_id, credited) != beside):
                raise Overtaken
            connection.execute(next_revision.where(runs.c.id.in_(others)))
            connection.execute(change, rows)

    @off_loop
    def beside(self, chain_id: int, own: Sequence[Rental]) -> Beside:
        with self._database.read() as connection:
            return _beside(connection, chain_id, own)

    @off_loop
    def unsettled_runs(self, chain_id: int, to: Address, resource: str) -> list[str]:
        """Those that have ordered some for that account."""
        query = sa.select(runs.c.id).where(~runs.c.settled, runs.c.id == rentals.c.run_id).distinct()
        query = query.where(rentals.c.chain_id == chain_id, rentals.c.receiver == str(to))
        return [row.id for row in self._database.rows(query.where(rentals.c.resource == resource))]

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


def _beside(connection: sa.Connection, chain_id: int, own: Sequence[Rental]) -> Beside:
    found: Beside = {rental.id: [] for rental in own}
    by_receiver = {(str(each.purchase.receiver), each.purchase.resource): each for each in own}
    assert len(by_receiver) == len(own), "two rentals of one receiver are never credited at once"
    receivers, resources = ({key[at] for key in by_receiver} for at in (0, 1))
    query = sa.select(*rentals.c["record", "id", "receiver", "resource", "closed_block"]).filter_by(chain_id=chain_id)
    query = query.where(rentals.c.receiver.in_(receivers), rentals.c.resource.in_(resources))
    query = query.where(rentals.c.closed_block >= min(each.first_block for each in own) - FORK_BLOCKS)
    for text, other_id, receiver, resource, closed_block in sorted(map(tuple, connection.execute(query))):
        rental = by_receiver.get((receiver, resource))
        if rental and rental.id != other_id and closed_block >= rental.first_block - FORK_BLOCKS:
            found[rental.id].append(Rental.model_validate_json(text))
    return found


def _fixed(rental: Rental) -> dict[str, Any]:
    purchase = rental.purchase
    terms = {"receiver": str(purchase.receiver), "resource": purchase.resource, "provider": purchase.provider}
    return {"id": rental.id, "explicit": rental.explicit, **terms}


def _changing(rental: Rental) -> dict[str, Any]:
    return {
        "state": rental.state,
        "closed_block": OPEN_BLOCK if rental.is_open else rental.closed_block,
        "ends_ms": rental.ends_ms if rental.state == "delivered" else None,
        "record": rental.model_dump_json(exclude_none=True),
    }
