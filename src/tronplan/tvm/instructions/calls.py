"""The opcodes that call another account."""

from typing import NamedTuple

from tronplan.tron.address import Address
from tronplan.tvm import energy, precompiles
from tronplan.tvm.faults import Fault, Unsupported, out_of_long_range
from tronplan.tvm.frame import MAX_DEPTH, MAX_MEMORY_BYTES, Ending, Frame, Message, end_of
from tronplan.tvm.instructions.environment import BAD_TOKEN_ID, MIN_TOKEN_ID
from tronplan.tvm.words import MAX_LONG, low_int, word_count

_IN_OWN_STORAGE = ("CALLCODE", "DELEGATECALL")


class _CallArguments(NamedTuple):
    kind: str
    requested_energy: int
    target: int
    value: int
    token_id: int
    in_offset: int
    in_size: int
    out_offset: int
    out_size: int


def call_with_value(frame: Frame, requested: int, target: int, value: int, *ranges: int) -> int:
    return _call(frame, _CallArguments(frame.opcode_name, requested, target, value, 0, *ranges))


def call_without_value(frame: Frame, requested: int, target: int, *ranges: int) -> int:
    return call_with_value(frame, requested, target, 0, *ranges)


def calltoken(frame: Frame, *operands: int) -> int:
    return _call(frame, _CallArguments("CALLTOKEN", *operands))


def _call(frame: Frame, call: _CallArguments) -> int:
    context, to = frame.context, Address.from_word(call.target)
    sends = call.value != 0 and call.kind != "CALLCODE"
    opens_account = sends and not frame.journal.exists(to)
    budget = _pay(frame, call, opens_account)
    if sends:
        frame.require_writable()
    context.count(60 + word_count(call.in_size))
    frame.grow(end_of(call.out_offset, call.out_size))
    frame.return_data = b""

    mark = frame.journal.mark()
    precompile = precompiles.find(call.target, context.rules)
    if frame.message.depth == MAX_DEPTH:
        ending = Ending("TOO_DEEP", budget)
    elif precompile:
        ending = _call_precompile(frame, call, to, budget, opens_account, precompile)
    else:
        ending = _call_account(frame, call, to, budget, opens_account)
    if ending.result != "SUCCESS":
        frame.journal.roll_back(mark)

    data = frame.read(call.in_offset, call.in_size) if context.tracing else b""
    value_sun = 0 if call.kind == "CALLTOKEN" else call.value
    finish_call(frame, call.kind, to, value_sun, data, budget, ending)
    if ending.result in ("SUCCESS", "REVERT"):
        frame.return_data = ending.output
    if precompile and not context.rules.restricted_selfdestruct:
        _write_uncut(frame, call.out_offset, ending.output)
    else:
        frame.write(call.out_offset, ending.output[: call.out_size])
    return 1 if ending.result == "SUCCESS" else 0


def finish_call(frame: Frame, kind: str, to: Address, value_sun: int, data: bytes, budget: int, ending: Ending) -> None:
    """Take back what a callee left of its budget. After a fault that is nothing, TRANSFER_FAILED included."""
    refund = 0 if ending.result == "TRANSFER_FAILED" else ending.energy_left
    frame.energy += refund
    frame.penalty += ending.penalty
    if frame.context.tracing:
        frame.calls.append(ending.trace(kind, frame.address, to, value_sun, data, budget - refund))


def _pay(frame: Frame, call: _CallArguments, opens_account: bool) -> int:
    """Charge the opcode and the energy that it forwards, and return the callee's budget."""
    reach = max(end_of(call.in_offset, call.in_size), end_of(call.out_offset, call.out_size))
    cost = energy.CALL + frame.memory_energy(reach)
    if call.value:
        cost += energy.CALL_VALUE + (energy.NEW_ACCOUNT if opens_account else 0)
    if (charge := energy.with_factor(cost, frame.factor)) > frame.energy:
        raise frame.short_of(charge)
    frame.pay(cost)  # Memory is paid for here, but grows only where the call gets as far as using it.
    forwarded = min(call.requested_energy, frame.forwardable(frame.energy))
    frame.energy -= forwarded
    return forwarded + (energy.CALL_STIPEND if call.value else 0)


