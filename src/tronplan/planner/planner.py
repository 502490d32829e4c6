"""Simulates an intent, prices what it lacks, and gives the Plan."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tronplan.errors import InputError, Problem
from tronplan.market.market import Market
from tronplan.model.intent import Asset, Intent, Step
from tronplan.model.names import Names
from tronplan.model.plan import Failure, Forecast, Hazard, Plan, Route
from tronplan.model.results import TraceFrame
from tronplan.node.api import Node
from tronplan.node.cache import NodeCache
from tronplan.node.clocks import time_warnings
from tronplan.node.fork import Fork
from tronplan.planner import advice, costs
from tronplan.planner.funds import Funds, may_lack_funds
from tronplan.planner.purchases import Buyer
from tronplan.simulation import hazards
from tronplan.simulation.resolve import resolve_amounts
from tronplan.simulation.script import Script
from tronplan.simulation.simulator import Simulator, contracts_of
from tronplan.simulation.view import ForkView
from tronplan.tron.address import ZERO_ADDRESS
from tronplan.tron.amounts import TRX, trx_text
from tronplan.tron.transaction import Operation


@dataclass(frozen=True)
class Planned:
    plan: Plan
    traces: Mapping[int, TraceFrame]
    operations: Sequence[Operation]
    fork: Fork


@dataclass(frozen=True)
class Planner:
    node: Node
    cache: NodeCache
    market: Market
    names: Names
    network: str
    note: str | None = None

    async def plan(
        self,
        intent: Intent,
        *,
        permission_id: int = 0,
        trace: bool = False,
        routes: Mapping[int, Route] | None = None,
        at_least: int = 0,
    ) -> Planned:
        """`routes` is for a plan that is about to run: its swaps are kept as fixed, and nothing cached is trusted."""
        script = Script(intent.sender, intent.steps, self.names, permission_id, routes=routes or {}, trace=trace)
        is_new = routes is None
        simulator = await Simulator.open(
            self.node, self.cache, script, fresh=not is_new, at_least=at_least, advise=is_new
        )
        fork = simulator.fork
        buyer = Buyer(self.market, intent, fork)
        measured, rental_plan = await simulator.measure(buyer.choose_rentals)
        assert rental_plan is not None
        _refuse_missing_output(measured.failure, intent)
        if rental_plan.failure and rental_plan.failure.step:
            measured.forecasts[rental_plan.failure.step - 1 :] = [Forecast(failure=rental_plan.failure)]
        billed = await simulator.bill(rental_plan.supply(measured, intent.sender))
        forecasts, steps = billed.forecasts, tuple(simulator.script.steps)
        failure = billed.failure
        if failure and may_lack_funds(failure, steps):
            failure = await Funds(fork, simulator.script, buyer, intent.max_in_flight).advise(failure)
        rentals = () if failure else tuple(rental_plan.as_billed(billed))
        step_costs_sun = costs.step_costs_sun(forecasts, rentals)
        cost_sun, tokens = sum(step_costs_sun), dict(simulator.tokens)

        def finish() -> tuple[list[Hazard], list[str]]:
            simulator.tokens = dict(tokens)
            view = simulator.view()
            for asset in (TRX, *(asset for step in steps for asset in step.assets)):
                view.token(asset)
            return hazards.of_effects(steps, forecasts, step_costs_sun, view) if is_new else ([], [])

        effect_hazards, fee_warnings = await fork.evaluate(finish)
        fork.save()
        max_cost_sun, bare_cost_sun, warnings = intent.max_cost_sun, cost_sun, list(rental_plan.warnings())
        if max_cost_sun is None:
            if not failure:
                bare_cost_sun += max(
                    0, (await buyer.choose_rentals(measured, bare=True)).cost_sun - rental_plan.cost_sun
                )
            max_cost_sun = costs.default_max_cost_sun(bare_cost_sun, forecasts, fork.chain)
            if bare_cost_sun > costs.default_max_cost_sun(cost_sun, forecasts, fork.chain):
                warnings.append(
                    "The estimate counts on energy or bandwidth that may be used or gone before this plan starts. "
                    f"Without it the plan costs about {trx_text(bare_cost_sun)}, which its cap allows."
                )
        plan = Plan(
            id=f"plan_{secrets.token_hex(10)}",
            network=self.network,
            note=self.note,
            chain_id=fork.chain.chain_id,
            intent=intent.model_copy(update={"steps": steps}),
            forecasts=tuple(forecasts),
            orders=rentals,
            steps_per_order=rental_plan.steps_per_rental,
            tokens=simulator.tokens,
            burn_only_sun=billed.burn_only_sun,
            bare_cost_sun=bare_cost_sun,
            max_cost_sun=max_cost_sun,
            warnings=(
                *await time_warnings(self.node, fork.head),
                *advice.plan_warnings(steps, forecasts, fork),
                *fee_warnings,
                *warnings,
            ),
            hazards=(*simulator.hazards, *effect_hazards),
            failure=failure or over_budget(cost_sun, max_cost_sun),
        )
        return Planned(plan, billed.traces, list(billed.operations.values()), fork)

    async def advise_funds(
        self,
        failure: Failure,
        intent: Intent,
        *,
        permission_id: int,
        done: Collection[int],
        outputs: Mapping[int, Mapping[Asset, int]],
        at_least: int,
    ) -> Failure:
        """Where a run stops for want of funds, its failure with what all the steps that are not `done` lack."""
        if not may_lack_funds(failure, intent.steps):
            return failure
        script = Script(intent.sender, intent.steps, self.names, permission_id, outputs=outputs, done=done)
        fork = (await Simulator.open(self.node, self.cache, script, at_least=at_least)).fork
        return await Funds(fork, script, Buyer(self.market, intent, fork), intent.max_in_flight).advise(failure)

    async def resolve(self, steps: Mapping[int, Step]) -> tuple[list[Step], list[Problem]]:
        """The steps with their amounts in base units, without simulating them."""
        fork = await Fork.open(self.node, self.cache, None, contracts_of(list(steps.values())))
        return await fork.evaluate(
            lambda: resolve_amounts(steps.items(), ForkView(fork, fork, fork.head, ZERO_ADDRESS, self.names))
        )


def over_budget(cost_sun: int, max_cost_sun: int, step: int | None = None) -> Failure | None:
    if cost_sun <= max_cost_sun:
        return None
    return Failure(
        error="COST_EXCEEDED",
        message=f"the plan would cost {trx_text(cost_sun)}, above its max_cost_trx of {trx_text(max_cost_sun)}",
        remedy="Raise max_cost_trx, or wait for a lower price.",
        step=step,
    )


def _refuse_missing_output(failure: Failure | None, intent: Intent) -> None:
    """Only the simulation can tell that a contract call delivers nothing to refer to. It is still bad input."""
    if failure and failure.step and failure.error == "INVALID_AMOUNT":
        step = intent.steps[failure.step - 1]
        field = "parameters" if step.open_arguments else "amount"
        raise InputError.of([Problem(failure.error, failure.message, failure.step, field, step.row)])
