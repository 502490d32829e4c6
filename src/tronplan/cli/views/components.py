"""What the views share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from tronplan.cli.output import Lines, in_flags
from tronplan.model.plan import Unswept
from tronplan.model.results import (
    ExecutionResult,
    NetworkResult,
    Preparation,
    RentalResult,
    SimulationResult,
    StepLabel,
)
from tronplan.tron.amounts import TRX_DECIMALS, to_whole, trx_text
from tronplan.tron.text import clean, counted, quoted

T = TypeVar("T")

LONG_LIST = 30
ENDS_SHOWN = 5
NOTABLE_SHOWN = 20
LONGEST_TEXT = 2_000

_STYLES = {
    **dict.fromkeys(("ready_to_execute", "all_steps_completed", "completed", "delivered", "ok"), "green"),
    **dict.fromkeys(("simulation_failed", "refused", "failed", "partial_execution", "undelivered", "error"), "red"),
    **dict.fromkeys(
        ("needs_approval", "awaiting_signatures", "outcome_unknown", "unknown", "sent", "running", "warning", "slow"),
        "yellow",
    ),
}


def table(*headers: str, numbers: Iterable[str] = ()) -> Table:
    """Nothing is ever cut short: an address with its end missing cannot be checked."""
    right = set(numbers)
    columns = (
        Column(header, justify="right" if header in right else "left", overflow="fold", no_wrap=header in right)
        for header in headers
    )
    return Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False, border_style="dim"
    )


def facts(rows: Iterable[tuple[RenderableType, RenderableType]]) -> Table:
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        grid.add_row(*row)
    return grid


def section(view: RenderableType) -> RenderableType:
    return Group("", view)


def status_text(status: str) -> Text:
    return Text(status.replace("_", " "), _STYLES.get(status, "dim"))


def heading(result: NetworkResult, rows: Iterable[tuple[str, RenderableType]]) -> RenderableType:
    grid = facts([*rows, ("Network", Text(result.network, "bold"))])
    return Group(grid, Lines(result.note, "dim")) if result.note else grid


def plan_heading(kind: str, result: SimulationResult | ExecutionResult) -> RenderableType:
    lineage = {"Resumes": result.resumes, "Resumed as": getattr(result, "resumed_by", None), "From": result.from_}
    title = Text.assemble((result.plan_id, "bold"), ", ", status_text(result.status))
    return heading(result, [(kind, title), *((name, value) for name, value in lineage.items() if value)])


def warning_lines(warnings: Sequence[str]) -> list[RenderableType]:
    rows = [(Text("Warning", "not dim yellow"), line(in_flags(text))) for text in warnings]
    return [section(facts(rows))] if rows else []


def line(text: str) -> str:
    """A stranger's text may not begin a line of its own, where it could pass for ours."""
    return clean(text, LONGEST_TEXT)


def trx(sun: int) -> str:
    return to_whole(sun, TRX_DECIMALS)


def number_header(steps: Sequence[StepLabel]) -> str:
    return "Row" if steps and steps[0].row else "#"


def place(step: StepLabel) -> str:
    return f"row {step.row}" if step.row else f"step {step.step}"


def step_text(step: StepLabel, *details: str | Text | None) -> Text:
    labels = (("for", step.label), ("memo", step.memo), ("reference", step.reference))
    notes = [*(f"{name} {quoted(text, LONGEST_TEXT)}" for name, text in labels if text), *filter(None, details)]
    summary = line(step.summary).replace(f" to {step.to}", f"\nto {step.to}")
    lines = [Text(summary), *(Text(line(n), "dim") if isinstance(n, str) else n for n in notes)]
    if step.error:
        lines.append(Text(line(f"{step.error}: {step.message}"), "red"))
    return Text("\n").join(lines)


def funding_facts(preparations: Sequence[Preparation]) -> Iterator[tuple[str, str]]:
    """What a sponsor does beside renting."""
    for label, kind in (("Activates", "activation"), ("Funds", "trx")):
        if own := [each for each in preparations if each.kind == kind]:
            sent_sun, fees_sun = sum(each.amount for each in own), sum(each.cost_sun for each in own)
            sent = f", with {trx_text(sent_sun)} for them to burn" if sent_sun else ""
            yield label, f"{counted(len(own), 'sender')} for {trx_text(fees_sun)}{sent}"


def left_out_lines(left_out: Sequence[Unswept] | None, *, in_full: bool) -> Iterator[RenderableType]:
    if left_out:
        shown = shortened(left_out, in_full=in_full, is_notable=lambda each: each.reason in ("blacklisted", "fails"))
        lines = (
            gap_text(each) if isinstance(each, int) else line(f"{each.wallet} {each.address}: {each.message}")
            for each in shown
        )
        yield section(facts(("" if at else "Left out", each) for at, each in enumerate(lines)))


def order_text(order: RentalResult) -> str:
    seller = f"{line(order.filled_by)} via {order.provider}" if order.filled_by else order.provider
    rental = f"{order.amount:,} {order.resource_type} for {term(order.duration_seconds)}"
    deposit = f", against a deposit of {trx_text(order.deposit_sun)}" if order.deposit_sun else ""
    return f"{rental} from {seller}: {trx_text(order.cost_sun)}{deposit}"


def term(seconds: int) -> str:
    return f"{seconds / 60:g} min" if seconds % 3_600 else f"{seconds // 3_600} h"


def shortened(items: Sequence[T], *, in_full: bool, is_notable: Callable[[T], object] | None = None) -> list[T | int]:
    """A long list's two ends and its notable items, with the length of each gap in the gap's place."""
    if in_full or len(items) <= LONG_LIST:
        return list(items)
    notable = [index for index, item in enumerate(items) if is_notable and is_notable(item)][:NOTABLE_SHOWN]
    shown: list[T | int] = []
    previous = -1
    for index in sorted({*range(ENDS_SHOWN), *notable, *range(len(items) - ENDS_SHOWN, len(items))}):
        shown += [index - previous - 1] if index - previous > 1 else []
        shown.append(items[index])
        previous = index
    return shown


def gap_text(length: int) -> Text:
    return Text(f"... {length:,} more, which --full lists", "dim")
