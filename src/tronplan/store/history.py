"""The history of payments. A run's lines are a copy of what its own rows say, made again whenever those change."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from tronplan.model.history import Direction, Payment
from tronplan.store.database import Repository, off_loop
from tronplan.store.payees import reference_digest
from tronplan.store.tables import history, plans, runs
from tronplan.tron.crypto import sha256

SORT_KEY_PATTERN = "[0-9a-f]{48}"


class OutdatedRun(NamedTuple):
    """A run whose lines are missing, or of an earlier revision."""

    id: str
    position: int
    idempotency_key: str | None
    step_count: int


class RunLines(NamedTuple):
    run_id: str
    network: str
    revision: int
    is_settled: bool
    payments: Mapping[str, Payment]  # By sort key.


@dataclass(frozen=True)
class Filter:
    since_ms: int | None = None
    until_ms: int | None = None  # The first moment that is left out.
    address: str | None = None
    token: str | None = None
    reference: str | None = None
    idempotency_key: str | None = None
    direction: Direction | None = None
    search: str | None = None


def sort_key(time_ms: int, position: int, step: int, line: int, source: str) -> str:
    """Text of one length with only digits and small letters, which every collation puts in the same order.

    `position` orders the payments of one block. `source`, such as a run's id, tells apart those of several wallets.
    """
    return f"{time_ms:015d}{position % 10**12:012d}{step:06d}{line:03d}{sha256(source.encode())[:6].hex()}"


def row_of(network: str, key: str, payment: Payment) -> dict[str, Any]:
    texts = payment.label, payment.reference, payment.idempotency_key, payment.from_, payment.to
    return {
        "network": network,
        "sort_key": key,
        "run_id": payment.plan_id,
        "direction": payment.direction,
        "sender": payment.from_,
        "recipient": payment.to,
        "token": payment.token,
        "reference_digest": reference_digest(payment.reference) if payment.reference else None,
        "idempotency_key": payment.idempotency_key,
        "words": "\n".join(_searchable(text) for text in (*texts, payment.tx_hash, payment.plan_id) if text),
        "payment": payment.model_dump_json(),
    }


class HistoryStore(Repository):
    @off_loop
    def settled_outdated(self, limit: int) -> list[OutdatedRun]:
        query = _RUNS.where(~runs.c.in_history, runs.c.settled).limit(limit)
        return [OutdatedRun(*row) for row in self._database.rows(query)]

    @off_loop
    def unsettled_outdated(self) -> list[OutdatedRun]:
        """One that has begun and has no lines is always among them."""
        is_current = sa.exists().where(history.c.run_id == runs.c.id, history.c.revision == runs.c.revision)
        query = _RUNS.where(~runs.c.in_history, ~runs.c.settled, runs.c.phase != "queued", ~is_current)
        return [OutdatedRun(*row) for row in self._database.rows(query)]

    @off_loop
    def key_of(self, run_id: str) -> str | None:
        return OutdatedRun(*self._database.rows(_RUNS.where(runs.c.id == run_id))[0]).idempotency_key

    @off_loop
    def replace(self, copies: Collection[RunLines]) -> None:
        """A settled run's lines are written once. If another's are replaced by older ones, it is outdated again."""
        unfinished = sa.select(runs.c.id, runs.c.in_history).where(runs.c.id.in_([copy.run_id for copy in copies]))
        with self._database.write(alone=True) as connection:
            run_ids = {row.id for row in connection.execute(unfinished) if not row.in_history}
            wanted = [copy for copy in copies if copy.run_id in run_ids]
            connection.execute(history.delete().where(history.c.run_id.in_(run_ids)))
            if rows := [
                row_of(copy.network, key, payment) | {"revision": copy.revision}
                for copy in wanted
                for key, payment in copy.payments.items()
            ]:
                connection.execute(history.insert(), rows)
            if settled_ids := [copy.run_id for copy in wanted if copy.is_settled]:
                connection.execute(runs.update().where(runs.c.id.in_(settled_ids)).values(in_history=True))

    @off_loop
    def page(self, network: str, wanted: Filter, before: str | None, limit: int) -> list[tuple[str, Payment]]:
        """The newest first, each with its sort key. `before` is the last sort key of the page before."""
        query = sa.select(history.c.sort_key, history.c.payment).filter_by(network=network)
        if wanted.since_ms is not None:
            query = query.where(history.c.sort_key >= f"{wanted.since_ms:015d}")
        if ends := [end for end in (before, None if wanted.until_ms is None else f"{wanted.until_ms:015d}") if end]:
            query = query.where(history.c.sort_key < min(ends))
        for word in _searchable(wanted.search or "").split():
            query = query.where(history.c.words.contains(word, autoescape=True))
        query = query.order_by(history.c.sort_key.desc()).limit(limit)
        with self._database.read(snapshot=True) as connection:
            results = [connection.execute(query.where(condition)).all() for condition in _conditions(wanted)]
        found = {row.sort_key: row.payment for rows in results for row in rows}
        return [(key, Payment.model_validate_json(found[key])) for key in sorted(found, reverse=True)[:limit]]


_STEP_COUNT = sa.select(plans.c.step_count).where(plans.c.id == runs.c.id).scalar_subquery()
_RUNS = sa.select(*runs.c["id", "position", "idempotency_key"], _STEP_COUNT)


def _conditions(wanted: Filter) -> Iterator[sa.ColumnElement[bool]]:
    """Each walks one index in the order of time, and together they find all the lines.

    Left to choose, a database may walk a broad index. So all but the narrowest filter go inside a CASE.
    """
    values = {
        "idempotency_key": wanted.idempotency_key,
        "reference_digest": reference_digest(wanted.reference) if wanted.reference else None,
        "address": wanted.address,
        "token": wanted.token,
    }
    choices = [
        [history.c[column] == value for column in (("sender", "recipient") if name == "address" else (name,))]
        for name, value in values.items()
        if value
    ]
    choices.append([history.c.direction == each for each in ("out", "in") if wanted.direction in (None, each)])
    narrowest, *others = choices
    rest = [sa.case((sa.or_(*each), sa.true()), else_=sa.false()) for each in others]
    return (sa.and_(condition, *rest) for condition in narrowest)


def _searchable(text: str) -> str:
    """PostgreSQL's text cannot hold a NUL."""
    return text.casefold().replace("\0", " ")
