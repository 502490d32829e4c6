"""Modular exponentiation: EIP-198, and from Osaka on the limits and prices of EIP-7823 and EIP-7883."""

from tronplan.tvm.faults import OutOfTime
from tronplan.tvm.features import Features
from tronplan.tvm.frame import Environment
from tronplan.tvm.precompiles.base import BadInput
from tronplan.tvm.words import MAX_INT, padded

_HEADER_BYTES = 96
_MAX_OPERAND_BYTES = 1024


def price(data: bytes, rules: Features) -> int:
    base_size, exponent_size, modulus_size = _sizes(data)
    head = _number(data, _HEADER_BYTES + base_size, min(exponent_size, 32))
    top_bit, tail_bytes = max(0, head.bit_length() - 1), max(0, exponent_size - 32)
    size = max(base_size, modulus_size)
    if rules.osaka:
        multiplication = 16 if size <= 32 else 2 * ((size + 7) // 8) ** 2
        return max(500, multiplication * max(1, 16 * tail_bytes + top_bit))
    if size <= 64:
        multiplication = size * size
    elif size <= 1024:
        multiplication = size * size // 4 + 96 * size - 3_072
    else:
        multiplication = size * size // 16 + 480 * size - 199_680
    return multiplication * max(1, 8 * tail_bytes + top_bit) // 20


def run(data: bytes, context: Environment) -> bytes:
    base_size, exponent_size, modulus_size = sizes = _sizes(data)
    if context.rules.osaka and max(sizes) > _MAX_OPERAND_BYTES:
        raise BadInput
    if base_size == modulus_size == 0 and exponent_size > _MAX_OPERAND_BYTES:
        raise OutOfTime("CPU timeout for modExp executing")
    modulus = _number(data, _HEADER_BYTES + base_size + exponent_size, modulus_size)
    if modulus == 0:
        return bytes(modulus_size if context.rules.osaka else 0)
    exponent = _number(data, _HEADER_BYTES + base_size, exponent_size)
    context.count((1 + exponent.bit_length()) * (1 + max(base_size, modulus_size) ** 2 // 1_000))
    return pow(_number(data, _HEADER_BYTES, base_size), exponent, modulus).to_bytes(modulus_size)


def _sizes(data: bytes) -> tuple[int, ...]:
    return tuple(min(_number(data, offset, 32), MAX_INT) for offset in (0, 32, 64))


def _number(data: bytes, offset: int, size: int) -> int:
    return int.from_bytes(padded(data, offset, size)) if offset < len(data) else 0
