"""Small programs written as text, and an empty chain to run them on."""

import itertools

from tests.support.recorded_state import recorded_chain
from tronplan.ledger.accounts import Account, Delegation, Pool
from tronplan.ledger.apply import apply
from tronplan.ledger.world import World
from tronplan.tron import transaction
from tronplan.tron.address import Address
from tronplan.tron.chain import BLOCK_MS, Block
from tronplan.tvm import opcodes
from tronplan.tvm.features import Features
from tronplan.tvm.state import Contract

ALICE, BOB, AUTHOR, MAIN, HELPER = (Address.from_word(0xA11CE0000 + n) for n in range(5))
NOW_MS = 1_800_000_000_000
BLOCK = Block(1_000, NOW_MS + BLOCK_MS)
TRX = 1_000_000
NUMBERS = {opcode.name: number for number, opcode in opcodes.table(Features(*[True] * len(Features._fields))).items()}

_timestamps = itertools.count(NOW_MS)


def op(name, *operands):
    """An opcode after its operands, which are listed top of the stack first: numbers, addresses or other code."""
    return b"".join(map(_operand, reversed(operands))) + bytes([NUMBERS[name]])


def _operand(value):
    if isinstance(value, Address):
        value = value.word
    if isinstance(value, bytes):
        return value
    value %= 2**256
    size = max(1, (value.bit_length() + 7) // 8)
    return bytes([0x5F + size]) + value.to_bytes(size)


def put(data):
    """Writes bytes at the start of memory."""
    return b"".join(op("MSTORE", n, int.from_bytes(data[n : n + 32].ljust(32, b"\0"))) for n in range(0, len(data), 32))


def returning(*values):
    """Evaluates the values in order, and returns them as words."""
    stores = b"".join(op("MSTORE", 1024 + 32 * n, value) for n, value in enumerate(values))
    return stores + op("RETURN", 1024, 32 * len(values))


def proxy_of(implementation):
    given, answered = op("CALLDATASIZE"), op("RETURNDATASIZE")
    forward = op("CALLDATACOPY", 0, 0, given) + op("POP", op("DELEGATECALL", op("GAS"), implementation, 0, given, 0, 0))
    return forward + op("RETURNDATACOPY", 0, 0, answered) + op("RETURN", 0, answered)


def init_code(runtime):
    return put(runtime) + op("RETURN", 0, len(runtime))


def words(applied):
    data = applied.receipt.return_data
    return [int.from_bytes(data[n : n + 32]) for n in range(0, len(data), 32)]


class Nothing:
    """A source in which everything is zero or absent. It lists in `reads` what it was asked."""

    _ANSWERS = {
        "exists": False,
        "balance": 0,
        "account": None,
        "contract": None,
        "is_contract": False,
        "storage": 0,
        "block_id": b"",
        "pool": Pool(0, 0),
        "delegation": Delegation(),
    }

    def __init__(self):
        self.reads = []

    def __getattr__(self, name):
        def read(*key):
            self.reads.append((name, *key))
            return self._ANSWERS[name]

        return read


def funded_world():
    """Alice has 100,000 TRX and Bob nothing. A staked TRX gives 10 energy, or 2 bytes."""
    world = World(Nothing())
    for address in (ALICE, BOB):
        world.accounts[address] = Account.opened(address, 0)
    world.balances[ALICE] = 100_000 * TRX
    world.pools.update(energy=Pool(10 * 10**10, 10**10), bandwidth=Pool(2 * 10**10, 10**10))
    return world


def install(world, address, code, balance_sun=0, **fields):
    world.accounts[address] = Account(is_contract=True)
    world.contracts[address] = Contract(code, AUTHOR, **fields)
    world.balances[address] = balance_sun
    return world


def build(operation, fee_limit_sun=100 * TRX, memo=b""):
    return transaction.Transaction.build(
        operation,
        reference_block_id=b"\1" * 32,
        expiration_ms=NOW_MS + 60_000,
        timestamp_ms=next(_timestamps),
        fee_limit_sun=fee_limit_sun,
        memo=memo,
    )


def send(world, operation, *, fee_limit_sun=100 * TRX, memo=b"", switches=None, time_ms=NOW_MS, **options):
    chain = recorded_chain(**switches or {})
    return apply(world, build(operation, fee_limit_sun, memo), BLOCK, time_ms, chain, **options)


def run(code, *, world=None, data=b"", value_sun=0, energy=1_000_000, contract=None, **options):
    """Alice calls `code`, installed at MAIN with 1,000 sun."""
    world = install(world or funded_world(), MAIN, code, 1_000, **contract or {})
    return send(world, transaction.call(ALICE, MAIN, data, value_sun), fee_limit_sun=energy * 100, **options)
