"""Makes a run of a plan. All the checks and the reservation are one transaction that runs alone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from tronplan.errors import Refused
from tronplan.model.clock import MINUTE_MS
from tronplan.model.intent import Asset
from tronplan.model.plan import Failure, Plan
from tronplan.store import counts, idempotency, notices, payees, payouts, spending, unexecuted, wallet_tokens
from tronplan.store.database import Repository, clock_of, off_loop
from tronplan.store.plans import not_found
from tronplan.store.tables import paid_references, plans, runs
from tronplan.store.tally import CAME_TO_NOTHING, tally

DUPLICATE_WINDOW_MS = 10 * MINUTE_MS


@dataclass(frozen=True)
class Application:
    plan: Plan
    steps_hash: str
    idempotency_key: str | None
    again: bool
    approved: bool
    amounts: Mapping[Asset, int]
    caps: Mapping[Asset, int] | None = None
    tables_checked: int | None = None  # The wallet's `table_count` when the plan's rows were compared with them.
    key_ids: frozenset[str] = frozenset()
    repeated_references: frozenset[int | None] | None = None  # The steps known to repeat one. None if none counts.
    has_daily_limit: bool = True


class Outdated(Exception):
    """Another plan was admitted after this one was compared with the others. Compare it again."""


class Admission(Repository):
    @off_loop
    def admit(self, application: Application, judge: spending.Judge) -> str | Failure:
        """The id of the run that answers for the plan, which may be an earlier one, or the reason against it."""
        plan, now = application.plan, self._database.clock.now_ms()
        may_repeat = application.idempotency_key or application.again
        with self._database.write(alone=True) as connection:
            if existing := self._existing(connection, application):
                return existing
            wallet = str(plan.intent.sender)
            if application.tables_checked not in (None, _table_count(connection, plan.chain_id, wallet)):
                raise Outdated
            origin_hash = application.steps_hash
            if plan.resumes:
                parent = connection.execute(sa.select(runs).filter_by(id=plan.resumes)).one()
                if parent.resumed_by:
                    raise _duplicate(parent.resumed_by, f"{plan.resumes} has been resumed already, as")
                if not may_repeat and (twin := _later_twin(connection, parent, application.steps_hash)):
                    raise _duplicate(twin, f"The steps that {plan.resumes} left have been executed since, as")
                origin_hash = parent.origin_hash
            elif not may_repeat and (twin := _twin(connection, plan.chain_id, application.steps_hash)):
                raise _duplicate(twin, "The same steps ran in the last 10 minutes, or are still running, as")
            if objection := judge(spending.last_day(connection, plan.chain_id) if application.has_daily_limit else {}):
                return objection
            row = self._row(connection, application, origin_hash, now)
            connection.execute(runs.insert(), row)
            if plan.quorum:
                notices.note(connection, plan.id)
            unexecuted.unshelve(connection, plan.id)
            counts.add(connection, "tables", {f"{plan.chain_id} {wallet}": int(row["from_table"])})
            spending.replace(connection, {plan.id: application.amounts})
            payees.add(connection, plan)
            wallet_tokens.add(connection, plan)
            if (known := application.repeated_references) is not None and _paid_before(connection, plan.id) - known:
                raise Outdated
            if plan.resumes:
                change = runs.update().filter_by(id=plan.resumes)
                connection.execute(change.values(resumed_by=plan.id, revision=runs.c.revision + 1))
            if application.approved:
                connection.execute(plans.update().filter_by(id=plan.id).values(approved_ms=now, steps_hash=None))
        return plan.id

    @off_loop
    def cancel_unrun(self, plan: Plan, *, rejected: bool = False) -> None:
        """A plan runs once, so giving it a run that is over already withdraws it for good."""
        application = Application(plan, "", None, again=False, approved=False, amounts={})
        now = self._database.clock.now_ms()
        over = {"phase": "ended", "status": "cancelled", "settled": True, "cancelled": True, "ended_ms": now}
        over["from_table"] = False  # It paid no row.
        with self._database.write(alone=True) as connection:
            if not self._existing(connection, application):
                connection.execute(runs.insert(), self._row(connection, application, "", now) | over)
                tally(connection, [plan.id])
                unexecuted.move(connection, plan.id, "over")
                notices.note_status(connection, plan.id, "cancelled")
                if rejected:
                    connection.execute(plans.update().filter_by(id=plan.id).values(rejected_ms=now))

    @off_loop
    def twin(self, chain_id: int, steps_hash: str, window_ms: int = DUPLICATE_WINDOW_MS) -> str | None:
        with self._database.read(snapshot=True) as connection:
            return _twin(connection, chain_id, steps_hash, window_ms)

    @off_loop
    def bound_to(self, key: str) -> list[tuple[int, str, str]]:
        """The chain, id and steps' hash of each run that has this key."""
        with self._database.read() as connection:
            return [(run.chain_id, run.plan_id, run.steps_hash) for run in idempotency.runs_with(connection, key)]

    @off_loop
    def table_count(self, chain_id: int, wallet: str) -> int:
        """It rises with each payout that is admitted."""
        with self._database.read() as connection:
            return _table_count(connection, chain_id, wallet)

    @off_loop
    def table_runs(self, plan: Plan, *, all_since_ms: int | None = None) -> list[str]:
        """The wallet's payouts that may share a payment with the plan, newest first.

        They are of the last day, or else stopped and were not paid in full by a resume.
        """
        with self._database.read(snapshot=True) as connection:
            return payouts.comparable(connection, plan, all_since_ms)

    @staticmethod
    def _existing(connection: sa.Connection, application: Application) -> str | None:
        plan = application.plan
        if connection.scalar(sa.select(runs.c.id).filter_by(id=plan.id)):
            return plan.id
        if not connection.scalar(sa.select(plans.c.id).filter_by(id=plan.id)):
            raise not_found(plan.id)  # Newer ones have pushed it out since it was read. It may have been withdrawn.
        keys = dict.fromkeys([application.idempotency_key, plan.intent.idempotency_key])
        for key in filter(None, keys) if application.idempotency_key else ():
            for run in (run for run in idempotency.runs_with(connection, key) if run.chain_id == plan.chain_id):
                if run.steps_hash != application.steps_hash:
                    raise conflict(key, run.plan_id)
                return run.plan_id
        return None

    @staticmethod
    def _row(connection: sa.Connection, application: Application, origin_hash: str, now: int) -> dict[str, Any]:
        plan, wallet = application.plan, application.plan.intent.line
        last = sa.select(sa.func.max(runs.c.position)).filter_by(chain_id=plan.chain_id, wallet=wallet)
        return {
            "id": plan.id,
            "chain_id": plan.chain_id,
            "wallet": wallet,
            "position": (connection.scalar(last) or 0) + 1,
            "revision": 0,
            "phase": "parked" if plan.quorum else "queued",
            "status": "awaiting_signatures" if plan.quorum else "queued",
            "settled": False,
            "approved": application.approved,
            "cancelled": False,
            "from_table": any(step.row for step in plan.intent.steps),
            "has_skipped": plan.has_skipped,
            "steps_hash": application.steps_hash,
            "origin_hash": origin_hash,
            "idempotency_key": application.idempotency_key,
            "key_ids": " ".join(sorted(application.key_ids)),
            "caps": None if application.caps is None else json.dumps(dict(application.caps)),
            "cost_sun": 0,
            "last_block": 0,
            "last_signed_ms": 0,
            "created_ms": now,
            "touched_ms": now,
        }


