"""`tronplan demo`: the treasury example on a sandbox that is thrown away, with prediction beside receipt."""

import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NoReturn

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.text import Text

from tronplan.cli import exits, following, output
from tronplan.cli.session import ask
from tronplan.cli.views import components
from tronplan.cli.views.plan import plan_view
from tronplan.config.loading import load_config
from tronplan.config.sandbox_accounts import account_address
from tronplan.model.results import ExecutionResult, SimulationResult
from tronplan.operations.plans import simulate_intent
from tronplan.runtime.wiring import SANDBOX_FILE
from tronplan.sandbox.chain import Sandbox

BLOCK_SECONDS = 0.5
STORY = (
    "Swap 1,000 TRX for USDT, then send 300 USDT to a wallet that holds USDT and 200 to one that holds none. "
    "Each step is simulated on the state that the steps before it leave."
)
TREASURY = {
    "steps": [
        {"action": "swap", "params": {"from_token": "TRX", "to_token": "USDT", "amount": "1000 TRX"}},
        *(
            {
                "action": "transfer_trc20",
                "params": {"to": str(account_address(index)), "contract_address": "USDT", "amount": amount},
            }
            for index, amount in ((1, "300 USDT"), (2, "200 USDT"))
        ),
    ]
}


@dataclass(frozen=True)
class Figure:
    step: int | None
    name: str
    predicted: str
    actual: str


def run() -> NoReturn:
    with tempfile.TemporaryDirectory(prefix="tronplan-demo-") as home:
        Sandbox(Path(home) / SANDBOX_FILE, block_time_seconds=BLOCK_SECONDS).close()
        config = load_config({}, {"TRONPLAN_HOME": home})  # None of the user's settings or keys.
        output.say(Group(_title("The plan"), "", STORY, ""))
        plan = ask(simulate_intent, TREASURY, config)
        output.say(Group(plan_view(plan, hint=False), "", _title("The run")))
        report = following.start(config, plan)
    if not isinstance(report, ExecutionResult) or report.status != "all_steps_completed":
        following.answer(report)
    figures = list(_figures(plan, report))
    is_equal = all(figure.predicted == figure.actual for figure in figures)
    comparison = {"simulation": plan.as_json()["simulation"], "figures": [*map(asdict, figures)], "equal": is_equal}
    output.show(report.as_json() | comparison, lambda: _comparison_view(plan, figures, is_equal=is_equal))
    exits.leave(is_done=is_equal)


def _figures(plan: SimulationResult, report: ExecutionResult) -> Iterator[Figure]:
    for predicted, actual in zip(plan.simulation.steps, report.execution.steps, strict=True):
        number = predicted.step
        yield Figure(number, "energy", f"{predicted.energy_required:,}", f"{actual.energy_used:,}")
        yield Figure(number, "bandwidth", f"{predicted.bandwidth_required:,}", f"{actual.bandwidth_used:,}")
        yield Figure(number, "TRX burned", components.trx(predicted.burn_sun), components.trx(actual.burn_sun))
        if predicted.estimated_output:
            amount, symbol = predicted.estimated_output.split()
            yield Figure(number, f"{symbol} received", amount, actual.output_amount or "")
    costs = components.trx(plan.simulation.total_cost_sun), components.trx(report.execution.total_cost_sun)
    yield Figure(None, "cost in TRX", *costs)


def _comparison_view(plan: SimulationResult, figures: list[Figure], *, is_equal: bool) -> RenderableType:
    table = components.table("#", "Step", "Figure", "Predicted", "Actual", "", numbers=("Predicted", "Actual"))
    labels = {step.step: (str(step.step), step.summary.partition(" to ")[0]) for step in plan.simulation.steps}
    for figure in figures:
        label = labels.pop(figure.step, ("", "")) if figure.step else ("", "The whole plan")
        verdict = Text("equal", "green") if figure.predicted == figure.actual else Text("differs", "bold red")
        table.add_row(
            *label, figure.name, figure.predicted, figure.actual, verdict, style=None if figure.step else "bold"
        )
    ending = Text("Every figure is as predicted.", "bold green") if is_equal else Text("They differ.", "bold red")
    ending.append(" For a plan of your own: tronplan simulate FILE", "not bold default")
    return Group(_title("Predicted beside actual"), "", table, "", ending)


def _title(text: str) -> RenderableType:
    return Rule(Text(text, "bold"), align="left", style="cyan")
