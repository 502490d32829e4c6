"""Exact conversion between base units and the decimal text that people read."""

import re

from tronplan.errors import InputError

TRX = "TRX"
TRX_DECIMALS = 6
SUN_PER_TRX = 1_000_000
MAX_SUN = 2**63 - 1
MAX_UINT256 = 2**256 - 1

_DECIMAL = re.compile(r"([0-9]{0,80})(?:\.([0-9]{1,80}))?")


def to_base_units(whole: str, decimals: int) -> int:
    """`"1.5"` at 6 decimals is 1,500,000. A fraction of a base unit is refused, never rounded."""
    match = _DECIMAL.fullmatch(whole)
    if not match or not whole:
        raise InputError(f"{whole[:60]!r} is not a plain decimal number, such as 1250.5", code="INVALID_AMOUNT")
    fraction = (match[2] or "").rstrip("0")
    if len(fraction) > decimals:
        raise InputError(f"{whole} has more than the token's {decimals} decimal places", code="INVALID_AMOUNT")
    return int((match[1] or "0") + fraction.ljust(decimals, "0"))


def to_whole(base_units: int, decimals: int) -> str:
    """The inverse of `to_base_units`, with no rounding and no trailing zeros."""
    whole, fraction = divmod(abs(base_units), 10**decimals)
    digits = f"{whole}.{fraction:0{decimals}d}".rstrip("0") if fraction else str(whole)
    return f"-{digits}" if base_units < 0 else digits


def trx_text(sun: int) -> str:
    return f"{to_whole(sun, TRX_DECIMALS)} TRX"


def trx_number(sun: int) -> float:
    """For the `*_trx` fields of a result, which are for reading. Nothing is computed from them."""
    return sun / SUN_PER_TRX


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)
