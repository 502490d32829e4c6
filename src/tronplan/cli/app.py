"""The `tronplan` command: whatever happens inside, it ends in one answer and one exit status."""

import atexit
import copy
import gc
import logging
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperGroup

from tronplan.cli import automation, commands, exits, output
from tronplan.errors import Error, InputError
from tronplan.tron.text import without_secrets

JSON_FLAG = "--json"
GARBAGE_THRESHOLD = 20_000  # New objects between two collections.


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # The process is ours. Searching what it imports for garbage took a third of its start.
        gc.set_threshold(GARBAGE_THRESHOLD)
        atexit.register(gc.freeze)
    given = list(sys.argv[1:] if arguments is None else arguments)
    # Taken out before parsing, so that a mistake in the other arguments is reported as JSON too.
    output.begin(as_json=JSON_FLAG in given)
    try:
        return _run([argument for argument in given if argument != JSON_FLAG] or ["--help"])
    except typer.TyperException as error:
        failure: Error = _usage_error(error)
    except (KeyboardInterrupt, typer.Abort):
        failure = Error("Interrupted.", code="INTERRUPTED", remedy="`tronplan status` lists the plans.")
    except Exception as error:
        failure = _failure_of(error)
    output.show_error(failure)
    return exits.of_error(failure)


def _failure_of(error: Exception) -> Error:
    """A task group wraps whatever is raised inside it, in a group for each level."""
    causes = _leaves(error)
    ours, faults = [c for c in causes if isinstance(c, Error)], [c for c in causes if not isinstance(c, Error)]
    if faults:
        logging.getLogger("tronplan").error("This is a fault of tronplan; please report it.", exc_info=error)
    return ours[0] if ours else Error(f"An unexpected {type(faults[0]).__name__} stopped the command.")


def _leaves(error: Exception) -> list[Exception]:
    if isinstance(error, ExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]


def _usage_error(error: typer.TyperException) -> InputError:
    context = getattr(error, "ctx", None)
    remedy = f"See `{context.command_path if context else 'tronplan'} --help`."
    message = without_secrets(error.format_message())
    if context and isinstance(context.command, TyperGroup) and "command" in message:
        remedy = f"The commands are {', '.join(context.command.commands)}. {remedy}"
    return InputError(message, remedy=remedy)


def build_command() -> Any:
    app = typer.Typer(
        help="Simulate a whole TRON plan, rent its energy in one order, and execute each step at most once.",
        epilog="Start with `tronplan demo`. Exit status: 0 done or ready; 1 failed, refused or waiting for approval; "
        "2 bad input or configuration; 3 not known yet.",
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": []},
    )
    app.callback()(_root)
    commands.register(app)
    automation.register(app)
    command: Any = typer.main.get_command(app)
    _add_to_all(command, _shared_options())
    wallet = command.commands["wallet"].commands
    wallet["list"] = copy.copy(wallet["show"])
    wallet["list"].name = "list"
    return command


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        number = version("tronplan")
        output.show({"version": number}, lambda: f"tronplan {number}")
        raise typer.Exit


def _root(
    _version: Annotated[
        bool, Option("--version", is_eager=True, callback=_show_version, help="Show the version.")
    ] = False,
) -> None: ...


def _shared_options() -> list[Any]:
    def show_help(context: typer.Context, wanted: bool) -> None:
        if wanted:
            output.show({"help": context.get_help()}, lambda: output.Lines(context.get_help()))
            raise typer.Exit

    def holder(
        # Only listed: the parser never sees this flag.
        _json: Annotated[bool, Option(JSON_FLAG, expose_value=False, help="Answer with one JSON document.")] = False,
        _help: Annotated[
            bool, Option("--help", "-h", expose_value=False, is_eager=True, callback=show_help, help="Show this text.")
        ] = False,
    ) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(holder)
    return list(typer.main.get_command(app).params)


def _add_to_all(command: Any, options: list[Any]) -> None:
    command.params += options
    for child in command.commands.values() if isinstance(command, TyperGroup) else ():
        _add_to_all(child, options)


def _run(arguments: list[str]) -> int:
    command = build_command()
    try:
        with command.make_context("tronplan", arguments) as context:
            command.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    return exits.DONE
