"""Validation and billing of transfers, calls and deployments."""

from dataclasses import replace

import pytest

from tests.support.bytecode import (
    ALICE,
    AUTHOR,
    BLOCK,
    BOB,
    MAIN,
    NOW_MS,
    TRX,
    Nothing,
    build,
    funded_world,
    init_code,
    install,
    op,
    returning,
    run,
    send,
    words,
)
from tests.support.recorded_state import recorded_chain
from tronplan.ledger.accounts import Account, Meter
from tronplan.ledger.apply import Rejected, apply
from tronplan.ledger.billing import rebill
from tronplan.ledger.constant import call_constant
from tronplan.ledger.world import World
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.crypto import keccak
from tronplan.tron.transaction import call, transfer

STRANGER = Address.from_word(0xF00D)
WRITE = op("SSTORE", 0, 1)  # 20,006 energy.


def deployment(code, **fields):
    fields = {"origin_address": ALICE, "bytecode": code, "origin_energy_limit": 1} | fields
    return wire.CreateSmartContract(owner_address=ALICE, new_contract=wire.SmartContract(**fields))


def test_a_transfer_to_a_new_address_pays_to_open_an_account_with_its_own_key():
    world = funded_world()
    applied = send(world, transfer(ALICE, STRANGER, 5))

    assert (applied.receipt.fee_sun, applied.receipt.net_fee_sun, applied.created_account) == (1_100_000, 100_000, True)
    assert applied.transfers == ((ALICE, STRANGER, 5),)
    assert (world.balance(ALICE), world.balance(STRANGER)) == (100_000 * TRX - 1_100_005, 5)
    assert [world.permission(STRANGER, n).weights for n in (0, 2)] == [{STRANGER: 1}] * 2
    assert world.account(STRANGER).created_ms == world.account(ALICE).last_operation_ms == NOW_MS
    assert world.source.reads == [("exists", STRANGER)]


def test_a_second_signature_and_a_memo_each_cost_a_flat_fee():
    sent = build(transfer(ALICE, BOB, 5), memo=b"rent").signed_with([bytes(65)] * 2)
    receipt = apply(funded_world(), sent, BLOCK, NOW_MS, recorded_chain()).receipt
    assert (receipt.fee_sun, receipt.net_usage) == (2 * TRX, sent.billed_bytes)


@pytest.mark.parametrize(
    ("operation", "options", "message"),
    [
        (transfer(STRANGER, BOB, 1), {}, f"account [{STRANGER}] does not exist"),
        (transfer(ALICE, ALICE, 1), {}, "Cannot transfer TRX to yourself."),
        (transfer(ALICE, b"short", 1), {}, "Invalid toAddress!"),
        (transfer(ALICE, BOB, 0), {}, "Amount must be greater than 0."),
        (transfer(ALICE, BOB, 100_000 * TRX), {"memo": b"x"}, "error, balance is not sufficient."),
        (transfer(ALICE, STRANGER, 99_999 * TRX), {}, "error, balance is not sufficient."),
        (transfer(ALICE, MAIN, 1), {"switches": {"getForbidTransferToContract": 1}}, "to a smartContract."),
        (call(ALICE, BOB, b""), {}, "No contract or not a smart contract"),
        (call(ALICE, MAIN, b"", -1), {}, "callValue must be >= 0"),
        (call(ALICE, MAIN, b"", 100_001 * TRX), {}, "Validate InternalTransfer error, balance is not sufficient."),
        (call(ALICE, MAIN, b""), {"fee_limit_sun": 15_001 * TRX}, "feeLimit must be >= 0 and <= 15000000000"),
        (deployment(b"", origin_address=BOB), {}, "OwnerAddress is not equals OriginAddress"),
        (deployment(b"", name="n" * 33), {}, "contractName's length cannot be greater than 32"),
        (deployment(b"", consume_user_resource_percent=101), {}, "percent must be >= 0 and <= 100"),
        (deployment(b"", origin_energy_limit=0), {}, "The originEnergyLimit must be > 0"),
    ],
)
def test_an_invalid_transaction_is_rejected_and_costs_nothing(operation, options, message):
    world = World(install(funded_world(), MAIN, WRITE))
    with pytest.raises(Rejected) as caught:
        send(world, operation, **options)
    assert caught.value.code == "CONTRACT_VALIDATE_ERROR"
    assert caught.value.message.endswith(message)
    assert (world.accounts, world.balances) == ({}, {})


@pytest.mark.parametrize(
    ("operation", "memo", "code"),
    [
        (transfer(BOB, ALICE, 1), b"x", "BANDWITH_ERROR"),
        (transfer(BOB, STRANGER, 1), b"", "BANDWITH_ERROR"),
        (transfer(ALICE, STRANGER, 1), bytes(900), "TOO_BIG_TRANSACTION_ERROR"),
    ],
)
def test_fees_and_size_are_checked_before_the_transfer_itself(operation, memo, code):
    with pytest.raises(Rejected) as caught:
        send(funded_world(), operation, memo=memo)
    assert caught.value.code == code


def test_an_error_of_the_source_passes_through_and_leaves_the_world_alone():
    class Failing(Nothing):
        def storage(self, *_):
            raise TimeoutError

    base = install(funded_world(), MAIN, op("SSTORE", 1, 0) + WRITE)
    base.source = Failing()
    world = World(base)
    with pytest.raises(TimeoutError):
        send(world, call(ALICE, MAIN, b"", 5))
    assert (world.accounts, world.balances, world.slots) == ({}, {}, {})


