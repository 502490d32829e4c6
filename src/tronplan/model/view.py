"""What an action may ask of the chain, and what it builds from the answers."""

from dataclasses import dataclass
from typing import Protocol

from tronplan.model.intent import Asset
from tronplan.model.names import Names
from tronplan.model.plan import Route, Token
from tronplan.tron.address import Address
from tronplan.tron.transaction import Operation


class View(Protocol):
    """The chain as the steps before this one leave it."""

    @property
    def sender(self) -> Address: ...

    @property
    def names(self) -> Names: ...

    @property
    def chain_id(self) -> int:
        """As a contract sees it."""

    @property
    def time_ms(self) -> int:
        """Of the block that this step is expected in."""

    @property
    def valid_ms(self) -> int:
        """How much later it may land, if it is built for others to sign."""

    @property
    def hubs(self) -> tuple[Address, ...]:
        """Tokens besides WTRX that a swap may pass through."""

    def holding(self, what: str) -> str:
        """A clause that says the wallet holds this, now or after the step before."""

    def call(self, contract: Address, data: bytes) -> bytes | None:
        """What a read-only call returns, or None if it fails."""

    def number(self, contract: Address, data: bytes) -> int | None:
        """The first word of that."""

    def has_function(self, contract: Address, selector: bytes) -> bool:
        """By the contract's own code."""

    def balance(self, asset: Asset) -> int | None:
        """The sender's."""

    def token(self, asset: Asset) -> Token: ...


@dataclass(frozen=True)
class Prepared:
    operation: Operation
    route: Route | None = None
    permit_digest: bytes | None = None  # The call has a blank for the sender's signature of this.
