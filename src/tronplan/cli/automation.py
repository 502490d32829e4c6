"""The commands for standing orders and monitors."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from tronplan.cli import exits, output

if TYPE_CHECKING:
    from tronplan.model.rule_results import RuleList, RuleResult
    from tronplan.operations.automation import Rules

File = Annotated[str, typer.Argument(metavar="FILE", help="A JSON file, or - for standard input.")]
Id = Annotated[str, typer.Argument(metavar="ID")]
Status = Annotated[str | None, typer.Option(help="active, needs_approval, paused, exhausted, expired or cancelled.")]
Limit = Annotated[int, typer.Option(help="How many to show, the newest first.")]
Offset = Annotated[int, typer.Option(help="How many of the newest to leave out.")]


def register(app: typer.Typer) -> None:
    orders = typer.Typer(help="Standing orders: act on a schedule, a price or a balance.")
    monitors = typer.Typer(help="Monitors: alert on a balance, a price or a rental's end.")
    app.add_typer(orders, name="orders")
    app.add_typer(monitors, name="monitors")
    orders.command("create")(_create_order)
    orders.command("list")(_list_orders)
    monitors.command("create")(_create_monitor)
    monitors.command("list")(_list_monitors)
    for group in (orders, monitors):
        for name, command in (("show", _show), ("pause", _pause), ("unpause", _unpause), ("cancel", _cancel)):
            group.command(name)(command)


def _create_order(file: File) -> None:
    """Check a standing order, simulate it once, and store it."""
    _create(file, lambda rules: rules.create_standing_order)


def _create_monitor(file: File) -> None:
    """Check a monitor and store it."""
    _create(file, lambda rules: rules.create_monitor)


def _list_orders(status: Status = None, limit: Limit = 100, offset: Offset = 0) -> None:
    """List the standing orders of this network."""
    _list(lambda rules: rules.standing_orders(status, limit, offset))


def _list_monitors(status: Status = None, limit: Limit = 100, offset: Offset = 0) -> None:
    """List the monitors of this network."""
    _list(lambda rules: rules.monitors(status, limit, offset))


def _show(rule_id: Id, limit: Limit = 50, offset: Offset = 0) -> None:
    """Show its terms, what it has spent, and its history."""
    _answer(lambda rules: rules.get(rule_id, limit, offset))


def _pause(rule_id: Id) -> None:
    """Stop it from firing for now. A run that has started goes on."""
    _answer(lambda rules: rules.pause(rule_id))


def _unpause(rule_id: Id) -> None:
    """Let it fire again, from now on."""
    _answer(lambda rules: rules.pause(rule_id, paused=False))


def _cancel(rule_id: Id) -> None:
    """End it for good. A run that has started goes on."""
    _answer(lambda rules: rules.cancel(rule_id))


def _create(file: str, maker: "Callable[[Rules], Callable[[object], Awaitable[RuleResult]]]") -> None:
    from tronplan.cli.inputs import read_json

    document = read_json(file)
    if _answer(lambda rules: maker(rules)(document)).status != "active":
        raise typer.Exit(exits.FAILED)


def _answer(work: "Callable[[Rules], Awaitable[RuleResult]]") -> "RuleResult":
    from tronplan.cli.session import call
    from tronplan.cli.views.rule_list import rule_view

    rule = call(lambda service: work(service.rules))
    output.show(rule, lambda: rule_view(rule))
    return rule


def _list(work: "Callable[[Rules], Awaitable[RuleList]]") -> None:
    from tronplan.cli.session import call
    from tronplan.cli.views.rule_list import list_view

    found = call(lambda service: work(service.rules))
    output.show(found, lambda: list_view(found))
