"""The `tronplan` command: whatever happens inside, it ends in one answer and one exit status."""

import io
import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tronplan.cli import commands, exits, output, rules
from tronplan.errors import Error, InputError

JSON_FLAG = "--json"


def main(arguments: Sequence[str] | None = None) -> int:
    given = list(sys.argv[1:] if arguments is None else arguments)
    # Taken out before parsing, so that a mistake in the other arguments is reported as JSON too.
    output.begin(as_json=JSON_FLAG in given)
    try:
        return _run([argument for argument in given if argument != JSON_FLAG] or ["--help"])
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        remedy = f"See `{context.command_path if context else 'tronplan'} --help`."
        failure: Error = InputError(error.format_message(), remedy=remedy)
    except (KeyboardInterrupt, typer.Abort):
        failure = Error("Interrupted.", code="INTERRUPTED", remedy="`tronplan status` lists the plans.")
    except Error as error:
        failure = error
    except Exception as error:
        logging.getLogger("tronplan").exception("This is a fault of tronplan; please report it.")
        failure = Error(f"An unexpected {type(error).__name__} stopped the command.")
    output.show_error(failure)
    return exits.of_error(failure)


def build_command() -> Any:
    app = typer.Typer(
        help="Simulate a whole TRON plan, rent its energy in one order, and execute each step at most once.",
        epilog="Start with `tronplan demo`. Exit status: 0 done or ready; 1 failed, refused or waiting for approval; "
        "2 bad input or configuration; 3 not known yet.",
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    commands.register(app)
    rules.register(app)
    command = typer.main.get_command(app)
    _add_to_all(command, _json_option())
    return command


def _json_option() -> Any:
    """Only so that every command's help lists it: the parser never sees the flag."""
    option = typer.Option(JSON_FLAG, expose_value=False, help="Print the result, or the error, as one JSON document.")

    def holder(_: Annotated[bool, option] = False) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(holder)
    return typer.main.get_command(app).params[0]


def _add_to_all(command: Any, option: Any) -> None:
    if isinstance(command, TyperGroup):
        for child in command.commands.values():
            _add_to_all(child, option)
    else:
        command.params.append(option)


def _run(arguments: list[str]) -> int:
    command = build_command()
    help_text = io.StringIO()
    wants_help = not {"-h", "--help"}.isdisjoint(arguments)
    try:
        with (
            redirect_stdout(help_text if wants_help else sys.stdout),
            command.make_context("tronplan", arguments) as context,
        ):
            command.invoke(context)
    except typer.Exit as stop:
        if text := help_text.getvalue():
            output.show({"help": text}, lambda: output.Lines(text.rstrip()))
        return stop.exit_code
    return exits.DONE
