"""Standing orders and monitors: one with its history, one as it is put to whoever must approve it, or a list."""

import json
from datetime import datetime
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from tronplan.cli import exits, output
from tronplan.cli.inputs import read_json
from tronplan.cli.session import ask
from tronplan.cli.views import components
from tronplan.model.rule_results import RuleList, RuleResult, RuleSummary
from tronplan.operations.table import OPERATIONS
from tronplan.tron.text import counted, quoted


def create(operation: str, file: str) -> None:
    exits.leave(is_done=answer(operation, read_json(file)).status == "active")


def answer(operation: str, arguments: object) -> Any:
    result = ask(OPERATIONS[operation], arguments)
    output.show(result, lambda: _list_view(result) if isinstance(result, RuleList) else _rule_view(result))
    return result


def approval_view(rule: RuleResult) -> RenderableType:
    facts = _facts(
        rule,
        *((f"Step {number}", components.line(step)) for number, step in enumerate(rule.steps, 1)),
        *(("May pay", recipient) for recipient in rule.recipients),
        *(("Budget", f"{b.limit_text} {'a day' if b.period == 'day' else 'in all'}") for b in rule.budgets),
        ("Runs", f"at most {counted(most, 'time')}" if (most := rule.max_executions) else "without limit"),
        ("Expires", f"{rule.expires_at:%Y-%m-%d %H:%M} UTC" if rule.expires_at else "never"),
        ("As written", json.dumps(rule.definition)),
    )
    return Group(facts, *components.warning_lines(rule.warnings))


def _facts(rule: RuleResult, *own: tuple[str, RenderableType | None]) -> RenderableType:
    rows = [
        ("Monitor" if rule.kind == "monitor" else "Order", Text.assemble((rule.id, "bold"), ", ", _status(rule))),
        ("Name", rule.name and quoted(rule.name)),
        ("From", rule.from_),
        ("Does", components.line(rule.summary)),
        *own,
        ("Because", rule.message and components.line(rule.message)),
    ]
    return components.heading(rule, ((name, value) for name, value in rows if value))


def _rule_view(rule: RuleResult) -> RenderableType:
    most = f" of {rule.max_executions:,}" if rule.max_executions else ""
    facts = _facts(
        rule,
        *(("Spent", line) for line in _spent(rule)),
        ("Fired", f"{rule.executions:,}{most}, {rule.executions_today:,} in the last 24 hours"),
        ("Next", _time(rule.next_run_at)),
        ("Expires", _time(rule.expires_at)),
        ("Tells", ", ".join(rule.channels)),
        ("To go on", rule.remedy),
    )
    history = components.table("When (UTC)", "Event", "What")
    for event in rule.history:
        plan = f" {event.plan_id}: {event.plan_status or 'not run'}" if event.plan_id else ""
        history.add_row(f"{event.at:%Y-%m-%d %H:%M:%S}", event.event, components.line(event.message + plan))
    return Group(facts, components.section(history), *components.warning_lines(rule.warnings))


def _list_view(found: RuleList) -> RenderableType:
    table = components.table("Id", "Status", "Does", "Fired", "Spent", numbers=["Fired"])
    table.columns[0].no_wrap = True
    for rule in found.rules:
        does = f"{quoted(rule.name)} {rule.summary}" if rule.name else rule.summary
        table.add_row(rule.id, _status(rule), components.line(does), f"{rule.executions:,}", "\n".join(_spent(rule)))
    count = Text(f"{len(found.rules):,} of {found.total:,} on {found.network}", "dim")
    return Group(*([table] if found.rules else []), count, *components.warning_lines(found.warnings))


def _status(rule: RuleSummary) -> Text:
    if rule.status != "active":
        return components.status_text(rule.status)
    return Text("active, condition holds", "yellow") if rule.condition_holds else Text("active", "green")


def _spent(rule: RuleSummary) -> list[str]:
    return [f"{b.spent_text} of {b.limit_text} {'a day' if b.period == 'day' else 'in all'}" for b in rule.budgets]


def _time(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC" if moment else None
