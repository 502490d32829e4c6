"""Random programs, rich in calls, creations and failures: the ledger's receipt for a transaction against the node's."""

import asyncio
import os
import random

import pytest

from tests.live.judge import tally
from tests.support.bytecode import NUMBERS, init_code, op, put
from tronplan.config.loading import load_config
from tronplan.ledger.apply import apply
from tronplan.ledger.outcome import Rejected
from tronplan.ledger.world import World
from tronplan.node.fork import Fork
from tronplan.operations.service import Service
from tronplan.tron import transaction
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.chain import BLOCK_MS, Block
from tronplan.tvm.faults import OpcodeLimit, Unsupported

pytestmark = pytest.mark.live

SEEDS = range(*map(int, os.environ.get("TRONPLAN_TEST_SEEDS", "0,3").split(",")))
CASES = 60
BINARY = "ADD MUL SUB DIV SDIV MOD SMOD EXP SIGNEXTEND LT GT SLT SGT EQ AND OR XOR BYTE SHL SHR SAR".split()  # noqa: SIM905
CONTEXT = [
    *("ADDRESS", "ORIGIN", "CALLER", "CALLVALUE", "CALLDATASIZE", "CODESIZE", "GASPRICE", "RETURNDATASIZE"),
    *("DIFFICULTY", "GASLIMIT", "CHAINID", "SELFBALANCE", "BASEFEE", "PC", "MSIZE", "GAS", "GAS", "PUSH0"),
    *("CALLTOKENVALUE", "CALLTOKENID"),
]
EDGES = [0, 1, 2, 31, 32, 33, 255, 256, 2**31 - 1, 2**31, 2**32, 2**63 - 1, 2**63, 2**64, 2**160, 2**255, 2**256 - 1]
LAST_CREATED = 7  # A slot, so that a later transaction can reach what an earlier one made.


