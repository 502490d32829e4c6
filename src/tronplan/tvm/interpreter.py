"""Runs one frame: whole blocks while they surely fit, and single opcodes wherever something can go wrong."""

from tronplan.tvm import program as programs
from tronplan.tvm.faults import Fault, OpcodeLimit, OutOfTime
from tronplan.tvm.frame import MAX_STACK, Ending, Environment, Frame, Message
from tronplan.tvm.opcodes import Kind, Opcode
from tronplan.tvm.program import (
    FRAME_0,
    FRAME_1,
    FRAME_2,
    JUMP,
    JUMP_IF,
    PURE_1,
    PURE_2,
    PURE_MANY,
    STEP,
    Program,
    Restart,
)
from tronplan.tvm.words import low_int

_SINGLE_STEP_OPCODES = 8  # What an opcode run by itself counts as, for it takes that much longer.


def run(context: Environment, message: Message) -> Ending:
    """The caller rolls the journal back unless the result is SUCCESS."""
    contract = context.journal.contract(message.address)
    factor = max(0, contract.energy_factor) if contract and context.rules.dynamic_energy else 0
    frame = Frame(context, message, factor)
    program = programs.load(message.code, context.rules, factor)
    context.touched[message.address] = None
    text = ""
    try:
        _run_blocks(frame, program)
        while not frame.result:
            _step(frame, program)
    except Fault as fault:
        frame.result, text = fault.result, fault.message
        if fault.result != "TRANSFER_FAILED":
            frame.energy = 0
    except OutOfTime as error:
        if message.depth:
            raise
        frame.result, frame.energy, text = "OUT_OF_TIME", 0, str(error)
    return Ending(frame.result, frame.energy, frame.output, text, frame.penalty, tuple(frame.calls))


def _run_blocks(frame: Frame, program: Program) -> None:
    """Returns when the frame has ended, or is sure to fail within one block. This is the hot loop."""
    context, stack, blocks, jump_targets = frame.context, frame.stack, program.blocks, program.jump_targets
    pc = 0
    while True:
        block = blocks.get(pc) or program.decode(pc)
        energy, penalty, count, takes, max_below, constants, steps, leaves, exit_, target, condition, after, _ = block
        below = len(stack) - takes
        if energy > frame.energy or below < 0 or below > max_below:
            frame.pc = pc
            return
        frame.energy -= energy
        frame.penalty += penalty
        context.opcodes += count
        if context.opcodes > context.max_opcodes:
            raise OpcodeLimit(context.max_opcodes)

        words = stack[below:] + constants
        try:
            for shape, action, a, b in steps:
                if shape == PURE_2:
                    words.append(action(words[a], words[b]))
                elif shape == FRAME_1:
                    words.append(action(frame, words[a]))
                elif shape == FRAME_2:
                    words.append(action(frame, words[a], words[b]))
                elif shape == PURE_1:
                    words.append(action(words[a]))
                elif shape == FRAME_0:
                    words.append(action(frame))
                else:
                    words.append(action(*a(words)) if shape == PURE_MANY else action(frame, *a(words)))
        except Fault:
            _rewind(frame, block.restarts[len(words)], below, words)
            return
        stack[below:] = leaves(words)

        if exit_ == JUMP or (exit_ == JUMP_IF and words[condition]):
            pc = words[target]
            if pc not in jump_targets:
                raise _bad_jump(pc)
        elif exit_ == STEP:
            frame.pc = after
            _step(frame, program)
            if frame.result:
                return
            pc = frame.pc
        else:
            pc = after


def _rewind(frame: Frame, restart: Restart, below: int, words: list[int]) -> None:
    frame.pc = restart.pc
    frame.stack[below:] = [words[register] for register in restart.stack]
    frame.energy += restart.energy_unspent
    frame.penalty -= restart.penalty_unspent


def _step(frame: Frame, program: Program) -> None:
    """One opcode, with java-tron's checks in java-tron's order."""
    stack, pc = frame.stack, frame.pc
    number = program.number_at(pc)
    opcode = program.opcodes.get(number)
    if opcode is None:
        raise Fault("ILLEGAL_OPERATION", f"Invalid operation code: opCode[{number:02x}];")
    below = len(stack) - opcode.pops
    if below < 0:
        raise Fault("STACK_TOO_SMALL", f"Expected stack size {opcode.pops} but actual {len(stack)};")
    if below + opcode.pushes > MAX_STACK:
        raise Fault("STACK_TOO_LARGE", f"Expected: overflow {MAX_STACK} elements stack limit")
    frame.opcode_name = opcode.name
    frame.context.count(_SINGLE_STEP_OPCODES)
    if opcode.memory_bytes:
        frame.pay(opcode.energy, stack[-1] + opcode.memory_bytes)
    elif opcode.energy:
        frame.pay(opcode.energy)

    frame.pc += opcode.size
    operands = stack[below:]
    operands.reverse()
    if opcode.kind in (Kind.ALONE, Kind.FRAME, Kind.METERED):
        word = opcode.action(frame, *operands)
        stack[below:] = [word] if opcode.pushes else []
    else:
        stack[below:] = reversed(_step_on_stack(frame, program, opcode, pc, operands))


def _step_on_stack(frame: Frame, program: Program, opcode: Opcode, pc: int, operands: list[int]) -> list[int]:
    """The words that replace the operands, top first."""
    match opcode.kind:
        case Kind.PURE:
            return [opcode.action(*operands)]
        case Kind.PUSH:
            return [program.pushed_at(pc, opcode)]
        case Kind.PC:
            return [pc]
        case Kind.DUP:
            return [operands[-1], *operands]
        case Kind.SWAP:
            return [operands[-1], *operands[1:-1], operands[0]]
        case Kind.JUMP if opcode.pops == 1 or operands[1]:
            if operands[0] not in program.jump_targets:
                raise _bad_jump(operands[0])
            frame.pc = operands[0]
    return []


def _bad_jump(target: int) -> Fault:
    shown = low_int(target) if target < 2**32 else -1
    return Fault("BAD_JUMP_DESTINATION", f"Operation with pc isn't 'JUMPDEST': PC[{shown}];")
