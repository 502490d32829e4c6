"""Simulates an intent, prices what it lacks, and gives the Plan."""

import asyncio
import math
import secrets
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

from tronplan.errors import InputError, Problem
from tronplan.keys.keyring import Keyring
from tronplan.market import justlend
from tronplan.market.choice import choose
from tronplan.market.market import Market
from tronplan.model.intent import Asset, Intent, Step
from tronplan.model.market import Need
from tronplan.model.names import Names
from tronplan.model.plan import Failure, Forecast, Hazard, Plan
from tronplan.model.results import TraceFrame
from tronplan.node.api import Node
from tronplan.node.cache import NodeCache
from tronplan.node.clocks import time_warnings
from tronplan.node.fork import Fork
from tronplan.planner import advice, costs, snapshots
from tronplan.planner.funds import Funds, may_lack_funds
from tronplan.planner.purchases import Buyer, Quotes
from tronplan.planner.shortfall import term_seconds
from tronplan.planner.sponsor import Sponsor, short_of_trx
from tronplan.simulation import approvals, funding, hazards
from tronplan.simulation.resolve import resolve_amounts
from tronplan.simulation.script import Script
from tronplan.simulation.simulator import Simulator, contracts_of, failures_of
from tronplan.simulation.view import ForkView
from tronplan.tron.address import ZERO_ADDRESS
from tronplan.tron.amounts import TRX, trx_text
from tronplan.tron.chain import MAINNET_CHAIN_ID
from tronplan.tron.transaction import Operation

USUAL_SWAP_ENERGY = 200_000


@dataclass(frozen=True)
class Planned:
    plan: Plan
    traces: Mapping[int, TraceFrame]
    operations: Sequence[Operation]  # Those that the plan's own wallet signs.
    fork: Fork
    script: Script


