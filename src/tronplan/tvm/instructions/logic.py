"""Comparisons and operations on bits."""

from tronplan.tvm.words import MASK, SIGN_BIT, signed


def lt(a: int, b: int) -> int:
    return 1 if a < b else 0


def gt(a: int, b: int) -> int:
    return 1 if a > b else 0


def slt(a: int, b: int) -> int:
    return 1 if a ^ SIGN_BIT < b ^ SIGN_BIT else 0


def sgt(a: int, b: int) -> int:
    return 1 if a ^ SIGN_BIT > b ^ SIGN_BIT else 0


def eq(a: int, b: int) -> int:
    return 1 if a == b else 0


def iszero(word: int) -> int:
    return 0 if word else 1


def invert(word: int) -> int:
    return word ^ MASK


def byte(index: int, word: int) -> int:
    return (word >> (248 - 8 * index)) & 0xFF if index < 32 else 0


def shl(shift: int, word: int) -> int:
    return (word << shift) & MASK if shift < 256 else 0


def shr(shift: int, word: int) -> int:
    return word >> shift if shift < 256 else 0


def sar(shift: int, word: int) -> int:
    return (signed(word) >> min(shift, 256)) & MASK


def clz(word: int) -> int:
    return 256 - word.bit_length()
