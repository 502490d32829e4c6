"""Runs. Every write is made against the revision it was decided on, so of two processes only one can act."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from tronplan.model.intent import Asset
from tronplan.model.plan import Failure
from tronplan.model.run import Attempt, Fate, Opening, Rental, Run, Signing
from tronplan.store import notices, payees, spending
from tronplan.store.database import Database, Repository, off_loop
from tronplan.store.tables import fates, rentals, runs, transactions
from tronplan.store.tally import tally

_PLAIN_COLUMNS = ("id", "revision", "phase", "status", "settled", "approved", "cancelled", "worker", "resumed_by")


class Overtaken(Exception):
    """The run changed after it was read, and nothing was written. Read it again."""


class Trace(NamedTuple):
    """What a node must show before its picture of a wallet is believed."""

    block: int
    signed_ms: int


class MovableRun(NamedTuple):
    id: str
    chain_id: int
    account: str
    key_ids: frozenset[str]
    worker: str | None
    has_ended: bool


@contextmanager
def revise(database: Database, run: Run, *, alone: bool = False, **values: Any) -> Iterator[sa.Connection]:
    """A transaction that moves the run to its next revision."""
    change = runs.update().where(runs.c.id == run.id, runs.c.revision == run.revision)
    with database.write(alone=alone) as connection:
        if not connection.execute(change.values(revision=run.revision + 1, **values)).rowcount:
            raise Overtaken
        yield connection


class RunStore(Repository):
    @off_loop
    def get(self, run_id: str, known: Run | None = None) -> Run | None:
        """With `known`, an earlier reading of the same run, only what changed since is read."""
        columns = [column for column in runs.c if not (column.name == "opening" and known and known.opening)]
        with self._database.read() as connection:
            # The revision is read first, so whatever changes during the other reads makes it stale.
            row = connection.execute(sa.select(*columns).where(runs.c.id == run_id)).first()
            if row is None:
                return None
            if known and known.revision == row.revision:
                attempts, rented = known.attempts, known.rentals
            else:
                attempts = (known.attempts if known else {}) | _attempts(connection, run_id, known)
                texts = connection.scalars(sa.select(rentals.c.record).filter_by(run_id=run_id))
                rented = tuple(sorted(map(Rental.model_validate_json, texts), key=lambda rental: rental.number))
        opening = known.opening if known else None
        if opening is None and row.opening:
            opening = Opening.model_validate_json(row.opening)
        return Run(
            **{name: getattr(row, name) for name in _PLAIN_COLUMNS},
            withdrawn=not row.steps_hash,
            caps=json.loads(row.caps) if row.caps else None,
            stop=Failure.model_validate_json(row.stop) if row.stop else None,
            trouble=Failure.model_validate_json(row.trouble) if row.trouble else None,
            key_ids=frozenset(row.key_ids.split()),
            created_ms=row.created_ms,
            touched_ms=row.touched_ms,
            opening=opening,
            attempts=attempts,
            rentals=rented,
        )

    @off_loop
    def movable(self, account: str | None = None) -> list[MovableRun]:
        """Unsettled runs, but of those that wait in a line only the first, and any that were cancelled."""
        query = sa.select(*runs.c["id", "chain_id", "wallet", "key_ids", "worker", "phase", "cancelled", "position"])
        query = query.filter_by(settled=False, **({"wallet": account} if account else {}))
        found, busy = [], set()
        for row in sorted(self._database.rows(query), key=lambda row: row.position):
            if row.phase != "queued" or row.cancelled or (row.chain_id, row.wallet) not in busy:
                key_ids = frozenset(row.key_ids.split())
                found.append(MovableRun(row.id, row.chain_id, row.wallet, key_ids, row.worker, row.phase == "ended"))
            if row.phase != "ended":
                busy.add((row.chain_id, row.wallet))
        return found

    @off_loop
    def unended(self, chain_id: int, account: str) -> list[str]:
        query = sa.select(runs.c.id).filter_by(chain_id=chain_id, wallet=account, settled=False)
        return [row.id for row in self._database.rows(query.where(runs.c.phase != "ended"))]

    @off_loop
    def take(self, run: MovableRun, worker_id: str) -> bool:
        """The fence: whatever the last worker had decided and not written is void, should it be only frozen."""
        change = runs.update().filter_by(id=run.id, worker=run.worker, key_ids=" ".join(sorted(run.key_ids)))
        return bool(self._database.change(change.values(worker=worker_id, revision=runs.c.revision + 1)))

    @off_loop
    def take_turn(self, run: Run) -> bool:
        """Make it its wallet's one active run, if it is first in line."""
        mine, other = runs.alias("mine"), runs.alias("other")
        ahead = sa.select(other.c.id).where(
            mine.c.id == run.id,
            ~other.c.settled,
            (other.c.chain_id == mine.c.chain_id) & (other.c.wallet == mine.c.wallet) & (other.c.id != run.id),
            (other.c.phase == "active") | ((other.c.phase == "queued") & (other.c.position < mine.c.position)),
        )
        with self._database.write(alone=True) as connection:
            if connection.scalar(ahead.limit(1)):
                return False
            change = runs.update().where(runs.c.id == run.id, runs.c.revision == run.revision)
            change = change.values(revision=run.revision + 1, phase="active", status="running")
            return bool(connection.execute(change).rowcount)

    @off_loop
    def note(self, run: Run, column: Literal["opening", "stop"], record: Opening | Failure) -> None:
        with revise(self._database, run, alone=False, **{column: record.model_dump_json()}):
            pass

    @off_loop
    def add_attempts(self, run: Run, attempts: Sequence[Attempt]) -> None:
        rows = [
            {
                "txid": attempt.txid.hex(),
                "run_id": run.id,
                "purpose": attempt.purpose,
                "number": attempt.number,
                "attempt": attempt.attempt,
                "signed": attempt.signed,
                "signing": attempt.signing.model_dump_json(exclude_defaults=True),
            }
            for attempt in attempts
        ]
        place = {"run_id": run.id, "revision": run.revision + 1}
        first_fates = [
            place | {"txid": a.txid.hex(), "fate": a.fate.model_dump_json(exclude_defaults=True)} for a in attempts
        ]
        try:
            with revise(self._database, run) as connection:
                connection.execute(transactions.insert(), rows)
                connection.execute(fates.insert(), first_fates)
        except sa.exc.IntegrityError:
            raise Overtaken from None  # Another transaction has that id; signing again gives a new one.

    @off_loop
    def set_fates(self, run: Run, changed: Mapping[bytes, Fate], status: str) -> None:
        rows = [{"id": txid.hex(), "fate": f.model_dump_json(exclude_defaults=True)} for txid, f in changed.items()]
        newest = max([0, *(fate.outcome.block for fate in changed.values() if fate.outcome)])
        landed = [run.attempts[txid] for txid, fate in changed.items() if fate.outcome]
        last_ms = max([0, *(attempt.signing.head_ms for attempt in landed if attempt.purpose == "step")])
        trace = {"last_block": _at_least("last_block", newest), "last_signed_ms": _at_least("last_signed_ms", last_ms)}
        with revise(self._database, run, alone=False, status=status, **trace) as connection:
            change = fates.update().where(fates.c.txid == sa.bindparam("id")).values(revision=run.revision + 1)
            connection.execute(change, rows)
            if status != run.status:
                notices.note_status(connection, run.id, status)

    @off_loop
    def reserve(self, run: Run, amounts: Mapping[Asset, int], judge: spending.Judge) -> Failure | None:
        """Raise the run's reservation to at least `amounts`, unless `judge` objects. The revision stays."""
        with self._database.read() as connection:
            held = spending.of_run(connection, run.id)
        if all(amount <= held.get(asset, 0) for asset, amount in amounts.items()):
            return None
        with self._database.write(alone=True) as connection:
            chain_id = connection.scalars(sa.select(runs.c.chain_id).where(runs.c.id == run.id)).one()
            if objection := judge(spending.last_day(connection, chain_id, but=run.id)):
                return objection
            spending.replace(connection, run.id, held | {a: max(n, held.get(a, 0)) for a, n in amounts.items()})
        return None

    @off_loop
    def end(
        self, run: Run, status: str, cost_sun: int, spent: Mapping[Asset, int] | None, unpaid: Sequence[int] = ()
    ) -> None:
        """Give up the wallet's turn. With `spent` the run is settled too, and what it did not spend is released."""
        ended_ms = sa.func.coalesce(runs.c.ended_ms, self._database.clock.now_ms())
        values = {"status": status, "cost_sun": cost_sun, "settled": spent is not None, "ended_ms": ended_ms}
        with revise(self._database, run, alone=True, phase="ended", trouble=None, **values) as connection:
            if spent is not None:
                spending.replace(connection, run.id, spent)
                payees.forget_references(connection, run.id, unpaid)
                tally(connection, [run.id])
            notices.note_status(connection, run.id, status)

    @off_loop
    def cancel(self, run_id: str) -> None:
        change = runs.update().where(runs.c.id == run_id, runs.c.phase != "ended")
        self._database.change(change.values(cancelled=True, revision=runs.c.revision + 1))

    @off_loop
    def set_trouble(self, run_id: str, trouble: Failure | None) -> None:
        text = trouble.model_dump_json() if trouble else None
        self._database.change(runs.update().where(runs.c.id == run_id).values(trouble=text))

    @off_loop
    def touch(self, chain_id: int, wallet: str, *, if_after_ms: int) -> None:
        """Note that the wallet's line is moving. Runs that are stale already stay so."""
        line = runs.update().filter_by(chain_id=chain_id, wallet=wallet, settled=False)
        now_ms = self._database.clock.now_ms()
        self._database.change(line.where(runs.c.touched_ms > if_after_ms).values(touched_ms=now_ms))

    @off_loop
    def trace(self, chain_id: int, wallet: str) -> Trace:
        columns = runs.c.last_block, runs.c.last_signed_ms
        newest = (sa.select(sa.func.max(column)).filter_by(chain_id=chain_id, wallet=wallet) for column in columns)
        block, signed_ms = self._database.rows(sa.select(*(query.scalar_subquery() for query in newest)))[0]
        return Trace(block or 0, signed_ms or 0)

    @off_loop
    def spent(self, run_id: str) -> dict[Asset, int]:
        with self._database.read() as connection:
            return spending.of_run(connection, run_id)

    @off_loop
    def spent_today(self, chain_id: int, but: str = "") -> dict[Asset, int]:
        with self._database.read(snapshot=True) as connection:
            return spending.last_day(connection, chain_id, but=but)


def _at_least(name: str, value: int) -> sa.Case[int]:
    return sa.case((runs.c[name] < value, sa.cast(value, sa.BigInteger)), else_=runs.c[name])


def _attempts(connection: sa.Connection, run_id: str, known: Run | None) -> dict[bytes, Attempt]:
    query = (
        sa.select(transactions, fates.c.fate)
        .join_from(fates, transactions, fates.c.txid == transactions.c.txid)
        .where(fates.c.run_id == run_id, fates.c.revision > (known.revision if known else -1))
        .order_by(transactions.c.number, transactions.c.attempt)
    )
    return {
        bytes.fromhex(row.txid): Attempt(
            bytes.fromhex(row.txid),
            row.purpose,
            row.number,
            row.attempt,
            row.signed,
            Signing.model_validate_json(row.signing),
            Fate.model_validate_json(row.fate),
        )
        for row in connection.execute(query).all()
    }
