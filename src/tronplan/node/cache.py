"""What is worth keeping about a node between commands. Losing any of it costs requests, never a wrong figure.

Code is kept by its hash. Parameters and contract records, energy factors among them, last until the next
maintenance. Of storage only the keys are kept, never the values.
"""

import json
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tronplan.node import decode
from tronplan.tron.address import Address
from tronplan.tron.crypto import sha256
from tronplan.tvm.state import Contract

MAX_CONTRACTS = 500
MAX_KINDS = 200


@dataclass
class Cycle:
    """One chain, in one maintenance cycle."""

    genesis_id: str = ""
    ends_ms: int = 0
    parameters: dict[str, int] = field(default_factory=dict)
    contracts: dict[str, Any] = field(default_factory=dict)
    habits: dict[str, list[str]] = field(default_factory=dict)  # The keys that each kind of call read.


class NodeCache:
    def __init__(self, folder: Path, node_url: str) -> None:
        self._folder = folder
        self._path = folder / f"node-{digest_of(node_url)[:16]}"
        self._code: dict[str, str] = {}
        self._saved = ""
        self.cycle = Cycle()
        with suppress(OSError, ValueError, TypeError):
            digest, text = self._path.read_text(encoding="utf-8").split("\n")
            if digest == digest_of(text):  # Damage that leaves it valid JSON would give wrong figures.
                self.cycle, self._saved = Cycle(**json.loads(text)), text

    @property
    def chain_id(self) -> int:
        """As the node last gave it, or 0."""
        return int(self.cycle.genesis_id[-8:] or "0", 16)

    def start_cycle(self, genesis_id: bytes, ends_ms: int, parameters: dict[str, int]) -> Cycle:
        old = self.cycle
        same_chain = old.genesis_id == genesis_id.hex()
        contracts = old.contracts if same_chain and old.ends_ms == ends_ms else {}
        self.cycle = Cycle(genesis_id.hex(), ends_ms, parameters, contracts, old.habits if same_chain else {})
        return self.cycle

    def contract(self, cycle: Cycle, address: Address) -> Contract | None:
        record = cycle.contracts.get(address.hex())
        if record is None:
            return None
        try:
            return decode.contract({**record, "runtimecode": self._read_code(record["code_sha256"])})
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def keep_contract(self, cycle: Cycle, address: Address, reply: decode.Json) -> None:
        code = reply.get("runtimecode", "")
        digest = digest_of(code)
        if digest not in self._code:
            self._code[digest] = code
            write_whole(self._folder / "code" / digest, code)
        cycle.contracts[address.hex()] = {
            "smart_contract": {k: v for k, v in reply["smart_contract"].items() if k != "bytecode"},
            "contract_state": {"energy_factor": reply.get("contract_state", {}).get("energy_factor", 0)},
            "code_sha256": digest,
        }

    def save(self) -> None:
        for entries, most in ((self.cycle.contracts, MAX_CONTRACTS), (self.cycle.habits, MAX_KINDS)):
            for oldest in list(entries)[:-most]:
                del entries[oldest]
        text = json.dumps(vars(self.cycle))
        if text != self._saved:
            self._saved = text
            write_whole(self._path, f"{digest_of(text)}\n{text}")

    def _read_code(self, digest: str) -> str:
        if digest not in self._code:
            code = (self._folder / "code" / digest).read_text(encoding="ascii")
            if digest_of(code) != digest:
                raise ValueError("damaged")
            self._code[digest] = code
        return self._code[digest]


def write_whole(path: Path, text: str) -> None:
    with suppress(OSError):  # A full or read-only disk only makes the next simulation slower.
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
            draft.write(text)
        Path(draft.name).replace(path)


def digest_of(text: str) -> str:
    return sha256(text.encode()).hex()
