"""The compiled form of the Solidity in this folder, and a way to install a contract without running its constructor."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from tronplan.tron.address import Address
from tronplan.tron.crypto import keccak


@dataclass(frozen=True)
class Compiled:
    abi: Sequence[Mapping[str, Any]]  # As solc writes it.
    creation_code: str
    code: str
    immutables: Mapping[str, Sequence[int]]  # Where in the code each one's 32 bytes go.
    storage: Mapping[str, Sequence[int]]  # Each variable's slot, and its offset in bytes within it.

    def code_with(self, values: Mapping[str, Address | int]) -> bytes:
        code = bytearray.fromhex(self.code)
        for name, starts in self.immutables.items():
            for start in starts:
                code[start : start + 32] = _word(values[name]).to_bytes(32)
        return bytes(code)

    def slots_with(self, values: Mapping[str, Any]) -> dict[int, int]:
        """The storage in which variables hold these values. A mapping is a dict, and a string is a short one."""
        slots: dict[int, int] = {}

        def place(slot: int, offset: int, value: Any) -> None:
            if isinstance(value, Mapping):
                for key, inner in value.items():
                    place(int.from_bytes(keccak(_word(key).to_bytes(32) + slot.to_bytes(32))), 0, inner)
            else:
                slots[slot] = slots.get(slot, 0) | _word(value) << 8 * offset

        for name in values.keys() - self.immutables.keys():
            slot, offset = self.storage[name]
            place(slot, offset, values[name])
        return slots


def _word(value: Address | int | str) -> int:
    if isinstance(value, str):
        return int.from_bytes(value.encode().ljust(32, b"\0")) | 2 * len(value)
    return value.word if isinstance(value, Address) else int(value)


@cache
def compiled() -> Mapping[str, Compiled]:
    contracts = json.loads((files(__name__) / "compiled.json").read_text())["contracts"]
    return {name: Compiled(**fields) for name, fields in contracts.items()}
