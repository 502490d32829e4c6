"""The precompiles and settings that the recordings do not reach."""

import hashlib
import struct
import sys
from math import isqrt

import eth_abi
import pytest

from tests.support.bytecode import BOB, funded_world, op, put, returning, run, words
from tronplan.ledger.accounts import Account
from tronplan.tron import crypto
from tronplan.tron.address import Address
from tronplan.tvm.state import Permission

COMPATIBLE = {"getAllowTvmCompatibleEvm": 1}
BEFORE_OSAKA = {"getAllowTvmOsaka": 0}
SECRETS = [bytes([n]) * 32 for n in (1, 2, 3)]
CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


def call(address, data, **options):
    """The precompile's own frame in the trace."""
    code = op("CALLDATACOPY", 0, 0, len(data)) + op("STATICCALL", 500_000, address, 0, len(data), 0, 0)
    applied = run(code, data=data, trace=True, **options)
    return applied.trace.calls[0] if applied.trace.calls else applied.trace


def modexp_input(*operands):
    return b"".join(len(operand).to_bytes(32) for operand in operands) + b"".join(operands)


def test_ripemd_160_is_there_only_with_evm_compatibility():
    frame = call(0x20003, b"abc", switches=COMPATIBLE)
    assert (frame.output.hex(), frame.energy_used) == ("00" * 12 + "8eb208f7e05d987a9b044a8e98c6b087f15a0bfc", 720)
    assert call(0x20003, b"abc").output == b""


def test_blake2f_of_one_final_block_is_blake2b():
    # BLAKE2b starts from SHA-512's initial state: the fractions of the square roots of the first primes.
    state = [isqrt(prime << 128) % 2**64 for prime in (2, 3, 5, 7, 11, 13, 17, 19)]
    state[0] ^= 0x01010040
    data = (12).to_bytes(4) + struct.pack("<8Q", *state) + b"abc".ljust(128, b"\0") + struct.pack("<2Q", 3, 0) + b"\1"

    frame = call(0x20009, data, switches=COMPATIBLE)

    assert (frame.output, frame.energy_used) == (hashlib.blake2b(b"abc").digest(), 12)
    assert call(0x20009, data[:-1] + b"\2", switches=COMPATIBLE).energy_used == 500_000


def test_modexp_had_no_least_price_and_no_output_for_a_zero_modulus_before_osaka():
    frame = call(5, modexp_input(b"\3" * 32, b"\xff" * 32, b"\7" * 32), switches=BEFORE_OSAKA)
    expected = pow(int.from_bytes(b"\3" * 32), 2**256 - 1, int.from_bytes(b"\7" * 32))
    assert (frame.output, frame.energy_used) == (expected.to_bytes(32), 32 * 32 * 255 // 20)
    frame = call(5, modexp_input(b"\3", b"\5", b"\0\0"), switches=BEFORE_OSAKA)
    assert (frame.result, frame.output, frame.energy_used) == ("SUCCESS", b"", 0)


def test_modexp_of_a_long_exponent_alone_fails_under_osaka_and_timed_out_before():
    data = modexp_input(b"", bytes(1_025), b"")
    assert call(5, data).energy_used == 500_000
    assert call(5, data, switches=BEFORE_OSAKA).result == "OUT_OF_TIME"


def test_output_overran_its_range_before_the_selfdestruct_restriction():
    code = op("STATICCALL", -1, 2, 0, 0, 64, 0) + returning(op("MSIZE"))
    assert words(run(code)) == [0]
    assert words(run(code, switches={"getAllowTvmSelfdestructRestriction": 0})) == [96]


def test_ecrecover_takes_a_high_s_but_no_zero_or_short_signature():
    digest = crypto.sha256(b"message")
    signature = crypto.sign(SECRETS[0], digest)
    high_s = (CURVE_ORDER - int.from_bytes(signature[32:64])).to_bytes(32)
    data = digest + (28 - signature[64]).to_bytes(32) + signature[:32] + high_s

    assert call(1, data).output == bytes(11) + crypto.address_of_key(SECRETS[0])
    for bad in (data[:96], data[:64] + bytes(32) + high_s, data[:64] + b"\xff" * 64, b""):
        assert (call(1, bad).result, call(1, bad).output) == ("SUCCESS", b"")


def test_the_curve_works_in_the_deepest_call_and_leaves_the_recursion_limit_alone():
    generator = (1).to_bytes(32) + (2).to_bytes(32)
    deeper = op("POP", op("CALL", op("GAS"), op("ADDRESS"), 0, 0, 0, 0, 0))
    multiply = put(generator + b"\xff" * 32) + op("POP", op("STATICCALL", op("GAS"), 7, 0, 96, 0, 64))
    applied = run(deeper + multiply + op("RETURN", 0, 64), energy=10**7)
    assert applied.receipt.return_data == call(7, generator + b"\xff" * 32).output != generator
    assert sys.getrecursionlimit() < 10_000


def test_a_point_outside_the_pairings_group_loses_the_budget():
    assert call(8, (1).to_bytes(32) + (2).to_bytes(32) + (1).to_bytes(32) * 4).energy_used == 500_000
    assert call(8, bytes(191)).energy_used == 500_000


@pytest.mark.parametrize(
    ("signers", "permission_id", "valid"),
    [([0, 1], 2, 1), ([0], 2, 0), ([0, 0], 2, 0), ([0, 1, 2], 2, 0), ([0, 1], 3, 0)],
)
def test_a_multisig_needs_the_permissions_keys_and_no_others_to_reach_its_threshold(signers, permission_id, valid):
    world, keys = funded_world(), {Address(crypto.address_of_key(secret)): 1 for secret in SECRETS[:2]}
    world.accounts[BOB] = Account(permissions=(Permission(2, 2, keys),))
    digest = crypto.sha256(BOB + permission_id.to_bytes(4) + b"\7" * 32)
    signatures = [crypto.sign(SECRETS[n], digest) for n in signers]
    data = eth_abi.encode(["address", "uint", "bytes32", "bytes[]"], [BOB[1:], permission_id, b"\7" * 32, signatures])

    frame = call(0x0A, data, world=world)

    assert (frame.output, frame.energy_used) == (valid.to_bytes(32), 1_500 * len(signers))


def test_malformed_signature_lists_fail_in_java_trons_three_ways():
    assert call(9, bytes(32)).energy_used == 500_000
    assert call(9, bytes(32), switches=BEFORE_OSAKA).output == bytes(32)
    assert call(0x0A, bytes(32), switches=BEFORE_OSAKA).result == "UNKNOWN"
