"""The narrow view of a chain's state that the interpreter reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from tronplan.tron.address import Address


@dataclass(frozen=True, slots=True)
class Contract:
    code: bytes  # The runtime code.
    origin: Address
    user_percent: int = 100  # consume_user_resource_percent
    origin_energy_limit: int = 0
    energy_factor: int = 0  # Already caught up to the current cycle.
    version: int = 0
    abi: Sequence[Mapping[str, Any]] = ()  # The node's `abi.entrys`.
    name: str = ""
    creation_code: bytes = b""
    creation_txid: bytes = b""  # trx_hash: only for a contract made by CREATE2.


@dataclass(frozen=True, slots=True)
class Permission:
    id: int  # 0 is the owner's; active ones start at 2.
    threshold: int
    weights: Mapping[Address, int]
    operations: bytes = b""  # A bit for each transaction type; the owner's permission allows all.
    name: str = ""


class State(Protocol):
    """Each read may cost a request to a node, so ask only for what decides the result."""

    def exists(self, address: Address) -> bool:
        """Whether it has an account record, whatever its balance."""

    def balance(self, address: Address) -> int: ...

    def contract(self, address: Address) -> Contract | None:
        """It may be None for a contract that has no code."""

    def is_contract(self, address: Address) -> bool: ...

    def storage(self, address: Address, slot: int) -> int:
        """Zero means that the slot is absent."""

    def token_balance(self, address: Address, token_id: int) -> int:
        """A TRC-10 balance."""

    def permission(self, address: Address, permission_id: int) -> Permission | None: ...

    def block_id(self, number: int) -> bytes: ...
