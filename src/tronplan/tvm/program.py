"""Code, decoded once into blocks that are charged and run as a unit.

Most of what a compiler emits only shuffles the stack. A block is a stretch with no branch in it, so all of that can be
worked out here, ahead of time. What is left to do at run time is a short list of steps over registers: first the words
that the block takes from the stack, then its constants, then the result of each step in turn.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from tronplan.tvm import opcodes
from tronplan.tvm.energy import with_factor
from tronplan.tvm.features import Features
from tronplan.tvm.frame import MAX_STACK
from tronplan.tvm.opcodes import Kind, Opcode
from tronplan.tvm.words import padded

_MAX_BLOCK_OPCODES = 128  # Jumps to constant targets are followed, so an endless loop would otherwise never end one.

# How a step's action is called. For the last two, its first register field holds all the registers.
PURE_2, FRAME_1, FRAME_2, PURE_1, FRAME_0, PURE_MANY, FRAME_MANY = range(7)
_PURE_SHAPES = {1: PURE_1, 2: PURE_2}
_FRAME_SHAPES = {0: FRAME_0, 1: FRAME_1, 2: FRAME_2}

# How a block is left: into the next one, by an opcode that runs alone, or by a jump.
GO_ON, STEP, JUMP, JUMP_IF = range(4)

Step = tuple[int, Callable[..., Any], Any, int]


class Restart(NamedTuple):
    """The frame as it stood just before a step that can fail, from where single steps find the exact failure."""

    pc: int
    stack: tuple[int, ...]  # The registers that replace what the block took from the stack.
    energy_unspent: int
    penalty_unspent: int


class BasicBlock(NamedTuple):
    energy: int  # The fixed prices, each rounded under the factor.
    penalty: int
    opcode_count: int
    takes: int  # Words from the stack.
    max_left_below: int  # More words than this under those would overflow the stack.
    constants: list[int]
    steps: tuple[Step, ...]
    leaves: Callable[[list[int]], Sequence[int]]
    exit: int
    target: int  # A register, as is the condition.
    condition: int
    next_pc: int
    restarts: dict[int, Restart]  # By the register that the step would have filled.


class Program:
    def __init__(self, code: bytes, rules: Features, factor: int) -> None:
        self.code = code
        self.factor = factor
        self.opcodes = opcodes.table(rules)
        self.jump_targets = _jump_targets(code)
        self.blocks: dict[int, BasicBlock] = {}

    def number_at(self, pc: int) -> int:
        """Past the end there is only STOP."""
        return self.code[pc] if pc < len(self.code) else 0

    def pushed_at(self, pc: int, opcode: Opcode) -> int:
        return int.from_bytes(padded(self.code, pc + 1, opcode.size - 1))

    def decode(self, pc: int) -> BasicBlock:
        block = self.blocks[pc] = _Decoder(self, pc).run()
        return block


@lru_cache(maxsize=256)
def load(code: bytes, rules: Features, factor: int) -> Program:
    return Program(code, rules, factor)


def _jump_targets(code: bytes) -> frozenset[int]:
    targets, pc = [], 0
    while pc < len(code):
        number = code[pc]
        if number == opcodes.JUMPDEST:
            targets.append(pc)
        pc += number - 0x5E if 0x60 <= number <= 0x7F else 1
    return frozenset(targets)


# A word on the stack, before it is known: the nth from the top on entry, a constant, or the nth step's result.
_TAKEN, _CONSTANT, _RESULT = range(3)
_Word = tuple[int, int]


class _Decoder:
    """Runs a block on a stack of placeholders."""

    def __init__(self, program: Program, pc: int) -> None:
        self.program = program
        self.pc = pc
        self.stack: list[_Word] = []
        self.takes = self.peak = self.count = self.energy = self.cost = 0
        self.steps: list[tuple[Opcode, list[_Word]]] = []
        self.restarts: dict[int, tuple[int, list[_Word], int, int, int]] = {}
        self.jump: list[_Word] = []

    def run(self) -> BasicBlock:
        while self.count < _MAX_BLOCK_OPCODES:
            opcode = self.program.opcodes.get(self.program.number_at(self.pc))
            if opcode is None or opcode.kind is Kind.ALONE:
                return self._finish(STEP)
            self._add(opcode)
            if self.jump:
                return self._finish(JUMP if len(self.jump) == 1 else JUMP_IF)
        return self._finish(GO_ON)

    def _add(self, opcode: Opcode) -> None:
        stack, kind, pc = self.stack, opcode.kind, self.pc
        while len(stack) < opcode.pops:
            self.takes += 1
            stack.insert(0, (_TAKEN, self.takes))
        if kind is Kind.METERED:
            self.restarts[len(self.steps)] = (pc, stack.copy(), self.takes, self.energy, self.cost)
        self.count += 1
        self.cost += opcode.energy
        self.energy += with_factor(opcode.energy, self.program.factor)
        self.pc += opcode.size

        if kind is Kind.PUSH:
            stack.append((_CONSTANT, self.program.pushed_at(pc, opcode)))
        elif kind is Kind.DUP:
            stack.append(stack[-opcode.pops])
        elif kind is Kind.SWAP:
            stack[-1], stack[-opcode.pops] = stack[-opcode.pops], stack[-1]
        elif kind is Kind.PC:
            stack.append((_CONSTANT, pc))
        else:
            self._consume(opcode, [stack.pop() for _ in range(opcode.pops)])
        self.peak = max(self.peak, len(stack) - self.takes)

    def _consume(self, opcode: Opcode, operands: list[_Word]) -> None:
        known = [value for origin, value in operands if origin == _CONSTANT]
        if opcode.kind is Kind.JUMP:
            if opcode.pops == 1 and known and known[0] in self.program.jump_targets:
                self.pc = known[0]
            else:
                self.jump = operands
        elif opcode.kind is Kind.PURE and len(known) == len(operands):
            self.stack.append((_CONSTANT, opcode.action(*known)))
        elif opcode.kind is not Kind.DROP:
            if opcode.pushes:
                self.stack.append((_RESULT, len(self.steps)))
            self.steps.append((opcode, operands))

    def _finish(self, exit_: int) -> BasicBlock:
        groups = [self.stack, self.jump, *(step[1] for step in self.steps), *(r[1] for r in self.restarts.values())]
        constants = list({value for group in groups for origin, value in group if origin == _CONSTANT})
        first_result = self.takes + len(constants)
        register = {(_TAKEN, n): self.takes - n for n in range(1, self.takes + 1)}
        register |= {(_CONSTANT, value): self.takes + n for n, value in enumerate(constants)}
        register |= {(_RESULT, n): first_result + n for n in range(len(self.steps))}

        penalty = self.energy - self.cost
        restarts = {
            first_result + index: Restart(
                pc,
                (*range(self.takes - takes), *(register[word] for word in stack)),
                self.energy - energy,
                penalty - (energy - cost),
            )
            for index, (pc, stack, takes, energy, cost) in self.restarts.items()
        }
        target, condition, *_ = [*(register[word] for word in self.jump), 0, 0]
        return BasicBlock(
            energy=self.energy,
            penalty=penalty,
            opcode_count=self.count,
            takes=self.takes,
            max_left_below=MAX_STACK - self.peak - self.takes,
            constants=constants,
            steps=tuple(_step(opcode, [register[word] for word in operands]) for opcode, operands in self.steps),
            leaves=_picker([register[word] for word in self.stack]),
            exit=exit_,
            target=target,
            condition=condition,
            next_pc=self.pc,
            restarts=restarts,
        )


def _step(opcode: Opcode, registers: list[int]) -> Step:
    shapes, many = (_PURE_SHAPES, PURE_MANY) if opcode.kind is Kind.PURE else (_FRAME_SHAPES, FRAME_MANY)
    if len(registers) not in shapes:
        return many, opcode.action, itemgetter(*registers), 0
    first, second, *_ = [*registers, 0, 0]
    return shapes[len(registers)], opcode.action, first, second


def _picker(registers: list[int]) -> Callable[[list[int]], Sequence[int]]:
    if len(registers) > 1:
        return itemgetter(*registers)
    return itemgetter(slice(registers[0], registers[0] + 1) if registers else slice(0))
