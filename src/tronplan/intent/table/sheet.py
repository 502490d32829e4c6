"""Rows of cells, whichever kind of file they came from, and the limits on them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tronplan.errors import InputError
from tronplan.tron.text import quoted

MAX_PAYMENTS = 10_000
MAX_FILE_BYTES = 8 * 2**20
MAX_COLUMNS = 256
_MAX_FILLED_ROWS = 2 * MAX_PAYMENTS  # Leaves room for titles, notes and subtotals.
_MAX_FILLED_CELLS = 50 * MAX_PAYMENTS
_LISTED = 20

_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u202d\u2060\u2066\u2068\u2069\ufeff"
_WITHOUT_INVISIBLE = dict.fromkeys(map(ord, _INVISIBLE))
PADDING = _INVISIBLE + " \t\r\n\u00a0\u2002\u2003\u2007\u2009\u202f\u3000"
ADDRESS_SHAPE = re.compile(r"[Tt][0-9A-Za-z]{24,44}|(?:0x|41)[0-9a-fA-F]{40}")
_LONG_CODE = re.compile(r"[0-9A-Za-z]{25}")


class Cell(NamedTuple):
    text: str  # With single plain spaces and nothing invisible.
    written: str = ""  # Only trimmed: a memo is published as it was written.
    numeric: bool = False  # A workbook's number, so its point is a decimal point.
    not_an_amount: str | None = None  # What it is instead, if the workbook says so: "a date".
    broken: bool = False  # An error, or a formula that was never calculated: it has no value at all.
    shown_with: str = ""  # The word that its number format adds, as in `0.00 "TRX"`.
    is_sum: bool = False

    @classmethod
    def of(cls, text: str) -> "Cell":
        visible = text if text.isascii() else text.translate(_WITHOUT_INVISIBLE)
        return cls(" ".join(visible.split()), text.strip(PADDING).replace("\r\n", "\n").replace("\r", "\n"))

    @property
    def like_address(self) -> bool:
        """True of a mistyped address too, which must be reported and not passed over."""
        return bool(ADDRESS_SHAPE.fullmatch(self.text))


EMPTY = Cell("")


@dataclass(frozen=True)
class Row:
    number: int  # As a spreadsheet shows it.
    cells: dict[int, Cell]  # The filled ones, by column from 0.
    width: int = 0  # In a text file: how many cells the line has, empty ones included.
    line: str = ""  # In a text file: the row as it was written, quotes included.
    hidden: bool = False

    def __getitem__(self, column: int | None) -> Cell:
        return EMPTY if column is None else self.cells.get(column, EMPTY)

    @cached_property
    def has_address(self) -> bool:
        return any(cell.like_address for cell in self.cells.values())

    @property
    def mentions_address(self) -> bool:
        return self.has_address or any(_LONG_CODE.search(cell.text) for cell in self.cells.values())

    def excerpt(self) -> str:
        return quoted(" | ".join(cell.text for cell in self.cells.values()), 60)


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]  # Without the empty ones.
    delimiter: str | None = None  # None for a workbook.
    warnings: list[str] = field(default_factory=list)
    title: str = ""


def filled_rows(rows: Iterable[Row]) -> list[Row]:
    """Stops reading as soon as the file is past a limit."""
    filled: list[Row] = []
    cells = characters = 0
    for row in rows:
        if not row.cells:
            continue
        if max(row.cells) >= MAX_COLUMNS:
            raise too_wide(row.number)
        filled.append(row)
        cells += len(row.cells)
        if cells > _MAX_FILLED_CELLS:
            raise too_large(f"the table has more than {_MAX_FILLED_CELLS:,} filled cells")
        characters += sum(len(cell.written) for cell in row.cells.values())
        if characters > MAX_FILE_BYTES:
            raise too_large(f"the table has more than {MAX_FILE_BYTES // 2**20} MiB of text")
        if len(filled) > _MAX_FILLED_ROWS:
            raise too_large(
                f"the table has more than {_MAX_FILLED_ROWS:,} rows; the limit is {MAX_PAYMENTS:,} payments"
            )
    return filled


def by_column(rows: list[Row]) -> defaultdict[int, list[Cell]]:
    """Only the filled cells, so that one wide row does not make every row costly."""
    columns = defaultdict(list)
    for row in rows:
        for column, cell in row.cells.items():
            columns[column].append(cell)
    return columns


def too_large(message: str, remedy: str = "Nothing was spent. Split the table into smaller files.") -> InputError:
    return InputError(message, code="LIMIT_EXCEEDED", remedy=remedy)


def too_wide(row_number: int) -> InputError:
    return too_large(f"row {row_number} has more than {MAX_COLUMNS} columns")


def column_letter(column: int) -> str:
    return (column_letter(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def listed(items: Sequence[object], joint: str = "and") -> str:
    """`2, 5 and 9`, cut short if there are very many."""
    words = [str(item) for item in items[:_LISTED]]
    if len(items) > _LISTED:
        words.append(f"{len(items) - _LISTED:,} more")
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)


def named(noun: str, items: Sequence[object]) -> str:
    """`row 2`, or `rows 2 and 5`."""
    return f"{noun}{'s' if len(items) > 1 else ''} {listed(items)}"
