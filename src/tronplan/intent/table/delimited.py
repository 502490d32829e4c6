"""The rows of a text file."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress

from tronplan.errors import InputError
from tronplan.intent.table.lists import as_list
from tronplan.intent.table.sheet import MAX_COLUMNS, PADDING, Cell, Row, Sheet, filled_rows, too_large, too_wide

MAX_ROWS = 2**20  # A spreadsheet's own limit; some save every row, though it is empty.
_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 32_768
_SEP_LINE = re.compile(r'"?sep=([,;\t|])"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
_SAVE_AS = 'Nothing was spent. In the spreadsheet, choose Save As and then "CSV UTF-8" or .xlsx.'


def read_delimited(data: bytes) -> Sheet:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f'the file is not UTF-8 text (line {line}); save it as "CSV UTF-8"', remedy=_SAVE_AS) from None
    if "\0" in text:
        raise InputError('the file is not UTF-8 text (it has zero bytes); save it as "CSV UTF-8"', remedy=_SAVE_AS)
    if stated := _SEP_LINE.match(text):
        text, delimiter = text[stated.end() :], stated[1]  # Excel neither shows nor counts this line.
    else:
        sample = text.lstrip()[:_SAMPLE_CHARACTERS]
        delimiter = max(_DELIMITERS, key=lambda candidate: _fit(sample, candidate))
    rows = filled_rows(_rows(text, delimiter))
    return Sheet(lines, " ") if (lines := as_list(rows)) else Sheet(rows, delimiter)


def _fit(sample: str, delimiter: str) -> tuple[int, int]:
    """The right delimiter sets addresses apart. Counting marks would be misled by decimal commas and by memos."""
    with_address = split = 0
    with suppress(csv.Error):
        for cells in csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True):
            if len(cells) > 1:
                split += 1
                with_address += any(Cell.of(cell).like_address for cell in cells if cell)
    return with_address, split


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    source = io.StringIO(text, newline="")
    number = end = 0
    try:
        for number, texts in enumerate(csv.reader(source, delimiter=delimiter, skipinitialspace=True), start=1):
            start, end = end, source.tell()
            if number > MAX_ROWS:
                raise too_large(f"the file has more than {MAX_ROWS:,} lines")
            if not "".join(texts).strip(PADDING):
                continue
            if any(texts[MAX_COLUMNS:]):
                raise too_wide(number)
            cells = {column: Cell.of(cell) for column, cell in enumerate(texts[:MAX_COLUMNS]) if cell.strip(PADDING)}
            if any(_swallows_rows(cell, delimiter) for cell in cells.values() if "\n" in cell.written):
                raise InputError(f'row {number} opens a quote (") and does not close it, which hides the rows below it')
            yield Row(
                number, {column: cell for column, cell in cells.items() if cell.text}, len(texts), text[start:end]
            )
    except csv.Error:
        raise InputError(f"row {number + 1} has an overlong cell, or a quote that is never closed") from None


def _swallows_rows(cell: Cell, delimiter: str) -> bool:
    """After a stray quote, the payments below are read as the rest of one cell."""
    later_lines = cell.written.split("\n")[1:]
    return any(
        Cell.of(part.strip('" ')).like_address
        for line in later_lines
        if delimiter in line
        for part in line.split(delimiter)
    )
