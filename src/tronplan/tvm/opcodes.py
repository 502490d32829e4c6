"""The table of opcodes: what each takes and leaves, its fixed price, and the switch that enables it."""

import operator
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from tronplan.tvm.features import Features
from tronplan.tvm.instructions import arithmetic, calls, creation, ending, environment, logic, memory, staking, storage


class Kind(Enum):
    PURE = auto()  # A function of its operands alone.
    FRAME = auto()  # Takes the frame too. It cannot fail and has no price but the fixed one.
    METERED = auto()  # Takes the frame too. It can fail only in paying, which it does before anything else.
    ALONE = auto()  # Needs the exact energy left, or has other ways to fail, so it is never run inside a block.
    # The interpreter carries out the rest itself.
    PUSH = auto()
    DUP = auto()
    SWAP = auto()
    DROP = auto()
    PC = auto()
    JUMP = auto()


def _built_in(*_: int) -> None:
    raise AssertionError("the interpreter carries out this opcode itself")


class Opcode(NamedTuple):
    name: str  # java-tron's, which its messages quote.
    pops: int
    pushes: int
    energy: int  # Zero where the action works out the whole price.
    kind: Kind
    action: Callable[..., Any] = _built_in
    switch: str = ""  # A field of Features.
    size: int = 1  # In the code, with a PUSH's data.
    memory_bytes: int = 0  # How much it touches at the offset on top of the stack, if that is fixed.


PURE, FRAME, METERED, ALONE = Kind.PURE, Kind.FRAME, Kind.METERED, Kind.ALONE
JUMPDEST = 0x5B

