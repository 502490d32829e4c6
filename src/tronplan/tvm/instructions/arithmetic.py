"""Arithmetic modulo 2^256."""

from tronplan.tvm import energy
from tronplan.tvm.frame import Frame
from tronplan.tvm.words import MASK, MODULUS, signed


def add(a: int, b: int) -> int:
    return (a + b) & MASK


def mul(a: int, b: int) -> int:
    return (a * b) & MASK


def sub(a: int, b: int) -> int:
    return (a - b) & MASK


def div(a: int, b: int) -> int:
    return a // b if b else 0


def sdiv(a: int, b: int) -> int:
    a, b = signed(a), signed(b)
    quotient = div(abs(a), abs(b))
    return (quotient if (a < 0) == (b < 0) else -quotient) & MASK


def mod(a: int, b: int) -> int:
    return a % b if b else 0


def smod(a: int, b: int) -> int:
    a, b = signed(a), signed(b)
    remainder = mod(abs(a), abs(b))
    return (-remainder if a < 0 else remainder) & MASK


def addmod(a: int, b: int, modulus: int) -> int:
    return (a + b) % modulus if modulus else 0


def mulmod(a: int, b: int, modulus: int) -> int:
    return (a * b) % modulus if modulus else 0


def exp(frame: Frame, base: int, exponent: int) -> int:
    bits = exponent.bit_length()
    frame.pay(energy.EXP + energy.EXP_BYTE * ((bits + 7) // 8))
    frame.context.count(2 * bits)
    return pow(base, exponent, MODULUS)


def signextend(top_byte: int, word: int) -> int:
    if top_byte >= 31:
        return word
    sign = 1 << (8 * top_byte + 7)
    return ((word & (sign - 1)) - (word & sign)) & MASK
