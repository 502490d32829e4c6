"""Notices, kept until their channel has taken them. Each attempt is claimed, so only one worker makes it."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Literal

import sqlalchemy as sa

from tronplan.model.clock import DAY_MS, MINUTE_MS, now_ms
from tronplan.store.database import Database, off_loop
from tronplan.store.rules_tables import notices
from tronplan.store.tables import plans, runs

ATTEMPT_LEASE_MS = MINUTE_MS  # Longer than any attempt. After it, the worker is taken to have died.
PLAN_NEWS_MS = 3 * DAY_MS
KEEP_MS = 7 * DAY_MS  # Longer than a plan is news, or it would be told twice.

NoticeState = Literal["pending", "delivered", "abandoned"]


@dataclass(frozen=True)
class Letter:
    """One notice, for one channel."""

    id: str
    channel: str
    subject: str
    notice: str
    attempts: int = 0


def post(connection: sa.Connection, letters: Iterable[Letter]) -> None:
    """Inside a caller's transaction, so that a change and its notice are stored together or not at all."""
    if rows := [asdict(letter) | {"state": "pending", "due_ms": now_ms()} for letter in letters]:
        connection.execute(notices.insert(), rows)


class NoticeStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    @off_loop
    def add_once(self, letters: Collection[Letter]) -> None:
        stored = sa.select(notices.c.id).where(notices.c.id.in_({letter.id for letter in letters}))
        with self._database.write(alone=True) as connection:
            known = set(connection.scalars(stored))
            post(connection, (letter for letter in letters if letter.id not in known))

    @off_loop
    def untold_plans(self, network: str) -> list[tuple[str, str]]:
        """The id and status of plans that need the operator, or whose unknown outcome has become known."""
        now, status = now_ms(), sa.func.coalesce(runs.c.status, plans.c.status)

        def told(what: sa.ColumnElement[str] | str) -> sa.Exists:
            return sa.exists().where(notices.c.id == plans.c.id + ":" + what)

        is_news = sa.or_(
            (status == "needs_approval") & (plans.c.expires_ms > now),
            status.in_(["partial_execution", "outcome_unknown"]),
            status.in_(["all_steps_completed", "failed", "cancelled"]) & told("outcome_unknown"),
        )
        query = sa.select(plans.c.id, status).outerjoin_from(plans, runs, plans.c.id == runs.c.id)
        query = query.where(plans.c.network == network, plans.c.created_ms > now - PLAN_NEWS_MS, is_news, ~told(status))
        with self._database.read() as connection:
            return [(plan_id, shown) for plan_id, shown in connection.execute(query.order_by(plans.c.created_ms))]

    @off_loop
    def claim(self, channel: str, limit: int) -> list[Letter]:
        """Those that are due and first in line for their subject. `attempts` includes the one now claimed."""
        now, earlier = now_ms(), notices.alias("earlier")
        ahead = sa.exists().where(
            (earlier.c.state == "pending") & (earlier.c.channel == channel) & (earlier.c.subject == notices.c.subject),
            earlier.c.number < notices.c.number,
        )
        is_due = (notices.c.state == "pending") & (notices.c.channel == channel) & (notices.c.due_ms <= now)
        with self._database.read() as connection:
            query = sa.select(notices.c.number).where(is_due, ~ahead).order_by(notices.c.number).limit(limit)
            numbers = connection.scalars(query).all()
        if not numbers:
            return []
        change = notices.update().where(notices.c.number.in_(numbers), is_due)
        change = change.values(attempts=notices.c.attempts + 1, due_ms=now + ATTEMPT_LEASE_MS)
        with self._database.write(alone=True) as connection:
            rows = connection.execute(change.returning(*notices.c["id", "channel", "subject", "notice", "attempts"]))
            return [Letter(*row) for row in rows.all()]

    @off_loop
    def conclude(self, letter: Letter, state: NoticeState, retry_in_ms: int = 0) -> None:
        change = notices.update().filter_by(id=letter.id, channel=letter.channel, state="pending")
        with self._database.write() as connection:
            connection.execute(change.values(state=state, due_ms=now_ms() + retry_in_ms))

    @off_loop
    def counts(self) -> dict[str, int]:
        with self._database.read() as connection:
            rows = connection.execute(sa.select(notices.c.state, sa.func.count()).group_by(notices.c.state))
            return dict(rows.all())

    @off_loop
    def prune(self) -> None:
        with self._database.write(alone=True) as connection:
            connection.execute(notices.delete().where(notices.c.due_ms < now_ms() - KEEP_MS))
