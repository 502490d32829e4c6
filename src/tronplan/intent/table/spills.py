"""In a comma-separated file, an unquoted 1,000.50 or 12,5 falls into two cells, and the first looks like an amount."""

from tronplan.intent.table import numbers
from tronplan.intent.table.headers import Role
from tronplan.intent.table.layout import Layout, like_amount
from tronplan.intent.table.sheet import Cell, Row
from tronplan.intent.table.tokens import Tokens


class Spills:
    """Tells a spilled amount from one that is followed by a number of the next column's own, such as an invoice's."""

    def __init__(self, layout: Layout, tokens: Tokens) -> None:
        self._layout = layout
        self._tokens = tokens
        self._next = layout.amount + 1
        self._width = layout.header.width if layout.header else 0
        rows = [row for row in layout.body if row.has_address]
        filled = [row for row in rows if row[self._next].text]
        numeric = [row for row in filled if like_amount(row[self._next], tokens)]
        # Where lines may stop early, a line of full width proves nothing.
        self._ragged = any(row.width < self._width for row in rows)
        self._proved_numeric = any(not self.joined(row) for row in numeric)
        is_prose = layout.role(self._next) in (Role.MEMO, Role.NOTE, Role.TOKEN)
        self._seems_numeric = not is_prose and len(numeric) == len(filled) > 1
        self.doubtful_rows: list[int] = []

    def joined(self, row: Row) -> str | None:
        """The amount and the next cell as one number, if they were written so that they could be one."""
        first, second = row[self._layout.amount], row[self._next]
        text = f"{first.text},{second.text}"
        if not second.text or f"{first.written},{second.written}" not in row.line:
            return None
        return text if like_amount(Cell(text), self._tokens) else None

    def fault(self, row: Row) -> str | None:
        joined = self.joined(row)
        if not joined or not self._is_spill(row):
            return None
        amount = row[self._layout.amount].text
        written = numbers.parse(Cell(joined))
        whole = " or ".join(sorted(written.readings)) if written else joined
        return (
            f"{joined} has a comma and no quotes, so it could be the amount {whole}, or {amount} and another column; "
            f'write the amount with no comma, or as "{amount}" in quotes'
        )

    def _is_spill(self, row: Row) -> bool:
        layout, tail = self._layout, row[self._next].text
        # A spill would have pushed these out of their columns.
        if layout.recipient > self._next and row[layout.recipient].like_address:
            return False
        if any(column > self._next and self._tokens.find(row[column].text) for column in layout.tokens):
            return False
        if layout.role(self._next) is None or row.width > self._width or self._ragged or tail.startswith("000"):
            return True
        if self._proved_numeric:
            return False
        if (tail.isdecimal() and len(tail) > 3) or self._seems_numeric:
            self.doubtful_rows.append(row.number)
            return False
        return True
