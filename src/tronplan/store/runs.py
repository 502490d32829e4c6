"""Runs. Every write is made against the revisions it was decided on, so of two processes only one can act.

The runs of a wave are read and written together.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from tronplan.model.intent import Asset, has_signers
from tronplan.model.plan import Failure
from tronplan.model.run import Attempt, Fate, Opening, Rental, Run, Share, Signing
from tronplan.store import notices, payees, spending
from tronplan.store.database import Database, Repository, off_loop
from tronplan.store.tables import fates, rental_shares, rentals, runs, transactions
from tronplan.store.tally import tally

_PLAIN_COLUMNS = ("id", "revision", "phase", "status", "settled", "approved", "cancelled", "worker", "resumed_by")
_LEFT_OUT = TypeAdapter(dict[int, Failure])

# What is asked at every move of a run is built once, since building a statement takes longer than running it.
_IDS: sa.BindParameter[str] = sa.bindparam("ids", expanding=True)
_GLANCE = sa.select(*runs.c["id", "revision", "touched_ms", "trouble"])  # The last two change with no new revision.
_GLANCE_AT = _GLANCE.where(runs.c.id.in_(_IDS))
_GLANCE_OF_WORKER = _GLANCE.filter_by(
    settled=False, **{name: sa.bindparam(name) for name in ("chain_id", "wallet", "worker")}
).order_by(runs.c.position)
_WHOLE = sa.select(runs).where(runs.c.id.in_(_IDS))
_BUT_OPENING = _WHOLE.with_only_columns(*(column for column in runs.c if column.name != "opening"))
_ATTEMPTS = (
    sa.select(transactions, fates.c.fate)
    .join_from(fates, transactions, fates.c.txid == transactions.c.txid)
    .where(fates.c.run_id.in_(_IDS), fates.c.revision > sa.bindparam("since"))
    .order_by(transactions.c.number, transactions.c.attempt)
)
_IS_SHARED = rental_shares.c.rental_id == rentals.c.id
_RENTALS = sa.union_all(
    sa.select(rental_shares.c.run_id, rentals.c.record, rental_shares.c.share).where(
        rental_shares.c.run_id.in_(_IDS), _IS_SHARED
    ),
    sa.select(rentals.c.run_id, rentals.c.record, sa.null()).where(
        rentals.c.run_id.in_(_IDS), ~sa.exists().where(_IS_SHARED)
    ),
)
_AS_READ = runs.update().where(runs.c.id == sa.bindparam("run_id"), runs.c.revision == sa.bindparam("read_at"))


class Overtaken(Exception):
    """A run changed after it was read, and nothing was written. Read it again."""


class Note(NamedTuple):
    run: Run
    column: Literal["opening", "stop", "left_out"]
    record: Opening | Failure | dict[int, Failure]


class Finding(NamedTuple):
    """What the chain has shown of a run's transactions, and the run's status with that."""

    run: Run
    changed: Mapping[bytes, Fate]
    status: str


class Claim(NamedTuple):
    """What a run needs to have reserved against the daily limits."""

    run: Run
    amounts: Mapping[Asset, int]
    judge: spending.Judge


class Ending(NamedTuple):
    run: Run
    status: str
    cost_sun: int
    spent: Mapping[Asset, int] | None  # With it the run is settled too, and what it did not spend is released.
    unpaid: Sequence[int] = ()
    bills: Sequence[Rental] = ()  # Its loans for a wave, with their costs.


@contextmanager
def revise(
    database: Database, wave: Sequence[Run], each: Sequence[Mapping[str, Any]] = (), *, alone: bool = False, **all_: Any
) -> Iterator[sa.Connection]:
    """A transaction that moves the runs to their next revisions, all or none. `each` has the new values of each."""
    rows = [
        {"run_id": run.id, "read_at": run.revision, "revision": run.revision + 1, **values}
        for run, values in zip(wave, each or [{}] * len(wave), strict=True)
    ]
    with database.write(alone=alone) as connection:
        if connection.execute(_AS_READ.values(all_) if all_ else _AS_READ, rows).rowcount != len(rows):
            raise Overtaken
        yield connection


class RunStore(Repository):
    async def get(self, run_id: str, known: Run | None = None) -> Run | None:
        return (await self.many([run_id], {run_id: known} if known else {})).get(run_id)

    @off_loop
    def many(self, run_ids: Collection[str], known: Mapping[str, Run]) -> dict[str, Run]:
        """Of those that are `known` from an earlier reading, only what has changed is read."""
        with self._database.read() as connection:
            return _refreshed(connection, connection.execute(_GLANCE_AT, {"ids": list(run_ids)}).all(), known)

    @off_loop
    def of_worker(self, worker: str, chain_id: int, account: str, known: Mapping[str, Run]) -> dict[str, Run]:
        """The account's unsettled runs that this worker has, in their order."""
        line = {"chain_id": chain_id, "wallet": account, "worker": worker}
        with self._database.read() as connection:
            return _refreshed(connection, connection.execute(_GLANCE_OF_WORKER, line).all(), known)

    @off_loop
    def note(self, notes: Sequence[Note]) -> None:
        """At most one for each run."""
        with revise(self._database, [note.run for note in notes]) as connection:
            for column in {note.column for note in notes}:
                rows = [{"run_id": note.run.id, column: _text(note.record)} for note in notes if note.column == column]
                connection.execute(runs.update().where(runs.c.id == sa.bindparam("run_id")), rows)

    @off_loop
    def add_attempts(self, attempts: Sequence[tuple[Run, Attempt]]) -> None:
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
            for run, attempt in attempts
        ]
        first_fates = [
            {"txid": attempt.txid.hex(), "run_id": run.id, "revision": run.revision + 1, "fate": _fate(attempt.fate)}
            for run, attempt in attempts
        ]
        try:
            with revise(self._database, list({run.id: run for run, _ in attempts}.values())) as connection:
                connection.execute(transactions.insert(), rows)
                connection.execute(fates.insert(), first_fates)
        except sa.exc.IntegrityError:
            raise Overtaken from None  # Another transaction has that id; signing again gives a new one.

    @off_loop
    def set_fates(self, findings: Sequence[Finding]) -> None:
        rows, each = [], []
        for run, changed, status in findings:
            rows += [{"id": t.hex(), "fate": _fate(fate), "revision": run.revision + 1} for t, fate in changed.items()]
            newest = max([0, *(fate.outcome.block for fate in changed.values() if fate.outcome)])
            landed = [run.attempts[txid] for txid, fate in changed.items() if fate.outcome]
            last_ms = max([0, *(attempt.signing.head_ms for attempt in landed if attempt.purpose == "step")])
            each.append({"status": status, "new_last_block": newest, "new_last_signed_ms": last_ms})
        trace = {name: _at_least(name) for name in ("last_block", "last_signed_ms")}
        with revise(self._database, [finding.run for finding in findings], each, alone=False, **trace) as connection:
            if rows:
                connection.execute(fates.update().where(fates.c.txid == sa.bindparam("id")), rows)
            for run, _, status in findings:
                if status != run.status:
                    notices.note_status(connection, run.id, status)

    @off_loop
    def reserve(self, chain_id: int, claims: Sequence[Claim], *, judge_all: bool = False) -> dict[str, Failure]:
        """Raise each reservation to at least its claim, unless its judge objects. The objections, by run.

        Without `judge_all`, a claim that is covered already is not judged again. The revisions stay.
        """
        with self._database.read() as connection:
            held = spending.of_runs(connection, [claim.run.id for claim in claims])
        due = [c for c in claims if judge_all or any(n > held[c.run.id][asset] for asset, n in c.amounts.items())]
        objections: dict[str, Failure] = {}
        if not due:
            return objections
        with self._database.write(alone=True) as connection:
            spent, raised = spending.last_day(connection, chain_id), {}
            for run, amounts, judge in due:
                own = held[run.id]
                if objection := judge(spent - own):
                    objections[run.id] = objection
                elif rise := {asset: amount - own[asset] for asset, amount in amounts.items() if amount > own[asset]}:
                    spent.update(rise)
                    raised[run.id] = {**own, **{asset: amounts[asset] for asset in rise}}
            spending.replace(connection, raised)
        return objections

    @off_loop
    def end(self, endings: Sequence[Ending]) -> None:
        """Give up the wallet's turn."""
        ended_ms = sa.func.coalesce(runs.c.ended_ms, self._database.clock.now_ms())
        each = [{"status": e.status, "cost_sun": e.cost_sun, "settled": e.spent is not None} for e in endings]
        over = {"phase": "ended", "trouble": None, "ended_ms": ended_ms}
        with revise(self._database, [ending.run for ending in endings], each, alone=True, **over) as connection:
            if spent := {ending.run.id: ending.spent for ending in endings if ending.spent is not None}:
                spending.replace(connection, spent)
                tally(connection, spent.keys())
            for ending in endings:
                if ending.run.id in spent:
                    payees.forget_references(connection, ending.run.id, ending.unpaid)
                notices.note_status(connection, ending.run.id, ending.status)
                for rental in ending.bills:
                    _store_bill(connection, rental)

    @off_loop
    def cancel(self, run_id: str) -> None:
        change = runs.update().where(runs.c.id == run_id, runs.c.phase != "ended")
        self._database.change(change.values(cancelled=True, revision=runs.c.revision + 1))

    @off_loop
    def set_trouble(self, run_ids: Collection[str], trouble: Failure | None) -> None:
        text = trouble.model_dump_json() if trouble else None
        self._database.change(runs.update().where(runs.c.id.in_(run_ids)).values(trouble=text))

    @off_loop
    def spent(self, run_id: str) -> dict[Asset, int]:
        with self._database.read() as connection:
            return dict(spending.of_runs(connection, [run_id])[run_id])

    @off_loop
    def spent_today(self, chain_id: int) -> dict[Asset, int]:
        with self._database.read(snapshot=True) as connection:
            return dict(spending.last_day(connection, chain_id))


