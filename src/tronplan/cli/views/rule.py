"""A standing order or a monitor that spends, as it is put to the person who must approve it."""

import json

from rich.console import Group, RenderableType
from rich.text import Text

from tronplan.cli.views import parts
from tronplan.model.rules import RuleResult
from tronplan.tron.text import quoted


def order_view(order: RuleResult) -> RenderableType:
    rows: list[tuple[str, RenderableType]] = [
        (
            "Monitor" if order.kind == "monitor" else "Order",
            Text.assemble((order.id, "bold"), ", ", parts.status_text(order.status)),
        ),
        *([("Name", quoted(order.name))] if order.name else []),
        ("From", order.from_ or ""),
        ("Does", parts.line(order.summary)),
        *((f"Step {number}", parts.line(step)) for number, step in enumerate(order.steps, 1)),
        *(("May pay", recipient) for recipient in order.recipients),
        *(("Budget", f"{b.limit_text} {'a day' if b.period == 'day' else 'in all'}") for b in order.budgets),
        ("Runs", f"at most {parts.count(order.max_executions, 'time')}" if order.max_executions else "without limit"),
        ("Expires", f"{order.expires_at:%Y-%m-%d %H:%M} UTC" if order.expires_at else "never"),
        ("As written", json.dumps(order.definition)),
        *([("Because", parts.line(order.message))] if order.message else []),
    ]
    return Group(parts.heading(order, rows), *parts.warning_lines(order.warnings))
