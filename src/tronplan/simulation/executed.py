"""One executed step, with the state on both sides of it, for asking what it did."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tronplan.ledger.apply import Applied
from tronplan.ledger.world import World
from tronplan.model.intent import OnChainStep
from tronplan.simulation.view import ForkView
from tronplan.tron.address import Address
from tronplan.tvm.trace import CallTrace


@dataclass
class Executed:
    step: OnChainStep
    amount: int
    applied: Applied
    layer: World  # What it wrote.
    before: ForkView
    after: ForkView

    @cached_property
    def calls(self) -> dict[Address, list[CallTrace]]:
        """Those that could write and were not undone, by the contract called."""
        found: dict[Address, list[CallTrace]] = {}
        for call in _kept(self.applied.trace) if self.applied.trace else ():
            if call.kind == "CALL":
                found.setdefault(call.to, []).append(call)
            elif call.kind == "DELEGATECALL":  # Other code, run on the caller's own storage.
                found.setdefault(call.caller, []).append(call)
        return found

    def answers(self, token: Address, question: bytes) -> bool:
        with self.before.fork.probing():
            if self.after.number(token, question) is not None:
                return True
        return self.after.number(token, question) is not None  # The refusal may have come from a guess.

    def differs(self, token: Address, question: bytes) -> bool:
        """Costs no request: whatever the step wrote is known, and a guess is the same on both sides."""
        with self.before.fork.probing():
            return self.before.number(token, question) != self.after.number(token, question)


def _kept(call: CallTrace) -> Iterator[CallTrace]:
    if call.result == "SUCCESS" and call.kind != "STATICCALL":
        yield call
        for inner in call.calls:
            yield from _kept(inner)