def _store_bill(connection: sa.Connection, rental: Rental) -> None:
    sharing = sa.select(rental_shares.c.run_id).filter_by(rental_id=rental.id)
    connection.execute(
        rentals.update().filter_by(id=rental.id).values(record=rental.model_dump_json(exclude_none=True))
    )
    connection.execute(runs.update().where(runs.c.id.in_(sharing)).values(revision=runs.c.revision + 1))


def _text(record: Opening | Failure | dict[int, Failure]) -> str:
    return _LEFT_OUT.dump_json(record).decode() if isinstance(record, dict) else record.model_dump_json()


def _fate(fate: Fate) -> str:
    return fate.model_dump_json(exclude_defaults=True)


def _at_least(name: str) -> sa.Case[int]:
    value = sa.cast(sa.bindparam(f"new_{name}"), sa.BigInteger)
    return sa.case((runs.c[name] < value, value), else_=runs.c[name])


def _failure(text: str | None) -> Failure | None:
    return Failure.model_validate_json(text) if text else None


def _refreshed(
    connection: sa.Connection, rows: Sequence[sa.Row[*tuple[Any, ...]]], known: Mapping[str, Run]
) -> dict[str, Run]:
    changed = [run_id for run_id, revision, _, _ in rows if run_id not in known or known[run_id].revision != revision]
    read, found = _read(connection, changed, known) if changed else {}, {}
    for run_id, _, touched_ms, trouble in rows:
        if run := read.get(run_id) or known.get(run_id):
            is_same = run_id in read or (touched_ms == run.touched_ms and not (trouble or run.trouble))
            found[run_id] = run if is_same else replace(run, touched_ms=touched_ms, trouble=_failure(trouble))
    return found


