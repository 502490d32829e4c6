"""Plans. One is written once; after that only its approval or rejection is noted."""

import json
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from tronplan.errors import InputError
from tronplan.model.plan import Failure, Plan
from tronplan.model.run import StoredPlan
from tronplan.store import idempotency, notices, unexecuted
from tronplan.store.database import Repository, off_loop
from tronplan.store.tables import plans, runs

KEPT_MEMO_LENGTH = 1_000  # In a plan that can never run.

_STORED = sa.select(*(column for column in plans.c if column.name != "document")).filter_by(id=sa.bindparam("id"))
_DOCUMENT = sa.select(plans.c.document).filter_by(id=sa.bindparam("id"))


def not_found(plan_id: str) -> InputError:
    return InputError(
        f"There is no plan {plan_id[:60]!r}.",
        code="NOT_FOUND",
        remedy="Check the id, and that TRONPLAN_HOME is the same. A plan that was never executed is not kept for good.",
    )


def _without_long_memos(plan: Plan) -> Plan:
    steps = tuple(
        step.model_copy(update={"memo": f"{memo[:KEPT_MEMO_LENGTH]}…"})
        if len(memo := step.memo or "") > KEPT_MEMO_LENGTH
        else step
        for step in plan.intent.steps
    )
    if steps == plan.intent.steps:
        return plan
    warning = f"This plan cannot run, so only the first {KEPT_MEMO_LENGTH:,} characters of each memo were kept."
    intent = plan.intent.model_copy(update={"steps": steps})
    return plan.model_copy(update={"intent": intent, "warnings": (warning, *plan.warnings)})


class PlanStore(Repository):
    @off_loop
    def add(
        self,
        stored: StoredPlan,
        document: object,
        summary: str,
        steps_hash: str,
        totals: str | None = None,
        *,
        may_be_retry: bool = False,
    ) -> str:
        """Its id. If it `may_be_retry` of a plan that waits for approval, with the same key and steps, that one's."""
        plan, reason, key = stored.plan, stored.reason, stored.plan.intent.idempotency_key
        if stored.status == "simulation_failed" or (reason and reason.error == "POLICY_DENIED"):
            plan, document = _without_long_memos(plan), None  # It can never run, so only its report is needed.
        row = {
            "id": plan.id,
            "chain_id": plan.chain_id,
            "network": plan.network,
            "wallet": str(plan.intent.sender),
            "status": stored.status,
            "reason": stored.reason.model_dump_json() if stored.reason else None,
            "summary": summary,
            "totals": totals,
            "steps_hash": steps_hash,
            "idempotency_key": key,
            "step_count": len(plan.intent.steps),
            "cost_sun": plan.cost_sun,
            "burn_only_sun": plan.burn_only_sun,
            "created_ms": stored.created_ms,
            "expires_ms": stored.expires_ms,
            "document": json.dumps(document),
            "plan": plan.model_dump_json(exclude_none=True),
        }
        size_bytes = sum(len(value.encode()) for value in row.values() if isinstance(value, str))
        with self._database.write(alone=True) as connection:
            for other in idempotency.waiting_with(connection, key) if key and may_be_retry else ():
                if (other.chain_id, other.steps_hash) == (plan.chain_id, steps_hash):
                    return other.plan_id
            unexecuted.age(connection)
            if stored.status not in ("ready_to_execute", "needs_approval"):
                unexecuted.shelve(connection, plan.id, "over", size_bytes)
            elif stored.status == "ready_to_execute" or plan.rule_id:  # A rule's approval answers for its plans.
                unexecuted.shelve(connection, plan.id, "ready", size_bytes, stored.expires_ms)
            else:
                unexecuted.shelve(connection, plan.id, "approval", size_bytes, stored.expires_ms)
            connection.execute(plans.insert(), row)
            if stored.status == "needs_approval":
                notices.note(connection, plan.id)
        return plan.id

    @off_loop
    def get(self, plan_id: str) -> StoredPlan:
        row = self._row(plan_id, _STORED)
        reason = Failure.model_validate_json(row.reason) if row.reason else None
        plan = Plan.model_validate_json(row.plan)
        return StoredPlan(plan, row.status, reason, row.created_ms, row.expires_ms, row.approved_ms, row.rejected_ms)

    @off_loop
    def many(self, plan_ids: Collection[str]) -> dict[str, Plan]:
        rows = self._database.rows(sa.select(plans.c.id, plans.c.plan).where(plans.c.id.in_(plan_ids)))
        return {row.id: Plan.model_validate_json(row.plan) for row in rows}

    @off_loop
    def document(self, plan_id: str) -> Any:
        return json.loads(self._row(plan_id, _DOCUMENT).document)

    def _row(self, plan_id: str, query: sa.Executable) -> Any:
        if plan_id.isascii() and plan_id.isprintable():
            with self._database.read() as connection:
                if row := connection.execute(query, {"id": plan_id}).first():
                    return row
        raise not_found(plan_id)

    @off_loop
    def with_key(self, key: str) -> list[idempotency.Holder]:
        """On any network: those that have run, and then those that wait for approval."""
        with self._database.read(snapshot=True) as connection:
            return [*idempotency.runs_with(connection, key), *idempotency.waiting_with(connection, key)]

    @off_loop
    def waiting_twin(self, plan: Plan, steps_hash: str) -> str | None:
        """Another plan with the same steps that a person can still approve."""
        query = sa.select(plans.c.id).filter_by(chain_id=plan.chain_id, steps_hash=steps_hash, status="needs_approval")
        has_run = sa.exists().where(runs.c.id == plans.c.id)
        query = query.where(plans.c.expires_ms > self._database.clock.now_ms(), plans.c.id != plan.id, ~has_run)
        return next((row.id for row in self._database.rows(query.limit(1))), None)

    @off_loop
    def hold_for_approval(self, plan_id: str, reason: Failure, expires_ms: int) -> None:
        """For a plan that the policy would have let through when it was made, and no longer does."""
        change = plans.update().where(plans.c.id == plan_id, plans.c.status == "ready_to_execute")
        change = change.values(status="needs_approval", reason=reason.model_dump_json(), expires_ms=expires_ms)
        with self._database.write(alone=True) as connection:
            if connection.execute(change).rowcount:
                unexecuted.move(connection, plan_id, "approval", expires_ms)
                notices.note(connection, plan_id)