def test_a_failed_call_keeps_its_bill_but_not_its_value_writes_or_logs():
    world = funded_world()
    applied = run(WRITE + op("LOG0", 0, 0) + op("REVERT", 0, 0), world=world, value_sun=50)

    assert (applied.receipt.logs, applied.transfers, world.slots) == ((), (), {})
    assert applied.receipt.fee_sun == 100 * (20_006 + 381 + 6)
    assert (world.balance(ALICE), world.balance(MAIN)) == (100_000 * TRX - applied.receipt.fee_sun, 1_000)


def test_the_origin_pays_its_share_only_as_far_as_its_stake_goes():
    world = funded_world()
    world.accounts[AUTHOR] = Account(energy=Meter(staked_sun=500 * TRX))
    world.accounts[ALICE] = Account(energy=Meter(delegated_in_sun=1_000 * TRX + 999_999))

    applied = run(WRITE, world=world, energy=16_000, contract={"user_percent": 30})

    receipt = applied.receipt
    assert applied.energy_limit == 21_000
    assert (receipt.energy_from_origin, receipt.energy_from_stake, receipt.energy_fee_sun) == (5_000, 10_000, 500_600)
    assert (world.account(AUTHOR).energy.usage, world.account(ALICE).energy.usage) == (5_000, 10_000)


def test_a_deployment_keeps_its_code_abi_and_endowment():
    world, runtime = funded_world(), returning(7)
    entry = wire.Abi.Entry(name="seven", type="Function", stateMutability="Pure", outputs=[{"type": "uint256"}])
    operation = deployment(WRITE + init_code(runtime), name="Seven", call_value=3, abi=wire.Abi(entrys=[entry]))

    receipt = send(world, operation).receipt

    address = receipt.contract_address
    contract = world.contract(address)
    assert address[1:] == keccak(receipt.txid + ALICE)[12:]
    assert receipt.energy_total == 20_006 + 10 + 6 + 200 * len(runtime)
    assert (contract.code, contract.name, contract.user_percent, receipt.return_data) == (runtime, "Seven", 0, runtime)
    assert contract.abi == (
        {"name": "seven", "type": "Function", "stateMutability": "Pure", "outputs": [{"type": "uint256"}]},
    )
    assert (world.balance(address), world.storage(address, 0), world.account(address).is_contract) == (3, 1, True)
    assert words(send(world, call(ALICE, address, b""))) == [7]


@pytest.mark.parametrize(("runtime", "result"), [(b"\xef", "INVALID_CODE"), (bytes(64), "OUT_OF_ENERGY")])
def test_a_failed_deployment_costs_the_whole_limit_and_leaves_no_account(runtime, result):
    world = funded_world()
    receipt = send(world, deployment(init_code(runtime)), fee_limit_sun=TRX).receipt
    assert (receipt.vm_result, receipt.energy_fee_sun, world.exists(receipt.contract_address)) == (result, TRX, False)


def test_rebilling_gives_what_the_same_steps_burn_with_nothing_rented():
    rented, bare, meters = (install(funded_world(), MAIN, WRITE) for _ in range(3))
    stake = Meter(delegated_in_sun=10_000 * TRX)
    rented.accounts[ALICE] = replace(rented.account(ALICE), energy=stake, bandwidth=stake)
    for world in (bare, meters):
        world.accounts[ALICE] = replace(world.account(ALICE), energy=Meter(staked_sun=2_200 * TRX))
    meters.balances[ALICE] = 0
    chain = recorded_chain()

    for sent in [build(transfer(ALICE, STRANGER, 1), memo=b"x"), *(build(call(ALICE, MAIN, b"")) for _ in range(3))]:
        applied = apply(rented, sent, BLOCK, NOW_MS, chain)
        burned_sun = apply(bare, sent, BLOCK, NOW_MS, chain).receipt.fee_sun
        assert rebill(meters, sent, applied, NOW_MS, chain) == burned_sun

    assert burned_sun > applied.receipt.fee_sun == 0
    assert (meters.account(ALICE), meters.balance(ALICE)) == (bare.account(ALICE), 0)


def test_a_constant_call_needs_no_account_keeps_nothing_and_shows_logs_before_a_revert():
    world = install(World(Nothing()), MAIN, WRITE + op("LOG1", 0, 0, 9) + op("REVERT", 0, 0))
    receipt = call_constant(world, STRANGER, MAIN, b"", BLOCK, recorded_chain()).receipt
    assert (receipt.vm_result, receipt.logs[0].topics, receipt.fee_sun) == ("REVERT", (9,), 0)
    assert (world.slots, world.source.reads) == ({}, [("storage", MAIN, 0)])


def test_a_constant_call_can_deploy_but_not_call_a_plain_account_or_overspend():
    world, chain = install(funded_world(), MAIN, WRITE), recorded_chain()
    assert call_constant(world, BOB, None, init_code(b"\1\2"), BLOCK, chain).receipt.return_data == b"\1\2"
    with pytest.raises(Rejected, match="Smart contract is not exist"):
        call_constant(world, ALICE, BOB, b"", BLOCK, chain)
    with pytest.raises(Rejected, match="balance is not sufficient"):
        call_constant(world, BOB, MAIN, b"", BLOCK, chain, value_sun=1)
