"""The state of a recording from java-tron, as a source for the ledger."""

import json
from functools import cache
from pathlib import Path

from tronplan.node import decode
from tronplan.tron.address import Address
from tronplan.tron.chain import Chain

RECORDINGS = Path(__file__).parent.parent / "recordings"


@cache
def shared():
    """What all recordings share: parameters, block 0 and contracts."""
    return json.loads((RECORDINGS / "chain.json").read_text())


def recorded_chain(**changes):
    return Chain(bytes.fromhex(shared()["genesis"]["blockID"]), decode.parameters(shared()["parameters"]) | changes)


def recording_names(folder):
    return sorted(f"{folder}/{path.stem}" for path in (RECORDINGS / folder).glob("*.json"))


def load_recording(name):
    return json.loads((RECORDINGS / f"{name}.json").read_text())


@cache
def _contract(address):
    return decode.contract(shared()["contracts"].get(address.hex(), {}))


class RecordedState:
    """Answers from a recording's `state`, and lists in `reads` what it was asked."""

    def __init__(self, state):
        self.head = decode.block(state["head"])
        self.reads = []
        self._replies = {Address.from_hex(address): reply for address, reply in state["accounts"].items()}
        self._pools = decode.pools(next(iter(state["resources"].values())))
        self._delegations, self._rewards = state.get("delegations", {}), state.get("rewards", {})
        self._slots = {
            (Address.from_hex(address), int(slot, 16)): int(value, 16)
            for address, slots in state["storage"].items()
            for slot, value in slots.items()
        }

    def _account(self, address):
        return decode.account(self._replies.get(address, {}), self.head.time_ms)

    def exists(self, address):
        self.reads.append(("exists", address))
        return address in self._replies

    def balance(self, address):
        self.reads.append(("balance", address))
        return self._replies.get(address, {}).get("balance", 0)

    def account(self, address):
        self.reads.append(("account", address))
        return self._account(address)

    def contract(self, address):
        self.reads.append(("contract", address))
        return _contract(address)

    def is_contract(self, address):
        return _contract(address) is not None

    def storage(self, address, slot):
        self.reads.append(("storage", address, slot))
        return self._slots.get((address, slot), 0)

    def block_id(self, number):
        self.reads.append(("block_id", number))
        return {self.head.number: self.head.id, self.head.number - 1: self.head.parent_id}.get(number, b"")

    def pool(self, resource):
        self.reads.append(("pool", resource))
        return self._pools[resource]

    def delegation(self, owner, receiver, resource):
        self.reads.append(("delegation", owner, receiver, resource))
        return decode.delegations(self._delegations.get(owner.hex() + receiver.hex(), {}))[resource]

    def reward_sun(self, address):
        self.reads.append(("reward", address))
        return self._rewards[address.hex()]["reward"]