@dataclass(frozen=True)
class Planner:
    node: Node
    cache: NodeCache
    market: Market
    names: Names
    wallets: Keyring
    network: str
    note: str | None = None

    @cached_property
    def _snapshots(self) -> snapshots.Snapshots:
        return snapshots.Snapshots(self.node, self.cache)

    async def plan(
        self, intent: Intent, permission_id: int, *, is_busy: bool = False, fork: Fork | None = None, **options: bool
    ) -> Planned:
        """A new plan. While its wallet `is_busy`, a few transfers may be simulated on reads up to a block old.

        `fork` is one that has just been opened for its wallet.
        """
        script, contracts = self.script(intent, permission_id, is_new=True, **options), contracts_of(intent.steps)
        if fork:
            return await self._plan(intent, script, fork)
        if not snapshots.may_share(intent):
            return await self._plan(intent, *await self._open(intent, script))
        asked_at, since = time.monotonic(), -math.inf
        while True:
            async with self._snapshots.of(intent, is_busy=is_busy, since=since) as snapshot:
                planned = await self._plan(intent, script, await snapshot.fork(contracts), snapshot.quotes)
            # A failure is believed only of a state that was read after it was asked about.
            if snapshot.opened_at >= asked_at or not (planned.plan.failure or planned.plan.left_out):
                return planned
            since = asked_at

    async def plan_again(self, intent: Intent, script: Script, fork: Fork) -> Planned:
        """Of what is about to run. It looks for no hazards."""
        return await self._plan(intent, script, fork, is_new=False)

    def script(self, intent: Intent, permission_id: int, **options: Any) -> Script:
        carries_on = intent.on_failure == "continue"
        if intent.is_sponsored:
            own = ((each, self.wallets.of(its)) for each, its in intent.by_sender().items() if each != intent.sender)
            is_at_once = intent.max_in_flight > 1 and all(step.is_fixed_transfer for step in intent.steps)
            options |= {"is_sponsored": True, "wallets": {sender: wallet for sender, wallet in own if wallet}}
            options["same_block"] = is_at_once
        return Script(intent.sender, intent.steps, self.names, permission_id, carries_on=carries_on, **options)

    async def _plan(
        self, intent: Intent, script: Script, fork: Fork, quotes: Quotes | None = None, *, is_new: bool = True
    ) -> Planned:
        buyer: Buyer | Sponsor = Buyer(self.market, intent, script, fork, quotes)
        if script.is_sponsored:
            buyer = Sponsor(self.market, intent, script, fork, self.wallets.of(intent))
        while True:
            simulator = Simulator(fork, script, advise=is_new)
            measured, rental_plan = await simulator.measure(buyer.choose_rentals)
            assert rental_plan is not None
            _refuse_missing_output(measured.failure, intent)
            if rental_plan.failure and rental_plan.failure.step:
                measured.forecasts[rental_plan.failure.step - 1 :] = [Forecast(failure=rental_plan.failure)]
            billed = await simulator.bill(rental_plan.supply(measured, intent.sender))
            is_as_measured = failures_of(billed).keys() == failures_of(measured).keys()
            if is_as_measured or billed.sponsor_lacks_sun or not billed.has_carried_on:
                break
            script = replace(script, failed=failures_of(billed))  # Nothing must be rented for those.
        forecasts, steps = billed.forecasts, tuple(simulator.script.steps)
        unfunded = short_of_trx(intent.sender, billed.sponsor_lacks_sun)
        failure = unfunded if unfunded and not is_as_measured else billed.failure
        if not (failure or script.is_wave) and all(forecast.failure for forecast in forecasts):
            failure = forecasts[0].failure
        if failure and isinstance(buyer, Buyer) and not script.is_wave and may_lack_funds(failure, steps):
            failure = await Funds(fork, simulator.script, buyer, intent.max_in_flight).advise(failure)
        rentals = () if failure else tuple(rental_plan.as_billed(billed))
        fundings = () if failure else tuple(rental_plan.fundings_as_billed(billed))
        step_costs_sun = costs.step_costs_sun(intent, forecasts, rentals, fundings)
        cost_sun, tokens = sum(step_costs_sun), dict(simulator.tokens)

        def finish() -> tuple[list[Hazard], list[str]]:
            simulator.tokens = dict(tokens)
            view = simulator.view()
            for asset in (TRX, *(asset for step in steps for asset in step.assets)):
                view.token(asset)
            if not is_new:
                return [], []
            found, warnings = hazards.of_effects(steps, forecasts, step_costs_sun, view)
            return found, [*warnings, *approvals.left_standing(steps, view)]

        effect_hazards, fee_warnings = await fork.evaluate(finish)
        fork.save()
        has_justlend = self.network in justlend.NETWORKS or fork.chain.chain_id == MAINNET_CHAIN_ID
        is_taken = justlend.is_on(self.market) or justlend.KIND in self.market.providers  # Or a plug-in has its table.
        warnings = list(rental_plan.warnings(could_use_justlend=has_justlend and not (is_taken or script.is_sponsored)))
        max_cost_sun, bare_cost_sun = intent.max_cost_sun, cost_sun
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
            fundings=fundings,
            steps_per_order=rental_plan.steps_per_rental,
            tokens=simulator.tokens,
            burn_only_sun=billed.burn_only_sun + rental_plan.burn_only_funding_sun,
            bare_cost_sun=bare_cost_sun,
            max_cost_sun=max_cost_sun,
            warnings=(
                *await time_warnings(self.node, fork.head),
                *(() if failure else advice.left_out(steps, forecasts)),
                *advice.plan_warnings(steps, forecasts, fork),
                *advice.missed_routes(steps, forecasts, simulator.tokens),
                *fee_warnings,
                *warnings,
            ),
            hazards=(*simulator.hazards, *effect_hazards),
            failure=failure or unfunded or over_budget(cost_sun, max_cost_sun),
        )
        own = [each for each in billed.operations.values() if each.owner_address == intent.sender]
        own += [funding.operation(intent.sender, each) for each in fundings]
        return Planned(plan, billed.traces, own, fork, script)

    async def approvals_for(self, intent: Intent, permission_id: int) -> int:
        """How many approvals its one step, a swap, needs for the way that is best once they are paid for."""
        script, fork = await self._open(intent, self.script(intent, permission_id))
        measured, _ = await Simulator(fork, script).measure()
        ways = measured.ways.get(1, [])
        if not any(way.works for way in ways):  # Nothing tells their costs.
            return min((way.approvals for way in ways), default=0)
        # An approval takes time and is one more grant, so it must win back its cost twice.
        return max(ways, key=lambda way: (way.works, way.net_sun - 2 * way.approval_cost_sun)).approvals

    async def _open(self, intent: Intent, script: Script) -> tuple[Script, Fork]:
        """If it has a swap, the script comes back with what energy costs, which the choice of a route needs."""
        contracts, has_swap = contracts_of(intent.steps), any(step.trade for step in intent.steps)
        contracts = list(dict.fromkeys([*contracts, *(self.names.swap_contracts if has_swap else ())]))
        seconds = term_seconds(intent, len(intent.steps))
        need = Need(resource="energy", amount=USUAL_SWAP_ENERGY, receiver=intent.sender, duration_seconds=seconds)
        may_rent = has_swap and intent.resource_strategy != "no_resources"
        fork, answers = await asyncio.gather(
            Fork.open(self.node, self.cache, intent.sender, contracts),
            self.market.quote(need) if may_rent else asyncio.sleep(0, []),
        )
        if purchases := choose(need, answers, Fraction(fork.chain.energy_price_sun)).purchases:
            rent_sun, energy = sum(each.total_sun for each in purchases), sum(each.amount for each in purchases)
            script = replace(script, energy_price_sun=Fraction(rent_sun, energy))
        return script, fork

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
        if intent.is_sponsored or not may_lack_funds(failure, intent.steps):
            return failure
        script = Script(intent.sender, intent.steps, self.names, permission_id, outputs=outputs, done=done)
        fork = (await Simulator.open(self.node, self.cache, script, at_least=at_least)).fork
        return await Funds(fork, script, Buyer(self.market, intent, script, fork), intent.max_in_flight).advise(failure)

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
