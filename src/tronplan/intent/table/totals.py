"""A table's own totals, which are checked and never paid."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from tronplan.errors import Problem
from tronplan.tron.amounts import to_whole

_DECIMALS = 80  # No amount is longer, so sums at this scale are exact.


class Payment(NamedTuple):
    row: int
    to: str
    amount: str
    token: str
    memo: str
    reference: str
    label: str


class Total(NamedTuple):
    row: int
    readings: set[str]
    token: str | None


def mismatches(totals: Sequence[Total], payments: Sequence[Payment]) -> Iterator[Problem]:
    """A total may cover the whole table, all rows above it, or the rows since the total before it."""
    if not totals:
        return
    whole: Counter[str | None] = Counter()
    above: Counter[str | None] = Counter()
    section: Counter[str | None] = Counter()
    for payment in payments:
        whole.update(_sums(payment))
    after_total = False
    lines: list[Payment | Total] = [*payments, *totals]
    for line in sorted(lines, key=lambda line: line.row):
        if isinstance(line, Payment):
            if after_total:
                section.clear()
            above.update(_sums(line))
            section.update(_sums(line))
        else:
            sums = {part[line.token] for part in (whole, above, section)}
            # A SUM formula that was never calculated states nothing to check.
            if line.readings and not sums & set(map(_scaled, line.readings)):
                stated = " or ".join(sorted(line.readings))
                found = to_whole(above[line.token] or whole[line.token], _DECIMALS)
                message = f"this total says {stated}, but the payments add up to {found}"
                yield Problem("INVALID_AMOUNT", message, field="amount", row=line.row)
        after_total = isinstance(line, Total)


def _sums(payment: Payment) -> dict[str | None, int]:
    """Under None is the sum of the column, whatever the tokens."""
    return dict.fromkeys((payment.token, None), _scaled(payment.amount))


def _scaled(amount: str) -> int:
    return int(Fraction(amount) * 10**_DECIMALS)
