"""A job is a run with its resumes. This follows each step through all of them, to what became of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tronplan.engine.progress import Progress
from tronplan.model.intent import Asset, Step
from tronplan.model.plan import Plan
from tronplan.model.results import ExecutionResult, StepLabel
from tronplan.model.run import Run, StoredPlan
from tronplan.planner.report import label
from tronplan.plans.duplicates import other_payouts, payment_of
from tronplan.plans.status import reconciled, report_of
from tronplan.plans.step_costs import step_costs_sun
from tronplan.plans.totals import outflows
from tronplan.runtime.runtime import Runtime
from tronplan.store.store import Store

Paid = Literal["yes", "no", "unknown"]  # Only "no" is safe to pay in another way.


@dataclass(frozen=True)
class JobRun:
    stored: StoredPlan
    run: Run
    report: ExecutionResult
    numbers: list[int]  # For each of its steps, the number in the first plan.


@dataclass(frozen=True)
class JobStep:
    number: int  # In the first plan.
    plan: Plan  # The last that holds it,
    report: StepLabel  # and the step as it stands there: an ExecutedStep, once that plan has a run.
    outflows: Mapping[Asset, int]  # As signed if it took effect, and otherwise as planned.
    paid: Paid = "no"
    cost_sun: int = 0  # Burn and a share of the rent, in every run that tried it.
    paid_by: str | None = None  # Another payout that has made the same payment, or may have.

    @property
    def step(self) -> Step:
        return self.plan.intent.steps[self.report.step - 1]


@dataclass(frozen=True)
class Job:
    first: Plan
    runs: list[JobRun]  # The oldest first. There is none if the plan was never started.
    steps: list[JobStep]


async def load(runtime: Runtime, plan_id: str) -> Job:
    """The same answer for the first run and for any resume of it."""
    store = runtime.store
    stored = await store.plans.get(plan_id)
    while stored.plan.resumes:
        stored = await store.plans.get(stored.plan.resumes)
    origin, first, runs = stored, stored.plan, list[JobRun]()
    steps = {
        number: JobStep(number, first, StepLabel(**label(first, number, None)), amounts)
        for number, amounts in enumerate(outflows(first, first.forecasts), 1)
    }
    numbers = list(steps)
    while run := await store.runs.get(stored.plan.id):
        plan = stored.plan
        run = run if run.settled else await reconciled(runtime, plan, run)
        progress, report = Progress(plan, run), await report_of(runtime, plan, run)
        runs.append(JobRun(stored, run, report, numbers))
        moved, costs_sun = outflows(plan, progress.forecasts(rest=True)), step_costs_sun(progress)
        for n, step, amounts in zip(numbers, report.execution.steps, moved, strict=True):
            paid: Paid = "yes" if step.status == "completed" else "unknown" if progress.may_be_done(step.step) else "no"
            steps[n] = JobStep(n, plan, step, amounts, paid, steps[n].cost_sun + costs_sun[step.step])
        if not run.resumed_by:
            break
        stored = await store.plans.get(run.resumed_by)
        numbers = [numbers[number - 1] for number in stored.plan.resumed_steps]
    if unpaid := [each for each in steps.values() if each.paid == "no" and each.step.payee]:
        for number, run_id in (await _paid_elsewhere(store, origin, runs, unpaid)).items():
            steps[number] = replace(steps[number], paid="unknown", paid_by=run_id)
    return Job(first, runs, list(steps.values()))


async def _paid_elsewhere(
    store: Store, first: StoredPlan, runs: Sequence[JobRun], unpaid: Sequence[JobStep]
) -> dict[int, str]:
    """Counts payouts made after the job began or, if it never ran, any that it repeats."""
    began_ms = runs[0].run.created_ms if runs and not runs[0].run.withdrawn else 0
    own, found = {each.run.id for each in runs}, dict[int, str]()
    async for other, paid in other_payouts(store, first.plan, all_since_ms=first.created_ms):
        if other.run.id not in own and other.run.created_ms >= began_ms:
            found |= {each.number: other.run.id for each in unpaid if payment_of(each.step) in paid}
    return found
