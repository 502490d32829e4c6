"""Read-only questions put to contracts on a simulated state, or to the node where we cannot run them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tronplan.ledger.accounts import Source
from tronplan.ledger.apply import Rejected
from tronplan.ledger.constant import call_constant
from tronplan.ledger.world import World
from tronplan.model.intent import Asset, Step
from tronplan.model.names import Names
from tronplan.model.plan import Token
from tronplan.node.api import Call
from tronplan.node.fork import Fork
from tronplan.tron import abi, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, TRX_DECIMALS
from tronplan.tron.chain import Block, Chain
from tronplan.tvm.faults import OpcodeLimit, Unsupported
from tronplan.tvm.features import Features
from tronplan.tvm.instructions.environment import chain_id_seen

MAX_VIEW_OPCODES = 200_000
MAX_VIEW_READS = 200
MAX_DECIMALS = 77
HUB_SYMBOL = "USDT"


class _WatchedWorld(World):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.slots_read: dict[tuple[Address, int], None] = {}

    def storage(self, address: Address, slot: int) -> int:
        self.slots_read[address, slot] = None
        return super().storage(address, slot)


@dataclass
class ForkView:
    """The `View` that actions are given."""

    fork: Fork
    source: Source
    block: Block
    sender: Address
    names: Names
    earlier: str | None = None  # What has run before, such as "step 2".
    tokens: dict[Asset, Token] = field(default_factory=dict)
    # What earlier steps did to the sender's tokens, where the state that answers has not seen them.
    unseen_by_fork: Mapping[Asset, int] = field(default_factory=dict)
    wallet: str = "the wallet"  # What a message calls the sender.
    valid_ms: int = 0

    @property
    def time_ms(self) -> int:
        return self.block.time_ms

    @property
    def chain(self) -> Chain:
        return self.fork.chain

    @property
    def chain_id(self) -> int:
        return chain_id_seen(self.fork.chain, Features.of(self.fork.chain))

    def holding(self, what: str) -> str:
        if self.earlier:
            return f"{self.wallet} will hold {what} after {self.earlier}"
        return f"{self.wallet} holds {what}"

    def of(self, step: Step) -> "ForkView":
        """As that step's sender sees it."""
        return replace(self, sender=step.sender, wallet=str(step.sender)) if step.sender else self

    @property
    def hubs(self) -> tuple[Address, ...]:
        return tuple(address for symbol, address in self.names.tokens.items() if symbol.upper() == HUB_SYMBOL)

    def call(self, contract: Address, data: bytes) -> bytes | None:
        try:
            receipt = call_constant(
                self.source, self.sender, contract, data, self.block, self.fork.chain, max_opcodes=MAX_VIEW_OPCODES
            ).receipt
        except (Rejected, OpcodeLimit):
            return None
        except Unsupported:
            dry_run = self.fork.dry_run(Call(self.sender, contract, data))
            return dry_run.output if dry_run.outcome == "success" else None
        return receipt.return_data if receipt.succeeded else None

    def number(self, contract: Address, data: bytes) -> int | None:
        output = self.call(contract, data)
        return abi.word_at(output, 0) if output and len(output) >= 32 else None

    def has_function(self, contract: Address, selector: bytes) -> bool:
        return (record := self.source.contract(contract)) is not None and selector in record.code

    def slots_read(self, contract: Address, data: bytes) -> list[tuple[Address, int]]:
        """The storage that a read-only call reads, in order."""
        watched = _WatchedWorld(self.source)
        replace(self, source=watched).call(contract, data)
        return list(watched.slots_read)

    def balance(self, asset: Asset) -> int | None:
        if asset == TRX:
            return self.source.balance(self.sender)
        held = self.number(Address.parse(asset), trc20.balance_of(self.sender))
        return None if held is None else held + self.unseen_by_fork.get(asset, 0)

    def token(self, asset: Asset) -> Token:
        if asset not in self.tokens:
            decimals = TRX_DECIMALS if asset == TRX else self.number(Address.parse(asset), trc20.DECIMALS)
            sound = decimals is not None and decimals <= MAX_DECIMALS
            self.tokens[asset] = Token(symbol=self.names.symbol(asset), decimals=decimals if sound else None)
        return self.tokens[asset]
