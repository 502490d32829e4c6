"""From a stored plan to its one run, past the checks for duplicates, the policy and the keys."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from tronplan.engine.checks import over_caps
from tronplan.errors import ConfigError, Refused
from tronplan.intent.parse import idempotency_key as check_key
from tronplan.market.stake import StakeProvider
from tronplan.model.intent import Asset, account_of
from tronplan.model.plan import Failure, Plan, PlanStatus
from tronplan.model.results import SimulationResult
from tronplan.model.run import StoredPlan
from tronplan.planner.report import simulation_result
from tronplan.plans.creation import APPROVAL_LIFE_MS, status_of
from tronplan.plans.duplicates import refuse_new_repeats, steps_hash, unseen_repeat, with_repeats
from tronplan.plans.status import expired, lost_track
from tronplan.policy.policy import at_stake
from tronplan.runtime.runtime import Runtime
from tronplan.store.admission import Application, Outdated
from tronplan.store.database import DatabaseUnavailable


async def admit(
    runtime: Runtime,
    stored: StoredPlan,
    *,
    again: bool = False,
    idempotency_key: str | None = None,
    approved: bool = False,
    caps: Mapping[Asset, int] | None = None,
    repeats_seen: str | None = None,
    is_new: bool = False,
) -> str | SimulationResult:
    """The id of the run that answers for the plan, which may be an earlier one; or the plan with the reason against it.

    `approved` is for a person's act alone, and `repeats_seen` is the `repeats_digest` of the plan as they saw it.
    `caps` limits what the run may put at stake, beside the policy. A plan that `is_new` was simulated just now.
    """
    runtime.require_writable()
    intent = stored.plan.intent
    again = again or intent.again
    key = check_key(idempotency_key) if idempotency_key is not None else intent.idempotency_key
    digest = await asyncio.to_thread(steps_hash, intent.sender, intent.steps)
    amounts, key_ids = at_stake(stored.plan), _needed_key_ids(runtime, stored.plan)
    obstacle = await _obstacle(runtime, stored, key_ids, is_new) or over_caps(stored.plan, amounts, caps)
    store, is_table = runtime.store, any(step.row for step in intent.steps)
    weighs_references = not (again or stored.plan.resumes) and any(step.reference for step in intent.steps)

    def judge(plan: Plan, objection: Failure | None, spent_today: Mapping[Asset, int]) -> Failure | None:
        if objection:
            return objection
        verdict = runtime.policy.judge(plan, spent_today, hazards=plan.hazards)
        if approved:
            return verdict.blocks(approved=True) or unseen_repeat(stored.plan, plan, repeats_seen)
        still_waits = stored.status == "needs_approval" and plan.hazards == stored.plan.hazards
        return verdict.reason or (stored.reason if still_waits else None)

    # Rows and references are compared outside the transaction, which then checks that no other plan came between.
    while True:
        table_count = await store.admission.table_count(stored.plan.chain_id, str(intent.sender)) if is_table else None
        plan = await with_repeats(store, stored.plan, digest, again=again, has_key=key is not None)
        repeated = frozenset(each.step for each in plan.hazards if each.code == "REPEATED_REFERENCE")
        checked = (table_count, key_ids, repeated if weighs_references else None)
        application = Application(
            plan, digest, key, again, approved, amounts, caps, *checked, runtime.policy.has_daily_limit
        )
        # A plan that cannot run is checked for duplicates too: its twin may be what has spent the funds.
        objection = await refuse_new_repeats(store, plan, again=again) or obstacle
        try:
            answer = await store.admission.admit(application, partial(judge, plan, objection))
        except Outdated:
            continue
        except DatabaseUnavailable as error:  # The commit may have gone through.
            raise lost_track(plan.id, "may have been queued", error) from error
        return await _held_back(runtime, replace(stored, plan=plan), answer) if isinstance(answer, Failure) else answer


def _needed_key_ids(runtime: Runtime, plan: Plan) -> frozenset[str]:
    """Every sender's, and that of each of the operator's wallets whose stake the plan's price counts on."""
    providers = (runtime.market.providers.get(rental.purchase.provider) for rental in plan.orders)
    stakers = (each.key_id for each in providers if isinstance(each, StakeProvider))
    senders = plan.intent.by_sender().values() if plan.intent.is_sponsored else ()
    return frozenset({*map(runtime.wallets.queue_key_id, (plan.intent, *senders)), *stakers})


async def _obstacle(runtime: Runtime, stored: StoredPlan, key_ids: frozenset[str], is_new: bool) -> Failure | None:
    plan = stored.plan
    if stored.status == "simulation_failed" or (stored.reason and stored.reason.error == "POLICY_DENIED"):
        return stored.reason
    if runtime.clock.now_ms() >= stored.expires_ms:
        raise expired(plan.id)
    if not is_new and plan.chain_id != await runtime.chain_id(fresh=True):
        raise Refused(
            f"{plan.id} was made on {plan.network}, and this node is on another chain.",
            code="PLAN_EXPIRED",
            remedy="Nothing was spent. Simulate it again here.",
        )
    runtime.wallets.refuse_public_key(runtime.wallets.of(plan.intent), plan.chain_id)
    if plan.quorum is None:  # Otherwise no key is needed until the signatures are in.
        await require_engine(runtime, key_ids)
    return plan.failure


async def require_engine(runtime: Runtime, key_ids: frozenset[str]) -> None:
    """A key that is missing or locked here is the likelier mistake, so that is told first."""
    is_own = key_ids <= runtime.key_ids
    if not is_own and await runtime.store.workers.holding(key_ids, runtime.network_name):
        return
    for key_id in sorted(key_ids):
        await runtime.wallet(key_id).unlock()
    if not is_own:
        accounts = " and ".join(sorted(map(account_of, key_ids)))
        raise ConfigError(f"No engine with the key of {accounts} is running.", remedy="Start `tronplan worker`.")


async def _held_back(runtime: Runtime, stored: StoredPlan, reason: Failure) -> SimulationResult:
    status: PlanStatus = status_of(reason) if reason == stored.plan.failure else "refused"
    if reason.error == "APPROVAL_REQUIRED":
        status = "needs_approval"
        stored = replace(stored, expires_ms=stored.created_ms + APPROVAL_LIFE_MS)
        await runtime.store.plans.hold_for_approval(stored.plan.id, reason, stored.expires_ms)
    return await asyncio.to_thread(simulation_result, stored.plan, status, reason, stored.expires_ms)
