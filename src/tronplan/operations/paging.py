"""Answers as an agent gets them: long plans and errors cut short, and providers' words marked as data."""

import re
from typing import Any, TypeVar, cast

from tronplan.errors import Error
from tronplan.model.results import ExecutedStep, ExecutionResult, Omissible, Result, SimulatedStep, SimulationResult
from tronplan.operations.operation import Caller
from tronplan.plans.status import Report
from tronplan.tron.text import quoted

PAGE_STEPS = 20
MAX_PAGE_STEPS = 100
MAX_FAILURES_SHOWN = 20
MAX_PROBLEMS_SHOWN = 50
MAX_TEXT_LENGTH = 1_000

R = TypeVar("R", bound=Report)

_CHOSEN_BY_PROVIDERS = ("provider_order_id", "filled_by", "provider")
_PLAIN = re.compile(r"[A-Za-z0-9_.:-]{1,66}")
_LISTS = ("steps", "orders", "preparations", "approvals", "balance_changes", "warnings", "hazards")


class Mistake(Result):
    error: str
    message: str
    step: Omissible[int] = None
    field: Omissible[str] = None
    row: Omissible[int] = None


class ToolError(Result):
    """What a call with isError holds."""

    error: str
    message: str
    remedy: str
    retryable: bool
    problems: Omissible[list[Mistake]] = None
    plan_id: Omissible[str] = None


class PageInfo(Result):
    offset: int
    limit: int
    next_offset: int | None
    totals: dict[str, int]  # The whole length of each list that is cut.
    note: str


class PagedSimulation(SimulationResult):
    page: Omissible[PageInfo] = None


class PagedExecution(ExecutionResult):
    page: Omissible[PageInfo] = None


PAGED: dict[type, type] = {SimulationResult: PagedSimulation, ExecutionResult: PagedExecution}


def paged(report: R, caller: Caller, offset: int = 0, limit: int = PAGE_STEPS) -> R:
    """Totals stay whole, and failed steps are on every page."""
    if caller.is_local:
        return report
    body = report.execution if isinstance(report, ExecutionResult) else report.simulation
    lists: dict[str, list[Any]] = {name: getattr(body, name, []) for name in _LISTS}
    lists["left_out"] = report.left_out or []
    lists["balance_changes"] = sorted(lists["balance_changes"], key=lambda change: change.address != report.from_)
    totals = {name: len(items) for name, items in lists.items() if len(items) > limit or (offset and name == "steps")}
    shown = {name: lists[name][offset : offset + limit] for name in totals}
    failed = [step for step in body.steps if step.error][:MAX_FAILURES_SHOWN]
    steps = {step.step: step for step in (*shown.get("steps", body.steps), *failed)}
    shown["steps"] = [_shortened(steps[number]) for number in sorted(steps)]
    fields = dict(report) | {"page": _page(report, totals, offset, limit) if totals else None}
    fields["left_out"] = shown.pop("left_out", report.left_out)
    name = "execution" if isinstance(report, ExecutionResult) else "simulation"
    return cast(R, PAGED[type(report)](**fields | {name: body.model_copy(update=shown)}))


def abridged(error: Error) -> dict[str, Any]:
    """One slip in a long intent is often repeated in every step."""
    document, left_out = error.as_json(), len(error.problems) - MAX_PROBLEMS_SHOWN
    if left_out <= 0:
        return document
    lines = [*map(str, error.problems[:MAX_PROBLEMS_SHOWN]), f"and {left_out:,} more mistakes"]
    return document | {"message": "\n".join(lines), "problems": document["problems"][:MAX_PROBLEMS_SHOWN]}


def fault(name: str) -> Error:
    """What the caller is told of an exception that was not expected."""
    return Error(
        f"{name} failed through a fault in tronplan; the server's log has the cause.",
        remedy="If the call could spend, its run may have begun: look at list_intents before you repeat it.",
    )


def fence_names(value: Any, field: str = "") -> Any:
    """A provider chooses its ids and sellers' names. One that could be read as a sentence is quoted."""
    if isinstance(value, dict):
        return {name: fence_names(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [fence_names(item) for item in value]
    is_wordy = field in _CHOSEN_BY_PROVIDERS and isinstance(value, str) and not _PLAIN.fullmatch(value)
    return quoted(value) if is_wordy else value


def _page(report: Report, totals: dict[str, int], offset: int, limit: int) -> PageInfo:
    next_offset = offset + limit if offset + limit < max(totals.values()) else None
    note = "The lists in `totals` are cut to this page, with failed steps added. All figures are for the whole plan."
    if next_offset:
        note += f" For more, call get_intent with plan_id {report.plan_id} and offset {next_offset}."
    return PageInfo(offset=offset, limit=limit, next_offset=next_offset, totals=totals, note=note)


def _shortened(step: SimulatedStep | ExecutedStep) -> SimulatedStep | ExecutedStep:
    texts = {name: text or "" for name, text in step if name in ("memo", "return_data")}
    cut: dict[str, Any] = {name: text[:MAX_TEXT_LENGTH] + "…" for name, text in texts.items() if text[MAX_TEXT_LENGTH:]}
    return step.model_copy(update=cut)
