"""Random programs: against another EVM where TRON does not differ, and blocks against single steps where it does."""

from dataclasses import replace
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bytecode import MAIN, NUMBERS, op, returning, run
from tronplan.tvm import interpreter

quick = settings(max_examples=200, derandomize=True, database=None, deadline=None)

BINARY = "ADD MUL SUB DIV SDIV MOD SMOD EXP SIGNEXTEND LT GT SLT SGT EQ AND OR XOR BYTE SHL SHR SAR".split()  # noqa: SIM905
edges = [0, 1, 2, 7, 30, 31, 32, 0x80, 255, 256, 2**127, 2**255 - 1, 2**255, 2**256 - 2, 2**256 - 1]
numbers = st.sampled_from(edges) | st.integers(0, 2**256 - 1)
small, slots = st.integers(0, 200), st.integers(0, 3)


def opcode(names, *operands):
    return st.builds(op, st.sampled_from(names), *operands)


def compound(values):
    return st.one_of(
        opcode(BINARY, values, values),
        opcode(["ISZERO", "NOT", "CALLDATALOAD"], values),
        opcode(["ADDMOD", "MULMOD"], values, values, values),
    )


leaves = st.one_of(
    numbers,
    opcode(["MLOAD", "CALLDATALOAD"], small),
    opcode(["SLOAD", "TLOAD"], slots),
    opcode(["SHA3"], small, small),
    opcode(["MSIZE", "CALLDATASIZE", "CODESIZE", "PC", "PUSH0", "DUP1", "DUP5", "DUP16"]),
)
values = st.recursive(leaves, compound, max_leaves=5)


def skipped_if(condition, body):
    """A forward jump, relative to its own place. The offset counts what lies between PC and JUMPDEST."""
    offset = bytes([NUMBERS["PUSH2"]]) + (len(body) + 3).to_bytes(2)
    return op("JUMPI", op("ADD", op("PC"), offset), condition) + body + op("JUMPDEST")


plain_statements = st.one_of(
    opcode(["MSTORE", "MSTORE8"], small, values),
    opcode(["SSTORE", "TSTORE"], slots, values),
    opcode(["MCOPY", "CALLDATACOPY", "CODECOPY"], small, small, small),
    opcode(["SWAP1", "SWAP2", "SWAP9", "SWAP16"]),
    opcode(["DUP1"], values),
)
statements = plain_statements | st.builds(skipped_if, values, plain_statements)
FILLED_STACK = b"".join(op("DUP1", n) for n in range(9))
# Leaves the top of the stack and some slots after the memory that the statements used, and returns it all.
DUMP = b"".join(op("MSTORE", 416 + 32 * n, b"") for n in range(17)) + b"".join(
    op("MSTORE", 960 + 32 * n, op("SLOAD", n)) for n in range(4)
)
programs = st.lists(statements, min_size=1, max_size=10).map(
    lambda body: FILLED_STACK + b"".join(body) + DUMP + op("RETURN", 0, 1088)
)


def on_revm(code, data):
    pyrevm = pytest.importorskip("pyrevm")
    evm, address = pyrevm.EVM(spec_id="CANCUN"), "0x" + MAIN[1:].hex()
    evm.insert_account_info(address, pyrevm.AccountInfo(code=code))
    return bytes(evm.message_call("0x" + "11" * 20, address, data))


def comparable(applied):
    return replace(applied.receipt, txid=b"")


def in_single_steps(code, **options):
    with mock.patch.object(interpreter, "_run_blocks"):
        return run(code, **options)


@pytest.mark.parametrize("name", BINARY)
def test_arithmetic_on_edge_values_agrees_with_revm(name):
    # Through calldata too, since operands that are constants are worked out while decoding.
    data = b"".join(value.to_bytes(32) for value in edges)
    for operands in (edges, [op("CALLDATALOAD", 32 * n) for n in range(len(edges))]):
        code = returning(*(op(name, a, b) for a in operands for b in operands))
        assert run(code, data=data).receipt.return_data == on_revm(code, data)


@quick
@given(programs, st.binary(max_size=80))
def test_a_plain_evm_program_gives_the_same_output_as_revm(code, data):
    receipt = run(code, data=data).receipt
    assert receipt.vm_result == "SUCCESS"
    assert receipt.return_data == on_revm(code, data)


@quick
@given(programs, st.sampled_from([0, 3_333, 34_000]), st.floats(0, 1))
def test_blocks_run_out_of_energy_exactly_where_single_steps_do(code, factor, share):
    contract = {"energy_factor": factor}
    needed = run(code, contract=contract, energy=5_000_000).receipt.energy_total
    for energy in (needed, needed - 1, int(share * needed), int(share * min(needed, 1_000))):
        receipt = comparable(run(code, contract=contract, energy=energy))
        assert receipt == comparable(in_single_steps(code, contract=contract, energy=energy))
        assert receipt.vm_result == ("SUCCESS" if energy == needed else "OUT_OF_ENERGY")


# Left out: what is not modelled, and CREATE, whose address differs with each transaction.
ANY_OPCODE = [n for n in range(256) if not 0xD6 <= n <= 0xDF and n not in (NUMBERS["CREATE"], NUMBERS["SLOAD"], 0x55)]
noise = st.one_of(st.sampled_from(ANY_OPCODE).map(lambda n: bytes([n])), opcode(["DUP1"], small | numbers))


@quick
@given(st.lists(noise, max_size=30), st.sampled_from([0, 12_000]), st.integers(0, 50_000))
def test_blocks_and_single_steps_agree_on_arbitrary_code(parts, factor, energy):
    code = FILLED_STACK + b"".join(parts)
    options = {"contract": {"energy_factor": factor}, "energy": energy}
    assert comparable(run(code, **options)) == comparable(in_single_steps(code, **options))
