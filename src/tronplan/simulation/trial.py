"""One simulated execution of a step, with the state before and after it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from tronplan.ledger.apply import Applied
from tronplan.ledger.world import World
from tronplan.model.intent import Step
from tronplan.model.view import Prepared
from tronplan.simulation.view import ForkView
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.transaction import Transaction
from tronplan.tvm.trace import CallTrace


@dataclass
class Trial:
    step: Step
    amount: int
    prepared: Prepared
    transaction: Transaction
    applied: Applied
    layer: World  # What it wrote. It is merged only if this execution is the one that is kept.
    before: ForkView
    dry: bool = False  # The node ran it, so `layer` lacks what the contracts wrote.

    @cached_property
    def after(self) -> ForkView:
        return replace(self.before, source=self.layer)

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

    @cached_property
    def arrival(self) -> int:
        """How much of its `output_asset` reached the sender. A dry run leaves no state, so its receipt must do."""
        asset, sender, applied = self.step.output_asset, self.before.sender, self.applied
        assert asset is not None
        if applied.trace and asset == TRX:
            return sum(sun for _, target, sun in applied.transfers if target == sender)
        if applied.trace and (held := self.after.balance(asset)) is not None:
            return max(0, held - (self.before.balance(asset) or 0))
        return self.step.judge(sender, self.prepared.route, applied.receipt)[asset]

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
