"""The tools for whole plans. None can approve one."""

from collections.abc import Mapping
from typing import Any, get_args

from tronplan.actions.fields import Fields, boolean, integer, one_of, scaled, text
from tronplan.errors import InputError
from tronplan.intent.limits import MAX_STEPS
from tronplan.intent.parse import idempotency_key
from tronplan.intent.schema import intent_schema
from tronplan.mcp.paging import MAX_PAGE_STEPS, PAGE_STEPS, PLAN_RESULTS, PagedSimulation, paged
from tronplan.mcp.tool import Call, Tool, arguments_schema, undescribed
from tronplan.model.plan import PlanStatus
from tronplan.model.results import ExecutionResult, PlanList, Result, RunStatus
from tronplan.plans.status import Report

MAX_LISTED = 100

_STATUSES = (*get_args(PlanStatus), *get_args(RunStatus), "expired")
_PLAN_ID = {"plan_id": {"type": "string"}}
_INTENT = intent_schema()
_STEP_NUMBER = integer(1, MAX_STEPS)


async def submit(call: Call, document: Mapping[str, Any]) -> Result:
    """Simulate an intent and, if it says so, run it."""
    plans = call.service.plans
    report = await (plans.execute if document.get("auto_execute") is True else plans.prepare)(document)
    return paged(await _followed(call, report))


async def _followed(call: Call, report: Report, seconds: float | None = None) -> Report:
    async def tell(progress: ExecutionResult) -> None:
        run = progress.execution
        call.report_progress(
            f"{progress.plan_id} is {run.status}: {run.completed_steps} of {run.step_count} steps done"
        )

    timeout = call.seconds_left if seconds is None else min(seconds, call.seconds_left)
    return await call.service.plans.wait(report, timeout=timeout, on_progress=tell) if timeout else report


def _plan_id(fields: Fields) -> str:
    return fields.required(text(200), "plan_id") or ""


async def _execute(call: Call) -> Result:
    if "plan_id" in call.arguments:
        raise InputError("execute_intent makes a new plan, and takes no plan_id.", remedy="Call confirm_intent.")
    return await submit(call, call.arguments)


async def _simulate(call: Call) -> Result:
    return paged(await call.service.plans.simulate(call.arguments))


async def _confirm(call: Call) -> Result:
    with call.fields() as fields:
        plan_id = _plan_id(fields)
        again = fields.optional(boolean, "again") or False
        key = fields.optional(idempotency_key, "idempotency_key")
        wait = fields.optional(boolean, "wait") is not False
    report = await call.service.plans.start(plan_id, again=again, idempotency_key=key)
    return paged(await _followed(call, report) if wait else report)


async def _get(call: Call) -> Result:
    with call.fields() as fields:
        plan_id = _plan_id(fields)
        wait = fields.optional(boolean, "wait")
        milliseconds = fields.optional(scaled(1_000, 0, 3_600_000), "timeout_sec", "timeout_seconds", "wait_seconds")
        offset = fields.optional(integer(0, 10**6), "offset") or 0
        limit = fields.optional(integer(1, MAX_PAGE_STEPS), "limit") or PAGE_STEPS
    report = await call.service.plans.status(plan_id)
    if wait or (wait is None and milliseconds):
        report = await _followed(call, report, None if milliseconds is None else milliseconds / 1_000)
    return paged(report, offset, limit)


async def _list(call: Call) -> Result:
    with call.fields() as fields:
        status = fields.optional(one_of(*_STATUSES), "status")
        limit = fields.optional(integer(1, MAX_LISTED), "limit") or 20
        offset = fields.optional(integer(0, 10**9), "offset") or 0
    return await call.service.plans.summaries(status, limit, offset)


async def _resume(call: Call) -> Result:
    with call.fields() as fields:
        plan_id = _plan_id(fields)
        skip = fields.optional(_step_numbers, "skip") or []
        changes = fields.optional(_changes, "changes")
        max_cost_trx = fields.optional(lambda value: value, "max_cost_trx")  # The new intent's parser checks it.
        auto_execute = fields.optional(boolean, "auto_execute")
        dry_run = fields.optional(boolean, "dry_run")
    plans = call.service.plans
    report = await plans.prepare_resume(
        plan_id, skip=skip, changes=changes, max_cost_trx=max_cost_trx, finality_seconds=call.seconds_left
    )
    if auto_execute and not dry_run and not isinstance(report, ExecutionResult):
        report = await plans.start(report.plan_id)
    return paged(await _followed(call, report))


def _step_numbers(value: object) -> list[int]:
    if not isinstance(value, list):
        raise InputError("must be a list of step numbers, such as [2, 5]")
    return [_STEP_NUMBER(number) for number in value]


def _changes(value: object) -> dict[int, dict[str, Any]]:
    if not isinstance(value, dict) or not all(isinstance(params, dict) for params in value.values()):
        raise InputError('must map step numbers to parameters, such as {"2": {"amount": "5 USDT"}}')
    return {_STEP_NUMBER(number): params for number, params in value.items()}


