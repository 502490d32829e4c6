"""What becomes of a rule when a firing starts, ends or comes to nothing. Plain functions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from tronplan.automation.cron import next_tick_ms
from tronplan.automation.descriptions import amount_text, amounts_text
from tronplan.model.intent import Asset
from tronplan.model.results import ExecutionResult
from tronplan.model.rule import PAUSED_ON_REQUEST, Rule
from tronplan.model.rule_results import TroubleCause

FAILURES_TO_PAUSE = 3


def activated(rule: Rule, now_ms: int) -> Rule:
    """It starts from now: the ticks that passed while it was not active are not due."""
    tick_ms = next_tick_ms(rule.terms.schedule, now_ms)
    fresh = replace(rule, status="active").having(setbacks={})
    return fresh.having(next_tick_ms=tick_ms, reason=None, failures=0, not_before_ms=0)


def dismissed(rule: Rule) -> Rule:
    """A person has seen its setbacks. If it paused itself, it now stays paused at their wish."""
    seen = rule.having(setbacks={}, reason=PAUSED_ON_REQUEST if rule.status == "paused" else rule.state.reason)
    is_news = seen.troubles != rule.troubles
    return seen.noting("dismissed", "A person has seen its trouble.", notifies=False) if is_news else rule


def started(rule: Rule, plan_id: str | None, now_ms: int) -> Rule:
    """Without a plan, the firing is the notice itself."""
    state, most = rule.state, rule.terms.constraints.max_executions
    assert state.firing is not None
    rule = rule.recovered()
    rule = rule.noting("fired", f"It fired: {state.firing.cause}.", plan_id, notifies=plan_id is None).having(
        firing=None,
        running=(*state.running, plan_id) if plan_id else state.running,
        executions=state.executions + 1,
        last_executed_ms=now_ms,
        last_tick_ms=state.firing.tick_ms,
        answered=any(state.holding or ()),
        last_setback=None,
    )
    if rule.status in ("active", "paused") and most and rule.state.executions >= most:
        return rule.becoming("exhausted", f"It has fired as often as its max_executions, {most:,}, allows.")
    return rule


def passed_over(rule: Rule, event: TroubleCause, message: str, retry_ms: int, *, notifies: bool = True) -> Rule:
    """No run was started. A condition that still holds tries again at `retry_ms`, and is not reported each time."""
    setback = event if notifies else f"{event}, untold"
    is_repeat = not rule.terms.schedule and rule.state.last_setback == setback
    rule = rule.having(firing=None, not_before_ms=retry_ms, last_setback=setback)
    if is_repeat:
        return rule
    return (rule.set_back(event, message) if notifies else rule.recovered()).noting(event, message, notifies=notifies)


def failed(rule: Rule, message: str, plan_id: str | None) -> Rule:
    rule = rule.having(failures=rule.state.failures + 1).noting("failed", message, plan_id)
    if rule.status == "active" and rule.state.failures >= FAILURES_TO_PAUSE:
        last = message.removesuffix(".")
        return _paused(rule, f"{rule.state.failures} firings in a row failed. The last: {last}. Mend the cause")
    return rule


def _paused(rule: Rule, cause_and_cure: str) -> Rule:
    group = "monitors" if rule.terms.kind == "monitor" else "orders"
    return rule.becoming("paused", f"{cause_and_cure}, then run `tronplan {group} unpause {rule.id}`.")


def _reason_to_pause(rule: Rule, report: ExecutionResult) -> str | None:
    """A rule that fires again while its condition holds would undo a stop, since the stop has left it holding."""
    if rule.terms.is_sweep and 0 < report.execution.completed_steps < report.execution.step_count:
        return (
            f"{report.plan_id} stopped part-way, and firing again would repeat the steps that it did. "
            f"First finish it with `tronplan resume {report.plan_id}`"
        )
    if rule.terms.repeats and report.status == "cancelled":
        return f"{report.plan_id} was cancelled, and the rule would only fire again. If it should go on"
    return None


def settled(rule: Rule, report: ExecutionResult, spent: Mapping[Asset, int]) -> Rule:
    terms, state = rule.terms, rule.state
    total = Counter(state.spent) + Counter(spent)
    rule = rule.having(running=tuple(other for other in state.running if other != report.plan_id), spent=dict(total))
    cost = f"It spent {amounts_text(terms, spent)}, fees and rent included."
    if report.status == "all_steps_completed":
        rule = rule.having(failures=0).noting("completed", f"All steps completed. {cost}", report.plan_id)
        if any(condition.gauge.kind == "rentals" for condition in terms.conditions):
            rule = rule.having(answered=False)  # The gauge leaves out what is renewed, so what it shows next is new.
    elif report.status == "cancelled":
        rule = rule.noting("stopped", f"Its run was cancelled. {cost}", report.plan_id)
    else:
        rule = failed(rule, f"{report.message} ({report.error}). {cost}", report.plan_id)
    if rule.status == "active" and (reason := _reason_to_pause(rule, report)):
        rule = _paused(rule, reason)
    for asset, limit in terms.constraints.total.items():
        if rule.status == "active" and spent.get(asset) and total[asset] >= limit:
            return rule.becoming("exhausted", f"Its total budget of {amount_text(terms, asset, limit)} is spent.")
    return rule
