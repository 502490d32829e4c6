"""Plans the rest of a stopped run: its steps that are proved not done, changed or skipped as asked."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tronplan.actions.amounts import read_share, share_of_output
from tronplan.engine.checks import STALE_AFTER_MS
from tronplan.engine.progress import Progress
from tronplan.errors import InputError, Problem, Refused
from tronplan.intent.tidy import with_params
from tronplan.keys.keyring import Keyring
from tronplan.model.clock import expiry_text
from tronplan.model.names import Names
from tronplan.model.plan import Plan
from tronplan.model.run import Run
from tronplan.plans import contacts, creation
from tronplan.plans.status import Report, job_status, reconciled, report_of
from tronplan.runtime.runtime import Runtime
from tronplan.tron.amounts import TRX_DECIMALS, to_whole

FINALITY_SECONDS = 120

_MAY_BE_PAID = "went through without the expected event and may have moved funds; check the chain, and skip it"
_MAY_BE_BOUGHT = "placed an order that may have been charged and may still arrive; ask the provider, and skip it"


class NotSettled(Refused):
    retryable = True

    def __init__(self, run: Run) -> None:
        is_unknown = run.status == "outcome_unknown"
        state = "has not stopped" if run.phase != "ended" else "has transactions that are not solidified yet"
        super().__init__(
            f"{run.id} {'sent a transaction whose fate is not proved yet' if is_unknown else state}.",
            code="OUTCOME_UNKNOWN" if is_unknown else "RUN_NOT_SETTLED",
            remedy="Do not send its steps in another plan. Check its status in a minute, and resume it then.",
            plan_id=run.id,
        )


async def prepare(
    runtime: Runtime,
    plan_id: str,
    *,
    skip: Collection[int] = (),
    changes: Mapping[int, Mapping[str, Any]] | None = None,
    max_cost_trx: float | str | None = None,
    finality_seconds: float = FINALITY_SECONDS,
) -> Report:
    """Plan the rest of a stopped run. If it has been resumed already, the answer is its latest resume instead."""
    store = runtime.store
    plan, run = (await store.plans.get(plan_id)).plan, await store.runs.get(plan_id)
    if run is None or run.withdrawn:  # A withdrawn plan passed no check for duplicates, and its twin may have run.
        raise InputError(f"{plan_id} has not been executed, so there is nothing to resume.")
    if run.resumed_by and (skip or changes):
        message = f"{plan_id} has been resumed already, as {run.resumed_by}; resume that one to change more."
        raise Refused(message, code="DUPLICATE_INTENT", plan_id=run.resumed_by)
    if run.resumed_by or run.status == "all_steps_completed":
        return await job_status(runtime, plan_id)
    if plan.chain_id != await runtime.chain_id(fresh=True):
        raise Refused(f"{plan_id} ran on {plan.network}, and this node is on another chain.", code="PLAN_EXPIRED")
    run = await _settled(runtime, plan, run, finality_seconds)
    if run.status == "all_steps_completed":
        return await report_of(runtime, plan, run)
    progress, written = Progress(plan, run), await store.plans.document(plan_id)
    document, numbers = _continuation(progress, written, skip, changes or {}, runtime.names, runtime.wallets)
    if max_cost_trx is not None:
        document["max_cost_trx"] = max_cost_trx
    named = runtime.wallets.by_name.get(written.get("from") or "")  # Format 1 stored no key with the plan.
    key = plan.intent.key or (named.key if named and named.address == plan.intent.sender else None)
    if unclear := contacts.changed(plan.intent.contacts, runtime.names, within=changes or {}):
        raise InputError(f"The contact {unclear[0]} has changed since {plan_id} was made, so give the address itself.")
    try:
        intent = await creation.parse(runtime, document, key=key, contacts=plan.intent.contacts)
    except InputError as error:
        raise _by_old_numbers(error, numbers) from None
    has_skipped = plan.has_skipped or bool(set(skip) - progress.completed)
    return await creation.simulate(
        runtime, document, intent, resumes=plan_id, resumed_steps=numbers, has_skipped=has_skipped
    )


async def _settled(runtime: Runtime, plan: Plan, run: Run, seconds: float) -> Run:
    """A fork could still turn a failure into a payment, or undo one, so a resume waits for finality."""
    until = runtime.clock.monotonic_seconds() + seconds
    while not run.settled:
        run = await reconciled(runtime, plan, await runtime.store.runs.get(plan.id, run) or run)
        if (progress := Progress(plan, run)).held and run.phase == "parked":
            message = (
                f"{run.id} has exported transactions that others can send until {expiry_text(progress.valid_until_ms)}."
            )
            remedy = "Do not send its steps in another plan. Resume it once they have expired."
            raise Refused(message, code="OUTCOME_UNKNOWN", remedy=remedy, plan_id=run.id)
        if run.status == "awaiting_signatures":
            remedy = f"Have it signed, starting with `tronplan signatures export {run.id}`, or cancel it first."
            raise Refused(f"{run.id} waits for signatures.", code="RUN_NOT_SETTLED", remedy=remedy, plan_id=run.id)
        is_going = (
            run.phase != "ended"
            and not (run.stop or run.cancelled)
            and runtime.clock.now_ms() - run.touched_ms < STALE_AFTER_MS
        )
        if not run.settled and (
            is_going or run.status == "outcome_unknown" or runtime.clock.monotonic_seconds() > until
        ):
            raise NotSettled(run)
        await asyncio.sleep(0 if run.settled else 4 * runtime.poll_seconds)
    return run


def _continuation(
    progress: Progress,
    document: Mapping[str, Any],
    skip: Collection[int],
    changes: Mapping[int, Mapping[str, Any]],
    names: Names,
    wallets: Keyring,
) -> tuple[dict[str, Any], tuple[int, ...]]:
    """The new intent, and the number that each of its steps had. `skip` and `changes` use the old numbers."""
    plan, count = progress.plan, len(progress.plan.intent.steps)
    problems = [_problem(n, f"the run has steps 1 to {count:,}") for n in {*skip, *changes} if not 1 <= n <= count]
    problems += [_problem(n, "is done, so it cannot be changed") for n in changes if n in progress.completed]
    kept = [n for n in range(1, count + 1) if n not in progress.completed and n not in skip]
    problems += [
        _problem(n, _MAY_BE_PAID if progress.latest(n) else _MAY_BE_BOUGHT) for n in kept if progress.may_be_done(n)
    ]
    new_numbers = {old: new for new, old in enumerate(kept, 1)}
    steps = []
    for number in kept:
        entry = with_params(document["steps"][number - 1])
        request = plan.intent.steps[number - 1].request
        fields, change = request.spellings(), request.respelt(changes.get(number, {}))
        replaced = {fields[name] for name in change if name in fields}
        params = {name: value for name, value in entry["params"].items() if fields.get(name) not in replaced}
        params |= change
        for name in [each for each in params if fields.get(each) == "amount" or each == "parameters"]:
            carry = partial(_carried_over, number, name == "parameters", progress, new_numbers, names)
            try:
                params[name] = _each_share(params[name], carry)
            except InputError as error:
                problems.append(Problem("INVALID_AMOUNT", error.message, number, name))
        sender = plan.intent.steps[number - 1].sender
        if "from" in entry and not (
            sender and (named := wallets.named(str(entry["from"]))) and named.address == sender
        ):
            entry = {**entry, "from": str(sender or plan.intent.sender)}  # That name is another account's by now.
        steps.append({**entry, "params": params})
    if problems:
        raise InputError.of(sorted(problems, key=lambda problem: problem.step or 0))
    if not steps:
        raise InputError(f"{plan.id} has no step left to do.", remedy="Nothing was spent.")
    intent = plan.intent
    options: dict[str, Any] = {
        "from": str(intent.sender),
        "resource_strategy": intent.resource_strategy,
        "max_in_flight": intent.max_in_flight,
        "confirmation": intent.confirmation,
        "on_failure": intent.on_failure,
    }
    if intent.max_cost_sun is not None:  # A cap that the user chose holds for the whole job.
        options["max_cost_trx"] = to_whole(max(0, intent.max_cost_sun - progress.spent_sun), TRX_DECIMALS)
    return {"steps": steps, **options}, tuple(kept)


def _by_old_numbers(error: InputError, numbers: Sequence[int]) -> InputError:
    """A mistake is named by the number under which the change was asked for."""
    problems = [replace(each, step=numbers[each.step - 1]) if each.step else each for each in error.problems]
    return InputError.of(problems) if problems else error


def _each_share(value: object, carry: Callable[[object], object]) -> object:
    """A call's parameters may hold one at any depth."""
    if isinstance(value, list | tuple):
        return [_each_share(item, carry) for item in value]
    if isinstance(value, Mapping) and "value" in value:
        return (
            value
            if str(value.get("type")).startswith("string")
            else {**value, "value": _each_share(value["value"], carry)}
        )
    return carry(value)