def _table_count(connection: sa.Connection, chain_id: int, wallet: str) -> int:
    name = f"{chain_id} {wallet}"
    return counts.of(connection, "tables", [name]).get(name, 0)


def _paid_before(connection: sa.Connection, run_id: str) -> set[int]:
    """The run's steps whose reference another run has."""
    own, other = paid_references, paid_references.alias("other")
    is_same = [other.c[name] == own.c[name] for name in ("chain_id", "wallet", "digest")]
    is_repeat = sa.exists().where(*is_same, other.c.run_id != run_id)
    return set(map(abs, connection.scalars(sa.select(own.c.step).where(own.c.run_id == run_id, is_repeat))))


def _twin(
    connection: sa.Connection, chain_id: int, steps_hash: str, window_ms: int = DUPLICATE_WINDOW_MS
) -> str | None:
    """A run that came to nothing is no twin, unless it was resumed, or itself resumes one that did some steps."""
    matters = ~CAME_TO_NOTHING | runs.c.resumed_by.is_not(None) | (runs.c.steps_hash != steps_hash)
    since_ms = clock_of(connection).now_ms() - window_ms
    is_open = runs.c.ended_ms.is_(None) | (runs.c.status == "outcome_unknown")
    is_recent = sa.case((is_open | (runs.c.ended_ms > since_ms), sa.true()), else_=sa.false())
    found = [
        run
        for column in (runs.c.steps_hash, runs.c.origin_hash)
        for run in _newest(connection, chain_id, since_ms, column == steps_hash, matters, is_recent)
    ]
    return max(found)[1] if found else None


