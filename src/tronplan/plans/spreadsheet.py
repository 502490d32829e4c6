"""Reports as CSV in which a spreadsheet finds no formula."""

import csv
import io
import re
from collections.abc import Iterable

from tronplan.model.history import Payment
from tronplan.tron.amounts import TRX_DECIMALS, to_whole
from tronplan.tron.text import clean

LONGEST_TEXT = 2_000
HISTORY_COLUMNS = (
    *("time", "direction", "from", "to", "token", "symbol", "amount", "tx_hash", "block", "final", "cost_trx"),
    *("cost_sun", "plan_id", "step", "reference", "idempotency_key", "label", "action", "status"),
)

# Where semicolons separate columns, what follows one begins a cell too. \uff.. are the full-width forms.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def history_cells(payment: Payment) -> list[object]:
    in_whole_tokens = {"amount": payment.whole_amount, "cost_trx": to_whole(payment.cost_sun, TRX_DECIMALS)}
    fields = payment.as_json() | in_whole_tokens
    return [fields[name] for name in HISTORY_COLUMNS]


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, str) or (value.isalnum() and len(value) <= LONGEST_TEXT):
        return value
    return _FORMULA_START.sub(r"\1'", clean(value, LONGEST_TEXT))
