"""What a rule keeps of its first simulation: whom it may pay, and what to show the person who approves it."""

from collections import Counter
from collections.abc import Iterator

from tronplan.automation import budgets
from tronplan.model.intent import Asset, Step
from tronplan.model.plan import Forecast, Plan
from tronplan.model.rule import Execute, Sweep, Terms, Trial, TrialStep
from tronplan.planner import stake_text
from tronplan.planner.report import label


def with_findings(terms: Terms, plan: Plan) -> Terms:
    findings: dict[str, object] = {
        "recipients": tuple(sorted(budgets.recipients_of(plan))),
        "unmeasured": tuple(sorted(budgets.unmeasured_of(plan))),
    }
    if isinstance(terms.action, Execute):
        lines = tuple(label(plan, number, None)["summary"] for number in range(1, len(plan.intent.steps) + 1))
        findings |= {"steps": lines, "trial": _trial(plan)}
    if isinstance(sweep := terms.action, Sweep):  # Its trial is of one address only, and any address may give.
        source = f"each address of {sweep.wallet}" + (f" that holds {sweep.minimum} or more" if sweep.minimum else "")
        findings |= {"steps": (f"sweep {plan.token(sweep.asset).symbol} from {source} to {sweep.to}",)}
        findings |= {"recipients": (sweep.to,)}
    return terms.model_copy(update=findings)


def _trial(plan: Plan) -> Trial:
    leaving: Counter[Asset] = Counter()
    for _, forecast, sender in plan.simulated():
        leaving.update(forecast.outflows(sender))
    steps = (
        TrialStep(
            effects=tuple(_effects(plan, step, forecast)),
            label=step.label,
            memo=step.memo,
            reference=step.reference,
            call_data=step.raw_call.data if step.raw_call else b"",
        )
        for step, forecast in zip(plan.intent.steps, plan.forecasts, strict=False)
    )
    return Trial(
        steps=tuple(steps),
        leaving=leaving,
        cost_sun=plan.cost_sun,
        max_cost_sun=plan.intent.max_cost_sun,
        hazards=plan.hazards,
    )


def _effects(plan: Plan, step: Step, forecast: Forecast) -> Iterator[str]:
    """Of a contract call, and what else a step on stake does. Any other step's line says it all."""
    if forecast.stake:
        yield from stake_text.warnings(forecast.stake)
    if not step.raw_call:
        return
    if forecast.vm_result is None:
        yield "could not be simulated until the balance rises, so what it pays is not known"
    for change in forecast.debits(plan.intent.sender_of(step)):
        yield f"takes {plan.token(change.asset).text(-change.delta)} from {change.holder}"
    for change in forecast.changes:
        if change.delta > 0:
            yield f"pays {plan.token(change.asset).text(change.delta)} to {change.holder}"
    for grant in forecast.grants:
        yield f"lets {grant.spender} take {plan.token(grant.asset).text(grant.amount)} at any later time"
    for contract in forecast.unmeasured:
        yield f"moves an asset of {contract} that no budget can measure"
