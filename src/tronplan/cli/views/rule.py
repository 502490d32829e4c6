"""A standing order or a monitor that spends, as it is put to the person who must approve it."""

import json

from rich.console import Group, RenderableType
from rich.text import Text

from tronplan.cli.views import components
from tronplan.model.rule_results import RuleResult
from tronplan.tron.text import quoted


def order_view(order: RuleResult) -> RenderableType:
    rows: list[tuple[str, RenderableType]] = [
        (
            "Monitor" if order.kind == "monitor" else "Order",
            Text.assemble((order.id, "bold"), ", ", components.status_text(order.status)),
        ),
        *([("Name", quoted(order.name))] if order.name else []),
        ("From", order.from_ or ""),
        ("Does", components.line(order.summary)),
        *((f"Step {number}", components.line(step)) for number, step in enumerate(order.steps, 1)),
        *(("May pay", recipient) for recipient in order.recipients),
        *(("Budget", f"{b.limit_text} {'a day' if b.period == 'day' else 'in all'}") for b in order.budgets),
        (
            "Runs",
            f"at most {components.count(order.max_executions, 'time')}" if order.max_executions else "without limit",
        ),
        ("Expires", f"{order.expires_at:%Y-%m-%d %H:%M} UTC" if order.expires_at else "never"),
        ("As written", json.dumps(order.definition)),
        *([("Because", components.line(order.message))] if order.message else []),
    ]
    return Group(components.heading(order, rows), *components.warning_lines(order.warnings))
