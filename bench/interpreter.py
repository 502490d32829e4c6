"""One swap on our interpreter and on py-evm: the same bytecode, state and calldata, in memory, by CPU time."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.figure import Figure
from tests.support.bytecode import Nothing
from tests.support.sandbox import calldata
from tronplan.config.sandbox_accounts import ROUTER, USDT, WTRX, account_address
from tronplan.ledger.world import World
from tronplan.sandbox.genesis import write_genesis
from tronplan.sandbox.parameters import PARAMETERS
from tronplan.tron.chain import BLOCK_MS, Block, Chain
from tronplan.tvm.machine import Machine

PY_EVM = "py-evm==0.12.1b1"
TOOLS = Path(__file__).parents[1] / ".tools"
ROUNDS = 9
SWAPS_PER_ROUND = 20

GENESIS_MS = 1_800_000_000_000
BLOCK = Block(1, GENESIS_MS + BLOCK_MS)
SENDER = account_address(0)
VALUE_SUN = 1_000 * 10**6
ENERGY = 10_000_000
DATA = calldata("swapExactETHForTokens(uint256,address[],address,uint256)", 0, [WTRX, USDT], SENDER, 2**40)


def against_py_evm():
    """TRX for USDT through the sandbox's router, pool and tokens"""
    world, chain = World(Nothing()), Chain(bytes(32), PARAMETERS)
    write_genesis(world, GENESIS_MS)

    def swap():
        return Machine(world, chain, BLOCK, SENDER, bytes(32)).call(
            ROUTER, world.contract(ROUTER), DATA, VALUE_SUN, ENERGY
        )

    first_seconds, outcome = _timed(swap, 1), swap()
    assert outcome.result == "SUCCESS"
    ours, theirs = [], []
    command = [_python_with_py_evm(), "-I", Path(__file__).with_name("py_evm_swap.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:

        def ask(question):
            print(json.dumps(question), file=other.stdin, flush=True)
            return json.loads(other.stdout.readline())

        logs = [[log.address[1:].hex(), list(log.topics), log.data.hex()] for log in outcome.logs]
        assert ask(_scene(world)) == {"output": outcome.output.hex(), "logs": logs}
        for _ in range(ROUNDS):  # In turns, so that a change in the machine's load falls on both.
            ours.append(_timed(swap, SWAPS_PER_ROUND))
            theirs.append(ask(SWAPS_PER_ROUND))
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    yield Figure("Ours, the first time, decoding the code", f"{first_seconds * 1000:.2f} ms")
    yield Figure(PY_EVM.replace("==", " "), f"{theirs * 1000:.2f} ms")
    yield Figure("Ours", f"{ours * 1000:.2f} ms, {theirs / ours:.1f} times as fast", "6 times", theirs >= 6 * ours)


def _timed(swap, count):
    began = time.process_time()
    for _ in range(count):
        swap()
    return (time.process_time() - began) / count


def _scene(world):
    return {
        "code": {address[1:].hex(): contract.code.hex() for address, contract in world.contracts.items()},
        "balances": {address[1:].hex(): sun for address, sun in world.balances.items()},
        "slots": [[address[1:].hex(), slot, value] for (address, slot), value in world.slots.items()],
        "timestamp": BLOCK.time_ms // 1000,
        "sender": SENDER[1:].hex(),
        "to": ROUTER[1:].hex(),
        "data": DATA.hex(),
        "value": VALUE_SUN,
        "gas": ENERGY,
    }


def _python_with_py_evm():
    """In an environment of its own, on this same Python, so that the project never depends on it."""
    uv, python = TOOLS / "bin/uv", TOOLS / "py-evm/bin/python"
    subprocess.run(
        [uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, TOOLS / "py-evm"], check=True
    )
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, PY_EVM, "eth-hash[pycryptodome]"], check=True)
    return python
