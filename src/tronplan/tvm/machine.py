"""The way into the VM: one call or one deployment, from its top frame to its outcome."""

import sys
from typing import NamedTuple

from tronplan.tron.address import Address
from tronplan.tron.chain import Block, Chain, Log
from tronplan.tvm import interpreter
from tronplan.tvm.features import Features
from tronplan.tvm.frame import Ending, Environment, Message
from tronplan.tvm.instructions.creation import construct, derive_address
from tronplan.tvm.journal import Journal
from tronplan.tvm.state import Contract, State
from tronplan.tvm.trace import CallTrace


class CallResult(NamedTuple):
    result: str
    message: str
    output: bytes
    energy_used: int
    penalty: int
    logs: tuple[Log, ...]  # Those written so far, even if the top frame then failed.
    writes: Journal  # Empty after a failure.
    trace: CallTrace | None
    inexact: tuple[str, ...]
    touched: tuple[Address, ...]


def deployment_address(txid: bytes, owner: Address) -> Address:
    return derive_address(txid + owner)


class Machine:
    """Good for one run. It only reads the state. The caller has checked that the sender can afford the value."""

    def __init__(
        self,
        state: State,
        chain: Chain,
        block: Block,
        sender: Address,
        txid: bytes,
        *,
        trace: bool = False,
        max_opcodes: int | None = None,
        taken_as_signed: bytes | None = None,
    ) -> None:
        bound = sys.maxsize if max_opcodes is None else max_opcodes
        rules = Features.of(chain)
        self._context = Environment(
            Journal(state), chain, rules, block, sender, txid, interpreter.run, trace, bound, taken_as_signed
        )

    def call(
        self, address: Address, contract: Contract, data: bytes, value_sun: int, energy_limit: int, token_id: int = 0
    ) -> CallResult:
        context = self._context
        message = Message(
            contract.code, contract.version, address, context.origin, value_sun, data, energy_limit, token_id=token_id
        )
        context.journal.move(context.origin, address, value_sun)
        return self._outcome("CALL", message, data, interpreter.run(context, message))

    def deploy(
        self, address: Address, record: Contract, value_sun: int, energy_limit: int, token_id: int = 0
    ) -> CallResult:
        """Run the record's creation code at an address that has no account."""
        context, code = self._context, record.creation_code
        message = Message(
            code, record.version, address, context.origin, value_sun, b"", energy_limit, token_id=token_id
        )
        context.journal.open_account(address)
        return self._outcome("CREATE", message, code, construct(context, record, message))

    def _outcome(self, kind: str, message: Message, data: bytes, ending: Ending) -> CallResult:
        context, journal = self._context, self._context.journal
        logs = tuple(journal.logs)
        if ending.result != "SUCCESS":
            journal.roll_back((0, 0, 0))
        for address, deleted in journal.self_destructed.items():
            if deleted:
                journal.burn_balance(address)  # Whatever it was sent after it destroyed itself.
        used = message.energy - ending.energy_left
        trace = None
        if context.tracing:
            trace = ending.trace(kind, message.caller, message.address, message.value_sun, data, used)
        return CallResult(
            result=ending.result,
            message="REVERT opcode executed" if ending.result == "REVERT" else ending.message,
            output=ending.output,
            energy_used=used,
            penalty=ending.penalty,
            logs=logs,
            writes=journal,
            trace=trace,
            inexact=tuple(context.inexact),
            touched=tuple(context.touched),
        )
