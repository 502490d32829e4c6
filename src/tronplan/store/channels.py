"""How channels are taking their notices."""

import json
from collections import Counter
from collections.abc import Collection
from functools import cache
from typing import Any

import sqlalchemy as sa

from tronplan.model.clock import moment
from tronplan.model.rule_results import FailingChannel, NoticeDelivery
from tronplan.store import counts
from tronplan.store.database import Repository, off_loop
from tronplan.store.tables import failing_channels, notices

DELIVERIES_SHOWN = 20


def note_attempt(connection: sa.Connection, name: str, failure: str | None, now_ms: int) -> None:
    """Inside a caller's transaction, which runs alone."""
    if failure is None:
        connection.execute(failing_channels.delete().filter_by(name=name))
    elif not connection.execute(failing_channels.update().filter_by(name=name).values(failure=failure)).rowcount:
        connection.execute(failing_channels.insert(), {"name": name, "failure": failure, "since_ms": now_ms})


class ChannelStore(Repository):
    @off_loop
    def failing(self, configured: Collection[str]) -> list[FailingChannel]:
        with self._database.read() as connection:
            rows = connection.execute(_failing(), {"configured": list(configured)}).all()
        return [FailingChannel(**row._mapping, since=moment(row.since_ms)) for row in rows]

    @off_loop
    def deliveries(self, subject: str) -> list[NoticeDelivery]:
        """Of the newest notices about a rule or a plan."""
        query = sa.select(notices).filter_by(subject=subject).order_by(notices.c.number.desc())
        return [_delivery(row) for row in self._database.rows(query.limit(DELIVERIES_SHOWN))]

    @off_loop
    def totals(self, name: str) -> Counter[str]:
        """The channel's notices that are still kept, by state."""
        query = sa.select(notices.c.state, sa.func.count().label("total")).filter_by(channel=name).group_by("state")
        return Counter({row.state: row.total for row in self._database.rows(query)})

    @off_loop
    def send_again(self, name: str) -> None:
        """All that a failing channel has not taken becomes due now. What was given up is tried once more."""
        now = self._database.clock.now_ms()
        lost = sa.select(notices.c.number).where(failing_channels.c.name == name, _is_lost()).correlate(None)
        with self._database.write(alone=True) as connection:
            revived = connection.execute(notices.update().where(notices.c.number.in_(lost)).values(state="pending"))
            counts.add(connection, "notices", {"abandoned": -revived.rowcount})
            connection.execute(notices.update().filter_by(state="pending", channel=name).values(due_ms=now))

    @off_loop
    def dismiss(self, name: str) -> None:
        """Until its next failure."""
        self._database.change(failing_channels.delete().filter_by(name=name))


@cache
def _failing() -> sa.Executable:
    """Every report asks this, and building it takes longer than running it."""
    pending, abandoned = (
        sa.select(sa.func.count()).where(condition).scalar_subquery().label(name)
        for name, condition in (("pending", _is_of_channel("pending")), ("abandoned", _is_lost()))
    )
    is_configured = failing_channels.c.name.in_(sa.bindparam("configured", expanding=True))
    return sa.select(failing_channels, pending, abandoned).where(is_configured).order_by(failing_channels.c.name)


def _is_of_channel(state: str) -> sa.ColumnElement[bool]:
    return (notices.c.state == state) & (notices.c.channel == failing_channels.c.name)


def _is_lost() -> sa.ColumnElement[bool]:
    """Given up since its channel began to fail. An older one, sent now, would arrive after newer news."""
    return _is_of_channel("abandoned") & (notices.c.due_ms >= failing_channels.c.since_ms)


def _delivery(row: sa.Row[Any]) -> NoticeDelivery:
    notice = json.loads(row.notice)
    return NoticeDelivery(
        **row._mapping,
        event=notice["event"],
        status=row.state,
        created_at=notice["created_at"],
        next_attempt_at=moment(row.due_ms) if row.state == "pending" else None,
    )
