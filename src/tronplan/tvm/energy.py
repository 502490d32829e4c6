"""The prices that depend on an opcode's operands. The fixed ones are in the table in opcodes.py."""

FACTOR_UNIT = 10_000  # A contract's energy factor is a surcharge in these parts.

EXP = 10
EXP_BYTE = 10
SHA3 = 30
SHA3_WORD = 6
COPY_WORD = 3
MCOPY = 3
EXTCODECOPY = 20
SSTORE_NEW = 20_000
SSTORE = 5_000
LOG = 375
LOG_TOPIC = 375
LOG_BYTE = 8
CALL = 40
CALL_VALUE = 9_000
CALL_STIPEND = 2_300
NEW_ACCOUNT = 25_000
CREATE = 32_000
CODE_BYTE = 200
SELFDESTRUCT = 5_000
FREEZE = 20_000


def memory(words: int) -> int:
    return 3 * words + words * words // 512


def with_factor(cost: int, factor: int) -> int:
    """What one opcode is charged. Each is rounded by itself, so this must never be applied to a sum."""
    return cost + cost * factor // FACTOR_UNIT
