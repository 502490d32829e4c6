"""A rule, as the result that users see."""

from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import islice, takewhile
from typing import Any
from zoneinfo import ZoneInfo

from tronplan.automation.budgets import each_budget
from tronplan.automation.cron import in_words, ticks_after
from tronplan.automation.descriptions import headline, summary
from tronplan.model.clock import moment, now_ms
from tronplan.model.rule import LIVE_STATUSES, Rule, Terms
from tronplan.model.rule_results import Budget, FailingChannel, RuleSchedule, RuleStep
from tronplan.store.rules_usage import RuleUsage
from tronplan.tron.amounts import TRX, trx_number

NEXT_RUNS_SHOWN = 3


def summary_fields(
    rule: Rule, usage: RuleUsage, all_channels: Collection[str], failing: Collection[FailingChannel]
) -> dict[str, Any]:
    terms, state = rule.terms, rule.state
    channels = list(terms.channels or all_channels)
    return {
        "id": rule.id,
        "kind": terms.kind,
        "status": rule.status,
        "name": terms.name,
        "summary": summary(terms),
        "headline": headline(terms),
        "schedule": _schedule(rule),
        "troubles": rule.troubles,
        "message": state.reason,
        "from_": str(terms.sender) if terms.sender else None,
        "budgets": list(_budgets(rule, usage)),
        "executions": state.executions,
        "executions_today": usage.executions_today,
        "max_executions": terms.constraints.max_executions,
        "total_spent_trx": trx_number(usage.total[TRX]),
        "total_spent_sun": usage.total[TRX],
        "condition_holds": any(state.holding) if state.holding and not state.failed_reads else None,
        "followed_block": rule.followed_block,
        "channels": channels,
        "failing_channels": [each.name for each in failing if each.name in channels],
        "created_at": moment(rule.created_ms),
        "last_executed": moment_or_none(state.last_executed_ms),
        "next_run_at": moment_or_none(state.next_tick_ms) if rule.status == "active" else None,
        "expires_at": moment_or_none(terms.constraints.expires_ms),
        "rejected_at": moment_or_none(state.rejected_ms),
        "state": rule.shown_state,
    }


def moment_or_none(time_ms: int | None) -> datetime | None:
    return moment(time_ms) if time_ms else None


def step_details(terms: Terms) -> Iterator[RuleStep]:
    for number, (line, step) in enumerate(zip(terms.steps, terms.trial.steps if terms.trial else (), strict=False), 1):
        if details := step.model_dump(mode="json", exclude_defaults=True):
            yield RuleStep(step=number, summary=line, **details)


def _schedule(rule: Rule) -> RuleSchedule | None:
    schedule, limits = rule.terms.schedule, rule.terms.constraints
    if schedule is None:
        return None
    count = NEXT_RUNS_SHOWN if rule.status in LIVE_STATUSES else 0
    if limits.max_executions:
        count = min(count, max(0, limits.max_executions - rule.state.executions))
    ticks = takewhile(lambda ms: not limits.expires_ms or ms < limits.expires_ms, ticks_after(schedule, now_ms()))
    next_runs = [moment(tick_ms).astimezone(ZoneInfo(schedule.timezone)) for tick_ms in islice(ticks, count)]
    return RuleSchedule(
        cron=schedule.cron, timezone=schedule.timezone, description=in_words(schedule), next_runs=next_runs
    )


def _budgets(rule: Rule, usage: RuleUsage) -> Iterator[Budget]:
    for period, asset, limit, spent in each_budget(rule.terms, usage):
        token = rule.terms.tokens[asset]
        yield Budget(
            token=asset,
            symbol=token.symbol,
            period=period,
            limit=str(limit),
            spent=str(spent),
            limit_text=token.text(limit),
            spent_text=token.text(spent),
        )
