"""Each row becomes a payment, a problem, or a warning that it was skipped."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tronplan.errors import InputError, Problem
from tronplan.intent.table import numbers
from tronplan.intent.table.coins import Coins
from tronplan.intent.table.headers import Role, says_total
from tronplan.intent.table.layout import column_name, find_layout, like_amount, meant_as_amount
from tronplan.intent.table.sheet import MAX_PAYMENTS, Row, Sheet, column_letter, listed, named, too_large
from tronplan.intent.table.spills import Spills
from tronplan.intent.table.tokens import Tokens
from tronplan.intent.table.totals import Payment, Total, mismatches
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.text import clean, quoted

_MAX_IN_FLIGHT = 100
_LONGEST_NAME = 200
_MAX_REPEAT_WARNINGS = 20
_PAID_MARKS = ("yes", "unknown", "true", "paid")  # As in our own report, or a list that is ticked off.
_ADDRESS_WITHIN = re.compile(r"\bT[0-9A-Za-z]{33}\b")


@dataclass(frozen=True)
class Table:
    intent: dict[str, Any]  # Each step has its `row` beside its `action`.
    warnings: list[str]
    problems: list[Problem]


class PaymentReader:
    def __init__(self, sheet: Sheet, tokens: Tokens, token: str | None) -> None:
        self._sheet = sheet
        self._tokens = tokens
        self._default_token = tokens.name(token.strip()) if token else None
        self._layout = layout = find_layout(sheet, tokens)
        count = sum(row.has_address for row in layout.body)
        if count > MAX_PAYMENTS:
            raise too_large(f"the table has {count:,} payments; the limit is {MAX_PAYMENTS:,}")
        self._coins = Coins(sheet, layout, tokens, self._default_token)
        self._trust_point = numbers.point_is_decimal((row[layout.amount] for row in layout.body), sheet.delimiter)
        self._spills = Spills(layout, tokens) if sheet.delimiter == "," else None
        names = _folded(layout.header) if layout.header else {}
        self._paid = next((column for column, name in names.items() if name == "paid"), None)
        self._payments: list[Payment] = []
        self._totals: list[Total] = []
        self._skipped: list[Row] = []
        self._problems: list[Problem] = []

    def read(self) -> Table:
        for row in self._layout.above:
            if row.has_address and any(like_amount(cell, self._tokens) for cell in row.cells.values()):
                self._report(row, "recipient", "this looks like a payment, but it is above the header")
            else:
                self._skipped.append(row)
        for row in self._layout.body:
            if self._is_note(row):
                self._skipped.append(row)
            elif total := self._as_total(row):
                self._totals.append(total)
            else:
                self._read_payment(row)
        if not self._problems:  # With a row left out, no total could match.
            self._problems += mismatches(self._totals, self._payments)
        self._check_whole_file()
        steps = [_step(payment) for payment in self._payments]
        return Table({"steps": steps, "max_in_flight": _MAX_IN_FLIGHT}, list(self._warnings()), self._problems)

    def _is_note(self, row: Row) -> bool:
        """A repeated header, a comment or a footer: it has neither an address nor an amount."""
        layout, recipient = self._layout, row[self._layout.recipient].text
        if layout.header and _folded(row) == _folded(layout.header):
            return True
        if row.mentions_address or any(like_amount(row[c], self._tokens) for c in (layout.amount, layout.recipient)):
            return False
        if row[min(row.cells)].text.startswith("# "):
            return True
        is_prose = not recipient or " " in recipient or recipient[0] == "#" or says_total(recipient, self._tokens)
        return is_prose and not row[layout.amount].text

    def _as_total(self, row: Row) -> Total | None:
        amount, recipient = row[self._layout.amount], row[self._layout.recipient].text
        if row.mentions_address or (recipient and not says_total(recipient, self._tokens)):
            return None
        labels = [cell.text for cell in row.cells.values() if says_total(cell.text, self._tokens)]
        written = numbers.parse(amount)
        if amount.is_sum and amount.broken:
            return Total(row.number, set(), None)
        if not written or not (labels or amount.is_sum):
            return None
        words = [written.unit, *(row[c].text for c in row.cells if c in self._layout.tokens), *" ".join(labels).split()]
        token = next(filter(None, (self._tokens.find(word.strip("():")) for word in words)), None)
        return Total(row.number, written.readings, token)

    def _read_payment(self, row: Row) -> None:
        layout, known_problems = self._layout, len(self._problems)
        to = amount = token = ""
        unit = None
        with self._field(row, "recipient"):
            to = self._recipient(row)
        with self._field(row, "amount"):
            amount, unit = self._amount(row)
        if unit is not None or not self._is_shifted(row):
            with self._field(row, "token"):
                token = self._coins.token(row, unit)
        for field, column in (("memo", layout.memo), ("reference", layout.reference)):
            if row[column].broken:
                self._report(row, field, f"{quoted(row[column].text, 60)} is {row[column].not_an_amount}")
        if self._paid is not None and (mark := row[self._paid].text).casefold() in _PAID_MARKS:
            self._report(row, "recipient", f'its "paid" column says {mark}; delete the row, or that cell to pay it')
        if row.hidden:
            self._report(row, "recipient", "this row is hidden or filtered out; show it to pay it, or delete it")
        if len(self._problems) == known_problems and self._is_shifted(row):
            message = "this row has more cells than the header; put quotes around any cell that holds the separator"
            self._report(row, "amount", message)
        if len(self._problems) == known_problems:
            memo, reference = row[layout.memo].written, row[layout.reference].written
            name = " ".join(row[column].written for column in layout.names if not row[column].broken)
            self._payments.append(Payment(row.number, to, amount, token, memo, reference, clean(name, _LONGEST_NAME)))

    def _is_shifted(self, row: Row) -> bool:
        header = self._layout.header
        return bool(header and self._sheet.delimiter and max(row.cells) >= header.width)

    def _recipient(self, row: Row) -> str:
        layout = self._layout
        if not row[layout.recipient].text:
            raise InputError(
                'the recipient is missing; if this row is a total, label it "Total"', code="INVALID_ADDRESS"
            )
        others = row.cells.keys() - {layout.recipient, *layout.tokens}
        if not layout.header and any(row[c].like_address or _ADDRESS_WITHIN.search(row[c].text) for c in others):
            raise InputError("an address stands outside the recipients' column; add a header that names the columns")
        return str(Address.parse(row[layout.recipient].text))

    def _amount(self, row: Row) -> tuple[str, str]:
        """A plain decimal, and the token that is written beside it, if any."""
        layout, cell = self._layout, row[self._layout.amount]
        if self._spills and (fault := self._spills.fault(row)):
            raise numbers.invalid_amount(fault)
        amount, unit = numbers.read_amount(cell, self._trust_point)
        if not layout.header:
            rivals = [column_letter(c) for c, other in row.cells.items() if meant_as_amount(other, self._tokens)]
            if len(rivals) > 1:
                raise numbers.invalid_amount(
                    f'columns {listed(rivals)} could each be the amount; add a header that calls the right one "amount"'
                )
        if not unit and (shown := cell.shown_with) and (shown.isupper() or self._tokens.is_money(shown)):
            unit = shown
        try:
            return amount, self._tokens.name(unit) if unit else ""
        except InputError as error:
            raise numbers.invalid_amount(f"in {quoted(cell.text, 60)}, {error.message}") from None

    @contextmanager
    def _field(self, row: Row, field: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._report(row, field, error.message, error.error)

    def _report(self, row: Row, field: str, message: str, code: str = "VALIDATION_ERROR") -> None:
        self._problems.append(Problem(code, message, field=field, row=row.number))

    def _check_whole_file(self) -> None:
        if not self._payments and not self._problems:
            raise InputError("the table has no payments")
        if not self._payments and all(problem.message == self._coins.why_no_default for problem in self._problems):
            raise InputError(self._coins.why_no_default)
        paid_in = sorted({payment.token for payment in self._payments})
        if self._default_token and self._default_token not in paid_in and not self._problems:
            raise InputError(
                f"--token says {self._default_token}, but the table pays only in {listed(paid_in)}; "
                "correct the table, or leave --token out"
            )

    def _warnings(self) -> Iterator[str]:
        layout = self._layout
        yield from self._sheet.warnings
        if self._skipped:
            rows = [f"{row.number} {row.excerpt()}" for row in self._skipped]
            yield f"Skipped {named('row', rows)}: no payment there."
        if self._totals:
            yield f"Skipped {named('row', [total.row for total in self._totals])}: a total is not paid."
        if unused := layout.unused_columns():
            hint = ' Only a column called "memo" is published on the chain; one called "reference" stays private.'
            is_prose = any(layout.role(column) in (Role.NOTE, None) for column in unused)
            names = [column_name(column, layout.header) for column in unused]
            yield f"Ignored {named('column', names)}.{hint if is_prose else ''}"
        if self._spills and self._spills.doubtful_rows:
            yield (
                f"In {named('row', self._spills.doubtful_rows)}, the number after the amount was read as column "
                f"{column_name(layout.amount + 1, layout.header)}, not as more digits of the amount."
            )
        if self._default_token and (own := [p.row for p in self._payments if p.token != self._default_token]):
            yield f"--token {self._default_token} does not apply to {named('row', own)}, where another token is named."
        yield from _repeats(self._payments)


def _repeats(payments: list[Payment]) -> Iterator[str]:
    rows = defaultdict(list)
    for payment in payments:
        rows[payment.amount, payment.token, payment.to].append(payment.row)
    repeated = [(payment, same) for payment, same in rows.items() if len(same) > 1]
    for (amount, token, to), same in repeated[:_MAX_REPEAT_WARNINGS]:
        yield f"Rows {listed(same)} repeat the same payment, {amount} {token} to {to}; each is paid."
    if rest := sorted(row for _, same in repeated[_MAX_REPEAT_WARNINGS:] for row in same):
        yield f"Rows {listed(rest)} also repeat a payment; each is paid."


def _folded(row: Row) -> dict[int, str]:
    return {column: cell.text.casefold() for column, cell in row.cells.items()}


def _step(payment: Payment) -> dict[str, Any]:
    is_trx = payment.token == TRX
    params = {
        "to": payment.to,
        "contract_address": "" if is_trx else payment.token,
        "amount": f"{payment.amount} {payment.token}",
        "memo": payment.memo,
        "reference": payment.reference,
        "label": payment.label,
    }
    return {
        "action": "transfer_trx" if is_trx else "transfer_trc20",
        "params": {name: value for name, value in params.items() if value},
        "row": payment.row,
    }
