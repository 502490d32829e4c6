"""py-evm's side of interpreter.py. It answers a scene with the call's result, and then each count with a time."""

import json
import sys
import time

from eth.constants import BLANK_ROOT_HASH, ZERO_ADDRESS, ZERO_HASH32
from eth.db.atomic import AtomicDB
from eth.vm.execution_context import ExecutionContext
from eth.vm.forks.cancun.state import CancunState
from eth.vm.message import Message


def main():
    scene = json.loads(sys.stdin.readline())
    block = ExecutionContext(ZERO_ADDRESS, scene["timestamp"], 1, 0, ZERO_HASH32, scene["gas"], (), 1, 0, 0)
    state = CancunState(AtomicDB(), block, BLANK_ROOT_HASH)
    for address, code in scene["code"].items():
        state.set_code(bytes.fromhex(address), bytes.fromhex(code))
    for address, balance in scene["balances"].items():
        state.set_balance(bytes.fromhex(address), balance)
    for address, slot, value in scene["slots"]:
        state.set_storage(bytes.fromhex(address), slot, value)
    state.lock_changes()  # Not `persist`: it then reads from memory as we do, and never from its trie.
    sender, to, data = (bytes.fromhex(scene[name]) for name in ("sender", "to", "data"))
    message = Message(scene["gas"], to, sender, scene["value"], data, state.get_code(to))

    def swap():
        """Undoing it is left out of the time."""
        snapshot, context = state.snapshot(), state.get_transaction_context_class()(0, sender)
        began = time.process_time()
        computation = state.computation_class.apply_message(state, message, context)
        seconds = time.process_time() - began
        state.revert(snapshot)
        computation.raise_if_error()
        return computation, seconds

    computation, _ = swap()
    logs = [[address.hex(), list(topics), data.hex()] for address, topics, data in computation.get_log_entries()]
    print(json.dumps({"output": computation.output.hex(), "logs": logs}), flush=True)
    for count in map(int, sys.stdin):
        print(sum(swap()[1] for _ in range(count)) / count, flush=True)


if __name__ == "__main__":
    main()
