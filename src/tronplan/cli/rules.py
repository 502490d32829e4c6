"""The commands for standing orders and monitors."""

import typer


def register(app: typer.Typer) -> None:
    pass
