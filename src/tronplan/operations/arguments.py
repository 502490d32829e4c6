"""The arguments of a call that is not an intent, checked in the same way: every mistake is reported at once."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tronplan.actions.buy_resource import MAX_TERM_SECONDS
from tronplan.actions.fields import Fields, scaled
from tronplan.errors import InputError, Problem
from tronplan.intent.limits import check_size
from tronplan.model.market import HOUR_SECONDS

MIN_TERM_SECONDS = 180


@contextmanager
def reading(arguments: Mapping[str, Any]) -> Iterator[Fields]:
    """Leaving the block raises the mistakes found in it, and refuses the names that it did not ask about."""
    check_size(arguments)
    problems: list[Problem] = []
    fields = Fields(arguments, problems)
    yield fields
    fields.refuse_unknown()
    if problems:
        raise InputError.of(problems)


def read_term_seconds(fields: Fields, *other_names: str) -> int:
    """A rental's term. `other_names` are in seconds."""
    name = fields.spelling("duration_hours", "duration_sec", *other_names, required=False)
    unit_seconds = HOUR_SECONDS if name == "duration_hours" else 1
    return fields.convert(name, scaled(unit_seconds, MIN_TERM_SECONDS, MAX_TERM_SECONDS)) or HOUR_SECONDS
