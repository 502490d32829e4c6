"""A plan: its steps, what moves, and what it costs."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text
from rich.tree import Tree

from tronplan.cli.output import Lines, in_flags
from tronplan.cli.views import components
from tronplan.model.results import SimulatedStep, Simulation, SimulationResult, TraceFrame
from tronplan.tron.amounts import trx_text
from tronplan.tron.text import counted


def plan_view(plan: SimulationResult, *, in_full: bool = False, hint: bool = True) -> RenderableType:
    """With `hint`, it ends with the command that comes next."""
    simulation = plan.simulation
    views = [components.plan_heading("Plan", plan), components.section(_steps(simulation, in_full))]
    views += _traces(simulation, in_full)
    if plan.status != "simulation_failed":
        views += [components.section(_changes(plan, in_full))] if simulation.balance_changes else []
        views.append(components.section(components.facts(_costs(plan, in_full))))
    views += components.left_out_lines(plan.left_out if in_full else None, in_full=in_full)
    views += components.warning_lines(simulation.warnings)
    if plan.error:
        style = "yellow" if plan.status == "needs_approval" else "red"
        views.append(Lines("\n" + components.line(f"{plan.error}: {plan.message}"), style))
        views += [Lines(components.line(in_flags(plan.remedy)))] if hint and plan.remedy else []
    if hint and plan.status in ("ready_to_execute", "needs_approval"):
        verb = "execute" if plan.status == "ready_to_execute" else "approve"
        until = f"{plan.expires_at:%Y-%m-%d %H:%M} UTC"
        views.append(Lines(f"\nNothing was spent. To {verb} it, until {until}:\n  tronplan {verb} {plan.plan_id}"))
    return Group(*views)


def cost_line(plan: SimulationResult) -> str:
    return f"on {plan.network}, with fees of at most {trx_text(plan.simulation.max_cost_sun)}"


def _steps(simulation: Simulation, in_full: bool) -> RenderableType:
    first = components.number_header(simulation.steps)
    figures = ("Energy", "Bandwidth", "Cost, TRX")
    table = components.table(first, "Step", *figures, numbers=(first, *figures))
    for step in components.shortened(simulation.steps, in_full=in_full, is_notable=lambda s: s.error or not s.exact):
        if isinstance(step, int):
            table.add_row("", components.gap_text(step))
            continue
        cost = f"{step.estimated_cost_trx:.6f}"
        energy = f"{'' if step.exact else '~'}{step.energy_required:,}"
        row = (energy, f"{step.bandwidth_required:,}", cost) if step.simulated_success else ()
        table.add_row(str(step.row or step.step), components.step_text(step, *_details(step)), *row)
    if unreached := simulation.step_count - len(simulation.steps):
        table.add_row("", Text(f"{counted(unreached, 'later step')}, not simulated", "dim"))
    elif simulation.step_count > 1 and not simulation.failed_step:
        totals = (f"{simulation.total_energy:,}", f"{simulation.total_bandwidth:,}")
        total_text = f"Total of {simulation.step_count:,} steps"
        table.add_row("", total_text, *totals, f"{simulation.total_cost_trx:.6f}", style="bold")
    return table


def _details(step: SimulatedStep) -> Iterator[str | Text]:
    if step.maximum_input:
        yield f"takes {step.estimated_input}, at most {step.maximum_input.split(' ')[0]}"
    elif step.minimum_output and step.estimated_output:
        yield f"gives {step.estimated_output}, at least {step.minimum_output.split(' ')[0]}"
    elif step.estimated_output:
        yield f"gives {step.estimated_output}"
    yield from step.stake_effects or ()
    if step.venue and step.simulated_success:
        yield f"on {step.venue}"
    if other := step.next_best:
        price = f"take {other.estimated_input}" if step.maximum_input else f"give {other.estimated_output}"
        yield f"next best: {other.venue} would {price}"
    if step.return_data and step.simulated_success:
        yield f"returns 0x{step.return_data[:128]}{'...' if len(step.return_data) > 128 else ''}"
    if step.energy_paid_by_contract:
        yield f"the contract pays {step.energy_paid_by_contract:,} of the energy"
    if not step.exact:
        yield Text(components.line(f"not exact, margin {step.margin_percent} %: {step.inexact_reason}"), "yellow")


def _changes(plan: SimulationResult, in_full: bool) -> RenderableType:
    table = components.table("Account", "Change, fees apart", "")
    table.columns[0].no_wrap, table.columns[1].justify, roles = True, "right", _roles(plan)
    changes = sorted(plan.simulation.balance_changes, key=lambda change: change.address != plan.from_)
    for change in components.shortened(changes, in_full=in_full, is_notable=lambda c: c.address == plan.from_):
        if isinstance(change, int):
            table.add_row(components.gap_text(change))
            continue
        delta = Text(change.delta_text, "red" if change.delta.startswith("-") else "green")
        table.add_row(change.address, delta, Text(roles.get(change.address, ""), "dim"))
    return table


def _roles(plan: SimulationResult) -> dict[str, str]:
    steps = plan.simulation.steps
    roles = {c.address: "part of the swap" for step in steps if step.route for c in step.balance_changes}
    roles |= {step.to: step.to_name or components.place(step) for step in reversed(steps) if step.to}
    roles |= {step.from_: step.from_name or "a sender" for step in steps if step.from_}
    return roles | {plan.from_: "this wallet"}


def _costs(plan: SimulationResult, in_full: bool) -> Iterator[tuple[str, RenderableType]]:
    simulation = plan.simulation
    for approval in simulation.approvals:
        name = f" ({approval.spender_name})" if approval.spender_name else ""
        yield "Allows", Text(f"{approval.spender}{name} to spend {approval.amount_text}", "yellow")
    yield from components.funding_facts(simulation.preparations)
    for order in components.shortened(simulation.orders, in_full=in_full):
        if isinstance(order, int):
            yield "", components.gap_text(order)
        else:
            receiver = "" if order.target_address == plan.from_ else f", for {order.target_address}"
            yield "Rents", components.order_text(order) + receiver
    cost_sun, burn_sun = simulation.total_cost_sun, simulation.burn_only_cost_sun
    limit = f", and at most {trx_text(simulation.max_cost_sun)}"
    yield "Costs", Text.assemble((trx_text(cost_sun), "bold"), limit)
    if burn_sun > cost_sun:
        saving = f"{trx_text(burn_sun - cost_sun)} ({(burn_sun - cost_sun) * 100 // burn_sun} %)"
        yield "Saves", Text.assemble((saving, "bold green"), f" against burning {trx_text(burn_sun)}")


def _traces(simulation: Simulation, in_full: bool) -> Iterator[RenderableType]:
    traced = [step for step in simulation.steps if step.trace]
    for step in components.shortened(traced, in_full=in_full, is_notable=lambda s: s.error):
        if isinstance(step, int):
            yield components.section(components.gap_text(step))
        elif step.trace:
            tree = Tree(Text(f"Calls of {components.place(step)}, with their energy", "bold"), guide_style="dim")
            _add_frame(tree, step.trace)
            yield components.section(tree)


def _add_frame(parent: Tree, frame: TraceFrame) -> None:
    label = Text.assemble((f"[{frame.energy_used:,}] ", "cyan"), frame.to, overflow="fold")
    label.append(f" {components.line(frame.function)}" if frame.function else "", "bold")
    label.append("" if frame.kind == "CALL" else f" {frame.kind.lower()}", "dim")
    label.append(f" with {trx_text(frame.value_sun)}" if frame.value_sun else "")
    if frame.result != "SUCCESS":
        label.append(" " + components.line(f"{frame.result}: {frame.reason}" if frame.reason else frame.result), "red")
    branch = parent.add(label)
    for inner in frame.calls:
        _add_frame(branch, inner)