def _carried_over(
    number: int, is_argument: bool, progress: Progress, new_numbers: Mapping[int, int], names: Names, amount: object
) -> object:
    """A reference to a finished step becomes its real output; one to a step still to come gets the new number."""
    steps, written = progress.plan.intent.steps, dict(amount) if isinstance(amount, Mapping) else {}
    approvals = {n for n, step in enumerate(steps[:number], 1) if step.grantee} if "_output" in str(amount) else ()
    if (share := read_share({k: v for k, v in written.items() if k != "token"} or amount, number, approvals)) is None:
        return amount
    if (source := share.from_step) in new_numbers:
        return {**written, "from_step": new_numbers[source]}
    asset = names.asset(written["token"]) if "token" in written else None if is_argument else steps[number - 1].asset
    if (
        source not in progress.completed
        or not (delivered := progress.outputs.get(source))
        or asset not in (None, *delivered)
    ):
        raise InputError(f"refers to step {source}, which is skipped or delivered none of its token; change or skip it")
    asset, units = share_of_output(share, asset, progress.outputs, names)
    token = progress.plan.tokens[asset]
    return str(units) if token.decimals is None or is_argument else token.text(units)


def _problem(number: int, message: str) -> Problem:
    return Problem("VALIDATION_ERROR", message, number)