async def _cancel(call: Call) -> Result:
    with call.fields() as fields:
        plan_id = _plan_id(fields)
    return paged(await _followed(call, await call.service.plans.cancel(plan_id)))


def _simulation_schema() -> dict[str, Any]:
    properties = {k: v for k, v in _INTENT["properties"].items() if k not in ("auto_execute", "dry_run")}
    plain = ("to", "memo", "reference", "fee_limit_sun", "again", "idempotency_key", "confirmation", "max_in_flight")
    return _INTENT | {"properties": undescribed(properties, plain)}


TOOLS = (
    Tool(
        name="execute_intent",
        title="Plan and execute several steps",
        description="Use for two or more operations, or for steps that depend on each other (swap, then send the "
        "proceeds with amount use_previous_output). Use a single-action tool if you must decide between steps. "
        "Simulates each step on the state that the earlier ones leave, and prices one energy order for all. Returns "
        "the simulation and a plan_id, and spends nothing until confirm_intent, unless auto_execute is true. "
        "Set idempotency_key to make a retry safe.",
        input_schema=undescribed(_INTENT, ["to", "fee_limit_sun"]),
        results=PLAN_RESULTS,
        run=_execute,
        access="spending",
        effect="spends",
    ),
    Tool(
        name="simulate_intent",
        title="Simulate several steps",
        description="Use to see what steps would do and cost, or why they would fail. Never spends. Gives each step's "
        "energy, bandwidth, cost and balance changes, the policy's verdict, and a plan_id for confirm_intent. "
        "`from` may be any address.",
        input_schema=_simulation_schema(),
        results=(PagedSimulation,),
        run=_simulate,
        access="operator",
        effect="reads",
    ),
    Tool(
        name="confirm_intent",
        title="Execute a simulated plan",
        description="Use once the user agrees to a plan that is ready_to_execute. Spends funds. A plan runs once, so "
        "calling again only reports that run. Waits up to 45 s; if it is still queued or running, call get_intent. "
        "It cannot approve a plan that needs_approval: only a person can.",
        input_schema=arguments_schema(
            _PLAN_ID
            | {name: _INTENT["properties"][name] for name in ("again", "idempotency_key")}
            | {"wait": {"type": "boolean", "description": "Default true; false returns once it is queued"}},
            ["plan_id"],
        ),
        results=PLAN_RESULTS,
        run=_confirm,
        access="spending",
        effect="spends",
        idempotent=True,
    ),
    Tool(
        name="get_intent",
        title="Follow a plan",
        description="Use to see a plan's simulation or how its run stands, to wait for its end, or to page through a "
        "long one. After a timeout or outcome_unknown, use this and never send the steps again.",
        input_schema=arguments_schema(
            _PLAN_ID
            | {
                "wait": {"type": "boolean", "description": "Wait up to 45 s for the run to end"},
                "timeout_sec": {"type": "number", "description": "Wait, but no longer than this"},
                "offset": {"type": "integer", "minimum": 0, "description": "Steps to pass over"},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_PAGE_STEPS},
            },
            ["plan_id"],
        ),
        results=PLAN_RESULTS,
        run=_get,
        access="operator",
        effect="reads",
    ),
    Tool(
        name="list_intents",
        title="List plans",
        description="Use to find a plan whose id you lost, or those that wait for approval. Newest first.",
        input_schema=arguments_schema(
            {
                "status": {"enum": list(_STATUSES)},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LISTED},
                "offset": {"type": "integer", "minimum": 0},
            }
        ),
        results=(PlanList,),
        run=_list,
        access="operator",
        effect="reads",
    ),
    Tool(
        name="resume_intent",
        title="Continue a stopped run",
        description="Use after partial_execution, failed or cancelled, in place of sending the intent again. Plans "
        "only the steps that are proved not done, and returns a simulation with a new plan_id for confirm_intent. "
        "RUN_NOT_SETTLED means that the chain is not final yet: call again in a minute.",
        input_schema=arguments_schema(
            _PLAN_ID
            | {
                "skip": {"type": "array", "items": {"type": "integer"}, "description": "Step numbers to leave out"},
                "changes": {
                    "type": "object",
                    "additionalProperties": {"type": "object"},
                    "description": 'New params by step number: {"2": {"amount": "5 USDT"}}',
                },
            }
            | {name: _INTENT["properties"][name] for name in ("max_cost_trx", "auto_execute", "dry_run")},
            ["plan_id"],
        ),
        results=PLAN_RESULTS,
        run=_resume,
        access="spending",
        effect="spends",
        idempotent=True,
    ),
    Tool(
        name="cancel_intent",
        title="Cancel a plan",
        description="Use to stop a run between steps, or to withdraw a plan that has not started. Completed steps "
        "stand, and a transaction already sent is followed to its end.",
        input_schema=arguments_schema(_PLAN_ID, ["plan_id"]),
        results=PLAN_RESULTS,
        run=_cancel,
        access="spending",
        effect="withdraws",
        idempotent=True,
    ),
)
