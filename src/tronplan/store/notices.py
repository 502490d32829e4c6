"""Notices, kept until their channel has taken them."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Literal

import sqlalchemy as sa

from tronplan.model.clock import DAY_MS
from tronplan.store import counts
from tronplan.store.database import Repository, clock_of, off_loop
from tronplan.store.tables import notices, plan_news, plans, runs

PLAN_NEWS_MS = 3 * DAY_MS
KEEP_MS = 7 * DAY_MS  # Longer than a plan is news, or it would be told twice.
NEWS_AT_ONCE = 5_000

NoticeState = Literal["pending", "delivered", "abandoned"]


@dataclass(frozen=True)
class QueuedNotice:
    """One notice, for one channel."""

    id: str
    channel: str
    subject: str
    notice: str
    attempts: int = 0


def post(connection: sa.Connection, queued: Iterable[QueuedNotice]) -> None:
    """Inside a caller's transaction, so that a change and its notice are stored together or not at all."""
    if rows := [asdict(notice) | {"state": "pending", "due_ms": clock_of(connection).now_ms()} for notice in queued]:
        connection.execute(notices.insert(), rows)


def note(connection: sa.Connection, plan_id: str) -> None:
    """Have `untold_plans` look at the plan."""
    plan = sa.select(plans.c.id, plans.c.network).filter_by(id=plan_id)
    connection.execute(plan_news.insert().from_select(["plan_id", "network"], plan))


def note_status(connection: sa.Connection, run_id: str, status: str) -> None:
    was_unknown = sa.select(notices.c.id).filter_by(id=f"{run_id}:outcome_unknown").limit(1)
    if status in ("partial_execution", "outcome_unknown") or connection.scalar(was_unknown):
        note(connection, run_id)


class NoticeStore(Repository):
    @off_loop
    def add_once(self, queued: Collection[QueuedNotice]) -> None:
        stored = sa.select(notices.c.id).where(notices.c.id.in_({notice.id for notice in queued}))
        with self._database.write(alone=True) as connection:
            known = set(connection.scalars(stored))
            post(connection, (notice for notice in queued if notice.id not in known))
            for plan_id in {notice.subject for notice in queued}:
                note(connection, plan_id)  # Its outcome may have become known since these were written.

    @off_loop
    def untold_plans(self, network: str) -> list[tuple[str, str]]:
        """The id and status of plans that need the operator, or whose unknown outcome has become known."""
        now, status = self._database.clock.now_ms(), sa.func.coalesce(runs.c.status, plans.c.status)

        def told(what: sa.ColumnElement[str] | str) -> sa.Exists:
            return sa.exists().where(notices.c.id == plans.c.id + ":" + what).correlate_except(notices)

        is_news = sa.or_(
            (status == "needs_approval") & (plans.c.expires_ms > now),
            status.in_(["partial_execution", "outcome_unknown"]),
            status.in_(["all_steps_completed", "failed", "cancelled"]) & told("outcome_unknown"),
        )
        is_untold = (plans.c.created_ms > now - PLAN_NEWS_MS) & is_news & ~told(status)
        shown = sa.select(sa.case((is_untold, status))).outerjoin_from(plans, runs, plans.c.id == runs.c.id)
        shown = shown.where(plans.c.id == plan_news.c.plan_id)
        query = sa.select(*plan_news.c["number", "plan_id"], shown.scalar_subquery()).filter_by(network=network)
        rows = sorted(map(tuple, self._database.rows(query)))
        if done := [number for number, _, news in rows if news is None][:NEWS_AT_ONCE]:
            with self._database.write(alone=True) as connection:
                connection.execute(plan_news.delete().where(plan_news.c.number.in_(done)))
        return list({plan_id: news for _, plan_id, news in rows if news}.items())

    @off_loop
    def due(self, channel: str, limit: int) -> list[QueuedNotice]:
        """Those that are due and first in line for their subject."""
        now, earlier = self._database.clock.now_ms(), notices.alias("earlier")
        ahead = sa.exists().where(
            (earlier.c.state == "pending") & (earlier.c.channel == channel) & (earlier.c.subject == notices.c.subject),
            earlier.c.number < notices.c.number,
        )
        is_due = (notices.c.state == "pending") & (notices.c.channel == channel) & (notices.c.due_ms <= now)
        query = sa.select(*notices.c["id", "channel", "subject", "notice", "attempts"]).where(is_due, ~ahead)
        return [QueuedNotice(*row) for row in self._database.rows(query.order_by(notices.c.number).limit(limit))]

    @off_loop
    def conclude(self, notice: QueuedNotice, state: NoticeState, retry_in_ms: int = 0) -> None:
        change = notices.update().filter_by(id=notice.id, channel=notice.channel, state="pending")
        due_ms = self._database.clock.now_ms() + retry_in_ms
        change = change.values(state=state, attempts=notices.c.attempts + 1, due_ms=due_ms)
        with self._database.write(alone=True) as connection:
            changed = connection.execute(change).rowcount
            if state != "pending":
                counts.add(connection, "notices", {state: changed})

    @off_loop
    def counts(self) -> dict[str, int]:
        pending = sa.select(sa.func.count()).select_from(notices).filter_by(state="pending")
        with self._database.read(snapshot=True) as connection:
            return counts.of(connection, "notices") | {"pending": connection.scalars(pending).one()}

    @off_loop
    def prune(self) -> None:
        old = notices.delete().where(notices.c.due_ms < self._database.clock.now_ms() - KEEP_MS)
        with self._database.write(alone=True) as connection:
            gone = Counter(connection.scalars(old.returning(notices.c.state)).all())
            counts.add(connection, "notices", {state: -n for state, n in gone.items() if state != "pending"})
