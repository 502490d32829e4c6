"""Where a table's payments start and which column holds what: from its header, or else from its cells."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tronplan.errors import InputError
from tronplan.intent.table import numbers
from tronplan.intent.table.headers import Heading, Role, name_columns, read_heading
from tronplan.intent.table.sheet import Cell, Row, Sheet, by_column, column_letter, listed
from tronplan.intent.table.tokens import Tokens, on_other_chain
from tronplan.tron.text import quoted

_ROWS_TO_FIND_A_HEADER = 100
_TICKER = re.compile("[A-Z]{2,6}")
_AMOUNT_ROLES = {Role.AMOUNT, Role.OTHER_AMOUNT, Role.FIAT_AMOUNT}


@dataclass(frozen=True)
class Layout:
    above: list[Row]
    header: Row | None
    body: list[Row]
    headings: dict[int, Heading]
    recipient: int
    amount: int
    tokens: Sequence[int]
    memo: int | None = None
    reference: int | None = None
    names: Sequence[int] = ()  # Together they hold the payee's name.

    @property
    def header_token(self) -> str | None:
        return self.headings[self.amount].token if self.header else None

    def role(self, column: int) -> Role | None:
        return self.headings[column].role if column in self.headings else None

    def unused_columns(self) -> list[int]:
        used = {self.recipient, self.amount, self.memo, self.reference, *self.tokens, *self.names}
        return sorted({column for row in self.body if row[self.recipient].like_address for column in row.cells} - used)


def find_layout(sheet: Sheet, tokens: Tokens) -> Layout:
    if not sheet.rows:
        raise InputError("the table is empty")
    candidates: dict[int, dict[int, Heading]] = {}
    for index, row in enumerate(sheet.rows[:_ROWS_TO_FIND_A_HEADER]):
        if not row.has_address and (headings := _as_header(row, tokens)):
            candidates[index] = headings
        elif row.has_address and candidates:
            break
    if not candidates:
        return _from_cells(sheet, tokens)
    # A title can hold a header's words too. The header names more kinds of column, or is nearer to the payments.
    index = max(
        candidates, key=lambda i: (len({heading.role for heading in candidates[i].values()} - {Role.UNKNOWN}), i)
    )
    return _from_header(sheet.rows[:index], sheet.rows[index], sheet.rows[index + 1 :], candidates[index], tokens)


def column_name(column: int, header: Row | None) -> str:
    name = header[column].text if header else ""
    return f"{column_letter(column)} {quoted(name, 40)}" if name else column_letter(column)


def like_amount(cell: Cell, tokens: Tokens) -> bool:
    written = numbers.parse(cell._replace(text=cell.text[1:]) if cell.text.startswith("-") else cell)
    return bool(written and (not written.unit or tokens.is_money(written.unit)) and not cell.not_an_amount)


def meant_as_amount(cell: Cell, tokens: Tokens) -> bool:
    """Counting unreadable amounts too keeps a column of row numbers from being paid in their place."""
    return like_amount(cell, tokens) or numbers.is_near_miss(cell)


def mostly(cells: list[Cell], test: Callable[[Cell], object]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _as_header(row: Row, tokens: Tokens) -> dict[int, Heading] | None:
    headings = {column: read_heading(cell.text, tokens) for column, cell in row.cells.items()}
    amounts = [heading for heading in headings.values() if heading.role in _AMOUNT_ROLES]
    if any(like_amount(cell, tokens) for cell in row.cells.values()):
        # "no address yet, 10, USDT" is a payment, though "address" and "USDT" could head columns.
        amounts = [heading for heading in amounts if heading == Heading(Role.AMOUNT)]
    return headings if amounts and Heading(Role.RECIPIENT) in headings.values() else None


def _from_header(
    above: list[Row], header: Row, body: list[Row], headings: dict[int, Heading], tokens: Tokens
) -> Layout:
    cells = by_column(body)

    def called(*roles: Role) -> list[int]:
        return [column for column, heading in headings.items() if heading.role in roles]

    def holding(columns: list[int], test: Callable[[Cell], bool]) -> list[int]:
        return [column for column in columns if any(map(test, cells[column]))]

    def only(columns: list[int], what: str) -> int:
        if len(columns) > 1:
            names = listed([column_name(column, header) for column in columns])
            raise InputError(f"columns {names} could each be the {what}; rename or delete all but one")
        return columns[0]

    def is_payee(cell: Cell) -> bool:
        return cell.like_address and not tokens.find(cell.text)

    # "Recipient" often holds a name, beside a "Wallet" that holds the address.
    recipients = holding(called(Role.RECIPIENT), is_payee)
    if not recipients and (found := holding(called(Role.UNKNOWN), is_payee)):
        raise InputError(
            f"column {column_name(called(Role.RECIPIENT)[0], header)} holds no payee's address, but column "
            f'{column_name(found[0], header)} does; if those are the payees, call that column "address"'
        )
    recipients = (
        recipients or holding(called(Role.RECIPIENT), lambda cell: cell.like_address) or called(Role.RECIPIENT)[:1]
    )
    amounts = holding(called(Role.AMOUNT, Role.OTHER_AMOUNT), lambda cell: meant_as_amount(cell, tokens))
    amounts = amounts or holding(called(Role.FIAT_AMOUNT), lambda cell: meant_as_amount(cell, tokens))[:1]
    amount = only(amounts or (called(Role.AMOUNT) + called(*_AMOUNT_ROLES))[:1], "amount")
    if headings[amount].role is not Role.AMOUNT:
        raise InputError(
            f"column {column_name(amount, header)} may not be the amount to pay in whole tokens of this network; "
            'if it is, call it "amount" with the token\'s name, as in "amount USDT" or "amount TRX"'
        )
    memos = called(Role.MEMO)
    references = sorted(called(Role.REFERENCE), key=lambda column: "ref" not in header[column].text.lower())
    with_words = holding(list(headings), lambda cell: any(map(str.isalpha, cell.text)))
    free = [column for column in with_words if column != amount and not mostly(cells[column], is_payee)]
    return Layout(
        above,
        header,
        body,
        headings,
        recipient=only(recipients, "recipient"),
        amount=amount,
        tokens=called(Role.TOKEN),
        memo=only(memos, "memo") if memos else None,
        reference=references[0] if references else None,
        names=name_columns({column: header[column].text for column in free if column not in recipients}),
    )


def _from_cells(sheet: Sheet, tokens: Tokens) -> Layout:
    payments = [row for row in sheet.rows if row.has_address]
    recipients = _count(payments, lambda cell: cell.like_address and not tokens.find(cell.text))
    recipients = recipients or _count(payments, lambda cell: cell.like_address)
    amounts = _count(payments, lambda cell: meant_as_amount(cell, tokens))
    if not recipients or not amounts:
        raise InputError(
            f"the table has no column of {'amounts' if recipients else 'TRON addresses'}; it needs the columns "
            f'"recipient" and "amount", set apart by commas, semicolons or tabs (row {sheet.rows[0].number} is '
            f"{sheet.rows[0].excerpt()})"
        )
    recipient, amount = (max(sorted(counts), key=counts.__getitem__) for counts in (recipients, amounts))
    start = next(
        index
        for index, row in enumerate(sheet.rows)
        if row.has_address or like_amount(row[amount], tokens) or _is_stray_code(row[recipient])
    )
    for row in sheet.rows[:start]:
        if row[recipient].text and row[amount].text:
            raise InputError(
                f"row {row.number} ({row.excerpt()}) is neither a payment nor a header that names the recipient and "
                f'the amount; if it is the header, call column {column_name(recipient, row)} "recipient", and '
                f'column {listed([column_name(column, row) for column in sorted(amounts)], "or")} "amount"; '
                "if it is a title, delete it"
            )
    # A rival in only some rows, or one that an unquoted comma may have made, is reported row by row.
    for what, counts, best in (("recipient", recipients, recipient), ("amount", amounts, amount)):
        tied = [column for column in sorted(counts) if counts[column] == counts[best]]
        may_be_spill = what == "amount" and sheet.delimiter == "," and tied[-1] - tied[0] == len(tied) - 1
        if len(tied) > 1 and not may_be_spill:
            names = listed([column_letter(column) for column in tied])
            raise InputError(
                f'columns {names} could each be the {what}; add a header that calls the right one "{what}"'
            )
    token_columns = [
        column
        for column, cells in sorted(by_column(payments).items())
        if column not in (recipient, amount)
        if any(tokens.is_money(cell.text) for cell in cells)
        or (column > amount and mostly(cells, lambda cell: on_other_chain(cell.text)))
        or (column == amount + 1 and mostly(cells, lambda cell: _TICKER.fullmatch(cell.text)))
    ]
    return Layout(sheet.rows[:start], None, sheet.rows[start:], {}, recipient, amount, token_columns)


def _is_stray_code(cell: Cell) -> bool:
    """A cut or garbled address, which must not pass for a title."""
    return bool(re.search(r"[0-9A-Za-z]{25}|^T(?=[^\W_]*[a-z])(?=[^\W_]*[A-Z0-9])[^\W_]{5}", cell.text))


def _count(rows: list[Row], test: Callable[[Cell], bool]) -> Counter[int]:
    return Counter(column for row in rows for column, cell in row.cells.items() if test(cell))
