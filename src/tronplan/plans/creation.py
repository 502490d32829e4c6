"""From what a user wrote to a stored plan, judged by the policy. Nothing here spends."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from tronplan.errors import InputError, NodeUnavailable, Problem
from tronplan.intent.parse import parse_intent
from tronplan.market import justlend
from tronplan.model.clock import DAY_MS, MINUTE_MS
from tronplan.model.intent import Intent, SigningKey
from tronplan.model.plan import Failure, Plan, PlanStatus
from tronplan.model.results import SimulationResult, TraceFrame
from tronplan.model.run import StoredPlan
from tronplan.node.fork import Fork
from tronplan.planner.report import label, simulation_result
from tronplan.plans import job, totals
from tronplan.plans.contacts import of_first_call, with_contact_names
from tronplan.plans.duplicates import check_repeated_rows, steps_hash, with_repeats
from tronplan.plans.lookalikes import with_lookalikes
from tronplan.plans.quorum import CANNOT_SIGN_AHEAD, with_signers
from tronplan.plans.senders import with_senders
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import Address

PLAN_LIFE_MS = 15 * MINUTE_MS
APPROVAL_LIFE_MS = DAY_MS


async def parse(
    runtime: Runtime,
    document: object,
    problems: Sequence[Problem] = (),
    key: SigningKey | None = None,
    contacts: Mapping[str, Address] | None = None,
) -> Intent:
    """`problems` are those already found in the table that the document came from.

    `key` is the one that a resumed run or a rule has named. Their documents give only the account.
    `contacts` are those that they have kept.
    """
    if problems and isinstance(document, dict) and not document.get("steps"):
        raise InputError.of(problems)
    names = runtime.names.with_contacts(await of_first_call(runtime, document) if contacts is None else contacts)
    parsed = await asyncio.to_thread(parse_intent, document, names, runtime.wallets.find)
    if parsed.intent and not problems:
        assert isinstance(document, Mapping)
        wallets = runtime.wallets
        key = wallets.key_today(parsed.intent.sender, key) if key else wallets.key_named(document.get("from"))
        intent = parsed.intent.model_copy(update={"key": key})
        if parsed.senders or (wallets.ranges and intent.sender not in wallets.accounts):
            return await asyncio.to_thread(with_senders, intent, parsed.senders, wallets)
        return intent
    found = [*problems, *parsed.problems]
    if any(step.whole_amounts for step in parsed.steps.values()):
        with suppress(NodeUnavailable, TimeoutError):  # Too many decimals is a mistake that only the chain can tell.
            found += (await asyncio.wait_for(runtime.planner.resolve(parsed.steps), 5))[1]
    raise InputError.of(sorted(found, key=lambda problem: problem.row or problem.step or 0))


async def parse_options(runtime: Runtime, options: Mapping[str, Any], problems: Sequence[Problem]) -> Intent:
    """Checks the options of an intent whose steps are not known yet. Its one step only stands in for them."""
    return await parse(runtime, {**options, "steps": [{"action": "buy_energy", "params": {"amount": 1}}]}, problems)


async def trial(
    runtime: Runtime, intent: Intent, *, trace: bool = False, is_busy: bool = False, fork: Fork | None = None
) -> tuple[Plan, Mapping[int, TraceFrame]]:
    """The plan and its traces. Nothing is stored. `is_busy` and `fork` are as for `Planner.plan`."""
    wallet = runtime.wallets.of(intent)
    options = {"trace": trace, "is_busy": is_busy}
    if justlend.is_on(runtime.market):
        options["is_behind_others"] = await runtime.store.lines.is_busy(runtime.cache.chain_id, str(intent.sender))
    planned = await runtime.planner.plan(intent, runtime.wallets.permission_id(intent), fork=fork, **options)
    plan = planned.plan
    for each in (wallet, *planned.script.wallets.values()):
        runtime.wallets.refuse_public_key(each, plan.chain_id)
    account = planned.fork.account(intent.sender)
    if wallet and planned.operations:
        plan = with_signers(plan, wallet, account, planned.operations)
    return await with_lookalikes(runtime, with_contact_names(plan, runtime.names)), planned.traces


async def simulate(
    runtime: Runtime,
    document: object,
    intent: Intent,
    *,
    trace: bool = False,
    is_busy: bool = False,
    may_be_retry: bool = False,
    warnings: Sequence[str] = (),
    **lineage: Any,
) -> SimulationResult:
    plan, traces = await trial(runtime, intent, trace=trace, is_busy=is_busy)
    return await keep(runtime, document, plan.model_copy(update=lineage), traces, warnings, may_be_retry=may_be_retry)


async def keep(
    runtime: Runtime,
    document: object,
    plan: Plan,
    traces: Mapping[int, TraceFrame],
    warnings: Sequence[str] = (),
    *,
    may_be_retry: bool = False,
) -> SimulationResult:
    """Judges a trial's plan, and stores it. A retry gets the plan that waits for approval under its key, if one does.

    With two, the caller could cancel one and refund its customer, while a person approves the other.
    """
    store, intent = runtime.store, plan.intent
    repeated, repeats = await check_repeated_rows(store, plan, again=intent.again)
    digest = await asyncio.to_thread(steps_hash, intent.sender, plan.intent.steps)
    plan = plan.model_copy(update={"warnings": (*warnings, *repeats.values(), *plan.warnings), "repeats": repeats})
    plan = await with_repeats(store, plan, digest)
    status, reason = ("refused", repeated) if repeated else await _judge(runtime, plan)
    now = runtime.clock.now_ms()
    stored = StoredPlan(
        plan, status, reason, now, now + (APPROVAL_LIFE_MS if status == "needs_approval" else PLAN_LIFE_MS)
    )
    first, more = label(plan, 1, None)["summary"], len(intent.steps) - 1
    summary = first + (f", and {more:,} more" if more else "")
    headline = await _headline(runtime, plan)
    plan_id = await store.plans.add(stored, document, summary, digest, headline, may_be_retry=may_be_retry)
    if plan_id != plan.id:
        stored, traces = await store.plans.get(plan_id), {}
    return await asyncio.to_thread(
        simulation_result, stored.plan, stored.status, stored.reason, stored.expires_ms, traces
    )


async def _headline(runtime: Runtime, plan: Plan) -> str | None:
    earlier = (await job.load(runtime, plan.resumes)).steps if plan.resumes else []
    return totals.headline(plan, [(step.plan, step.outflows) for step in earlier if step.paid == "yes"])


def status_of(failure: Failure) -> PlanStatus:
    return "refused" if failure.error == CANNOT_SIGN_AHEAD else "simulation_failed"


async def _judge(runtime: Runtime, plan: Plan) -> tuple[PlanStatus, Failure | None]:
    if plan.failure:
        return status_of(plan.failure), plan.failure
    spent_today = await runtime.store.runs.spent_today(plan.chain_id) if runtime.policy.has_daily_limit else {}
    verdict = runtime.policy.judge(plan, spent_today, hazards=plan.hazards)
    return verdict.status, verdict.reason
