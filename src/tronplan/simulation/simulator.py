"""Runs a script against a node: first to measure what it needs, then to bill it with what it will have."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from tronplan.errors import InputError, NodeUnavailable, Problem
from tronplan.model.intent import Asset, Step
from tronplan.model.plan import Failure, Hazard, Token
from tronplan.node.api import Node
from tronplan.node.cache import NodeCache
from tronplan.node.fork import Fork
from tronplan.simulation.hazards import recipient_hazards
from tronplan.simulation.passes import kind_of, simulate_pass
from tronplan.simulation.resolve import resolve_amounts
from tronplan.simulation.script import Script, SimulatedPass, Supply
from tronplan.simulation.view import ForkView
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX

MAX_REREADS = 4
LONG_SCRIPT_STEPS = 200
WARM_UP_STEPS = 8
RECIPIENTS = "recipients"

T = TypeVar("T")


def contracts_of(steps: Sequence[Step]) -> list[Address]:
    named = dict.fromkeys(each for step in steps for each in (step.callee, *step.assets) if each and each != TRX)
    return list(dict.fromkeys(each if isinstance(each, Address) else Address.parse(each) for each in named))


def failures_of(simulated: SimulatedPass) -> dict[int, Failure]:
    return {each.failure.step: each.failure for each in simulated.forecasts if each.failure and each.failure.step}


class Simulator:
    def __init__(self, fork: Fork, script: Script, *, advise: bool = False) -> None:
        fork.expect({kind_of(step) for step in script.steps} | ({RECIPIENTS} if advise else set()))
        self.fork = fork
        self.script = script  # Its amounts are in base units once it has been measured.
        self.tokens: dict[Asset, Token] = {}
        self.hazards: list[Hazard] = []
        self._written = script
        self._advise = advise
        self._problems: list[Problem] = []

    @classmethod
    async def open(cls, node: Node, cache: NodeCache, script: Script, *, at_least: int) -> "Simulator":
        routers = [route.router for route in script.routes.values() if route.router]
        fork = await Fork.open(node, cache, script.sender, [*routers, *contracts_of(script.steps)], at_least=at_least)
        return cls(fork, script)

    def view(self) -> ForkView:
        """Of the state before the first step."""
        return ForkView(self.fork, self.fork, self.fork.head, self.script.sender, self.script.names, tokens=self.tokens)

    async def measure(
        self, then: Callable[[SimulatedPass], Awaitable[T]] | None = None
    ) -> tuple[SimulatedPass, T | None]:
        """With unlimited resources, on a state that did not change while it was read. `then` runs beside that check."""
        if len(self._written.steps) > LONG_SCRIPT_STEPS:  # Learn what all steps share from a few, not from all.
            await self.fork.evaluate(lambda: self._measure(WARM_UP_STEPS))
        earlier: SimulatedPass | None = None
        depends_on_time = any(step.callee for step in self._written.steps)
        for _ in range(MAX_REREADS):
            measured = await self._measure_all()
            if measured.failure and measured.failure.error == "LIMIT_EXCEEDED":
                measured.shared_reads.clear()  # No trade causes that, and reading so much again takes seconds.
            moved, is_later, extra = await asyncio.gather(
                self.fork.has_moved(measured.shared_reads),
                self.fork.advance_head() if depends_on_time else asyncio.sleep(0, False),
                then(measured) if then else asyncio.sleep(0, None),
            )
            if is_later and not moved:
                moved = _outcomes(await self._measure_all()) != _outcomes(measured)
            # A busy pool always changes. Values read in one batch agree with each other, and two passes that
            # succeed with the same energy show that the movement does not matter.
            if not moved or (earlier and _agree(earlier, measured)):
                break
            earlier = measured
        else:
            if measured.failure and not (earlier and _same_shortage(earlier, measured)):
                raise NodeUnavailable(
                    f"Step {measured.failure.step} failed on a state that changed during each of {MAX_REREADS} "
                    f"readings, so the failure may be false: {measured.failure.message}"
                )
        for kind, reads in measured.reads_by_kind.items():
            self.fork.remember(kind, reads)
        self.fork.save()
        return measured, extra

    async def bill(self, supply: Supply) -> SimulatedPass:
        """With the fee limits that were derived, the sender's own resources, and what is to be delivered."""
        measured = supply.measured
        assert measured is not None
        if measured.failure and measured.failure.error == "LIMIT_EXCEEDED":
            script = replace(self.script, steps=self.script.steps[: len(measured.forecasts) - 1])
        else:
            script = replace(self.script, steps=self.script.steps[: len(measured.forecasts)])
        script = replace(script, failed=failures_of(measured) if script.carries_on else {})
        billed = await self.fork.evaluate(lambda: simulate_pass(self.fork, script, supply, self._own_tokens()))
        # Nothing is rented for a step that fails, so it may run out of energy before it shows its real cause.
        starved = billed.failure and billed.failure.error == "OUT_OF_ENERGY"
        if measured.failure and (not billed.failure or (starved and len(billed.forecasts) == len(measured.forecasts))):
            billed.forecasts[len(measured.forecasts) - 1 :] = measured.forecasts[-1:]
            billed.has_carried_on = False
        return billed

    async def _measure_all(self) -> SimulatedPass:
        measured = await self.fork.evaluate(lambda: self._measure(len(self._written.steps)))
        if self._problems:
            raise InputError.of(self._problems)
        return measured

    def _own_tokens(self) -> dict[Asset, Token]:
        self.tokens = {}  # An earlier pass may have guessed their decimals.
        return self.tokens

    def _measure(self, count: int) -> SimulatedPass:
        self._own_tokens()
        first = self._written.first_number
        with self.fork.recording() as other_reads:
            steps, self._problems = resolve_amounts(enumerate(self._written.steps[:count], first), self.view())
        self.script = replace(self._written, steps=steps)
        if self._problems and not self.fork.misses:
            return SimulatedPass()
        measured = simulate_pass(self.fork, replace(self.script, finds_empty=self._advise), Supply(), self.tokens)
        steps = list(measured.steps)
        for number in measured.empty:
            steps[number - first] = steps[number - first].model_copy(update={"is_empty": True})
        self.script = replace(self.script, steps=steps)
        measured.steps = steps
        if self._advise:
            with self.fork.recording() as advice_reads:
                self.hazards = list(recipient_hazards(steps, self.view()))
            measured.reads_by_kind[RECIPIENTS] = other_reads | (advice_reads if count <= WARM_UP_STEPS else set())
        return measured


def _outcomes(simulated: SimulatedPass) -> list[tuple[int, str | None]]:
    return [(each.energy, each.failure.error if each.failure else None) for each in simulated.forecasts]


def _agree(earlier: SimulatedPass, later: SimulatedPass) -> bool:
    return not later.failure and _outcomes(earlier) == _outcomes(later)


def _same_shortage(earlier: SimulatedPass, later: SimulatedPass) -> bool:
    """A failure with a known cause, seen twice, is real however busy the pool. A bare revert may be a torn read."""
    first, second = earlier.failure, later.failure
    return bool(first and second and first.step == second.step and first.error == second.error != "SIMULATION_REVERT")
