"""Contacts' names in a table. Only the recipients' column is looked at: a name beside an address changes nothing."""

from collections import Counter
from dataclasses import replace

from tronplan.errors import InputError
from tronplan.intent.table.headers import name_columns, says_total
from tronplan.intent.table.layout import find_layout
from tronplan.intent.table.sheet import Cell, Row, Sheet
from tronplan.intent.table.tokens import Tokens
from tronplan.model.names import Names


def with_addresses(sheet: Sheet, tokens: Tokens, names: Names) -> tuple[Sheet, dict[int, str]]:
    """The sheet with addresses in place of those names, and the name that each such row had.

    In a table with no address at all, a column of contacts that is called "name" is that of the recipients.
    """
    if not names.contacts:
        return sheet, {}
    column, rows = _recipients(sheet, tokens, names)
    texts = ((row.number, row[column].text) for row in rows)
    written = {number: text for number, text in texts if names.contact(text) and not says_total(text, tokens)}

    def addressed(row: Row) -> Row:
        if column is None or not written:
            return row
        if row.number in written:
            return replace(row, cells=row.cells | {column: Cell.of(str(names.contact(written[row.number])))})
        is_above_names = rows is sheet.rows and row.number < min(written) and name_columns({column: row[column].text})
        return replace(row, cells=row.cells | {column: Cell.of("recipient")}) if is_above_names else row

    return replace(sheet, rows=list(map(addressed, sheet.rows))), written


def _recipients(sheet: Sheet, tokens: Tokens, names: Names) -> tuple[int | None, list[Row]]:
    try:
        layout = find_layout(sheet, tokens)
    except InputError:
        if any(row.has_address for row in sheet.rows):
            return None, []
        counts = Counter(column for row in sheet.rows for column, cell in row.cells.items() if names.contact(cell.text))
        return max(sorted(counts), key=counts.__getitem__, default=None), sheet.rows
    return layout.recipient, layout.body
