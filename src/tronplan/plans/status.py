"""How a plan or its run stands."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from tronplan.engine.progress import Progress
from tronplan.engine.report import NOTHING_COMPLETED, execution_result
from tronplan.engine.settling import doubt, reconcile
from tronplan.engine.wave import reread
from tronplan.errors import Error, NodeUnavailable, Refused
from tronplan.model.plan import Failure, Plan
from tronplan.model.results import ExecutedStep, ExecutionResult, SimulationResult
from tronplan.model.run import Run, StoredPlan
from tronplan.planner.report import simulation_result
from tronplan.plans.duplicates import steps_hash, with_repeats
from tronplan.runtime.runtime import Runtime

Report = SimulationResult | ExecutionResult

RECONCILE_SECONDS = 10


async def status(runtime: Runtime, plan_id: str, *, check: bool = True) -> Report:
    """With `check`, whatever is not final yet is first looked up on the chain again."""
    stored, run = await runtime.store.plans.get(plan_id), await runtime.store.runs.get(plan_id)
    if run is None:
        return await _unrun(runtime, stored)
    if check and not run.settled:
        run = await reconciled(runtime, stored.plan, run)
    return await report_of(runtime, stored.plan, run)


async def job_status(runtime: Runtime, plan_id: str) -> Report:
    """That of its latest resume, which is what its idempotency key stands for."""
    while (run := await runtime.store.runs.get(plan_id)) and run.resumed_by:
        plan_id = run.resumed_by
    return await status(runtime, plan_id)


async def _latest(runtime: Runtime, run_id: str) -> Run:
    while (run := await runtime.store.runs.get(run_id)) and run.resumed_by:
        run_id = run.resumed_by
    assert run is not None
    return run


async def _unrun(runtime: Runtime, stored: StoredPlan) -> SimulationResult:
    plan, status, reason = stored.plan, stored.status, stored.reason
    if status in ("ready_to_execute", "needs_approval") and runtime.clock.now_ms() >= stored.expires_ms:
        error = expired(plan.id)
        status, reason = "refused", Failure(error=error.error, message=error.message, remedy=error.remedy)
    elif status in ("ready_to_execute", "needs_approval"):
        digest = await asyncio.to_thread(steps_hash, plan.intent.sender, plan.intent.steps)
        plan = await with_repeats(runtime.store, plan, digest)
        verdict = runtime.policy.judge(plan, {}, hazards=plan.hazards)
        if plan.hazards != stored.plan.hazards and verdict.status == "needs_approval":
            status, reason = verdict.status, verdict.reason
    return await asyncio.to_thread(simulation_result, plan, status, reason, stored.expires_ms)


async def reconciled(runtime: Runtime, plan: Plan, run: Run) -> Run:
    is_of_stream = run.opening and run.opening.wave_size > 1  # Asking for each would use up the node's rate.
    if (run.phase != "ended" or is_of_stream) and await runtime.store.workers.is_alive(run.worker):
        return run  # Its own worker is at it.
    own = [Progress(plan, run)]
    try:
        async with asyncio.timeout(RECONCILE_SECONDS):
            if not run.attempts or plan.chain_id == await runtime.chain_id():
                await reconcile(runtime, await reread(runtime, own))
    except (NodeUnavailable, TimeoutError):  # What is stored is still the truth as far as it is known.
        await doubt(runtime, *await reread(runtime, own))
    return (await reread(runtime, own))[0].run


async def report_of(runtime: Runtime, plan: Plan, run: Run) -> ExecutionResult:
    network = runtime.config.settings.networks.get(plan.network)
    report = await asyncio.to_thread(execution_result, Progress(plan, run), network.explorer if network else None)
    if run.phase in ("queued", "active") and (cause := await lacks_worker(runtime, plan, run)):
        execution = report.execution.model_copy(update={"warnings": [cause, *report.execution.warnings]})
        report = report.model_copy(update={"execution": execution})
    return await _as_part_of_job(runtime, plan, report)


async def lacks_worker(runtime: Runtime, plan: Plan, run: Run) -> str | None:
    """Why nothing carries the run out, if no process has its keys or those of the run ahead of it."""
    needs, lines, account = {run.id: run.key_ids}, runtime.store.lines, plan.intent.line
    if run.phase == "queued" and not await lines.key_ids(plan.chain_id, account) <= runtime.key_ids:
        line = await lines.movable(account)
        needs |= {each.id: each.key_ids for each in line if each.chain_id == plan.chain_id and not each.has_ended}
    is_waiting = run.phase == "queued" and runtime.clock.now_ms() > run.created_ms + 1_000  # A new one saves the query.
    if is_waiting and (holder := await runtime.store.holds.holder(plan.chain_id, str(plan.intent.sender))):
        needs[holder.id] = frozenset(holder.key_ids.split())
    for run_id, key_ids in needs.items():
        if not key_ids <= runtime.key_ids and not await runtime.store.workers.holding(key_ids, plan.network):
            return f"The run is waiting: no running process has the keys of {run_id}. Start one, or cancel that plan."
    return None


async def _as_part_of_job(runtime: Runtime, plan: Plan, report: ExecutionResult) -> ExecutionResult:
    """A job is a run with its resumes. Advice that looked at one run alone could lead to paying again."""
    latest = await _latest(runtime, report.resumed_by) if report.resumed_by else None
    job_status, update = latest.status if latest else report.status, dict[str, object]()
    if job_status == "failed" and (
        paid_by := await _run_with_completed_steps(runtime, latest.id if latest else plan.id)
    ):
        job_status = "partial_execution"
        standing = f"The steps that {paid_by} completed stand: do not run the intent again."
        update["remedy"] = (report.remedy or "").replace(NOTHING_COMPLETED, standing)
    if latest:
        stopped = f"It stopped at step {report.execution.failed_step}" if report.execution.failed_step else "It stopped"
        update["message"] = f"{stopped}, and was resumed as {report.resumed_by}."
        update["remedy"] = (
            f"Do not send its steps again. Its latest resume is {latest.id}, whose status is {latest.status}."
        )
        steps = [_without_advice(step) for step in report.execution.steps]
        update["execution"] = report.execution.model_copy(update={"steps": steps})
    return report.model_copy(update=update | {"job_status": job_status})


async def _run_with_completed_steps(runtime: Runtime, run_id: str) -> str | None:
    """Among those that the run resumes."""
    plan = (await runtime.store.plans.get(run_id)).plan
    while resumed := plan.resumes:
        plan, run = (await runtime.store.plans.get(resumed)).plan, await runtime.store.runs.get(resumed)
        if run and Progress(plan, run).completed:
            return plan.id
    return None


def _without_advice(step: ExecutedStep) -> ExecutedStep:
    """A failure's first sentence is its cause. Any that follow say what to add or change."""
    return step.model_copy(update={"message": step.message.partition(". ")[0]}) if step.message else step


@contextmanager
def after_admission(run_id: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        if error.error == "OUTCOME_UNKNOWN":
            raise
        raise lost_track(run_id, "is queued and runs", error) from error


def lost_track(run_id: str, state: str, cause: Error) -> Error:
    """It must not read as a failure that is safe to retry."""
    return Error(
        f"{run_id} {state}, but could not be followed: {cause.message}",
        code="OUTCOME_UNKNOWN",
        remedy=f"Do not send its steps again. Ask for the status of {run_id}.",
        plan_id=run_id,
    )


def expired(plan_id: str) -> Refused:
    return Refused(f"{plan_id} has expired.", code="PLAN_EXPIRED", remedy="Nothing was spent. Simulate it again.")
