"""The exit statuses, which are a promise to scripts."""

from typing import NoReturn

import typer

from tronplan.errors import Error, InputError

DONE, FAILED, BAD_INPUT, NOT_KNOWN_YET = 0, 1, 2, 3


def leave(*, is_done: bool) -> NoReturn:
    raise typer.Exit(DONE if is_done else FAILED)


def of_status(status: str) -> int:
    if status in ("ready_to_execute", "all_steps_completed"):
        return DONE
    return NOT_KNOWN_YET if status in ("awaiting_signatures", "queued", "running", "outcome_unknown") else FAILED


def of_report(status: str, error: str | None) -> int:
    """A cancelled run may yet pay, for as long as others can send what it exported."""
    return NOT_KNOWN_YET if status == "cancelled" and error in ("STILL_VALID", "OUTCOME_UNKNOWN") else of_status(status)


def of_error(error: Error) -> int:
    if isinstance(error, InputError):
        return BAD_INPUT
    return NOT_KNOWN_YET if error.error in ("OUTCOME_UNKNOWN", "RUN_NOT_SETTLED") else FAILED
