"""The machine's 256-bit word, and the Java integers that java-tron narrows it to."""

MODULUS = 2**256
MASK = MODULUS - 1
SIGN_BIT = 2**255
MAX_INT = 2**31 - 1
MAX_LONG = 2**63 - 1


def signed(word: int) -> int:
    return word - MODULUS if word >= SIGN_BIT else word


def low_int(word: int) -> int:
    """The low 32 bits, signed."""
    return (word + 2**31) % 2**32 - 2**31


def word_count(size: int) -> int:
    return (size + 31) // 32


def padded(data: bytes, offset: int, size: int) -> bytes:
    """A slice that reads zeros past the end."""
    return data[offset : offset + size].ljust(size, b"\0")
