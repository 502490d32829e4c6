"""A run, and the list of plans."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from tronplan.cli.output import Lines
from tronplan.cli.views import components
from tronplan.model.results import ExecutedStep, Execution, ExecutionResult, PlanList, Signatures
from tronplan.tron.amounts import trx_text
from tronplan.tron.text import counted


def run_view(run: ExecutionResult, *, in_full: bool = False) -> RenderableType:
    execution = run.execution
    views = [components.plan_heading("Run", run), components.section(_steps(execution, in_full))]
    views += _transactions(execution, in_full)
    views += [
        components.section(components.facts(_totals(execution, in_full))),
        *components.left_out_lines(run.left_out, in_full=in_full),
        *components.warning_lines(execution.warnings),
    ]
    if run.error:
        views += [
            Lines("\n" + components.line(f"{run.error}: {run.message}"), "red"),
            Lines(components.line(run.remedy or "")),
        ]
    if run.signatures and run.error in ("SIGNATURES_REQUIRED", "STILL_VALID", "OUTCOME_UNKNOWN"):
        views.append(components.section(_signers(run.signatures)))
    elif run.status in ("queued", "running", "outcome_unknown"):
        views.append(Lines(f"\nTo see it to its end:\n  tronplan status {run.plan_id} --wait"))
    elif run.status != "all_steps_completed" and not run.resumed_by:
        views.append(Lines(f"\nTo do the steps that are left:\n  tronplan resume {run.plan_id}"))
    return Group(*views)


def list_view(plans: PlanList) -> RenderableType:
    if not plans.plans:
        return f"There is no plan on {plans.network} yet. `tronplan simulate FILE` makes one."
    views = [components.heading(plans, [])]
    for plan in plans.plans:
        title = Text.assemble((plan.plan_id, "bold"), f"  {plan.created_at:%Y-%m-%d %H:%M} UTC  ")
        views += ["", title + components.status_text(plan.status)]
        views.append(Lines(f"  {components.line(plan.summary)}; fees {trx_text(plan.cost_sun)}"))
    return Group(*views)


def _signers(signatures: Signatures) -> RenderableType:
    table = components.table("Key", "Weight", "Has signed", numbers=("Weight",))
    for key in signatures.keys:
        count = f"{key.signed:,} of {signatures.transaction_count:,}" if key.signed else "no"
        table.add_row(key.address, str(key.weight), "is here, and signs last" if key.is_here else count)
    return table


def _steps(execution: Execution, in_full: bool) -> RenderableType:
    first = components.number_header(execution.steps)
    table = components.table(first, "Step", "Result", "Energy", "Burned, TRX", numbers=(first, "Energy", "Burned, TRX"))
    table.columns[2].no_wrap = True
    for step in components.shortened(execution.steps, in_full=in_full, is_notable=_is_notable):
        if isinstance(step, int):
            table.add_row("", components.gap_text(step))
            continue
        text = components.step_text(step, step.output_amount and f"gave {step.output_amount}")
        figures = (f"{step.energy_used:,}", components.trx(step.burn_sun)) if step.block or step.burn_sun else ()
        table.add_row(str(step.row or step.step), text, components.status_text(step.status), *figures)
    return table


def _is_notable(step: ExecutedStep) -> bool:
    return step.status in ("failed", "sent") or step.amount_received is not None


def _transactions(execution: Execution, in_full: bool) -> Iterator[RenderableType]:
    """Each on a line of its own, since an id that is folded cannot be copied."""
    sent = [step for step in execution.steps if step.tx_hash]
    shown = components.shortened(sent, in_full=in_full, is_notable=lambda step: step.status != "completed")
    lines = [f"{components.place(s):<10}{s.explorer_url or s.tx_hash}" for s in shown if not isinstance(s, int)]
    if lines:
        yield Lines("\n" + "\n".join(lines), "dim")


def _totals(execution: Execution, in_full: bool) -> Iterator[tuple[str, RenderableType]]:
    finality = "" if execution.final or not execution.completed_steps else ", not all solidified yet"
    yield "Done", f"{execution.completed_steps:,} of {counted(execution.step_count, 'step')}{finality}"
    yield from components.funding_facts(execution.preparations)
    for order in components.shortened(execution.orders, in_full=in_full, is_notable=lambda o: o.status != "delivered"):
        if isinstance(order, int):
            yield "", components.gap_text(order)
        else:
            yield "Order", Text.assemble(components.order_text(order), ", ", components.status_text(order.status))
    if execution.remaining_energy:
        yield "Left", f"{execution.remaining_energy:,} rented energy"
    yield "Cost", Text(trx_text(execution.total_cost_sun), "bold")
