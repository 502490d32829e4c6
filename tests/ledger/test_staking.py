"""Staking, delegating and taking stake back."""

import pytest

from tests.support.bytecode import ALICE, BOB, MAIN, NOW_MS, TRX, funded_world, install, op, send
from tronplan.ledger.accounts import Delegation
from tronplan.ledger.apply import Rejected
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.transaction import call, delegate, undelegate

STRANGER = Address.from_word(0xF00D)


def freeze(amount_sun):
    return wire.FreezeBalanceV2Contract(owner_address=ALICE, frozen_balance=amount_sun, resource=wire.ENERGY)


def locked(amount_sun, blocks):
    operation = delegate(ALICE, BOB, "energy", amount_sun)
    operation.lock, operation.lock_period = True, blocks
    return operation


@pytest.fixture
def world():
    """Alice has staked 10,000 TRX for energy. MAIN costs 20,006 energy the first time."""
    world = install(funded_world(), MAIN, op("SSTORE", 0, 1))
    send(world, freeze(10_000 * TRX))
    return world


def test_the_networks_weight_grows_by_whole_trx_of_the_total_stake(world):
    before = world.pool("energy").weight_trx
    for _ in range(2):
        send(world, freeze(1_500_000))
    assert world.pool("energy").weight_trx == before + 3 == 10**10 + 10_003
    assert world.account(ALICE).energy.staked_sun == 10_003 * TRX


def test_delegated_energy_pays_at_once_and_comes_back_used(world):
    send(world, delegate(ALICE, BOB, "energy", 4_000 * TRX))
    receipt = send(world, call(BOB, MAIN, b"")).receipt
    send(world, undelegate(ALICE, BOB, "energy", 1_000 * TRX))

    alice, bob = world.account(ALICE).energy, world.account(BOB).energy
    assert (receipt.energy_from_stake, receipt.fee_sun) == (20_006, 0)
    assert (alice.staked_sun, alice.delegated_out_sun, bob.delegated_in_sun) == (7_000 * TRX, 3_000 * TRX, 3_000 * TRX)
    assert (alice.usage, bob.usage) == (5_001, 15_005)
    assert world.delegation(ALICE, BOB, "energy") == Delegation(unlocked_sun=3_000 * TRX)


def test_stake_that_is_in_use_cannot_be_delegated(world):
    send(world, call(ALICE, MAIN, b""))
    with pytest.raises(Rejected, match="available FreezeEnergyV2 balance"):
        send(world, delegate(ALICE, BOB, "energy", 8_000 * TRX))
    send(world, delegate(ALICE, BOB, "energy", 7_999 * TRX))


def test_a_lock_holds_until_after_its_end_and_cannot_be_shortened(world):
    send(world, locked(5 * TRX, 100))
    with pytest.raises(Rejected, match=r"remaining time\[300000ms\]"):
        send(world, locked(TRX, 99))
    with pytest.raises(Rejected, match="request=5000000, unlock_balance=0"):
        send(world, undelegate(ALICE, BOB, "energy", 5 * TRX), time_ms=NOW_MS + 300_000)

    send(world, undelegate(ALICE, BOB, "energy", 5 * TRX), time_ms=NOW_MS + 303_000)

    assert world.delegation(ALICE, BOB, "energy") == Delegation()


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (freeze(TRX - 1), "greater than or equal to 1 TRX"),
        (freeze(90_001 * TRX), "less than or equal to accountBalance"),
        (delegate(ALICE, BOB, "energy", TRX - 1), "greater than or equal to 1 TRX"),
        (delegate(ALICE, BOB, "bandwidth", TRX), "available FreezeBandwidthV2 balance"),
        (delegate(ALICE, ALICE, "energy", TRX), "must not be the same as ownerAddress"),
        (delegate(ALICE, STRANGER, "energy", TRX), f"{STRANGER.hex()}] not exists"),
        (delegate(ALICE, MAIN, "energy", TRX), "to contract addresses"),
        (locked(TRX, 864_001), "cannot exceed 864000!"),
        (undelegate(ALICE, BOB, "energy", TRX), "delegated Resource does not exist"),
    ],
)
def test_an_invalid_stake_operation_is_rejected(world, operation, message):
    with pytest.raises(Rejected, match=message):
        send(world, operation)