def _call_account(frame: Frame, call: _CallArguments, to: Address, budget: int, opens_account: bool) -> Ending:
    journal, own = frame.journal, frame.message
    data = _input(frame, call)
    if call.value > MAX_LONG:
        raise _transfer_failed(frame, budget, "endowment out of long range")
    if not _can_afford(frame, call, budget):
        return Ending("BALANCE_TOO_LOW", budget)
    if call.value and call.kind != "CALLCODE":
        if to == frame.address:
            trx = "transfer trx failed: Cannot transfer TRX to yourself."
            trc10 = "transfer trc10 failed: Cannot transfer asset to yourself."
            raise _transfer_failed(frame, budget, trc10 if call.kind == "CALLTOKEN" else trx)
        if opens_account:
            journal.open_account(to)
        _send(frame, call, to)

    frame.context.nonce += 1
    contract = journal.contract(to)
    if contract is None or not contract.code:
        return Ending("SUCCESS", budget)
    delegates = call.kind == "DELEGATECALL"
    message = Message(
        code=contract.code,
        version=contract.version,
        address=frame.address if call.kind in _IN_OWN_STORAGE else to,
        caller=own.caller if delegates else frame.address,
        value_sun=own.value_sun if delegates else call.value,
        data=data,
        energy=budget,
        depth=own.depth + 1,
        static=own.static or call.kind == "STATICCALL",
        token_id=call.token_id,
    )
    return frame.context.run(frame.context, message)


def _call_precompile(
    frame: Frame,
    call: _CallArguments,
    to: Address,
    budget: int,
    opens_account: bool,
    precompile: precompiles.Precompile,
) -> Ending:
    if call.value > MAX_LONG:
        raise out_of_long_range()
    if not _can_afford(frame, call, budget):
        return Ending("BALANCE_TOO_LOW", budget)
    data = _input(frame, call)
    if call.value and call.kind != "CALLCODE":
        if opens_account:
            raise Fault("UNKNOWN", "transfer failure")
        _send(frame, call, to)

    cost = precompile.price(data, frame.context.rules)
    if cost > budget:
        return Ending("OUT_OF_ENERGY", 0)
    try:
        return Ending("SUCCESS", budget - cost, precompile.run(data, frame.context))
    except precompiles.BadInput as error:
        return Ending("PRECOMPILED_CONTRACT", 0, error.output)


def _input(frame: Frame, call: _CallArguments) -> bytes:
    frame.grow(end_of(call.in_offset, call.in_size))
    return frame.read(call.in_offset, call.in_size)


def _can_afford(frame: Frame, call: _CallArguments, budget: int) -> bool:
    if call.kind != "CALLTOKEN":
        return not call.value or call.value <= frame.journal.balance(frame.address)
    if not MIN_TOKEN_ID <= call.token_id <= MAX_LONG:
        raise _transfer_failed(frame, budget, BAD_TOKEN_ID)
    return not call.value or call.value <= frame.journal.state.token_balance(frame.address, call.token_id)


def _send(frame: Frame, call: _CallArguments, to: Address) -> None:
    if call.kind == "CALLTOKEN":
        raise Unsupported(f"{frame.address} sends the TRC-10 token {call.token_id}")
    frame.journal.move(frame.address, to, call.value)


def _transfer_failed(frame: Frame, budget: int, message: str) -> Fault:
    frame.energy += budget
    return Fault("TRANSFER_FAILED", message)


def _write_uncut(frame: Frame, offset: int, output: bytes) -> None:
    """Older rules write all of a precompile's output, and grow memory for it without charge."""
    if output:
        offset = low_int(offset)
        if not 0 <= offset <= MAX_MEMORY_BYTES:
            raise Unsupported(f"{frame.address} has a precompile write outside of its memory")
        frame.context.count(word_count(offset))
        frame.grow(offset + len(output))
        frame.write(offset, output)
