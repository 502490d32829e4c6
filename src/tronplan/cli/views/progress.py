"""A run as it goes: a line for each thing that happens, under a bar on a terminal."""

from collections.abc import Iterator
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from tronplan.cli import output
from tronplan.cli.views import components
from tronplan.model.results import ExecutionResult


class ProgressView:
    def __init__(self, run: ExecutionResult) -> None:
        self._console = console = output.console()
        columns = (TextColumn("  {task.description}"), BarColumn(30), MofNCompleteColumn(), TimeElapsedColumn())
        self._bar = Progress(
            *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_interactive
        )
        self._task = self._bar.add_task("", total=run.execution.step_count)
        self._told: set[str] = set()
        self._plan_id = run.plan_id

    def __enter__(self) -> Self:
        self._console.print(Text.assemble("\nRunning ", (self._plan_id, "bold")))
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
        self._console.print()

    async def update(self, run: ExecutionResult) -> None:
        for status, text in _events(run):
            if (key := f"{status} {text}") not in self._told:
                self._told.add(key)
                label = components.status_text(status)
                label.pad_right(max(0, 10 - len(label)))
                self._console.print(Text.assemble("  ", label, " ", components.line(text)), soft_wrap=True)
        self._bar.update(self._task, description=run.status.replace("_", " "), completed=run.execution.completed_steps)


def _events(run: ExecutionResult) -> Iterator[tuple[str, str]]:
    execution = run.execution
    for order in execution.orders:
        if order.status not in ("planned", "unknown"):
            text = components.order_text(order)
            text = text.partition(": ")[0] if order.deposit_sun else text  # Its price moves with each receipt.
            yield "ordered" if order.status == "placed" else order.status, text
    is_long = execution.step_count > components.LONG_LIST
    if is_long and execution.completed_steps:
        yield "completed", f"{execution.completed_steps:,} of {execution.step_count:,} steps"
    for step in execution.steps:
        if step.status == "failed":
            yield "failed", f"{components.place(step)}: {step.message}"
        elif step.status == "completed" and not is_long:
            block = f" in block {step.block:,}" if step.block else ""
            received = f"; {step.amount_received} of {step.amount} arrived" if step.amount_received else ""
            yield "completed", components.place(step) + block + received
    for warning in execution.warnings:
        yield "warning", warning
    if run.status == "outcome_unknown":
        yield "unknown", f"{run.message} Do not send it again."
