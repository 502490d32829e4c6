"""Stops a corrected payout file from paying again the rows that an earlier run of it has paid."""

from tronplan.engine.progress import Progress
from tronplan.model.intent import Step
from tronplan.model.plan import Failure, Plan
from tronplan.store.store import Store

ROWS_NAMED = 10


async def check_repeated_rows(store: Store, plan: Plan, *, again: bool) -> tuple[Failure | None, list[str]]:
    """Rows that repeat a stopped or unfinished run are refused. Those that repeat a whole recent one get a warning."""
    rows = [(step.row, _payment(step)) for step in plan.intent.steps if step.row]
    if not rows:
        return None, []
    resumed = await store.runs.get(plan.resumes) if plan.resumes else None
    warnings = []
    for run_id in await store.admission.table_runs(plan.chain_id, str(plan.intent.sender)):
        run = await store.runs.get(run_id)
        if run is None or run_id == plan.id or (resumed and run_id == resumed.resumed_by):
            continue
        if resumed and run.created_ms <= resumed.created_ms:
            break  # A resume can repeat only what was paid, from another file, after its run began.
        earlier = Progress((await store.plans.get(run_id)).plan, run)
        paid = {
            _payment(step) for number, step in enumerate(earlier.plan.intent.steps, 1) if earlier.may_be_done(number)
        }
        if not (repeated := [row for row, payment in rows if payment in paid]):
            continue
        named = ", ".join(map(str, repeated[:ROWS_NAMED])) + (", …" if len(repeated) > ROWS_NAMED else "")
        lead = f"{len(repeated):,} of its rows ({named}) repeat payments of {run_id}"
        if resumed and not again:
            remedy = f"Nothing was spent. Resume {resumed.id} with those steps skipped."
            return Failure(error="DUPLICATE_INTENT", message=f"{lead}, which ran since.", remedy=remedy), []
        if again or run.status == "all_steps_completed":
            warnings.append(f"{lead}, and would be paid again.")
            continue
        state = "stopped part-way" if run.phase == "ended" else "has not finished"
        remedy = (
            f"Nothing was spent. To pay only the rest, corrected: `tronplan resume {run.resumed_by or run_id}`. "
            "To really pay these rows again, set `again`."
        )
        message = f"{lead}, which {state}; resume that run instead."
        return Failure(error="DUPLICATE_INTENT", message=message, remedy=remedy), []
    return None, warnings


def _payment(step: Step) -> tuple[object, ...]:
    return tuple(getattr(step, name, None) for name in ("to", "asset", "amount"))
