"""Finds the plans that repeat others: by idempotency key, by their steps, by their references, and by a table's rows.

Two repeats may race, so `store/admission.py` checks key and steps once more, in the transaction that admits a plan.
"""

import json
from collections.abc import AsyncIterator, Iterable, Sequence

from tronplan.engine.progress import Progress
from tronplan.errors import InputError
from tronplan.model.clock import DAY_MS
from tronplan.model.intent import Intent, Step, for_hashing, place
from tronplan.model.plan import Failure, Hazard, Plan
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.hazards import hazard
from tronplan.store.admission import conflict
from tronplan.store.store import Store
from tronplan.tron.address import Address
from tronplan.tron.crypto import sha256

ROWS_NAMED = 10
_OR_AGAIN = "To really pay these rows again, set `again`."
_REPEATS = ("REPEATED_PLAN", "REPEATED_REFERENCE")
_ONLY_WAITS = "The same steps wait for approval"

Payment = tuple[object, ...]


def steps_hash(sender: Address, steps: Sequence[Step]) -> str:
    """The same for the same payments, however they were spelled and whoever sponsors them.

    It is stored, so it must never change.
    """
    ignored = {"row", "label", "sender", "key", "is_empty", "is_internal", "fee_limit_sun", "signature"}
    senders = [step.sender or sender for step in steps] or [sender]
    payers = str(senders[0]) if len(set(senders)) == 1 else [each.hex() for each in senders]
    plain = [for_hashing(step.model_dump(mode="json", exclude=ignored, exclude_none=True)) for step in steps]
    return sha256(json.dumps([payers, plain], sort_keys=True).encode()).hex()


async def bound_run(runtime: Runtime, intent: Intent) -> tuple[str, str] | None:
    """The id and the steps' hash of the run that has the intent's idempotency key."""
    if intent.idempotency_key is None or intent.dry_run:
        return None
    runs = await runtime.store.admission.bound_to(intent.idempotency_key)
    chain_id = await runtime.chain_id(fresh=True) if runs else None
    return next(((run_id, digest) for chain, run_id, digest in runs if chain == chain_id), None)


async def run_with_key(runtime: Runtime, intent: Intent) -> str | None:
    """The run that answers for the intent. It is an error if its key is bound to other steps."""
    if not (bound := await bound_run(runtime, intent)):
        return None
    steps, problems = await runtime.planner.resolve(dict(enumerate(intent.steps, 1)))
    if problems:
        raise InputError.of(problems)
    if steps_hash(intent.sender, steps) != bound[1]:
        raise conflict(intent.idempotency_key or "", bound[0])
    return bound[0]


async def with_repeats(
    store: Store, plan: Plan, steps_hash: str, *, again: bool = False, has_key: bool = False
) -> Plan:
    """As things stand now: other plans may have been made, run or withdrawn since this one was."""
    hazards = [each for each in plan.hazards if each.code not in _REPEATS]
    if not (again or plan.intent.again or plan.resumes):  # A rule's firing has `again`.
        if not (has_key or plan.intent.idempotency_key):
            hazards += await _repeated_plan(store, plan, steps_hash)
        hazards += await _repeated_references(store, plan)
    return plan.model_copy(update={"hazards": tuple(hazards)})


def repeats_digest(hazards: Iterable[Hazard]) -> str:
    """Stands for the payments that a plan was shown to repeat. Empty if there were none."""
    messages = [each.message for each in hazards if each.code in _REPEATS and not each.message.startswith(_ONLY_WAITS)]
    return sha256("\n".join(messages).encode()).hex()[:16] if messages else ""


def unseen_repeat(as_made: Plan, as_now: Plan, digest_seen: str | None) -> Failure | None:
    """An approval does not cover a repeat that came about after the person looked."""
    if repeats_digest(as_now.hazards) in ("", digest_seen, repeats_digest(as_made.hazards)):
        return None
    repeats = [each for each in as_now.hazards if each.code in _REPEATS]
    repeat = next((each for each in repeats if each not in as_made.hazards), repeats[0])
    message = f"The plan has changed since it was shown. {repeat.message}"
    return Failure(
        error="APPROVAL_REQUIRED",
        message=message,
        remedy="Look at it again, and approve it only if it should be paid again.",
    )


