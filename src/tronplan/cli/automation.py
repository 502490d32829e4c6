"""The commands for standing orders and monitors."""

from typing import Annotated

import typer

from tronplan import cli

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
    cli.rules.create("create_standing_order", file)


def _create_monitor(file: File) -> None:
    """Check a monitor and store it."""
    cli.rules.create("create_monitor", file)


def _list_orders(status: Status = None, limit: Limit = 100, offset: Offset = 0) -> None:
    """List the standing orders of this network."""
    cli.rules.answer("list_standing_orders", {"status": status, "limit": limit, "offset": offset})


def _list_monitors(status: Status = None, limit: Limit = 100, offset: Offset = 0) -> None:
    """List the monitors of this network."""
    cli.rules.answer("list_monitors", {"status": status, "limit": limit, "offset": offset})


def _show(rule_id: Id, limit: Limit = 50, offset: Offset = 0) -> None:
    """Show its terms, what it has spent, and its history."""
    cli.rules.answer("get_standing_order", {"order_id": rule_id, "limit": limit, "offset": offset})


def _pause(rule_id: Id) -> None:
    """Stop it from firing for now. A run that has started goes on."""
    cli.rules.answer("pause_standing_order", {"order_id": rule_id})


def _unpause(rule_id: Id) -> None:
    """Let it fire again, from now on."""
    cli.rules.answer("pause_standing_order", {"order_id": rule_id, "paused": False})


def _cancel(rule_id: Id) -> None:
    """End it for good. A run that has started goes on."""
    cli.rules.answer("cancel_standing_order", {"order_id": rule_id})
