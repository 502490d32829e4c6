"""A job as its page tells it: how it stands, and what is paid and what is owed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from tronplan.engine.progress import Progress
from tronplan.model.intent import OutputShare, Step
from tronplan.model.plan import Route, Token
from tronplan.model.results import ExecutedStep, Preparation, RentalResult, SimulationResult, StepLabel
from tronplan.operations.seen import plan_state
from tronplan.plans.job import Job, JobRun, JobStep
from tronplan.plans.totals import in_words

Standing = Literal["paid", "sent", "maybe_paid", "owed", "left_out"]


@dataclass(frozen=True)
class Row:
    of: JobStep
    step: ExecutedStep
    run: JobRun  # The last that holds it.
    standing: Standing

    @property
    def state(self) -> str:
        if self.standing == "owed":
            return "not_sent" if self.step.status == "skipped" else self.step.status
        is_payment = self.of.step.payee and self.step.tx_hash
        return "completed" if self.standing == "paid" and not is_payment else self.standing

    @property
    def route(self) -> Route | None:
        forecasts = self.of.plan.forecasts
        return forecasts[self.step.step - 1].route if self.step.step <= len(forecasts) else None

    @property
    def amount_field(self) -> tuple[str, Token] | None:
        """The parameter that holds the amount of a transfer or a swap, and its token."""
        step, plan = self.of.step, self.of.plan
        if step.trade and step.trade.amount_out:
            return "amount_out", plan.token(step.trade.to_asset)
        return ("amount", plan.token(step.asset)) if step.payee or step.trade else None


@dataclass(frozen=True)
class Total:
    amounts: list[str]
    step_count: int


class JobView:
    def __init__(self, job: Job) -> None:
        self.runs, self.latest = job.runs, job.runs[-1]
        self.seen = plan_state(self.latest.run)
        runs = {each.run.id: each for each in job.runs}
        self.rows = [
            Row(each, step, runs[each.plan.id], self._standing(each, step))
            for each in job.steps
            if isinstance(step := each.report, ExecutedStep)
        ]

    def _standing(self, each: JobStep, step: ExecutedStep) -> Standing:
        if each.paid == "yes":
            return "paid"
        is_in_latest = each.plan.id == self.latest.run.id
        if is_in_latest and self.seen == "going":
            return "sent" if step.status == "sent" else "owed"
        return "maybe_paid" if each.paid == "unknown" else "owed" if is_in_latest else "left_out"

    @cached_property
    def totals(self) -> dict[Standing, Total]:
        groups = {each: [row.of for row in self.rows if row.standing == each] for each in get_args(Standing)}
        return {
            standing: Total(in_words((each.plan, each.outflows) for each in steps), len(steps))
            for standing, steps in groups.items()
        }

    @property
    def state(self) -> str:
        report = self.latest.report
        if self.latest.run.cancelled and report.status in ("queued", "running"):
            return "stopping"
        return "stopped" if report.status == "cancelled" else report.job_status or report.status

    @property
    def cost_sun(self) -> int:
        return sum(each.report.execution.total_cost_sun for each in self.runs)

    @property
    def orders(self) -> list[RentalResult]:
        return [order for each in self.runs for order in each.report.execution.orders]

    @property
    def preparations(self) -> list[Preparation]:
        return [line for each in self.runs for line in each.report.execution.preparations]

    @property
    def shared_rent_sun(self) -> int:
        return sum(order.cost_sun for order in self.orders if order.wave_amount)

    @property
    def can_resume(self) -> bool:
        return self.latest.run.settled and self.totals["owed"].step_count > 0

    @property
    def unfinished(self) -> list[Row]:
        """What a resume would take up, those that need a look first."""
        rows = [row for row in self.rows if row.run is self.latest and row.standing != "paid"]
        return sorted(rows, key=lambda row: row.state == "not_sent")

    def numbers_in(self, resume: SimulationResult) -> list[int]:
        """For each step of a resume that has not started, its number in the job."""
        numbers = next(each.numbers for each in self.runs if each.run.id == resume.resumes)
        return [numbers[step.resumed_step - 1] for step in resume.simulation.steps if step.resumed_step]

    def changes_in(self, labels: Sequence[StepLabel], steps: Sequence[Step]) -> list[tuple[Row, StepLabel | None]]:
        """The rows that a resume with these steps corrects, each with what it becomes, or leaves out."""
        kept = {label.resumed_step: label for label in labels}
        pairs = ((row, kept.get(row.step.step)) for row in self.unfinished)
        return [(row, new) for row, new in pairs if new is None or _is_corrected(row, steps[new.step - 1])]


def _is_corrected(row: Row, new: Step) -> bool:
    old = row.of.step
    has_other_call = old.raw_call != new.raw_call and not old.open_arguments  # A resume fills those in.
    return _has_other_amount(row, new) or has_other_call or _terms(old) != _terms(new)


def _terms(step: Step) -> tuple[object, ...]:
    spender = "router" if step.is_router_approval else step.grantee
    return step.named_recipient, spender, step.callee, step.asset, step.trade, step.memo, step.reference


def _has_other_amount(row: Row, new: Step) -> bool:
    """A resume renumbers a share or fills it in, and works out anew what is needed. Those are no corrections."""
    old = row.of.step
    if not isinstance(old.amount, OutputShare):
        return old.amount != new.amount and not old.as_asked.get("amount") == new.as_asked.get("amount") == "needed"
    if isinstance(new.amount, OutputShare):
        return old.amount.millionths != new.amount.millionths
    outputs = Progress(row.of.plan, row.run.run).outputs
    return new.amount != old.amount.of(outputs.get(old.amount.from_step, {}).get(old.asset, 0))
