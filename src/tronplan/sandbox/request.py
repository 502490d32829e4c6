"""One request to /wallet or /walletsolidity, with the state that its service shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tronplan.ledger.resources import slot_of
from tronplan.sandbox import protojson
from tronplan.sandbox.state import StoredState
from tronplan.sandbox.store import ChainStore
from tronplan.tron.address import Address
from tronplan.tron.chain import Block


@dataclass(frozen=True)
class NodeRequest:
    store: ChainStore
    fields: Mapping[str, Any]
    now_ms: int
    solid: bool

    @property
    def head(self) -> Block:
        """The last block that this service knows of."""
        block = self.store.block(self.store.meta.solid_number) if self.solid else self.store.head
        assert block is not None
        return block

    @property
    def state(self) -> StoredState:
        """The solidified state, or the head's with the pool on top."""
        return self.store.state(self.store.meta.solid_number if self.solid else self.store.head.number + 1)

    @property
    def slot(self) -> int:
        return slot_of(self.head.time_ms)

    @property
    def visible(self) -> bool:
        return self.flag("visible")

    def flag(self, name: str) -> bool:
        return str(self.fields.get(name)).lower() == "true"

    def integer(self, name: str) -> int:
        return protojson.read_integer(self.fields.get(name) or 0)

    def hex(self, name: str) -> bytes:
        return protojson.read_hex(self.fields.get(name) or "")

    def address_bytes(self, name: str, message: str = "BytesMessage") -> bytes:
        return protojson.read_address(self.fields.get(name) or "", self.visible, f"protocol.{message}.{name}")

    def address(self, name: str, message: str = "BytesMessage") -> Address | None:
        """None if it is missing or of the wrong length, which a node treats as not found."""
        try:
            return Address(self.address_bytes(name, message))
        except ValueError:
            return None

    def show_address(self, address: bytes) -> str:
        return protojson.show_address(address, self.visible)

    def show_text(self, text: str) -> str:
        return text if self.visible else text.encode(errors="replace").hex()
