"""A plain list, as multisenders take it: an address and an amount on each line, with any one mark between them."""

import re
from dataclasses import replace

from tronplan.errors import InputError
from tronplan.intent.table.headers import AMOUNT_WORD, RECIPIENT_WORD
from tronplan.intent.table.sheet import ADDRESS_SHAPE, Cell, Row
from tronplan.tron.text import quoted

_MARK = r" ?(?P<mark>[,;|=: ]) ?"
_ADDRESS = ADDRESS_SHAPE.pattern
_PAYMENT = (
    re.compile(rf"(?P<first>{_ADDRESS}){_MARK}(?P<second>.+)"),
    re.compile(rf"(?P<first>[0-9](?:[0-9.,]*[0-9])?){_MARK}(?P<second>{_ADDRESS})"),
)
# A total, a payment whose address is cut or missing, or a header, none of which may pass for a note.
_OTHER = (
    re.compile(rf"(?P<first>[^#]+?){_MARK}(?P<second>[0-9][0-9.,]*(?: ?[A-Za-z]{{3,5}}(?:\W*TRC.?20\)?)?)?)"),
    re.compile(rf"(?i)(?P<first>[^#]*{RECIPIENT_WORD}[^,;|=: ]*|to){_MARK}(?P<second>.+)"),
    re.compile(rf"(?i)(?=[^#]*(?:{RECIPIENT_WORD}|{AMOUNT_WORD}))(?P<first>[^#]+?){_MARK}(?P<second>.+)"),
)
_MAX_LINE_CHARACTERS = 200


def as_list(rows: list[Row]) -> list[Row] | None:
    """None if the file's one delimiter has set the addresses apart, or if it has columns that a list has not."""
    unsplit = {row.number for row in rows if not row.has_address and _match(row, _PAYMENT)}
    if not unsplit or any(len(row.cells) > 2 for row in rows if row.number not in unsplit):
        return None
    return [row if row.has_address else _split(row) for row in rows]


def _match(row: Row, patterns: tuple[re.Pattern[str], ...]) -> re.Match[str] | None:
    line = Cell.of(row.line).text.rstrip(",; ") if len(row.line) <= _MAX_LINE_CHARACTERS else ""
    return next(filter(None, (pattern.fullmatch(line) for pattern in patterns)), None)


def _split(row: Row) -> Row:
    if not (match := _match(row, _PAYMENT + _OTHER)):
        return row
    first, mark, second = match["first"], match["mark"], match["second"]
    if mark in ", " and (two := re.search(rf"[0-9.]*[0-9]{mark}[0-9][0-9.]*", f"{first}\n{second}")):
        raise InputError(
            f"in row {row.number}, {quoted(two[0])} could be one number or two; write the amount alone, as 1250.5"
        )
    texts = [first, second] if mark == " " else [first, *second.split(mark)]
    cells = {column: cell for column, text in enumerate(texts) if (cell := Cell.of(text)).text}
    return replace(row, cells=cells, width=len(texts))
