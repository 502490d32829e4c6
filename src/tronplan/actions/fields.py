"""Reading the fields of one JSON object, noting every mistake rather than stopping at the first."""

import difflib
import re
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar

from tronplan.errors import InputError, Problem

MAX_UNKNOWN_NAMED = 20  # In one object.
MAX_PROBLEMS_IN_FULL = 500

T = TypeVar("T")


class Fields:
    def __init__(
        self, values: Mapping[str, Any], problems: list[Problem], step: int | None = None, row: int | None = None
    ) -> None:
        self.step, self.row = step, row
        self._values = {name: value for name, value in values.items() if value is not None}
        self._names = list(values)
        self._problems = problems
        self._problems_before = len(problems)
        self._known: list[str] = []

    @property
    def sound(self) -> bool:
        return len(self._problems) == self._problems_before

    def note(self, field: str | None, message: str, code: str = "VALIDATION_ERROR") -> None:
        self._problems.append(Problem(code, message, self.step, field, self.row))

    def has(self, name: str) -> bool:
        return name in self._values

    def spelling(self, *names: str, required: bool = True) -> str | None:
        """Which of these names for one field was used."""
        self._known += names
        used = [name for name in names if name in self._values]
        if len(used) > 1:
            self.note(used[1], f"give only one of {' and '.join(used)}")
        elif not used and required:
            self.note(names[0], "is required")
        return used[0] if used else None

    def convert(self, name: str | None, read: Callable[[Any], T]) -> T | None:
        if name is None:
            return None
        try:
            return read(self._values[name])
        except InputError as error:
            self.note(name, error.message, error.error)
            return None

    def required(self, read: Callable[[Any], T], *names: str) -> T | None:
        return self.convert(self.spelling(*names), read)

    def optional(self, read: Callable[[Any], T], *names: str) -> T | None:
        return self.convert(self.spelling(*names, required=False), read)

    def refuse_unknown(self) -> None:
        """Looking for a likely name is slow, so input with many mistakes is told of them more briefly."""
        unknown = [name for name in self._names if name not in self._known]
        is_brief = len(self._problems) >= MAX_PROBLEMS_IN_FULL
        named = unknown[: 1 if is_brief else MAX_UNKNOWN_NAMED]
        for name in named:
            self.note(repr(name)[1:-1][:60], "unknown field" + ("" if is_brief else suggestion(name, self._known)))
        if more := len(unknown) - len(named):
            self.note(None, f"and {more:,} more unknown field{'s' * (more > 1)}")


def suggestion(word: object, choices: Collection[str]) -> str:
    close = difflib.get_close_matches(str(word)[:60].lower(), choices, 1)
    return f"; did you mean {close[0]}?" if close else f"; expected one of {', '.join(choices)}"


def boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"must be true or false, not {value!r:.60}")
    return value


def integer(lowest: int, highest: int, code: str | None = None) -> Callable[[object], int]:
    def read(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"[0-9]{1,80}", value):
            value = int(value)
        if not isinstance(value, int) or isinstance(value, bool) or not lowest <= value <= highest:
            raise InputError(f"must be a whole number from {lowest:,} to {highest:,}, not {value!r:.60}", code=code)
        return value

    return read


def scaled(factor: int, lowest: int, highest: int) -> Callable[[object], int]:
    """A decimal number, as a whole count of its `1 / factor` parts. The bounds are in those parts."""

    def read(value: object) -> int:
        try:
            parts = Decimal(str(value)) * factor
            if lowest <= parts <= highest and parts == int(parts):
                return int(parts)
        except (InvalidOperation, ArithmeticError):
            pass
        low, high = (f"{Decimal(bound) / factor:f}" for bound in (lowest, highest))
        raise InputError(f"must be a number from {low} to {high}, with few decimal places, not {value!r:.60}")

    return read


def text(max_bytes: int) -> Callable[[object], str]:
    def read(value: object) -> str:
        if not isinstance(value, str):
            raise InputError(f"must be text, not {value!r:.60}")
        if len(value.encode()) > max_bytes:
            raise InputError(f"is longer than the limit of {max_bytes:,} bytes", code="LIMIT_EXCEEDED")
        return value

    return read


def one_of(*choices: str) -> Callable[[object], Any]:
    def read(value: object) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise InputError(f"{value!r:.60} is not known{suggestion(value, choices)}")
        return value.lower()

    return read
