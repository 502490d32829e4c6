"""All that can be done with a plan."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import TypeAdapter

from tronplan.errors import InputError, Problem
from tronplan.intent import merx
from tronplan.intent.limits import MAX_STEPS
from tronplan.intent.parse import MAX_KEY_LENGTH, IntentRequest, tidy_intent
from tronplan.intent.parse import idempotency_key as read_key
from tronplan.model.intent import Intent
from tronplan.model.plan import PlanStatus
from tronplan.model.request import HIDDEN, Read, Reading, ReadWith, Request, Spelt, integer, text
from tronplan.model.results import ExecutionResult, PlanList, RunStatus, SimulationResult
from tronplan.operations.arguments import Offset, PlanRequest, TimeoutMs, record_id
from tronplan.operations.operation import Caller, operation
from tronplan.operations.paging import MAX_PAGE_STEPS, PAGE_STEPS, paged
from tronplan.operations.reads import heading
from tronplan.operations.seen import require_plan_as_seen
from tronplan.operations.service import Service
from tronplan.plans import creation, lookup, resume
from tronplan.plans.admission import admit
from tronplan.plans.duplicates import run_with_key
from tronplan.plans.payouts import Payouts, payouts
from tronplan.plans.status import Report, after_admission, job_status, status
from tronplan.plans.waiting import wait
from tronplan.store import listings

MAX_LISTED, MAX_LISTED_LOCALLY = 100, 10_000

_OBVIOUS = ("to", "reference", "label", "contract_address", "target_address", "from_token")
_OPTIONS = (*merx.OPTIONS, "confirmation", "max_in_flight", "on_failure")
_step_number = integer(1, MAX_STEPS)


class SimulationRequest(IntentRequest):
    auto_execute: Annotated[bool, HIDDEN] = False
    dry_run: Annotated[bool, HIDDEN] = False


@operation("Plan and execute several steps", "spending", "spends", document=IntentRequest, undescribed=_OBVIOUS)
async def execute_intent(service: Service, document: object, caller: Caller, **options: Any) -> Report:
    """Use for one or more payments, swaps, approvals or contract calls, also if they depend on each other (swap, then
    send the proceeds). A swap from a token needs an approve step for "router" before it. Simulates each step on the
    state that the earlier ones leave, and prices one energy order for all. Returns the simulation and a plan_id, and
    spends nothing until confirm_intent, unless auto_execute is true. Set idempotency_key to make a retry safe."""
    if not caller.is_local and isinstance(document, Mapping) and "plan_id" in document:
        raise InputError("execute_intent makes a new plan, and takes no plan_id.", remedy="Call confirm_intent.")
    return await submit(service, document, caller, **options)


@operation("Simulate several steps", "operator", document=SimulationRequest, undescribed=(*_OBVIOUS, "memo", *_OPTIONS))
async def simulate_intent(
    service: Service, document: object, caller: Caller, problems: Sequence[Problem] = (), **options: Any
) -> SimulationResult:
    """Use to see what steps would do and cost, or why they would fail. Never spends. Gives each step's energy,
    bandwidth, cost and balance changes, the policy's verdict, and a plan_id for confirm_intent. `from` may be any
    address."""
    document = await asyncio.to_thread(tidy_intent, document)
    intent = await creation.parse(service.runtime, document, problems)
    return paged(await creation.simulate(service.runtime, document, intent, **options), caller)


class ConfirmRequest(PlanRequest):
    again: Annotated[bool, "Really repeat steps that ran in the last 10 minutes"] = False
    idempotency_key: Annotated[str | None, Read(read_key), "A retry with it reports the first run"] = None
    wait: Annotated[bool, "Default true; false returns once it is queued"] = True


@operation("Execute a simulated plan", "spending", "spends", idempotent=True)
async def confirm_intent(service: Service, request: ConfirmRequest, caller: Caller) -> Report:
    """Use once the user agrees to a plan that is ready_to_execute. Spends funds. A plan runs once, so calling again
    only reports that run. Waits up to 45 s; if it is still queued or running, call get_intent. It cannot approve a
    plan that needs_approval: only a person can."""
    report = await _start(service, request.plan_id, again=request.again, idempotency_key=request.idempotency_key)
    return paged(await _followed(service, report, caller) if request.wait else report, caller)


class ApprovalRequest(PlanRequest):
    repeats_seen: Annotated[str | None, text(100)] = None  # The `repeats_digest` of the plan as it was shown.


@operation("Approve and start a plan", "person", "spends")
async def approve_plan(service: Service, request: ApprovalRequest, caller: Caller, seen: str | None = None) -> Report:
    report = await _start(service, request.plan_id, approved=True, repeats_seen=request.repeats_seen)
    if report.status == "cancelled" and (run := await service.runtime.store.runs.get(request.plan_id)):
        require_plan_as_seen(run, seen if run.withdrawn else None)
    return report


class StatusRequest(Request):
    plan_id: Annotated[str | None, record_id(4 * MAX_KEY_LENGTH)] = None
    idempotency_key: Annotated[str | None, Read(read_key), "In place of plan_id"] = None
    wait: Annotated[bool | None, "Wait up to 45 s for the run to end"] = None
    timeout_ms: Annotated[
        TimeoutMs, Spelt("timeout_sec", "timeout_seconds", "wait_seconds"), "Wait, but no longer than this"
    ] = None
    offset: Annotated[int, integer(0, 10**6), "Steps to pass over"] = 0
    limit: Annotated[int, integer(1, MAX_PAGE_STEPS), f"At most {MAX_PAGE_STEPS}"] = PAGE_STEPS

    def check(self, reading: Reading[Any]) -> None:
        if reading.has("plan_id") == reading.has("idempotency_key"):
            both = "give only one of plan_id and idempotency_key"
            reading.note("plan_id", both if reading.has("plan_id") else "is required")


@operation("Follow a plan", "operator")
async def get_intent(service: Service, request: StatusRequest, caller: Caller) -> Report:
    """Use to see a plan's simulation or how its run stands, to wait for its end, or to page through a long one. After
    a timeout or outcome_unknown, use this and never send the steps again."""
    report = await lookup.find(service.runtime, request.plan_id, request.idempotency_key)
    if request.wait or (request.wait is None and request.timeout_ms):
        report = await _followed(service, report, caller, request.timeout_ms)
    return paged(report, caller, request.offset, request.limit)


@operation("Show which of a plan's payments are paid", "local")
async def get_payouts(service: Service, request: PlanRequest, caller: Caller) -> Payouts:
    return await payouts(service.runtime, request.plan_id)


def _list_limit(value: object, reading: Reading[Any]) -> Any:
    return integer(1, MAX_LISTED_LOCALLY if reading.context.caller.is_local else MAX_LISTED)(value)


class PlanListRequest(Request):
    status: Literal[PlanStatus, RunStatus, "expired"] | None = None
    limit: Annotated[int, ReadWith(_list_limit, "integer"), f"At most {MAX_LISTED}"] = 20
    offset: Offset = 0


@operation("List plans", "operator")
async def list_intents(service: Service, request: PlanListRequest, caller: Caller) -> PlanList:
    """Use to find a plan whose id you lost, or those that wait for approval. Newest first."""
    runtime = service.runtime
    found = await listings.summaries(runtime.store.database, runtime.network_name, **dict(request))
    return PlanList(**heading(runtime), plans=found)


def _step_numbers(value: object) -> list[int]:
    if isinstance(value, str | Mapping) or not isinstance(value, Collection):
        raise InputError("must be a list of step numbers, such as [2, 5]")
    return [_step_number(number) for number in value]


def _changes(value: object) -> dict[int, Mapping[str, Any]]:
    if not isinstance(value, Mapping) or not all(isinstance(params, Mapping) for params in value.values()):
        raise InputError('must map step numbers to parameters, such as {"2": {"amount": "5 USDT"}}')
    return {_step_number(number): params for number, params in value.items()}


class ResumeRequest(PlanRequest):
    skip: Annotated[
        list[int], Read(_step_numbers, TypeAdapter(list[int]).json_schema), "Step numbers to leave out"
    ] = []
    changes: Annotated[
        dict[int, Any], Read(_changes, "object"), 'New params by step number, as JSON: {"2": {"amount": "5 USDT"}}'
    ] = {}
    # The new intent's parser checks it.
    max_cost_trx: Annotated[str | float | None, Read(lambda value: value, "number"), "Cap on rent plus burn"] = None
    auto_execute: Annotated[bool, "Execute at once if simulation and policy allow"] = False
    dry_run: Annotated[bool, "Only simulate; wins over auto_execute"] = False


@operation("Continue a stopped run", "spending", "spends", idempotent=True)
async def resume_intent(service: Service, request: ResumeRequest, caller: Caller, seen: str | None = None) -> Report:
    """Use after partial_execution, failed or cancelled, in place of sending the intent again. Plans only the steps
    that are proved not done, and returns a simulation with a new plan_id for confirm_intent. RUN_NOT_SETTLED means
    that the chain is not final yet: call again in a minute."""
    if seen:  # A resume only plans. Its admission checks again, atomically, that no other has started.
        require_plan_as_seen(await service.runtime.store.runs.get(request.plan_id), seen)
    report = await resume.prepare(
        service.runtime,
        request.plan_id,
        skip=request.skip,
        changes=request.changes,
        max_cost_trx=request.max_cost_trx,
        finality_seconds=resume.FINALITY_SECONDS if caller.is_local else caller.seconds_left(),
    )
    if request.auto_execute and not request.dry_run and not isinstance(report, ExecutionResult):
        report = await _start(service, report.plan_id)
    return paged(await _followed(service, report, caller), caller)


@operation("Cancel a plan", "spending", "withdraws", idempotent=True)
async def cancel_intent(service: Service, request: PlanRequest, caller: Caller, seen: str | None = None) -> Report:
    """Use to stop a run between steps, or to withdraw a plan that has not started. Completed steps stand, and a
    transaction already sent is followed to its end."""
    store = service.runtime.store
    plan = (await store.plans.get(request.plan_id)).plan
    if seen in (None, "unrun"):
        await store.admission.cancel_unrun(plan, rejected=caller.role == "person")
    if seen in (None, "going"):
        await store.runs.cancel(plan.id)
    if seen:
        run = await store.runs.get(plan.id)
        if not (run and (run.withdrawn if seen == "unrun" else run.cancelled)):
            require_plan_as_seen(run, seen)
    return paged(await _followed(service, await status(service.runtime, request.plan_id), caller), caller)


async def submit(
    service: Service,
    document: object,
    caller: Caller,
    *,
    start: bool | None = None,
    problems: Sequence[Problem] = (),
    warnings: Sequence[str] = (),
) -> Report:
    """Simulates an intent, unless its idempotency key has a run: then that is the answer.

    `start` overrides its auto_execute. `problems` and `warnings` are those of the table that it came from.
    """
    runtime, document = service.runtime, await asyncio.to_thread(tidy_intent, document)
    intent = await creation.parse(runtime, document, problems)
    if run_id := await run_with_key(runtime, intent):
        return await answer(service, await job_status(runtime, run_id), caller)
    starts = (intent.auto_execute if start is None else start) and not intent.dry_run
    is_busy = starts and await runtime.store.lines.is_busy(runtime.cache.chain_id, str(intent.sender))
    options: dict[str, Any] = {"warnings": warnings, "is_busy": is_busy}
    options["may_be_retry"] = may_be_retry(intent, caller, starts=starts)
    return await answer(service, await creation.simulate(runtime, document, intent, **options), caller, starts=starts)


def may_be_retry(intent: Intent, caller: Caller, *, starts: bool) -> bool:
    """A person who asks again wants new figures."""
    return starts or not (caller.is_local or intent.dry_run)


async def answer(service: Service, report: Report, caller: Caller, *, starts: bool = False) -> Report:
    """As far as the caller waits for it. A plan that `starts` was simulated just now."""
    if starts:
        report = await _start(service, report.plan_id, is_new=True)
    return paged(await _followed(service, report, caller), caller)


async def _start(service: Service, plan_id: str, **options: Any) -> Report:
    """Queues the plan's one run, or reports it if there is one. `options` are those of `admit`."""
    runtime = service.runtime
    stored = await runtime.store.plans.get(plan_id)
    if await runtime.store.runs.get(plan_id):
        return await status(runtime, plan_id)
    if runtime.wallets.queue_key_id(stored.plan.intent) in runtime.key_ids and not stored.plan.failure:
        await service.worker.listen()  # If DBOS cannot start, nothing must be left queued.
    if not isinstance(run_id := await admit(runtime, stored, **options), str):
        return run_id
    if runtime.engine != "lasting":  # A server would remember each payment for ever.
        service.started_run_ids.add(run_id)
    service.worker.enqueue(run_id, stored.plan)
    with after_admission(run_id):
        return await (status(runtime, run_id, check=False) if run_id == plan_id else job_status(runtime, run_id))


async def _followed(service: Service, report: Report, caller: Caller, at_most_ms: int | None = None) -> Report:
    async def tell(progress: ExecutionResult) -> None:
        run = progress.execution
        done = f"{run.completed_steps} of {run.step_count} steps done"
        if caller.report_progress:
            caller.report_progress(f"{progress.plan_id} is {run.status}: {done}")

    seconds, on_progress = caller.seconds_left(at_most_ms), tell if caller.report_progress else None
    return await wait(service.runtime, report, timeout=seconds, on_progress=on_progress) if seconds else report


async def finish_started_runs(service: Service) -> None:
    """Before closing: waits for the runs that were started here, unless a lasting worker will finish them."""
    runtime, holding = service.runtime, service.runtime.store.workers.holding
    for plan_id in list(service.started_run_ids) if runtime.key_ids else ():
        with after_admission(plan_id):
            run = await runtime.store.runs.get(plan_id)
            if run and run.phase != "ended" and not await holding(run.key_ids, runtime.network_name, lasting=True):
                await wait(runtime, await status(runtime, plan_id, check=False))
