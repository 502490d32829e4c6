"""Incoming payments. Each is stored with its notices and with the move past its block, in one transaction."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from tronplan.model.history import Payment
from tronplan.model.rule import Terms
from tronplan.store import counts
from tronplan.store.database import Repository, off_loop
from tronplan.store.history import row_of
from tronplan.store.notices import QueuedNotice, post
from tronplan.store.tables import history, rule_events, rules, told_payments, transactions

_WATCHED = "watched addresses"  # In `counts`, by range: the most that any worker has known it to have.
_HISTORY = ""  # In `told_payments`, in place of a channel.
_VALUES_AT_ONCE = 5_000

_T = TypeVar("_T")


class Sighting(NamedTuple):
    """One payment, as one monitor has it."""

    rule_id: str
    sort_key: str
    payment: Payment
    message: str
    notices: Sequence[QueuedNotice]


class IncomingStore(Repository):
    @off_loop
    def positions(self, chain_id: int) -> dict[str, int]:
        """By active monitor, the last block that it has read."""
        query = sa.select(rules.c.id, rules.c.followed_block).where(_follows(chain_id), rules.c.status == "active")
        return {row.id: row.followed_block for row in self._database.rows(query)}

    @off_loop
    def follows_any(self, chain_id: int) -> bool:
        query = sa.select(rules.c.id).where(_follows(chain_id), rules.c.status == "active")
        return bool(self._database.rows(query.limit(1)))

    @off_loop
    def past(self, chain_id: int) -> list[tuple[Terms, int]]:
        """The monitors, whatever their status, each with its last block."""
        rows = self._database.rows(sa.select(rules.c.terms, rules.c.followed_block).where(_follows(chain_id)))
        return [(Terms.model_validate_json(row.terms), row.followed_block) for row in rows]

    @off_loop
    def widest(self, own_counts: Mapping[str, int]) -> dict[str, int]:
        """By range, the larger of this count and the stored one, which it then is."""
        with self._database.read() as connection:
            stored = counts.of(connection, _WATCHED)
        if any(count > stored.get(name, 0) for name, count in own_counts.items()):
            with self._database.write(alone=True) as connection:
                stored = counts.of(connection, _WATCHED)
                counts.add(connection, _WATCHED, {k: max(0, n - stored.get(k, 0)) for k, n in own_counts.items()})
        return {name: max(count, stored.get(name, 0)) for name, count in own_counts.items()}

    @off_loop
    def purposes(self, txids: Collection[str]) -> dict[str, str]:
        """Of those that we signed."""
        query = sa.select(transactions.c.txid, transactions.c.purpose)
        parts = (self._database.rows(query.where(transactions.c.txid.in_(part))) for part in _parts(txids))
        return {row.txid: row.purpose for rows in parts for row in rows}

    @off_loop
    def record(self, network: str, rule_ids: Collection[str], last_block: int, seen: Sequence[Sighting]) -> None:
        """These monitors have read all up to `last_block`. What another worker or monitor has stored is left out."""
        now_ms, is_behind = self._database.clock.now_ms(), rules.c.followed_block < last_block
        with self._database.write(alone=True) as connection:
            positions: dict[str, int] = {}
            for part in _parts(rule_ids):
                moving = rules.c.id.in_(part) & (rules.c.status == "active") & is_behind
                rows = connection.execute(sa.select(rules.c.id, rules.c.followed_block).where(moving))
                positions |= {row.id: row.followed_block for row in rows}
                connection.execute(rules.update().where(moving).values(followed_block=last_block))
            new = [each for each in seen if (each.payment.block or 0) > positions.get(each.rule_id, last_block)]
            told = {
                (row.payment_id, row.channel)
                for part in _parts({each.payment.payment_id for each in new})
                for row in connection.execute(sa.select(told_payments).where(told_payments.c.payment_id.in_(part)))
            }
            lines, notices = {}, dict[tuple[str | None, str], QueuedNotice]()
            for each in new:
                lines[each.payment.payment_id, _HISTORY] = row_of(network, each.sort_key, each.payment)
                for notice in each.notices:
                    notices.setdefault((notice.id, notice.channel), notice)
            events = [{"rule_id": e.rule_id, "at_ms": now_ms, "event": "payment", "message": e.message} for e in new]
            untold = [key for key in (*lines, *notices) if key not in told]
            _insert(connection, rule_events, events)
            _insert(connection, told_payments, [{"payment_id": key[0], "channel": key[1]} for key in untold])
            _insert(connection, history, [line for key, line in lines.items() if key not in told])
            post(connection, (notice for key, notice in notices.items() if key not in told))


def _follows(chain_id: int) -> sa.ColumnElement[bool]:
    return (rules.c.chain_id == chain_id) & (rules.c.followed_block >= 0)


def _parts(values: Collection[_T]) -> Iterator[list[_T]]:
    """A statement takes only so many values."""
    listed = list(values)
    return (listed[start : start + _VALUES_AT_ONCE] for start in range(0, len(listed), _VALUES_AT_ONCE))


def _insert(connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        connection.execute(table.insert(), rows)
