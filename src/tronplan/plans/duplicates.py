"""Stops a corrected payout file from paying again the rows that an earlier run of it has paid."""

from collections.abc import AsyncIterator

from tronplan.engine.progress import Progress
from tronplan.model.intent import Step
from tronplan.model.plan import Failure, Plan
from tronplan.store.store import Store

ROWS_NAMED = 10
_OR_AGAIN = "To really pay these rows again, set `again`."

Payment = tuple[object, ...]


def payment_of(step: Step) -> Payment:
    return tuple(getattr(step, name, None) for name in ("to", "asset", "amount"))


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