class Writer:
    """Every program hands on its calldata: the addresses of its two helpers and of an account that does not exist."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        """Each choice is a value, or a function that makes one."""
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def small(self):
        return (
            self.random.choice(EDGES) if self.random.random() < 0.01 else self.pick(0, 32, self.random.randrange(200))
        )

    def sun(self):
        return self.random.choice(EDGES) if self.random.random() < 0.1 else self.pick(0, 0, 1, 7)

    def address(self):
        given = op("CALLDATALOAD", self.pick(0, 0, 32, 32, 64))
        other = self.pick(
            op("ADDRESS"), op("CALLER"), op("ORIGIN"), op("SLOAD", LAST_CREATED), op("SLOAD", LAST_CREATED)
        )
        dirty = op("OR", given, self.pick(0x41, 0xFFFF) << 160)
        return self.pick(given, given, given, other, dirty, self.random.randrange(1, 11))

    def value(self, depth=2):
        if depth == 0:
            return self.pick(self.random.choice(EDGES), self.random.getrandbits(256), op(self.pick(*CONTEXT)))
        return self.pick(
            lambda: op(self.pick(*BINARY), self.value(depth - 1), self.value(depth - 1)),
            lambda: op(self.pick("BALANCE", "EXTCODESIZE", "EXTCODEHASH", "ISCONTRACT"), self.address()),
            lambda: op(self.pick("SLOAD", "TLOAD"), self.random.randrange(3)),
            lambda: self.pick(op("MLOAD", self.small()), op("SHA3", self.small(), self.small())),
            lambda: self.value(0),
        )

    def call(self):
        name = self.pick("CALL", "CALL", "CALLCODE", "DELEGATECALL", "STATICCALL", "CALLTOKEN")
        energy = self.pick(0, 2_300, 30_000, 100_000, 100_000, self.random.randrange(60_000), op("GAS"), 2**256 - 1)
        sent = {
            "CALL": [self.sun()],
            "CALLCODE": [self.sun()],
            "CALLTOKEN": [self.pick(0, 1), self.pick(0, 5, 10**6 + 9)],
        }
        size = self.pick(96, 96, 96, self.small)
        arguments = (energy, self.address(), *sent.get(name, []), 512, size, self.small(), self.small())
        return op("CALLDATACOPY", 512, 0, 96) + self.keep(op(name, *arguments))

    def create(self, depth):
        runtime = self.program(depth - 1, 2)
        code = self.pick(init_code(runtime), init_code(runtime), self.statement(0) + init_code(runtime), runtime, b"")
        operands = (self.sun(), 0, len(code))
        made = self.pick(op("CREATE", *operands), op("CREATE2", *operands, self.random.randrange(2)))
        return put(code) + op("SSTORE", LAST_CREATED, made) + self.keep(op("SLOAD", LAST_CREATED))

    def keep(self, value):
        """The results are chained through one word, which is returned."""
        return op("MSTORE", 320, value) + op("MSTORE", 288, op("SHA3", 288, 64))

    def statement(self, depth):
        return self.pick(
            lambda: self.keep(self.value()),
            lambda: op(self.pick("SSTORE", "SSTORE", "TSTORE"), self.random.randrange(3), self.pick(0, 1, self.value)),
            lambda: op(self.pick("MSTORE", "MSTORE8"), self.small(), self.value()),
            lambda: op(self.pick("MCOPY", "CALLDATACOPY", "CODECOPY"), self.small(), self.small(), self.small()),
            lambda: self.pick(
                op("EXTCODECOPY", self.address(), self.small(), self.small(), self.small()),
                op("RETURNDATACOPY", self.small(), 0, op("RETURNDATASIZE")),
                op("LOG1", self.small(), self.small(), self.value()),
            ),
            self.call,
            self.call,
            lambda: self.create(depth) if depth else self.call(),
        )

    def program(self, depth, length, *, returns=False):
        done = op("MSTORE", 352, op("GAS")) + op("RETURN", 0, 384)
        others = [
            op("STOP"),
            op("REVERT", 288, 32),
            b"\xfe",
            op("SUICIDE", self.address()),
            op("SUICIDE", op("CALLER")),
        ]
        ending = done if self.random.random() < (0.9 if returns else 0.5) else self.pick(*others)
        # Code that is called again by itself ends at once, or most programs would only run out of energy.
        guard = op("JUMPI", 8, op("XOR", op("ADDRESS"), op("CALLER"))) + op("STOP") + bytes([0, NUMBERS["JUMPDEST"]])
        return guard + b"".join(self.statement(depth) for _ in range(self.random.randint(1, length))) + ending


def send_all(chain, transactions):
    assert all(chain.broadcast(each)["result"] for each in transactions)
    return [chain.wait_until(lambda each=each: chain.receipt(each.txid), "a receipt") for each in transactions]


def deployment(network, code):
    owner = network.bank.address
    contract = wire.SmartContract(
        origin_address=owner,
        bytecode=init_code(code),
        call_value=20,
        consume_user_resource_percent=100,
        origin_energy_limit=1,
    )
    return network.chain.sign(network.bank.key, wire.CreateSmartContract(owner_address=owner, new_contract=contract))


async def predict(network, transactions):
    """None for a transaction that we say we cannot predict."""
    async with Service(load_config(network.config()), engine="off") as service:
        fork = await Fork.open(service.runtime.node, service.runtime.cache, network.bank.address, fresh=True)
        block = Block(fork.head.number + 1, fork.head.time_ms + BLOCK_MS)

        def receipt(world, each):
            try:
                return apply(world, each, block, fork.head.time_ms, fork.chain, max_opcodes=2_000_000).receipt
            except (Unsupported, OpcodeLimit, Rejected):  # The last only while the fork is still guessing.
                return None

        def in_order():
            world = World(fork)
            return [receipt(world, each) for each in transactions]

        return await fork.evaluate(in_order)


def essence(receipt):
    return receipt.vm_result, receipt.energy_total, receipt.return_data.hex(), receipt.logs


@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs_give_the_nodes_receipts(network, chain, newcomer, seed):
    writer, bank = Writer(seed), network.bank
    programs = [writer.program(2, 6, returns=not n % 3) for n in range(3 * CASES)]
    addresses = [each.contract_address for each in send_all(chain, [deployment(network, code) for code in programs])]
    cases = [(addresses[n], [*addresses[n + 1 : n + 3], newcomer()]) for n in range(0, len(addresses), 3)]
    for _ in range(2):  # The second call finds the storage, the contracts and the accounts that the first one left.
        calls = [
            chain.sign(
                bank.key,
                transaction.call(bank.address, main, b"".join(each.word.to_bytes(32) for each in given), n % 2),
                fee_limit=writer.pick(10**8, 10**8, 10**8, 10**7, writer.random.randrange(10**5, 10**7)),
            )
            for n, (main, given) in enumerate(cases)
            if chain.post("/wallet/getcontract", value=main)
        ]
        pairs = zip(asyncio.run(predict(network, calls)), send_all(chain, calls), strict=True)
        compared = {real.txid.hex(): (essence(ours), essence(real)) for ours, real in pairs if ours}
        differing = {txid: pair for txid, pair in compared.items() if pair[0] != pair[1]}
        tally.update(compared=len(compared), equal=len(compared) - len(differing))
        assert len(compared) > CASES // 2 and differing == {}
