"""Lists of one network's plans, each with its run if it has one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from tronplan.model.clock import moment
from tronplan.model.results import PlanSummary
from tronplan.store.database import Database, off_loop
from tronplan.store.tables import plans, rentals, runs

_HAS_ENDED = runs.c.phase == "ended"
WITHDRAWN = runs.c.steps_hash == ""  # The run that marks a plan as cancelled before it started.


class ListedPlan(PlanSummary):
    is_estimate: bool  # Of its cost.
    at: datetime  # When it started, or else when it was made.
    expires_at: datetime
    totals: str | None  # In words, if they say more than its summary.
    state: str  # Its status, or what a person would call it instead: rejected, withdrawn, stopping or stopped.
    resume_count: int = 0  # It is the latest run of a job, and its cost is that of all of them.
    has_skipped: bool | None  # None without a run.


@dataclass(frozen=True)
class Listing:
    entries: list[ListedPlan]
    total: int  # On all pages.


@off_loop
def summaries(database: Database, network: str, status: str | None, limit: int, offset: int) -> list[PlanSummary]:
    """The newest plans first."""
    query = _plans(database).where(plans.c.network == network)
    query = query.where(query.selected_columns.status == status) if status else query
    rows = database.rows(query.order_by(plans.c.created_ms.desc(), plans.c.id).limit(limit).offset(offset))
    return [PlanSummary(**row._mapping, created_at=moment(row.created_ms)) for row in rows]


@off_loop
def listing(database: Database, network: str, run_statuses: Collection[str], limit: int, offset: int) -> Listing:
    """The newest runs first, a job as its latest."""
    query = _entries(database).where(plans.c.network == network)
    query = query.where(runs.c.status.in_(run_statuses), runs.c.resumed_by.is_(None))
    newest = query.order_by(query.selected_columns.at_ms.desc(), plans.c.id)
    with database.read() as connection:
        rows = connection.execute(newest.limit(limit).offset(offset)).all()
        total = connection.scalars(sa.select(sa.func.count()).select_from(query.subquery())).one()
        return Listing(_as_jobs(connection, [_listed(row) for row in rows]), total)


def listed(database: Database, plan_ids: Sequence[str]) -> list[ListedPlan]:
    """Those plans, in that order."""
    if not plan_ids:
        return []
    with database.read() as connection:
        rows = {row.plan_id: row for row in connection.execute(_entries(database).where(plans.c.id.in_(plan_ids)))}
        return _as_jobs(connection, [_listed(rows[plan_id]) for plan_id in plan_ids if plan_id in rows])


@off_loop
def ended_runs(database: Database, network: str, since_ms: int) -> list[tuple[sa.Row[Any], bool]]:
    """Each run's status, cost_sun, burn_only_sun and ended_ms, and whether it rented resources as a step."""
    ended = (
        sa.select(*runs.c["id", "status", "cost_sun", "ended_ms"], plans.c.burn_only_sun)
        .join_from(runs, plans, plans.c.id == runs.c.id)
        .where(plans.c.network == network, runs.c.ended_ms >= since_ms)
    )
    asked = sa.select(rentals.c.run_id).where(rentals.c.run_id.in_(ended.with_only_columns(runs.c.id)))
    with database.read() as connection:
        rows, renting = connection.execute(ended).all(), set(connection.scalars(asked.where(rentals.c.explicit)))
    return [(row, row.id in renting) for row in rows]


def _plans(database: Database) -> sa.Select[Any]:
    could_start = plans.c.status.in_(["ready_to_execute", "needs_approval"])
    unrun = sa.case((could_start & (plans.c.expires_ms <= database.clock.now_ms()), "expired"), else_=plans.c.status)
    columns = (
        *plans.c["network", "summary", "step_count", "created_ms"],
        plans.c.id.label("plan_id"),
        plans.c.wallet.label("from_"),
        plans.c.burn_only_sun.label("burn_only_cost_sun"),
        sa.func.coalesce(runs.c.status, unrun).label("status"),
        sa.case((_HAS_ENDED, runs.c.cost_sun), else_=plans.c.cost_sun).label("cost_sun"),
    )
    return sa.select(*columns).outerjoin_from(plans, runs, plans.c.id == runs.c.id)


def _entries(database: Database) -> sa.Select[Any]:
    at_ms = sa.func.coalesce(runs.c.created_ms, plans.c.created_ms).label("at_ms")
    query = _plans(database).add_columns(at_ms, plans.c.expires_ms, _HAS_ENDED.label("has_ended"))
    return query.add_columns(plans.c.totals, runs.c.has_skipped, _state(query.selected_columns.status))


def _state(status: sa.ColumnElement[str]) -> sa.Label[str]:
    return sa.case(
        (plans.c.rejected_ms.is_not(None), "rejected"),
        (WITHDRAWN, "withdrawn"),
        (runs.c.cancelled & runs.c.status.in_(["queued", "running"]), "stopping"),
        (status == "cancelled", "stopped"),
        else_=status,
    ).label("state")


def _as_jobs(connection: sa.Connection, entries: list[ListedPlan]) -> list[ListedPlan]:
    """Adds to each entry the runs that it resumes."""
    jobs = {entry.plan_id: entry for entry in entries}
    latest = {plan_id: plan_id for plan_id in jobs}  # By the earliest run found so far.
    while latest:
        earlier = connection.execute(
            sa.select(*runs.c["id", "resumed_by", "cost_sun"]).where(runs.c.resumed_by.in_(latest))
        ).all()
        latest = {run.id: latest[run.resumed_by] for run in earlier}
        for run in earlier:
            job = jobs[latest[run.id]]
            update = {"cost_sun": job.cost_sun + run.cost_sun, "resume_count": job.resume_count + 1}
            # "Failed" says that nothing was paid, and an earlier run may have paid.
            jobs[job.plan_id] = job.model_copy(update=update | {"state": job.state.replace("failed", "stopped")})
    return list(jobs.values())


def _listed(row: sa.Row[Any]) -> ListedPlan:
    times = {"created_at": moment(row.created_ms), "at": moment(row.at_ms), "expires_at": moment(row.expires_ms)}
    return ListedPlan(**row._mapping, **times, is_estimate=not row.has_ended)
