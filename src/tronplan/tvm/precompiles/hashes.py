"""The precompiles that hash or copy."""

import struct

from tronplan.tron import crypto
from tronplan.tvm.features import Features
from tronplan.tvm.frame import Environment
from tronplan.tvm.precompiles.base import BadInput

_BLAKE2_INPUT_BYTES = 213
_MASK_64 = 2**64 - 1
# From RFC 7693. No library exposes the compression function with a free number of rounds.
_BLAKE2_IV = (
    0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1,
    0x510E527FADE682D1, 0x9B05688C2B3E6C1F, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179,
)  # fmt: skip
_BLAKE2_SCHEDULES = (
    "0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8", "905724afe1bc683d",
    "2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a", "6fe9b308c2d714a5", "a2847615fb9e3cd0",
)  # fmt: skip
_BLAKE2_LANES = (
    (0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15),
    (0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14),
)  # fmt: skip


def identity(data: bytes, _: Environment) -> bytes:
    return data


def sha256(data: bytes, _: Environment) -> bytes:
    return crypto.sha256(data)


def double_sha256(data: bytes, _: Environment) -> bytes:
    """What TRON has at the address of Ethereum's RIPEMD-160."""
    return crypto.sha256(crypto.sha256(data)[:20])


def ripemd160(data: bytes, _: Environment) -> bytes:
    from Crypto.Hash import RIPEMD160

    return RIPEMD160.new(data).digest().rjust(32, b"\0")


def blake2f_price(data: bytes, _: Features) -> int:
    return int.from_bytes(data[:4]) if _is_blake2_input(data) else 0


def blake2f(data: bytes, context: Environment) -> bytes:
    if not _is_blake2_input(data):
        raise BadInput(bytes(32))
    rounds = int.from_bytes(data[:4])
    context.count(100 * rounds)
    words = struct.unpack("<26Q", data[4:212])
    state, block, counters = words[:8], words[8:24], words[24:]
    v = [*state, *_BLAKE2_IV]
    v[12] ^= counters[0]
    v[13] ^= counters[1]
    v[14] ^= _MASK_64 * data[212]
    for round_ in range(rounds):
        schedule = (block[int(digit, 16)] for digit in _BLAKE2_SCHEDULES[round_ % 10])
        for a, b, c, d in _BLAKE2_LANES:
            for first_turn, second_turn in ((32, 24), (16, 63)):
                v[a] = (v[a] + v[b] + next(schedule)) & _MASK_64
                v[d] = _rotate_right(v[d] ^ v[a], first_turn)
                v[c] = (v[c] + v[d]) & _MASK_64
                v[b] = _rotate_right(v[b] ^ v[c], second_turn)
    return struct.pack("<8Q", *(state[n] ^ v[n] ^ v[n + 8] for n in range(8)))


def _is_blake2_input(data: bytes) -> bool:
    return len(data) == _BLAKE2_INPUT_BYTES and data[-1] <= 1


def _rotate_right(word: int, bits: int) -> int:
    return (word >> bits | word << (64 - bits)) & _MASK_64
