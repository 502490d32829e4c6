"""Commands and their rendering. They parse, call the library and show; they decide nothing."""

from tronplan.cli.app import main

__all__ = ["main"]
