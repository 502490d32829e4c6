"""Standing orders and monitors: one with its history, one as it is put to whoever must approve it, or a list."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from tronplan.cli import exits, output
from tronplan.cli.inputs import read_json
from tronplan.cli.session import ask
from tronplan.cli.views import components
from tronplan.model.rule_results import NoticeDelivery, RuleList, RuleResult, RuleSummary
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
        *_steps(rule),
        ("When made", rule.each_firing),
        *(("May pay", recipient) for recipient in rule.recipients),
        *(("Budget", f"{b.limit_text} {'a day' if b.period == 'day' else 'in all'}") for b in rule.budgets),
        *(("Limit", line) for line in rule.limits),
        ("As written", json.dumps(rule.definition)),
    )
    return Group(facts, *components.warning_lines(rule.warnings))


def _facts(rule: RuleResult, *own: tuple[str, RenderableType | None]) -> RenderableType:
    rows = [
        ("Monitor" if rule.kind == "monitor" else "Order", Text.assemble((rule.id, "bold"), ", ", _status(rule))),
        ("Name", rule.name and quoted(rule.name)),
        ("From", rule.from_),
        ("Does", components.line(rule.headline)),
        ("Cron", rule.schedule and rule.schedule.cron),
        ("Next" if rule.status == "active" else "Would fire", _next_runs(rule)),
        *own,
        ("Because", rule.message and components.line(rule.message)),
    ]
    return components.heading(rule, ((name, value) for name, value in rows if value))


def _rule_view(rule: RuleResult) -> RenderableType:
    most = f" of {rule.max_executions:,}" if rule.max_executions else ""
    facts = _facts(
        rule,
        *_steps(rule, only_detailed=True),
        *(("Trouble", components.line(each.message)) for each in rule.troubles if each.cause != "paused"),
        *(("Spent", line) for line in _spent(rule)),
        ("Fired", f"{rule.executions:,}{most}, {rule.executions_today:,} in the last 24 hours")
        if rule.followed_block is None
        else ("Seen", f"all payments up to block {rule.followed_block:,}"),
        *(("Limit", line) for line in rule.limits),
        ("Tells", ", ".join(rule.channels)),
        ("To go on", rule.remedy),
    )
    history = components.table("When (UTC)", "Event", "What")
    for event in rule.history:
        plan = f" {event.plan_id}: {event.plan_status or 'not run'}" if event.plan_id else ""
        history.add_row(f"{event.at:%Y-%m-%d %H:%M:%S}", event.event, components.line(event.message + plan))
    notices = components.table("Notice (UTC)", "Event", "Channel", "Delivery")
    for notice in rule.notices:
        event_name = notice.event.partition(".")[2]
        notices.add_row(f"{notice.created_at:%Y-%m-%d %H:%M:%S}", event_name, notice.channel, _delivery(notice))
    tables = (components.section(table) for table in (history, notices) if table.rows)
    return Group(facts, *tables, *components.warning_lines(rule.warnings))


def _steps(rule: RuleResult, *, only_detailed: bool = False) -> Iterator[tuple[str, str]]:
    details = {step.step: step for step in rule.step_details}
    for number, summary in enumerate(rule.steps, 1):
        if step := details.get(number):
            theirs = (("for", step.label), ("memo", step.memo), ("reference", step.reference))
            notes = (f"{name} {quoted(text, components.LONGEST_TEXT)}" for name, text in theirs if text)
            yield f"Step {number}", "\n".join([*map(components.line, (summary, *step.effects)), *notes])
        elif not only_detailed:
            yield f"Step {number}", components.line(summary)


def _next_runs(rule: RuleSummary) -> str:
    return "\n".join(f"{run:%a %Y-%m-%d %H:%M:%S %Z}" for run in (rule.schedule.next_runs if rule.schedule else ()))


def _delivery(notice: NoticeDelivery) -> Text:
    if notice.status == "delivered":
        return Text("delivered", "green")
    if not notice.attempts:
        return Text("waiting to be sent", "yellow")
    tried = f"after {counted(notice.attempts, 'attempt')}" + (f": {notice.failure}" if notice.failure else "")
    if notice.status == "abandoned":
        return Text(f"given up {tried}", "red")
    return Text(f"to be tried again at {_time(notice.next_attempt_at)}, {tried}", "yellow")


def _list_view(found: RuleList) -> RenderableType:
    table = components.table("Id", "Status", "Does", "Fired", "Spent", numbers=["Fired"])
    table.columns[0].no_wrap = True
    for rule in found.rules:
        does = f"{quoted(rule.name)} {rule.headline}" if rule.name else rule.headline
        if rule.status == "active" and rule.schedule and rule.schedule.next_runs:
            does += f". Next: {rule.schedule.next_runs[0]:%a %Y-%m-%d %H:%M:%S %Z}"
        table.add_row(rule.id, _status(rule), components.line(does), f"{rule.executions:,}", "\n".join(_spent(rule)))
    count = Text(f"{len(found.rules):,} of {found.total:,} on {found.network}", "dim")
    return Group(*([table] if found.rules else []), count, *components.warning_lines(found.warnings))


def _status(rule: RuleSummary) -> Text:
    if rule.status != "active":
        return components.status_text(rule.status)
    notes = ["condition holds"] if rule.condition_holds else []
    notes += [each.cause for each in rule.troubles if each.cause != "alerting"]
    notes += ["notices failing"] if rule.failing_channels else []
    return Text(", ".join(["active", *notes]), "yellow" if notes else "green")


def _spent(rule: RuleSummary) -> list[str]:
    return [f"{b.spent_text} of {b.limit_text} {'a day' if b.period == 'day' else 'in all'}" for b in rule.budgets]


def _time(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC" if moment else None