def _later_twin(connection: sa.Connection, stopped: sa.Row[Any], rest_hash: str) -> str | None:
    """A run that was started by hand in place of a resume. One with a key of its own is another payment."""
    is_in_line = runs.c.wallet == stopped.wallet  # Under another sponsor, the same steps wait in another.
    is_later = (is_in_line & (runs.c.position > stopped.position)) | (
        ~is_in_line & (runs.c.created_ms > stopped.created_ms)
    )
    is_later &= runs.c.idempotency_key.is_(None) & (runs.c.status != "failed")
    has_effect = sa.case((is_later & ~CAME_TO_NOTHING, sa.true()), else_=sa.false())
    same = [runs.c.steps_hash == rest_hash]
    if connection.scalar(sa.select(CAME_TO_NOTHING).where(runs.c.id == stopped.id)):  # So its retry was let through.
        same += [runs.c.steps_hash == stopped.steps_hash, runs.c.origin_hash == stopped.steps_hash]
    found = [run for is_same in same for run in _newest(connection, stopped.chain_id, 0, is_same, has_effect)]
    return max(found)[1] if found else None


def _newest(
    connection: sa.Connection, chain_id: int, since_ms: int, *conditions: sa.ColumnElement[bool]
) -> list[tuple[int, str]]:
    """The position and id of the matching runs that are unsettled, and of the settled one that ended last.

    One condition must fix a hash. Any that could lead to another index goes inside a CASE.
    """
    query = sa.select(runs.c.position, runs.c.id).where(runs.c.chain_id == chain_id, *conditions)
    settled = query.where(runs.c.settled, runs.c.ended_ms > since_ms).order_by(runs.c.ended_ms.desc()).limit(1)
    rows = [*connection.execute(query.where(~runs.c.settled)), *connection.execute(settled)]
    return [(row.position, row.id) for row in rows]


def conflict(key: str, run_id: str) -> Refused:
    return Refused(
        f"The idempotency key {key!r} belongs to {run_id}, which has other steps.",
        code="IDEMPOTENCY_CONFLICT",
        remedy="Nothing was spent. Use a new key for new steps.",
        plan_id=run_id,
    )


def _duplicate(run_id: str, lead: str) -> Refused:
    return Refused(
        f"{lead} {run_id}.",
        code="DUPLICATE_INTENT",
        remedy=f"Nothing was spent. Check the status of {run_id}, and resume it if it stopped. "
        "To really repeat the steps, set `again`.",
        plan_id=run_id,
    )
