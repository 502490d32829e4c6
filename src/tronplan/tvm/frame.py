"""What opcodes work on: the transaction's context, and one call's stack, memory and energy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tronplan.tron.address import Address
from tronplan.tron.chain import Block, Chain
from tronplan.tvm import energy
from tronplan.tvm.faults import Fault, OpcodeLimit
from tronplan.tvm.features import Features
from tronplan.tvm.journal import Journal
from tronplan.tvm.trace import CallTrace
from tronplan.tvm.words import word_count

MAX_DEPTH = 64
MAX_STACK = 1024
MAX_MEMORY_BYTES = 3 * 1024 * 1024


class Message(NamedTuple):
    """Everything that a frame is started with."""

    code: bytes
    version: int
    address: Address  # Whose storage and balance the code uses.
    caller: Address
    value_sun: int
    data: bytes
    energy: int
    depth: int = 0
    static: bool = False
    token_id: int = 0


class Ending(NamedTuple):
    result: str
    energy_left: int
    output: bytes = b""
    message: str = ""
    penalty: int = 0
    calls: tuple[CallTrace, ...] = ()

    def trace(self, kind: str, caller: Address, to: Address, value_sun: int, data: bytes, used: int) -> CallTrace:
        return CallTrace(kind, caller, to, value_sun, data, self.output, used, self.result, self.calls)


@dataclass(slots=True)
class Environment:
    """What all the frames of one transaction share."""

    journal: Journal
    chain: Chain
    rules: Features
    block: Block
    origin: Address
    txid: bytes
    run: Callable[["Environment", Message], Ending]  # The interpreter, for the opcodes that start a frame.
    tracing: bool
    max_opcodes: int
    taken_as_signed: bytes | None = None  # In a simulation, a digest that any signature shows `origin` to have signed.
    opcodes: int = 0
    nonce: int = 0  # Counts calls and creations, and is never rolled back. CREATE's address depends on it.
    inexact: dict[str, None] = field(default_factory=dict)
    touched: dict[Address, None] = field(default_factory=dict)

    def count(self, opcodes: int) -> None:
        """Slow work counts as the number of plain opcodes that would take as long, so the bound is one on time."""
        self.opcodes += opcodes
        if self.opcodes > self.max_opcodes:
            raise OpcodeLimit(self.max_opcodes)


class Frame:
    __slots__ = (
        "address", "calls", "context", "energy", "factor", "journal", "memory", "message", "opcode_name", "output",
        "pc", "penalty", "result", "return_data", "stack",
    )  # fmt: skip

    def __init__(self, context: Environment, message: Message, factor: int) -> None:
        self.context = context
        self.journal = context.journal
        self.message = message
        self.address = message.address
        self.factor = factor
        self.energy = message.energy
        self.penalty = 0
        self.pc = 0
        self.opcode_name = ""
        self.stack: list[int] = []
        self.memory = bytearray()
        self.return_data = b""
        self.calls: list[CallTrace] = []
        self.result = ""  # Empty while it runs.
        self.output = b""

    def pay(self, cost: int, memory_end: int = 0, prepaid: int = 0) -> None:
        """Charge one opcode, with the memory that it needs up to `memory_end`. A failure changes nothing."""
        grows = memory_end > len(self.memory)
        if grows:
            cost += self.memory_energy(memory_end)
        charge = cost
        if self.factor:
            charge = energy.with_factor(cost, self.factor)
        if prepaid:
            charge -= energy.with_factor(prepaid, self.factor)
        if charge > self.energy:
            raise self._out_of_energy(cost, charge)
        self.energy -= charge
        self.penalty += charge - cost + prepaid
        if grows:
            self.grow(memory_end)

    def memory_energy(self, end: int) -> int:
        if end > MAX_MEMORY_BYTES:
            raise Fault("OUT_OF_MEMORY", f"Out of Memory when '{self.opcode_name}' operation executing")
        return max(0, energy.memory(word_count(end)) - energy.memory(len(self.memory) // 32))

    def grow(self, end: int) -> None:
        if end > len(self.memory):
            self.memory += bytes(word_count(end) * 32 - len(self.memory))

    def read(self, offset: int, size: int) -> bytes:
        return bytes(self.memory[offset : offset + size])

    def write(self, offset: int, data: bytes) -> None:
        if data:
            self.memory[offset : offset + len(data)] = data

    def require_writable(self) -> None:
        if self.message.static:
            raise Fault("UNKNOWN", "Attempt to call a state modifying opcode inside STATICCALL")

    def forwardable(self, available: int) -> int:
        """Only a version-1 contract keeps the EVM's sixty-fourth."""
        keeps_a_part = self.message.version == 1 and self.context.rules.compatible_evm
        return available - available // 64 if keeps_a_part else available

    def short_of(self, charge: int) -> Fault:
        """The wording of the opcodes that test their price before it is charged."""
        return Fault(
            "OUT_OF_ENERGY",
            f"Not enough energy for '{self.opcode_name}' operation executing: "
            f"opEnergy[{charge}], programEnergy[{self.energy}]",
        )

    def _out_of_energy(self, cost: int, charge: int) -> Fault:
        limit = self.message.energy
        penalty = f"penaltyEnergy[{charge - cost}], " if self.factor else ""
        return Fault(
            "OUT_OF_ENERGY",
            f"Not enough energy for '{self.opcode_name}' operation executing: curInvokeEnergyLimit[{limit}], "
            f"curOpEnergy[{cost}], {penalty}usedEnergy[{limit - self.energy}]",
        )


def end_of(offset: int, size: int) -> int:
    """How far a range reaches into memory. An empty one reaches nowhere, whatever its offset."""
    return offset + size if size else 0
