"""Rules that the recordings do not reach. The expected values follow from java-tron's source."""

import pytest

from tests.support.bytecode import (
    ALICE,
    BLOCK,
    BOB,
    HELPER,
    MAIN,
    funded_world,
    init_code,
    install,
    op,
    put,
    returning,
    run,
    words,
)
from tests.support.recorded_state import recorded_chain
from tronplan.ledger.accounts import Account, Meter
from tronplan.ledger.world import World
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.crypto import keccak
from tronplan.tvm.faults import OpcodeLimit, Unsupported

STRANGER = Address.from_word(0xF00D)
COMPATIBLE = {"getAllowTvmCompatibleEvm": 1}
OLD_SELFDESTRUCT = {"getAllowTvmSelfdestructRestriction": 0}


def with_helper(code, **fields):
    return install(funded_world(), HELPER, code, **fields)


def forever(body):
    return op("JUMPDEST") + body + op("JUMP", 0)


@pytest.mark.parametrize(
    ("code", "switch"),
    [
        (op("PUSH0"), "getAllowTvmShangHai"),
        (op("TLOAD", 0), "getAllowTvmCancun"),
        (op("MCOPY", 0, 0, 0), "getAllowTvmCancun"),
        (op("BLOBHASH", 0), "getAllowTvmBlob"),
        (op("CLZ", 0), "getAllowTvmOsaka"),
    ],
)
def test_an_opcode_is_illegal_until_its_switch_is_on(code, switch):
    assert run(code).receipt.vm_result == "SUCCESS"
    assert run(code, switches={switch: 0}).receipt.vm_result == "ILLEGAL_OPERATION"


def test_memory_access_was_free_before_its_switch():
    code = op("MSTORE", 0, 1)
    assert run(code).receipt.energy_total == 10
    assert run(code, switches={"getAllowHigherLimitForMaxCpuTimeOfOneTx": 0}).receipt.energy_total == 9


def test_the_chain_id_was_the_whole_genesis_id_before_its_switch():
    applied = run(returning(op("CHAINID")), switches={"getAllowOptimizedReturnValueOfChainId": 0})
    assert applied.receipt.return_data == recorded_chain().genesis_id


def test_a_factor_counts_only_under_dynamic_energy():
    options = {"contract": {"energy_factor": 34_000}}
    assert run(op("PUSH0"), **options).receipt.energy_total == 8
    assert run(op("PUSH0"), **options, switches={"getAllowDynamicEnergy": 0}).receipt.energy_total == 2


def test_a_proxys_factor_applies_to_the_code_that_it_borrows():
    code = op("DELEGATECALL", 1_000, HELPER, 0, 0, 0, 0)
    assert run(code, world=with_helper(op("SLOAD", 0), energy_factor=10_000)).receipt.energy_penalty == 0
    applied = run(code, world=with_helper(op("SLOAD", 0)), contract={"energy_factor": 10_000})
    assert (applied.receipt.energy_penalty, applied.touched) == (6 * 3 + 40 + 53, (MAIN,))


@pytest.mark.parametrize(("version", "forwarded", "price"), [(0, 6_400, 0), (1, 6_300, 100)])
def test_only_version_1_keeps_a_sixty_fourth_and_sees_a_gas_price(version, forwarded, price):
    world = with_helper(op("MSTORE", 0, op("GAS")) + op("RETURN", 0, 32))
    code = op("CALL", -1, HELPER, 0, 0, 0, 0, 0) + op("RETURNDATACOPY", 0, 0, 32)
    code += returning(op("MLOAD", 0), op("GASPRICE"))
    applied = run(code, world=world, energy=6_400 + 7 * 3 + 40, contract={"version": version}, switches=COMPATIBLE)
    assert words(applied) == [forwarded - 2, price]


