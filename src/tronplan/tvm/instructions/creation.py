"""CREATE and CREATE2."""

from dataclasses import replace

from tronplan.tron.address import Address
from tronplan.tron.crypto import keccak
from tronplan.tvm import energy
from tronplan.tvm.faults import OutOfTime, out_of_long_range
from tronplan.tvm.frame import MAX_DEPTH, Ending, Environment, Frame, Message, end_of
from tronplan.tvm.instructions.calls import finish_call
from tronplan.tvm.state import Contract
from tronplan.tvm.words import MAX_LONG, word_count

_INVALID_CODE = "invalid code: must not begin with 0xef"


def derive_address(seed: bytes) -> Address:
    return Address(b"\x41" + keccak(seed)[12:])


def create(frame: Frame, value: int, offset: int, size: int) -> int:
    context = frame.context
    frame.pay(energy.CREATE + frame.memory_energy(end_of(offset, size)))
    frame.require_writable()
    frame.return_data = b""
    if frame.message.depth == MAX_DEPTH:
        return 0
    code = _init_code(frame, offset, size)
    return _create(frame, "CREATE", derive_address(context.txid + context.nonce.to_bytes(8)), value, code)


def create2(frame: Frame, value: int, offset: int, size: int, salt: int) -> int:
    rules = frame.context.rules
    frame.pay(energy.CREATE + frame.memory_energy(end_of(offset, size)) + energy.SHA3_WORD * word_count(size))
    frame.require_writable()
    if rules.osaka:
        frame.return_data = b""
    if frame.message.depth == MAX_DEPTH:
        if rules.osaka or rules.compatible_evm:
            return 0
        raise OutOfTime("CPU timeout for create2 executing")
    code = _init_code(frame, offset, size)
    return _create(frame, "CREATE2", derive_address(frame.address + salt.to_bytes(32) + keccak(code)), value, code)


def _init_code(frame: Frame, offset: int, size: int) -> bytes:
    frame.context.count(200 + size)
    frame.grow(end_of(offset, size))
    return frame.read(offset, size)


def _create(frame: Frame, kind: str, address: Address, value_sun: int, code: bytes) -> int:
    context, journal = frame.context, frame.journal
    if value_sun > MAX_LONG:
        raise out_of_long_range()
    if value_sun and value_sun > journal.balance(frame.address):
        finish_call(frame, kind, address, value_sun, code, 0, Ending("BALANCE_TOO_LOW", 0))
        return 0
    budget = frame.forwardable(frame.energy)
    frame.energy -= budget
    context.nonce += 1
    if kind == "CREATE":
        context.inexact["it creates a contract whose address depends on the transaction's id"] = None

    mark = journal.mark()
    # CREATE's address comes from this transaction's id, so nothing is there and no node need be asked.
    if kind == "CREATE2" and journal.is_contract(address):
        ending = Ending("UNKNOWN", 0)
    else:
        if kind == "CREATE" or not journal.exists(address):
            journal.open_account(address)
        version = frame.message.version if context.rules.compatible_evm else 0
        record = Contract(b"", frame.address, version=version, creation_txid=context.txid if kind == "CREATE2" else b"")
        message = Message(code, version, address, frame.address, value_sun, b"", budget, frame.message.depth + 1)
        ending = construct(context, record, message)
    if ending.result == "REVERT" and ending.output.startswith(b"\xef"):  # java-tron takes even this for code.
        ending = ending._replace(result="INVALID_CODE", energy_left=0)
    finish_call(frame, kind, address, value_sun, code, budget, ending)

    if ending.result == "SUCCESS":
        return int.from_bytes(address)  # With the 0x41 prefix.
    journal.roll_back(mark)
    if ending.result == "REVERT":
        frame.return_data = ending.output
    return 0


def construct(context: Environment, record: Contract, message: Message) -> Ending:
    """Run init code at an address that has an account, and store the code that it returns."""
    journal = context.journal
    journal.write(journal.new_contracts, message.address, record)
    journal.move(message.caller, message.address, message.value_sun)
    ending = context.run(context, message)
    if ending.result != "SUCCESS":
        return ending
    if ending.output.startswith(b"\xef"):
        return ending._replace(result="INVALID_CODE", energy_left=0, message=_INVALID_CODE)
    cost = energy.CODE_BYTE * len(ending.output)
    if cost > ending.energy_left:
        text = (
            "Not enough energy for 'save just created contract code' executing: "
            f"needEnergy[{cost}], leftEnergy[{ending.energy_left}];"
        )
        return ending._replace(result="OUT_OF_ENERGY", energy_left=0, message=text)
    journal.write(journal.new_contracts, message.address, replace(record, code=ending.output))
    return ending._replace(energy_left=ending.energy_left - cost)
