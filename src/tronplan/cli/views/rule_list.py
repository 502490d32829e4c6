"""Standing orders and monitors as they stand: one with its history, or a list."""

from datetime import datetime

from rich.console import Group, RenderableType
from rich.text import Text

from tronplan.cli.views import components
from tronplan.model.rule_results import RuleList, RuleResult, RuleSummary
from tronplan.tron.text import quoted


def rule_view(rule: RuleResult) -> RenderableType:
    most = f" of {rule.max_executions:,}" if rule.max_executions else ""
    rows: list[tuple[str, RenderableType | None]] = [
        ("Monitor" if rule.kind == "monitor" else "Order", Text.assemble((rule.id, "bold"), ", ", _status(rule))),
        ("Name", rule.name and quoted(rule.name)),
        ("From", rule.from_),
        ("Does", components.line(rule.summary)),
        *(("Spent", line) for line in _spent(rule)),
        ("Fired", f"{rule.executions:,}{most}, {rule.executions_today:,} in the last 24 hours"),
        ("Next", _time(rule.next_run_at)),
        ("Expires", _time(rule.expires_at)),
        ("Tells", ", ".join(rule.channels)),
        ("Because", rule.message and components.line(rule.message)),
        ("To go on", rule.remedy),
    ]
    history = components.table("When (UTC)", "Event", "What")
    for event in rule.history:
        plan = f" {event.plan_id}: {event.plan_status or 'not run'}" if event.plan_id else ""
        history.add_row(f"{event.at:%Y-%m-%d %H:%M:%S}", event.event, components.line(event.message + plan))
    facts = components.heading(rule, ((name, value) for name, value in rows if value))
    return Group(facts, components.section(history), *components.warning_lines(rule.warnings))


def list_view(found: RuleList) -> RenderableType:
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
