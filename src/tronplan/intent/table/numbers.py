"""Amounts as people write them: 1250.5, 1,250.50, 1 250,5, 12.5 USDT."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from tronplan.errors import InputError
from tronplan.intent.table.sheet import Cell
from tronplan.tron.text import quoted

_MAX_CHARACTERS = 80
_UNIT = r"\(?[^\W\d_][\w ()./₮-]*|[$€£¥₽₹₺]"
_AMOUNT = re.compile(
    rf"(?:(?P<before>[^\W\d_]+(?= )|[A-Z]{{3,5}}|[$€£¥₽₹₺]) ?)?"
    rf"\+?(?P<number>\.?[0-9](?:[0-9.,'\u2019 ]*[0-9])?) ?(?P<after>{_UNIT})?"
)


_EXPONENT = re.compile(r"[0-9.,]+[eE][-+]?[0-9]{1,3}")
_WITH_ANY_UNIT = re.compile(r"[0-9]+(?:[.,][0-9]+)? ?[A-Za-z]{1,6}")


def _notation(point: str, separators: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<mark>[{separators}])[0-9]{{3}}(?:(?P=mark)[0-9]{{3}})*"
    indian = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if point == "." else ""
    return re.compile(rf"(?P<whole>[0-9]*|{grouped}{indian})(?:[{point}](?P<fraction>[0-9]+))?")


_WITH_POINT = _notation(".", ", '\u2019")
_WITH_COMMA = _notation(",", ". '\u2019")


class Written(NamedTuple):
    """An amount's value as a plain decimal in each notation that it fits, and the word beside it."""

    with_point: str | None
    with_comma: str | None
    unit: str

    @property
    def readings(self) -> set[str]:
        return {reading for reading in (self.with_point, self.with_comma) if reading}


@lru_cache(1024)
def parse(cell: Cell) -> Written | None:
    match = _AMOUNT.fullmatch(cell.text) if len(cell.text) <= _MAX_CHARACTERS else None
    if not match or (match["before"] and match["after"]):
        return None
    written = Written(
        _reading(_WITH_POINT, match["number"]),
        None if cell.numeric else _reading(_WITH_COMMA, match["number"]),
        match["before"] or match["after"] or "",
    )
    return written if written.readings else None


def is_near_miss(cell: Cell) -> bool:
    """No amount that we would pay, but likely meant as one: 1.2E+03, 5k, a formula that failed."""
    return cell.broken or bool(_EXPONENT.fullmatch(cell.text) or _WITH_ANY_UNIT.fullmatch(cell.text))


def _reading(notation: re.Pattern[str], number: str) -> str | None:
    if not (match := notation.fullmatch(number)):
        return None
    whole = re.sub(r"[^0-9]", "", match["whole"]).lstrip("0") or "0"
    return f"{whole}.{match['fraction'] or ''}".rstrip("0").rstrip(".")


def point_is_decimal(amounts: Iterable[Cell], delimiter: str | None) -> bool:
    """Whether 1.250 is safe to read as one and a quarter: something in the file says so, and nothing against."""
    typed = [written for cell in amounts if not cell.numeric and (written := parse(cell))]
    if any(written.with_point is None for written in typed):
        return False
    return delimiter == "," or any(written.with_comma is None for written in typed)


def read_amount(cell: Cell, trust_point: bool) -> tuple[str, str]:
    """A plain decimal above zero, and the word beside it."""
    shown = quoted(cell.text, 60)
    if not cell.text:
        raise invalid_amount("the amount is missing")
    if cell.not_an_amount:
        raise invalid_amount(f"{shown} is {cell.not_an_amount}; type the amount itself, as text if it is long")
    if re.match(r"[-\u2212\u2013(] ?\$?[0-9.]|[0-9][0-9., ]*-$", cell.text):
        raise invalid_amount(f"{shown} is negative; an amount must be above zero")
    if _EXPONENT.fullmatch(cell.text):
        raise invalid_amount(f"{shown} has an exponent, so digits may have been lost; write it out in full")
    if not (written := parse(cell)):
        raise invalid_amount(f"{shown} is not an amount; write a number such as 1250.5")
    amount = written.with_point or written.with_comma
    if len(written.readings) > 1 and ("," in cell.text or not trust_point):
        small, large = sorted(written.readings, key=lambda reading: len(reading.partition(".")[0]))
        clear = f"{small}0" if len(small.partition(".")[2]) == 3 else small
        raise invalid_amount(f"{shown} could mean {large} or {small}; write {large} or {clear}, whichever is meant")
    if not amount or amount == "0":
        raise invalid_amount(f"{shown} is zero; an amount must be above zero, so correct or delete the row")
    return amount, written.unit


def invalid_amount(message: str) -> InputError:
    return InputError(message, code="INVALID_AMOUNT")
