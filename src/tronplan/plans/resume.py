"""The intent that continues a stopped run: its steps that are proved not done, changed or skipped as asked."""

from collections.abc import Collection, Mapping
from typing import Any

from tronplan.actions.fields import scaled
from tronplan.engine.progress import Progress
from tronplan.errors import InputError, Problem
from tronplan.intent.parse import params_of
from tronplan.model.intent import MILLION
from tronplan.model.results import ExecutionResult
from tronplan.model.run import Run
from tronplan.tron.amounts import TRX_DECIMALS, to_whole

_MAY_BE_PAID = "went through without the expected event and may have moved funds; check the chain, and skip it"
_MAY_BE_BOUGHT = "placed an order that may have been charged and may still arrive; ask the provider, and skip it"
_AMOUNT_FIELDS = ("amount", "amount_sun", "call_value")
_SPELLINGS = (
    {"amount", "amount_sun", "amount_trx", "energy_amount"},
    {"to", "to_address"},
    {"contract_address", "token", "token_address", "contract"},
    {"call_value", "call_value_trx"},
    {"duration_hours", "duration_sec"},
    {"target_address", "target"},
)


def continuation(
    progress: Progress, document: Mapping[str, Any], skip: Collection[int], changes: Mapping[int, Mapping[str, Any]]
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
        entry = document["steps"][number - 1]
        params = _changed(params_of(entry), changes.get(number, {}))
        for name in params.keys() & _AMOUNT_FIELDS:
            try:
                params[name] = _carried_over(params[name], number, progress, new_numbers)
            except InputError as error:
                problems.append(Problem("INVALID_AMOUNT", error.message, number, name))
        steps.append({"action": entry["action"], "params": params} | ({"row": entry["row"]} if "row" in entry else {}))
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
    }
    if intent.max_cost_sun is not None:  # A cap that the user chose holds for the whole job.
        options["max_cost_trx"] = to_whole(max(0, intent.max_cost_sun - progress.spent_sun), TRX_DECIMALS)
    return {"steps": steps, **options}, tuple(kept)


def _changed(params: Mapping[str, Any], change: Mapping[str, Any]) -> dict[str, Any]:
    replaced = {name for spellings in _SPELLINGS if spellings & change.keys() for name in spellings}
    return {name: value for name, value in params.items() if name not in replaced} | dict(change)


def _carried_over(amount: object, number: int, progress: Progress, new_numbers: Mapping[int, int]) -> object:
    """A reference to a finished step becomes its real output; one to a step still to come gets the new number."""
    if isinstance(amount, str) and amount.strip() == "use_previous_output":
        amount = {"from_step": number - 1}
    if not isinstance(amount, Mapping) or not str(amount.get("from_step")).isdecimal():
        return amount
    source = int(amount["from_step"])
    if source in new_numbers:
        return {**amount, "from_step": new_numbers[source]}
    asset = getattr(progress.plan.intent.steps[number - 1], "asset", "")
    if source not in progress.completed or asset not in progress.outputs.get(source, {}):
        raise InputError(f"refers to step {source}, which is skipped or delivered none of its token; change or skip it")
    share = progress.outputs[source][asset] * scaled(MILLION // 100, 1, MILLION)(amount.get("percent", 100)) // MILLION
    token = progress.plan.tokens[asset]
    return str(share) if token.decimals is None else token.text(share)


def _problem(number: int, message: str) -> Problem:
    return Problem("VALIDATION_ERROR", message, number)


def as_part_of_job(report: ExecutionResult, latest: Run | None) -> ExecutionResult:
    """Once a run has been resumed, to follow its advice would be to pay again."""
    if latest is None:
        return report.model_copy(update={"job_status": report.status})
    remedy = f"Do not send its steps again. Its latest resume is {latest.id}, whose status is {latest.status}."
    stopped = f"It stopped at step {report.execution.failed_step}" if report.execution.failed_step else "It stopped"
    update = {
        "job_status": latest.status,
        "remedy": remedy,
        "message": f"{stopped}, and was resumed as {report.resumed_by}.",
    }
    return report.model_copy(update=update)
