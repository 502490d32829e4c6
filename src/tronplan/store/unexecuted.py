"""Bounds what plans hold that were never executed. These work inside a caller's transaction, which runs alone.

Each plan lies on a shelf, by what may still become of it and by its size. It can push out only plans of its own shelf,
so a flood of one kind leaves the others alone.
"""

from typing import Literal, NamedTuple

import sqlalchemy as sa

from tronplan.errors import Refused
from tronplan.model.clock import DAY_MS
from tronplan.store import counts
from tronplan.store.database import clock_of
from tronplan.store.tables import plan_news, plans, runs, unexecuted

Kind = Literal["ready", "approval", "firing", "over"]  # A rule has at most one plan on `firing`, which has no limit.


class Limit(NamedTuple):
    plans: int
    size_bytes: int


MB = 10**6
SMALL_BYTES = 32_000
LIMITS = {
    "ready small": Limit(10_000, 24 * MB),
    "ready large": Limit(200, 40 * MB),
    "approval small": Limit(1_000, 8 * MB),
    "approval large": Limit(200, 40 * MB),
    "over small": Limit(1_000, 4 * MB),
    "over large": Limit(200, 24 * MB),
}
KEEP_OVER_MS = 7 * DAY_MS
AGED_AT_ONCE = 4  # For each plan that is added, so that no call pays for a backlog.
DROPPED_AT_ONCE = 250  # More than one plan can need. Only an earlier release can have filled a shelf further.


def shelve(connection: sa.Connection, plan_id: str, kind: Kind, size_bytes: int, until_ms: int | None = None) -> None:
    """`until_ms` is when a plan that can still run expires. A shelf that is empty takes a plan of any size."""
    shelf = f"{kind} {'small' if size_bytes <= SMALL_BYTES else 'large'}"
    if kind != "firing":
        _make_room(connection, shelf, size_bytes)
    until_ms = clock_of(connection).now_ms() + KEEP_OVER_MS if kind == "over" else until_ms
    row = {"plan_id": plan_id, "shelf": shelf, "size_bytes": size_bytes, "until_ms": until_ms}
    connection.execute(unexecuted.insert(), row)
    counts.add(connection, shelf, {"plans": 1, "bytes": size_bytes})


def move(connection: sa.Connection, plan_id: str, kind: Kind, until_ms: int | None = None) -> None:
    """A plan that a rule names stays where it is, even when withdrawn: the rule must find out what became of it."""
    shelf = connection.scalar(sa.select(unexecuted.c.shelf).filter_by(plan_id=plan_id))
    if shelf and not shelf.startswith("firing"):
        shelve(connection, plan_id, kind, unshelve(connection, plan_id) or 0, until_ms)


def release(connection: sa.Connection, plan_id: str) -> None:
    """Its rule has let go of it, so it has been started or withdrawn."""
    if (size_bytes := unshelve(connection, plan_id)) is not None:
        shelve(connection, plan_id, "over", size_bytes)


def unshelve(connection: sa.Connection, plan_id: str) -> int | None:
    """Its size, if it was on a shelf."""
    removal = unexecuted.delete().filter_by(plan_id=plan_id).returning(unexecuted.c.shelf, unexecuted.c.size_bytes)
    for shelf, size_bytes in connection.execute(removal).all():
        counts.add(connection, shelf, {"plans": -1, "bytes": -size_bytes})
        return int(size_bytes)
    return None


def age(connection: sa.Connection) -> None:
    """A few plans whose time is up: one that has expired is over, and one that has long been over goes."""
    due = sa.select(unexecuted).where(unexecuted.c.until_ms <= clock_of(connection).now_ms())
    for row in connection.execute(due.order_by(unexecuted.c.until_ms).limit(AGED_AT_ONCE)).all():
        if row.shelf.startswith("over"):
            _drop(connection, row.plan_id)
        else:
            move(connection, row.plan_id, "over")


def _make_room(connection: sa.Connection, shelf: str, size_bytes: int) -> None:
    limit = LIMITS[shelf]
    by_age = sa.select(unexecuted).filter_by(shelf=shelf).order_by(unexecuted.c.until_ms)
    for _ in range(DROPPED_AT_ONCE):
        held = counts.of(connection, shelf)
        if held.get("plans", 0) < limit.plans and held.get("bytes", 0) + size_bytes <= limit.size_bytes:
            return
        if (oldest := connection.execute(by_age.limit(1)).first()) is None:
            return
        if shelf.startswith("approval") and oldest.until_ms > clock_of(connection).now_ms():
            raise Refused(
                f"{held['plans']:,} plans of {held['bytes'] / MB:,.1f} MB in all wait for approval, and there is no "
                "room for another of this size.",
                code="LIMIT_EXCEEDED",
                remedy="Nothing was spent. Have some of them approved or cancelled, then try again.",
            )
        _drop(connection, oldest.plan_id)


def _drop(connection: sa.Connection, plan_id: str) -> None:
    unshelve(connection, plan_id)
    # A withdrawn plan's run has no hash. With one, an earlier release has executed the plan and left it on its shelf.
    if not connection.scalar(sa.select(runs.c.steps_hash).filter_by(id=plan_id)):
        connection.execute(plan_news.delete().filter_by(plan_id=plan_id))
        connection.execute(runs.delete().filter_by(id=plan_id))
        connection.execute(plans.delete().filter_by(id=plan_id))
