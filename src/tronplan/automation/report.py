"""A rule, as the result that users see."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from tronplan.automation.budgets import each_budget
from tronplan.automation.descriptions import summary
from tronplan.model.clock import moment
from tronplan.model.rule import Rule
from tronplan.model.rule_results import Budget
from tronplan.store.rules_usage import RuleUsage
from tronplan.tron.amounts import TRX, trx_number


def summary_fields(rule: Rule, usage: RuleUsage, all_channels: list[str]) -> dict[str, Any]:
    terms, state = rule.terms, rule.state
    return {
        "id": rule.id,
        "kind": terms.kind,
        "status": rule.status,
        "name": terms.name,
        "summary": summary(terms),
        "message": state.reason,
        "from_": str(terms.sender) if terms.sender else None,
        "budgets": list(_budgets(rule, usage)),
        "executions": state.executions,
        "executions_today": usage.executions_today,
        "max_executions": terms.constraints.max_executions,
        "total_spent_trx": trx_number(usage.total[TRX]),
        "total_spent_sun": usage.total[TRX],
        "condition_holds": any(state.holding) if state.holding and not state.failed_reads else None,
        "channels": list(terms.channels) or all_channels,
        "created_at": moment(rule.created_ms),
        "last_executed": moment_or_none(state.last_executed_ms),
        "next_run_at": moment_or_none(state.next_tick_ms) if rule.status == "active" else None,
        "expires_at": moment_or_none(terms.constraints.expires_ms),
        "rejected_at": moment_or_none(state.rejected_ms),
        "state": rule.shown_state,
    }


def moment_or_none(time_ms: int | None) -> datetime | None:
    return moment(time_ms) if time_ms else None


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