@pytest.mark.parametrize(
    ("code", "result", "message"),
    [
        (op("LOG0", 0, 2**30), "OUT_OF_ENERGY", "opEnergy[8589934592], programEnergy[999994]"),
        (op("LOG0", 0, 2**60), "UNKNOWN", "BigInteger out of long range"),
        (op("LOG0", 2**30, 1), "OUT_OF_MEMORY", "Out of Memory when 'LOG0' operation executing"),
        (op("JUMP", 2**31), "BAD_JUMP_DESTINATION", "PC[-2147483648];"),
        (op("JUMP", 2**32), "BAD_JUMP_DESTINATION", "PC[-1];"),
        (op("CREATE", 2**63, 0, 0), "UNKNOWN", "BigInteger out of long range"),
        (op("CALL", 0, BOB, 2**63, 0, 0, 0, 0), "TRANSFER_FAILED", "endowment out of long range"),
        (op("CALL", 0, 4, 2**63, 0, 0, 0, 0), "UNKNOWN", "BigInteger out of long range"),
        (op("CALL", 0, 4, 1, 0, 0, 0, 0), "UNKNOWN", "transfer failure"),
        (op("CALLTOKEN", 0, BOB, 0, 1_000_000, 0, 0, 0, 0), "TRANSFER_FAILED", "not valid token id"),
        (op("TOKENBALANCE", 1_000_000, BOB), "UNKNOWN", "not valid token id"),
        (op("TOKENBALANCE", 2**63, BOB), "TRANSFER_FAILED", "not valid token id"),
    ],
)
def test_odd_operands_fail_as_on_a_node(code, result, message):
    receipt = run(code).receipt
    assert receipt.vm_result == result
    assert receipt.message.endswith(message)
    assert (receipt.energy_total == 1_000_000) == (result != "TRANSFER_FAILED")


def test_a_call_of_zero_tokens_hands_on_the_token_id():
    code = op("CALLTOKEN", 1_000, HELPER, 0, 1_000_001, 0, 0, 0, 32) + op("RETURN", 0, 32)
    assert words(run(code, world=with_helper(returning(op("CALLTOKENID"))))) == [1_000_001]


def test_create2_at_the_depth_limit_was_out_of_time_before_osaka():
    recurse = op("ISZERO", op("CALL", -1, MAIN, 0, 0, 0, 0, 0))
    head = op("JUMPI", len(recurse) + 4, recurse) + op("STOP")
    code = head + op("JUMPDEST") + op("CREATE2", 0, 0, 0, 0)
    assert run(code).receipt.vm_result == "SUCCESS"
    receipt = run(code, switches={"getAllowTvmOsaka": 0}).receipt
    assert (receipt.vm_result, receipt.energy_total) == ("OUT_OF_TIME", 1_000_000)


def test_the_address_from_create_counts_earlier_calls_but_not_precompiles():
    calls = op("CALL", 0, BOB, 0, 0, 0, 0, 0) + op("STATICCALL", 100, 4, 0, 0, 0, 0)
    applied = run(calls + returning(op("CREATE", 0, 0, 0)))
    assert applied.receipt.return_data[11:] == b"\x41" + keccak(applied.receipt.txid + (1).to_bytes(8))[12:]
    assert "transaction's id" in applied.inexact[0]


def test_revert_data_that_starts_with_ef_loses_the_creators_energy():
    init = put(b"\xef") + op("REVERT", 0, 1)
    assert run(put(init) + op("CREATE", 0, 0, len(init))).receipt.energy_total == 1_000_000


def test_under_the_old_rule_selfdestruct_deletes_any_contract_with_its_storage():
    base = with_helper(op("SUICIDE", STRANGER), balance_sun=7)
    base.slots[HELPER, 1] = 5
    layer = World(base)

    applied = run(op("CALL", -1, HELPER, 0, 0, 0, 0, 0), world=layer, switches=OLD_SELFDESTRUCT)

    assert applied.transfers == ((HELPER, STRANGER, 7),)
    assert applied.receipt.energy_total == 7 * 3 + 40 + 3 + 25_000
    assert (layer.exists(HELPER), layer.contract(HELPER), layer.storage(HELPER, 1)) == (False, None, 0)
    assert base.storage(HELPER, 1) == 5
    base.absorb(layer)
    assert (base.storage(HELPER, 1), base.balance(STRANGER)) == (0, 7)


def test_a_new_contract_that_names_itself_burns_its_balance():
    init = op("SUICIDE", op("ADDRESS"))
    applied = run(put(init) + returning(op("CREATE2", 9, 0, len(init), 0)))
    child = Address.from_word(words(applied)[0])
    assert applied.transfers == ((MAIN, child, 9), (child, ZERO_ADDRESS, 9))


