"""Notices, kept until their channel has taken them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import sqlalchemy as sa

from tronplan.model.clock import DAY_MS
from tronplan.model.rule_results import NoticeState
from tronplan.store import channels, counts
from tronplan.store.database import Repository, clock_of, off_loop
from tronplan.store.tables import counts as counts_table
from tronplan.store.tables import notices, plan_news, plans, runs

KEEP_MS = 7 * DAY_MS

_SUBSCRIBED = "subscribed"  # In `counts`, by network: 1 while a channel asks to hear of every run.


@dataclass(frozen=True)
class QueuedNotice:
    """One notice, for one channel."""

    id: str
    channel: str
    subject: str
    notice: str
    attempts: int = 0


class Concluded(NamedTuple):
    """One attempt to deliver a notice."""

    notice: QueuedNotice
    state: NoticeState
    retry_in_ms: int = 0
    failure: str | None = None


class News(NamedTuple):
    """A plan that has changed since it was last looked at."""

    number: int
    plan_id: str
    status: str
    is_settled: bool
    was_unknown: bool  # A channel has been told that its outcome is unknown.
    created_ms: int
    expires_ms: int


def post(connection: sa.Connection, queued: Iterable[QueuedNotice]) -> None:
    """Inside a caller's transaction, so that a change and its notice are stored together or not at all."""
    if rows := [asdict(notice) | {"state": "pending", "due_ms": clock_of(connection).now_ms()} for notice in queued]:
        connection.execute(notices.insert(), rows)


def _was_unknown(plan_id: sa.ColumnElement[str]) -> sa.Exists:
    return sa.exists().where(notices.c.id == plan_id + ":outcome_unknown")


def _noting(*conditions: sa.ColumnElement[bool]) -> sa.Insert:
    plan = sa.select(plans.c.id, plans.c.network).where(plans.c.id == sa.bindparam("plan"), *conditions)
    return plan_news.insert().from_select(["plan_id", "network"], plan)


_IS_SUBSCRIBED = sa.exists().where(
    counts_table.c.topic == _SUBSCRIBED, counts_table.c.name == plans.c.network, counts_table.c.number > 0
)
# Built once, since every payment passes here.
_NOTE, _NOTE_IF_AWAITED = _noting(), _noting(_IS_SUBSCRIBED | _was_unknown(plans.c.id))
_CONCLUDE = (
    notices.update()
    .filter_by(id=sa.bindparam("notice_id"), channel=sa.bindparam("to"), state="pending")
    .values(attempts=notices.c.attempts + 1)
)


def note(connection: sa.Connection, plan_id: str) -> None:
    """Put the plan among the `news`."""
    connection.execute(_NOTE, {"plan": plan_id})


def note_status(connection: sa.Connection, run_id: str, status: str) -> None:
    """In the transaction that gives a run a new status, or settles it. It writes nothing that no channel awaits."""
    if status in ("partial_execution", "outcome_unknown"):
        note(connection, run_id)
    elif status not in ("queued", "running"):
        connection.execute(_NOTE_IF_AWAITED, {"plan": run_id})


class NoticeStore(Repository):
    @off_loop
    def subscribe(self, network: str, *, to_every_run: bool) -> None:
        """It is stored, because a run may end in any process, and while no worker is up."""
        with self._database.write(alone=True) as connection:
            before = counts.of(connection, _SUBSCRIBED).get(network, 0)
            counts.add(connection, _SUBSCRIBED, {network: to_every_run - before})

    @off_loop
    def news(self, network: str, limit: int) -> list[News]:
        """The oldest first. A plan may stand there more than once."""
        oldest = sa.select(plan_news).filter_by(network=network).order_by(plan_news.c.number).limit(limit).subquery()
        status, is_settled = sa.func.coalesce(runs.c.status, plans.c.status), sa.func.coalesce(runs.c.settled, False)
        facts = status, is_settled, _was_unknown(plans.c.id), plans.c.created_ms, plans.c.expires_ms
        query = sa.select(oldest.c.number, plans.c.id, *facts).join_from(oldest, plans, plans.c.id == oldest.c.plan_id)
        return [News(*row) for row in self._database.rows(query.outerjoin(runs, runs.c.id == plans.c.id))]

    @off_loop
    def tell(self, news: Sequence[News], queued: Sequence[QueuedNotice]) -> None:
        """Replaces the news with their notices, but for those that a channel has, or that another worker was at."""
        taken = plan_news.delete().where(plan_news.c.number.in_([each.number for each in news]))
        stored = sa.select(notices.c.id, notices.c.channel).where(notices.c.id.in_({notice.id for notice in queued}))
        with self._database.write(alone=True) as connection:
            ours = set(connection.scalars(taken.returning(plan_news.c.plan_id)))
            known = set(map(tuple, connection.execute(stored)))
            new = [each for each in queued if each.subject in ours and (each.id, each.channel) not in known]
            post(connection, new)
            for plan_id in {each.subject for each in new if each.id.endswith(":outcome_unknown")}:
                note(connection, plan_id)  # Its outcome may have become known since the notice was written.

    @off_loop
    def key_of(self, run_id: str) -> str | None:
        rows = self._database.rows(sa.select(runs.c.idempotency_key).filter_by(id=run_id))
        return rows[0].idempotency_key if rows else None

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
    def conclude(self, attempts: Sequence[Concluded]) -> None:
        now_ms, changed = self._database.clock.now_ms(), Counter[str]()
        with self._database.write(alone=True) as connection:
            for notice, state, retry_in_ms, failure in attempts:
                values = {"notice_id": notice.id, "to": notice.channel, "state": state, "due_ms": now_ms + retry_in_ms}
                changed[state] += connection.execute(_CONCLUDE, values | {"failure": failure}).rowcount
            last_failures = {each.notice.channel: each.failure for each in attempts}
            for channel, failure in last_failures.items():
                channels.note_attempt(connection, channel, failure, now_ms)
            counts.add(connection, "notices", {state: n for state, n in changed.items() if state != "pending"})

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