_OPCODES = {
    0x00: Opcode("STOP", 0, 0, 0, ALONE, ending.stop),
    0x01: Opcode("ADD", 2, 1, 3, PURE, arithmetic.add),
    0x02: Opcode("MUL", 2, 1, 5, PURE, arithmetic.mul),
    0x03: Opcode("SUB", 2, 1, 3, PURE, arithmetic.sub),
    0x04: Opcode("DIV", 2, 1, 5, PURE, arithmetic.div),
    0x05: Opcode("SDIV", 2, 1, 5, PURE, arithmetic.sdiv),
    0x06: Opcode("MOD", 2, 1, 5, PURE, arithmetic.mod),
    0x07: Opcode("SMOD", 2, 1, 5, PURE, arithmetic.smod),
    0x08: Opcode("ADDMOD", 3, 1, 8, PURE, arithmetic.addmod),
    0x09: Opcode("MULMOD", 3, 1, 8, PURE, arithmetic.mulmod),
    0x0A: Opcode("EXP", 2, 1, 0, METERED, arithmetic.exp),
    0x0B: Opcode("SIGNEXTEND", 2, 1, 5, PURE, arithmetic.signextend),
    0x10: Opcode("LT", 2, 1, 3, PURE, logic.lt),
    0x11: Opcode("GT", 2, 1, 3, PURE, logic.gt),
    0x12: Opcode("SLT", 2, 1, 3, PURE, logic.slt),
    0x13: Opcode("SGT", 2, 1, 3, PURE, logic.sgt),
    0x14: Opcode("EQ", 2, 1, 3, PURE, logic.eq),
    0x15: Opcode("ISZERO", 1, 1, 3, PURE, logic.iszero),
    0x16: Opcode("AND", 2, 1, 3, PURE, operator.and_),
    0x17: Opcode("OR", 2, 1, 3, PURE, operator.or_),
    0x18: Opcode("XOR", 2, 1, 3, PURE, operator.xor),
    0x19: Opcode("NOT", 1, 1, 3, PURE, logic.invert),
    0x1A: Opcode("BYTE", 2, 1, 3, PURE, logic.byte),
    0x1B: Opcode("SHL", 2, 1, 3, PURE, logic.shl),
    0x1C: Opcode("SHR", 2, 1, 3, PURE, logic.shr),
    0x1D: Opcode("SAR", 2, 1, 3, PURE, logic.sar),
    0x1E: Opcode("CLZ", 1, 1, 5, PURE, logic.clz, "osaka"),
    0x20: Opcode("SHA3", 2, 1, 0, METERED, memory.sha3),
    0x30: Opcode("ADDRESS", 0, 1, 2, FRAME, environment.address),
    0x31: Opcode("BALANCE", 1, 1, 20, FRAME, environment.balance),
    0x32: Opcode("ORIGIN", 0, 1, 2, FRAME, environment.origin),
    0x33: Opcode("CALLER", 0, 1, 2, FRAME, environment.caller),
    0x34: Opcode("CALLVALUE", 0, 1, 2, FRAME, environment.callvalue),
    0x35: Opcode("CALLDATALOAD", 1, 1, 3, FRAME, environment.calldataload),
    0x36: Opcode("CALLDATASIZE", 0, 1, 2, FRAME, environment.calldatasize),
    0x37: Opcode("CALLDATACOPY", 3, 0, 0, METERED, memory.calldatacopy),
    0x38: Opcode("CODESIZE", 0, 1, 2, FRAME, environment.codesize),
    0x39: Opcode("CODECOPY", 3, 0, 0, METERED, memory.codecopy),
    0x3A: Opcode("GASPRICE", 0, 1, 2, FRAME, environment.gasprice),
    0x3B: Opcode("EXTCODESIZE", 1, 1, 20, FRAME, environment.extcodesize),
    0x3C: Opcode("EXTCODECOPY", 4, 0, 0, METERED, memory.extcodecopy),
    0x3D: Opcode("RETURNDATASIZE", 0, 1, 2, FRAME, environment.returndatasize),
    0x3E: Opcode("RETURNDATACOPY", 3, 0, 0, ALONE, memory.returndatacopy),
    0x3F: Opcode("EXTCODEHASH", 1, 1, 400, FRAME, environment.extcodehash),
    0x40: Opcode("BLOCKHASH", 1, 1, 20, FRAME, environment.blockhash),
    0x41: Opcode("COINBASE", 0, 1, 2, FRAME, environment.coinbase),
    0x42: Opcode("TIMESTAMP", 0, 1, 2, FRAME, environment.timestamp),
    0x43: Opcode("NUMBER", 0, 1, 2, FRAME, environment.number),
    0x44: Opcode("DIFFICULTY", 0, 1, 2, PURE, environment.zero),
    0x45: Opcode("GASLIMIT", 0, 1, 2, PURE, environment.zero),
    0x46: Opcode("CHAINID", 0, 1, 2, FRAME, environment.chainid),
    0x47: Opcode("SELFBALANCE", 0, 1, 5, FRAME, environment.selfbalance),
    0x48: Opcode("BASEFEE", 0, 1, 2, FRAME, environment.basefee),
    0x49: Opcode("BLOBHASH", 1, 1, 3, PURE, environment.zero, "blob"),
    0x4A: Opcode("BLOBBASEFEE", 0, 1, 2, PURE, environment.zero, "blob"),
    0x50: Opcode("POP", 1, 0, 2, Kind.DROP),
    0x51: Opcode("MLOAD", 1, 1, 1, METERED, memory.mload, memory_bytes=32),
    0x52: Opcode("MSTORE", 2, 0, 1, METERED, memory.mstore, memory_bytes=32),
    0x53: Opcode("MSTORE8", 2, 0, 1, METERED, memory.mstore8, memory_bytes=1),
    0x54: Opcode("SLOAD", 1, 1, 50, FRAME, storage.sload),
    0x55: Opcode("SSTORE", 2, 0, 0, ALONE, storage.sstore),
    0x56: Opcode("JUMP", 1, 0, 8, Kind.JUMP),
    0x57: Opcode("JUMPI", 2, 0, 10, Kind.JUMP),
    0x58: Opcode("PC", 0, 1, 2, Kind.PC),
    0x59: Opcode("MSIZE", 0, 1, 2, FRAME, memory.msize),
    0x5A: Opcode("GAS", 0, 1, 2, ALONE, environment.gas),
    JUMPDEST: Opcode("JUMPDEST", 0, 0, 1, Kind.DROP),
    0x5C: Opcode("TLOAD", 1, 1, 100, FRAME, storage.tload, "cancun"),
    0x5D: Opcode("TSTORE", 2, 0, 100, ALONE, storage.tstore, "cancun"),
    0x5E: Opcode("MCOPY", 3, 0, 0, METERED, memory.mcopy, "cancun"),
    0x5F: Opcode("PUSH0", 0, 1, 2, Kind.PUSH, switch="shanghai"),
    **{0x5F + n: Opcode(f"PUSH{n}", 0, 1, 3, Kind.PUSH, size=1 + n) for n in range(1, 33)},
    **{0x7F + n: Opcode(f"DUP{n}", n, n + 1, 3, Kind.DUP) for n in range(1, 17)},
    **{0x8F + n: Opcode(f"SWAP{n}", n + 1, n + 1, 3, Kind.SWAP) for n in range(1, 17)},
    **{0xA0 + n: Opcode(f"LOG{n}", 2 + n, 0, 0, ALONE, storage.log) for n in range(5)},
    0xD0: Opcode("CALLTOKEN", 8, 1, 0, ALONE, calls.calltoken),
    0xD1: Opcode("TOKENBALANCE", 2, 1, 20, ALONE, environment.tokenbalance),
    0xD2: Opcode("CALLTOKENVALUE", 0, 1, 2, PURE, environment.zero),
    0xD3: Opcode("CALLTOKENID", 0, 1, 2, FRAME, environment.calltokenid),
    0xD4: Opcode("ISCONTRACT", 1, 1, 20, FRAME, environment.iscontract),
    0xD5: Opcode("FREEZE", 3, 1, 0, ALONE, staking.freeze, "stake_v1"),
    0xD6: Opcode("UNFREEZE", 2, 1, 20_000, ALONE, staking.stake, "stake_v1"),
    0xD7: Opcode("FREEZEEXPIRETIME", 2, 1, 50, ALONE, staking.freezeexpiretime, "stake_v1"),
    0xD8: Opcode("VOTEWITNESS", 4, 1, 30_000, ALONE, staking.vote, "vote"),
    0xD9: Opcode("WITHDRAWREWARD", 0, 1, 20_000, ALONE, staking.vote, "vote"),
    0xDA: Opcode("FREEZEBALANCEV2", 2, 1, 10_000, ALONE, staking.stake, "stake_v2"),
    0xDB: Opcode("UNFREEZEBALANCEV2", 2, 1, 10_000, ALONE, staking.stake, "stake_v2"),
    0xDC: Opcode("CANCELALLUNFREEZEV2", 0, 1, 10_000, ALONE, staking.stake, "stake_v2"),
    0xDD: Opcode("WITHDRAWEXPIREUNFREEZE", 0, 1, 10_000, ALONE, staking.stake, "stake_v2"),
    0xDE: Opcode("DELEGATERESOURCE", 3, 1, 10_000, ALONE, staking.stake, "stake_v2"),
    0xDF: Opcode("UNDELEGATERESOURCE", 3, 1, 10_000, ALONE, staking.stake, "stake_v2"),
    0xF0: Opcode("CREATE", 3, 1, 0, ALONE, creation.create),
    0xF1: Opcode("CALL", 7, 1, 0, ALONE, calls.call_with_value),
    0xF2: Opcode("CALLCODE", 7, 1, 0, ALONE, calls.call_with_value),
    0xF3: Opcode("RETURN", 2, 0, 0, ALONE, ending.return_),
    0xF4: Opcode("DELEGATECALL", 6, 1, 0, ALONE, calls.call_without_value),
    0xF5: Opcode("CREATE2", 4, 1, 0, ALONE, creation.create2),
    0xFA: Opcode("STATICCALL", 6, 1, 0, ALONE, calls.call_without_value),
    0xFD: Opcode("REVERT", 2, 0, 0, ALONE, ending.revert),
    0xFF: Opcode("SUICIDE", 1, 0, 0, ALONE, ending.selfdestruct),
}


@lru_cache(maxsize=64)
def table(rules: Features) -> Mapping[int, Opcode]:
    """The opcodes that these rules enable, at their prices."""
    return {
        number: opcode._replace(energy=0) if opcode.memory_bytes and not rules.paid_memory_access else opcode
        for number, opcode in _OPCODES.items()
        if not opcode.switch or getattr(rules, opcode.switch)
    }