async def _repeated_plan(store: Store, plan: Plan, steps_hash: str) -> list[Hazard]:
    if twin := await store.admission.twin(plan.chain_id, steps_hash, DAY_MS):
        message = f"The same steps ran in the last 24 hours, or are running, as {twin}. To repeat them, set `again`."
    elif twin := await store.plans.waiting_twin(plan, steps_hash):
        message = f"{_ONLY_WAITS} as {twin}. If both are approved, both are paid."
    else:
        return []
    return [Hazard(code="REPEATED_PLAN", message=message)]


async def _repeated_references(store: Store, plan: Plan) -> list[Hazard]:
    if not any(step.reference for step in plan.intent.steps):
        return []
    payments = [(number, step, (step.reference or "").strip().casefold()) for number, step, _ in plan.payments()]
    paid = await store.payees.paid(plan)
    found, first = [], dict[str, str]()
    for number, step, reference in payments:
        if number in paid or reference in first:
            how = (
                f"was paid, or is being paid, by {paid[number]}"
                if number in paid
                else f"stands in {first[reference]} too"
            )
            found.append(hazard("REPEATED_REFERENCE", number, step, f"its reference {step.reference!r:.80} {how}"))
        elif reference:
            first[reference] = place(number, step).lower()
    return found


def payment_of(step: Step) -> Payment:
    return step.payee, step.asset, step.amount


async def other_payouts(
    store: Store, plan: Plan, *, all_since_ms: int | None = None
) -> AsyncIterator[tuple[Progress, set[Payment]]]:
    """The wallet's other payouts that matter to the plan, newest first, each with what it has paid or may have."""
    for run_id in await store.admission.table_runs(plan, all_since_ms=all_since_ms):
        if run_id != plan.id and (run := await store.runs.get(run_id)):
            other = Progress((await store.plans.get(run_id)).plan, run)
            steps = enumerate(other.plan.intent.steps, 1)
            yield other, {payment_of(step) for number, step in steps if other.may_be_done(number)}


async def check_repeated_rows(store: Store, plan: Plan, *, again: bool) -> tuple[Failure | None, dict[str, str]]:
    """Rows that repeat a stopped or unfinished run are refused. A whole recent one gets a warning, by its id."""
    rows = [(step.row, payment_of(step)) for step in plan.intent.steps if step.row]
    if not rows:
        return None, {}
    resumed = await store.runs.get(plan.resumes) if plan.resumes else None
    warnings = {}
    async for earlier, paid in other_payouts(store, plan):
        run = earlier.run
        if resumed and run.id == resumed.resumed_by:
            continue
        if resumed and run.created_ms <= resumed.created_ms:
            break  # A resume can repeat only what was paid, from another file, after its run began.
        if not (repeated := [row for row, payment in rows if payment in paid]):
            continue
        named = ", ".join(map(str, repeated[:ROWS_NAMED])) + (", …" if len(repeated) > ROWS_NAMED else "")
        lead = f"{len(repeated):,} of its rows ({named}) repeat payments of {run.id}"
        if resumed and not again:
            return _refusal(f"{lead}, which ran since.", f"Resume {resumed.id} with those steps skipped."), {}
        if again or (run.status == "all_steps_completed" and not earlier.plan.has_skipped):
            warnings[run.id] = f"{lead}, and would be paid again."
        elif run.status == "all_steps_completed" or run.resumed_by:
            remedy = f"Pay only the rows of `tronplan status {run.id} --csv --unpaid`, if there are any. {_OR_AGAIN}"
            return _refusal(f"{lead}, a payout that stopped part-way and has been resumed.", remedy), {}
        else:
            state = "stopped part-way" if run.phase == "ended" else "has not finished"
            remedy = f"To pay only the rest, corrected: `tronplan resume {run.id}`. {_OR_AGAIN}"
            return _refusal(f"{lead}, which {state}; resume that run instead.", remedy), {}
    return None, warnings


async def refuse_new_repeats(store: Store, plan: Plan, *, again: bool) -> Failure | None:
    """As a plan starts. Whoever agreed to it saw no warning of a payout that has run since it was made."""
    refusal, warnings = await check_repeated_rows(store, plan, again=again)
    unseen = [] if again else [text for run_id, text in warnings.items() if run_id not in plan.repeats]
    return refusal or (_refusal(f"{unseen[0]} That one ran after this plan was made.", _OR_AGAIN) if unseen else None)


def _refusal(message: str, remedy: str) -> Failure:
    return Failure(error="DUPLICATE_INTENT", message=message, remedy=f"Nothing was spent. {remedy}")
