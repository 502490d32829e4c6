"""The plans and runs on the overview. Each query leads with an index that leaves out the runs that went well."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from tronplan.model.clock import DAY_MS
from tronplan.model.plan import Failure
from tronplan.store.database import Database, off_loop
from tronplan.store.listings import WITHDRAWN, ListedPlan, Listing, listed
from tronplan.store.tables import plans, runs, unexecuted

EXPIRED_SHOWN_MS = DAY_MS

_IS_UNSETTLED = runs.c.settled == sa.false()
_IS_LEFT_STOPPED = sa.and_(
    runs.c.dismissed == sa.false(),
    runs.c.resumed_by.is_(None),
    runs.c.phase != "parked",
    runs.c.status.in_(["partial_execution", "failed", "cancelled"]),
    ~WITHDRAWN,
)


class UnendedRun(NamedTuple):
    id: str
    status: str
    trouble: Failure | None
    key_ids: frozenset[str]


@off_loop
def stopped(database: Database, network: str, limit: int, offset: int) -> tuple[Listing, int]:
    """Those that nobody has resumed or dismissed, the last to end first; and when the last of them ended."""
    found = sa.select(runs.c.id).where(_IS_LEFT_STOPPED, _is_on(network, runs.c.id))
    ((total, last_ms),) = database.rows(found.with_only_columns(sa.func.count(), sa.func.max(runs.c.ended_ms)))
    rows = database.rows(found.order_by(runs.c.ended_ms.desc(), runs.c.id).limit(limit).offset(offset))
    return Listing(listed(database, [row.id for row in rows]), total), last_ms or 0


@off_loop
def dismiss(database: Database, network: str, plan_id: str | None, ended_by_ms: int) -> None:
    """One stopped run or all. One that ended later has not been seen."""
    change = runs.update().where(_IS_LEFT_STOPPED, _is_on(network, runs.c.id), runs.c.ended_ms <= ended_by_ms)
    database.change((change.filter_by(id=plan_id) if plan_id else change).values(dismissed=True))


@off_loop
def unended(database: Database, network: str) -> list[UnendedRun]:
    """The oldest first."""
    query = sa.select(*runs.c["id", "status", "trouble", "key_ids"]).where(_IS_UNSETTLED, _is_on(network, runs.c.id))
    is_unended = runs.c.status.in_(["queued", "running", "outcome_unknown"]) | (runs.c.phase == "parked")
    query = query.where(is_unended).order_by(runs.c.created_ms)
    return [
        UnendedRun(run_id, status, Failure.model_validate_json(trouble) if trouble else None, frozenset(keys.split()))
        for run_id, status, trouble, keys in database.rows(query)
    ]


@off_loop
def first(database: Database, plan_ids: Sequence[str], limit: int) -> Listing:
    return Listing(listed(database, plan_ids[:limit]), len(plan_ids))


@off_loop
def recent(database: Database, network: str, limit: int) -> list[ListedPlan]:
    """Of the newest plans whose runs have ended, the last to start first."""
    is_over = (runs.c.phase == "ended") & (runs.c.status != "outcome_unknown") & runs.c.resumed_by.is_(None)
    has_ended = sa.select(is_over).where(runs.c.id == plans.c.id).scalar_subquery()
    started_ms = sa.select(runs.c.created_ms).where(runs.c.id == plans.c.id).scalar_subquery()
    query = sa.select(started_ms, plans.c.id).where(plans.c.network == network, has_ended)
    rows = database.rows(query.order_by(plans.c.created_ms.desc()).limit(limit))
    return listed(database, [plan_id for _, plan_id in sorted(map(tuple, rows), reverse=True)])


@off_loop
def undecided(database: Database, network: str, limit: int, offset: int, *, expired: bool = False) -> Listing:
    """The plans that wait for approval, or those that did until they expired lately. The newest come first."""
    now = database.clock.now_ms()
    # A rule's approval answers for its plans, and those lie on other shelves.
    shelves = ["approval small", "approval large", *(["over small", "over large"] if expired else [])]
    is_in_time = plans.c.expires_ms.between(now - EXPIRED_SHOWN_MS, now) if expired else plans.c.expires_ms > now
    is_undecided = (plans.c.status == "needs_approval") & is_in_time & ~sa.exists().where(runs.c.id == plans.c.id)
    made_ms = sa.select(sa.case((is_undecided & (plans.c.network == network), plans.c.created_ms)))
    made_ms = made_ms.where(plans.c.id == unexecuted.c.plan_id)
    rows = database.rows(
        sa.select(made_ms.scalar_subquery(), unexecuted.c.plan_id).where(unexecuted.c.shelf.in_(shelves))
    )
    ids = [plan_id for _, plan_id in sorted((tuple(row) for row in rows if row[0]), reverse=True)]
    return Listing(listed(database, ids[offset : offset + limit]), len(ids))


def _is_on(network: str, plan_id: sa.Column[Any]) -> sa.ColumnElement[bool]:
    """Not a join, which a database may begin with all the network's plans."""
    return sa.select(plans.c.network).where(plans.c.id == plan_id).scalar_subquery() == network
