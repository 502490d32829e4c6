"""Commands and their rendering. They parse, call an operation and show its result; they decide nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tronplan.cli import (
        demo,
        doctor,
        funding,
        history,
        lookups,
        planning,
        prices,
        rules,
        runs,
        serve,
        services,
        signatures,
        wallet,
        wallet_list,
    )
    from tronplan.cli.app import main

__all__ = [
    "demo",
    "doctor",
    "funding",
    "history",
    "lookups",
    "main",
    "planning",
    "prices",
    "rules",
    "runs",
    "serve",
    "services",
    "signatures",
    "wallet",
    "wallet_list",
]


def __getattr__(name: str) -> Any:
    """A command's work is imported when it runs, to keep `--help` quick."""
    if name not in __all__:
        raise AttributeError(name)
    return import_module("tronplan.cli.app").main if name == "main" else import_module(f"tronplan.cli.{name}")