def test_a_contract_made_by_a_contract_is_kept_with_its_creator_as_origin():
    world, init = funded_world(), init_code(op("STOP"))
    applied = run(put(init) + returning(op("CREATE2", 0, 0, len(init), 0)), world=world)
    child = Address.from_word(words(applied)[0])
    contract = world.contract(child)
    assert (contract.code, contract.origin, contract.creation_txid) == (b"\0", MAIN, applied.receipt.txid)
    assert world.account(child).is_contract
    assert applied.inexact == ()


def test_what_cannot_be_known_beforehand_is_marked():
    applied = run(returning(op("BLOCKHASH", BLOCK.number - 1), op("BLOCKHASH", BLOCK.number - 257), op("COINBASE")))
    assert [words(applied)[0] >> 192, words(applied)[1]] == [BLOCK.number - 1, 0]
    assert len(applied.inexact) == 2
    assert run(returning(op("TIMESTAMP"), op("BLOCKHASH", 0))).inexact == ()


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (op("FREEZEBALANCEV2", 1, 1), "stakes"),
        (op("DELEGATERESOURCE", 1, 1, BOB), "delegates"),
        (op("VOTEWITNESS", 0, 0, 0, 0), "votes"),
        (op("CALLTOKEN", 0, BOB, 1, 1_000_001, 0, 0, 0, 0), "TRC-10"),
        (op("STATICCALL", -1, 0x1000005, 0, 0, 0, 0), "votes"),
        (op("STATICCALL", -1, 0x1000015, 0, 0, 0, 0), "stakes"),
        (op("STATICCALL", -1, 0x2000A, 0, 0, 0, 0), "KZG"),
        (op("SLOAD", 1) + op("SLOAD", 2**128 + 1), "low 128 bits"),
        (op("SUICIDE", BOB), "holds stake"),
    ],
)
def test_what_is_not_modelled_is_refused_and_leaves_the_world_alone(code, reason):
    world = with_helper(op("SSTORE", 7, 7) + code)
    world.accounts[HELPER] = Account(energy=Meter(staked_sun=10**6), is_contract=True, trc10={1_000_001: 5})
    account, balance_sun = world.account(ALICE), world.balance(ALICE)

    with pytest.raises(Unsupported, match=reason):
        run(op("CALL", -1, HELPER, 0, 0, 0, 0, 0), world=world)

    assert (world.account(ALICE), world.balance(ALICE), world.slots) == (account, balance_sun, {})


def test_version_1_has_a_row_for_every_slot():
    code = op("SSTORE", 1, 5) + returning(op("SLOAD", 2**128 + 1))
    assert words(run(code, contract={"version": 1})) == [0]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        op("POP", op("SHA3", 0, 100_000)),
        op("MCOPY", 0, 1, 1_000_000),
        op("POP", op("STATICCALL", -1, 7, 0, 0, 0, 0)),
        op("POP", op("EXP", 3, -1)),
    ],
)
def test_an_endless_loop_stops_at_the_bound_on_opcodes_however_dear_its_body(body):
    with pytest.raises(OpcodeLimit):
        run(forever(body), energy=100_000_000, max_opcodes=100_000)


def test_the_trace_gives_each_frames_energy_with_its_callees():
    world = with_helper(op("STATICCALL", 100, 4, 0, 1, 0, 0) + op("REVERT", 0, 2))
    applied = run(op("CALL", -1, HELPER, 5, 0, 3, 0, 0), world=world, trace=True)

    (helper,) = applied.trace.calls
    (precompile,) = helper.calls
    assert (applied.trace.caller, applied.trace.energy_used) == (ALICE, applied.receipt.energy_total)
    assert (helper.kind, helper.caller, helper.to, helper.value_sun) == ("CALL", MAIN, HELPER, 5)
    assert (helper.data, helper.output, helper.result) == (bytes(3), bytes(2), "REVERT")
    assert (precompile.energy_used, helper.energy_used) == (18, 8 * 3 + 40 + 3 + 18)
    assert applied.transfers == ()


def test_only_what_decides_the_result_is_read():
    world = funded_world()
    code = op("SSTORE", 1, 0) + op("SSTORE", 1, 5) + op("SSTORE", 2, 5) + op("CALL", 0, STRANGER, 0, 0, 0, 0, 0)
    run(code + op("CREATE", 0, 0, 0), world=world)
    assert world.source.reads == [("storage", MAIN, 2), ("contract", STRANGER)]