def _read(connection: sa.Connection, run_ids: Sequence[str], known: Mapping[str, Run]) -> dict[str, Run]:
    before = {run_id: known[run_id] for run_id in run_ids if run_id in known}
    openings = {run_id: run.opening for run_id, run in before.items() if run.opening}
    # The revisions are read first, so whatever changes during the other reads makes them stale.
    rows = connection.execute(_WHOLE if len(openings) < len(run_ids) else _BUT_OPENING, {"ids": run_ids}).all()
    # The others have built and bought nothing.
    opened = [row.id for row in rows if row.id in openings or row.opening or has_signers(row.key_ids)]
    since = min((before[run_id].revision if run_id in before else -1 for run_id in opened), default=0)
    attempts, rented = (_attempts(connection, opened, since), _rentals(connection, opened)) if opened else ({}, {})
    return {
        row.id: Run(
            **{name: getattr(row, name) for name in _PLAIN_COLUMNS},
            withdrawn=not row.steps_hash,
            caps=json.loads(row.caps) if row.caps else None,
            stop=_failure(row.stop),
            trouble=_failure(row.trouble),
            key_ids=frozenset(row.key_ids.split()),
            created_ms=row.created_ms,
            touched_ms=row.touched_ms,
            opening=openings.get(row.id) or (Opening.model_validate_json(row.opening) if row.opening else None),
            attempts=(before[row.id].attempts if row.id in before else {}) | attempts.get(row.id, {}),
            rentals=tuple(sorted(rented.get(row.id, ()), key=lambda rental: rental.number)),
            left_out=_LEFT_OUT.validate_json(row.left_out) if row.left_out else {},
        )
        for row in rows
    }


def _attempts(connection: sa.Connection, run_ids: Sequence[str], since: int) -> dict[str, dict[bytes, Attempt]]:
    found: dict[str, dict[bytes, Attempt]] = {}
    for row in connection.execute(_ATTEMPTS, {"ids": run_ids, "since": since}).all():
        txid, signing = bytes.fromhex(row.txid), Signing.model_validate_json(row.signing)
        attempt = Attempt(
            txid, row.purpose, row.number, row.attempt, row.signed, signing, Fate.model_validate_json(row.fate)
        )
        if release := attempt.fate.collected and attempt.fate.collected.release:
            attempt = replace(attempt, signed=release.signed, signing=release.signing)
        found.setdefault(row.run_id, {})[txid] = attempt
    return found


def _rentals(connection: sa.Connection, run_ids: Sequence[str]) -> dict[str, list[Rental]]:
    rows = connection.execute(_RENTALS, {"ids": run_ids}).all()
    records = {text: Rental.model_validate_json(text) for text in {text for _, text, _ in rows}}
    found: dict[str, list[Rental]] = {}
    for run_id, text, share_text in rows:
        share = Share(*json.loads(share_text)) if share_text else None
        rental = records[text].model_copy(update={"share": share, "step": share.step}) if share else records[text]
        found.setdefault(run_id, []).append(rental)
    return found
