"""The next step, or group of transfers: simulated again, supplied, compared with the node, and signed."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

from tronplan.engine import checks, outbox
from tronplan.engine.checks import NotYet, Stop
from tronplan.engine.follower import WrongChain
from tronplan.engine.outbox import Draft
from tronplan.engine.progress import Progress
from tronplan.engine.supply import Supplier, window_end
from tronplan.errors import NodeUnavailable
from tronplan.model.plan import Failure, Forecast, Plan
from tronplan.node.api import Call, DryRun
from tronplan.planner.shortfall import Stock
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.passes import kind_of
from tronplan.simulation.script import Script, SimulatedPass, Supply
from tronplan.simulation.simulator import Simulator
from tronplan.tron import wire_pb2
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, ceil_div, trx_text
from tronplan.tron.chain import Chain
from tronplan.tron.reverts import explain_revert
from tronplan.tron.text import quoted

DISPUTE_BLOCKS = 3  # How long the node's dry run must go on failing before we believe it over our own.


class Stepping:
    def __init__(self, runtime: Runtime, supplier: Supplier) -> None:
        self._runtime, self._supplier = runtime, supplier
        self._disputed: tuple[int, int] | None = None  # The step, and the block since which.

    async def proceed(self, progress: Progress) -> None:
        number, intent = progress.next_step, progress.plan.intent
        assert number is not None
        need = intent.steps[number - 1].rental
        try:
            await (self._supplier.buy_as_asked(progress, number, need) if need else self._sign(progress, number))
        except Stop as stop:
            failure = await self._runtime.planner.advise_funds(
                stop.failure,
                intent,
                permission_id=self._runtime.wallet(intent.key_id).permission_id,
                done=progress.completed,
                outputs=progress.outputs,
                at_least=progress.trace.block,
            )
            raise Stop(failure) from None

    async def _sign(self, progress: Progress, number: int) -> None:
        plan, step = progress.plan, progress.plan.intent.steps[number - 1]
        wallet = self._runtime.wallet(plan.intent.key_id)
        simulator = await self._open(progress, number, wallet.permission_id)
        checks.require_caught_up(self._runtime, simulator.fork, wallet.address, progress.trace.signed_ms)
        measured, _ = await simulator.measure()
        fresh = _passing(measured, number)
        takes_all_trx = step.spends_all and step.asset == TRX  # How much that is depends on the bill.
        for each, forecast in () if takes_all_trx else fresh.items():
            checks.require_within_plan(plan, each, forecast)
        if await self._supplier.supply(progress, simulator.fork, fresh):
            return
        billed = await simulator.bill(Supply(measured))
        fresh = _passing(billed, number)
        if takes_all_trx:
            checks.require_within_plan(plan, number, fresh[number])
        if len(fresh) > 1 and (billed.failure or _order_matters(plan, billed, fresh, simulator.fork.chain)):
            fresh = {number: fresh[number]}
        by_node = await self._ask_node(progress, billed, fresh, simulator.fork.head.number)
        drafts, burn_sun = _sized(progress, simulator, billed, fresh, by_node)
        await checks.require_affordable(self._runtime, progress, progress.committed_sun + burn_sun, fresh, number)
        await outbox.post(self._runtime, progress, wallet, drafts)

    async def _open(self, progress: Progress, number: int, permission_id: int) -> Simulator:
        plan, planner = progress.plan, self._runtime.planner
        route = plan.forecasts[number - 1].route
        script = Script(
            plan.intent.sender,
            plan.intent.steps[number - 1 : self._group_end(progress, number)],
            planner.names,
            permission_id,
            first_number=number,
            routes={number: route} if route else {},
            outputs=progress.outputs,
            same_block=True,
        )
        simulator = await Simulator.open(planner.node, planner.cache, script, at_least=progress.trace.block)
        if simulator.fork.chain.chain_id != plan.chain_id:
            raise WrongChain
        return simulator

    def _group_end(self, progress: Progress, first: int) -> int:
        """Transfers of fixed amounts only take from the wallet, so if all succeed in one order they do in any."""
        most = progress.plan.intent.max_in_flight
        if rate := self._runtime.node.transport.pacer.per_second:
            most = min(most, max(1, int(rate * self._runtime.expiry_ms / 2_000 / 1.1) - 4))

        def may_share(number: int) -> bool:
            return progress.plan.intent.steps[number - 1].is_fixed_transfer and number not in progress.completed

        last, end = first, min(window_end(progress, first), first + most - 1)
        while last < end and may_share(last) and may_share(last + 1):
            last += 1
        return last

    async def _ask_node(
        self, progress: Progress, billed: SimulatedPass, fresh: Mapping[int, Forecast], head_block: int
    ) -> dict[str, tuple[int, int]]:
        """Our energy and the node's, for each kind of call where they differ."""
        steps, calls = progress.plan.intent.steps, dict[str, tuple[int, Call]]()
        for number in fresh:
            if isinstance(operation := billed.operations[number], wire_pb2.TriggerSmartContract):
                owner, contract = Address(operation.owner_address), Address(operation.contract_address)
                call = Call(owner, contract, operation.data, operation.call_value)
                calls.setdefault(kind_of(steps[number - 1]), (number, call))
        dry_runs = await asyncio.gather(*(self._dry_run(call) for _, call in calls.values()))
        differences = {}
        for (kind, (number, _)), dry_run in zip(calls.items(), dry_runs, strict=True):
            if dry_run.outcome in ("revert", "failed"):
                self._dispute(number, head_block, dry_run)
            if dry_run.outcome == "success" and dry_run.energy != fresh[number].energy:
                differences[kind] = (fresh[number].energy, dry_run.energy)
        return differences

    async def _dry_run(self, call: Call) -> DryRun:
        with suppress(NodeUnavailable):
            return await self._runtime.node.dry_run(call)
        return DryRun("unsupported")

    def _dispute(self, number: int, head_block: int, dry_run: DryRun) -> NoReturn:
        if self._disputed is None or self._disputed[0] != number:
            self._disputed = (number, head_block)
        if head_block - self._disputed[1] >= DISPUTE_BLOCKS:
            reason = explain_revert(dry_run.output) if dry_run.outcome == "revert" else quoted(dry_run.message)
            message = f"passes our simulation, but the node's own dry run fails ({reason}), so it was not sent"
            raise Stop(Failure(error="SIMULATION_REVERT", message=message, step=number))
        raise NotYet


def _passing(simulated: SimulatedPass, first: int) -> dict[int, Forecast]:
    """The steps before the first that fails. That one stops the run when its turn comes."""
    if failure := simulated.forecasts[0].failure:
        raise Stop(failure)
    return {number: each for number, each in enumerate(simulated.forecasts, first) if not each.failure}


def _order_matters(plan: Plan, billed: SimulatedPass, group: Mapping[int, Forecast], chain: Chain) -> bool:
    """Whether the wallet could run short if the group lands in another sequence, and so burns more for bandwidth."""
    unburned = [each for each in group.values() if not each.bandwidth_burn_sun]
    if len(unburned) == len(group):
        return False
    risk_sun = max(each.bandwidth for each in group.values()) * chain.byte_price_sun * (len(unburned) + 1)
    later = plan.forecasts[max(group) :] if unburned else ()
    needed_sun = sum(each.burn_sun + each.outflows(plan.intent.sender).get(TRX, 0) for each in later)
    return billed.balance_left_sun - needed_sun < risk_sun


def _sized(
    progress: Progress,
    simulator: Simulator,
    billed: SimulatedPass,
    fresh: Mapping[int, Forecast],
    by_node: Mapping[str, tuple[int, int]],
) -> tuple[list[Draft], int]:
    """The drafts and their burn, going by the node's figure wherever it is the larger."""
    plan, chain = progress.plan, simulator.fork.chain
    drafts, extra_energy = [], 0
    for number, forecast in fresh.items():
        step = plan.intent.steps[number - 1]
        ours, theirs = by_node.get(kind_of(step), (1, 1))
        node_energy = ceil_div(forecast.energy * theirs, ours) if ours else theirs
        if node_energy > forecast.energy:
            extra_energy += node_energy - forecast.energy
            limit_sun = forecast.fee_limit_sun
            if step.fee_limit_sun is None:
                limit_sun = min(chain["getMaxFeeLimit"], ceil_div(limit_sun * node_energy, max(1, forecast.energy)))
            if (node_energy - forecast.energy_from_contract) * chain.energy_price_sun > limit_sun:
                message = f"needs {node_energy:,} energy by the node's dry run, more than its fee limit allows"
                raise Stop(Failure(error="OUT_OF_ENERGY", message=message, step=number))
            forecast = forecast.model_copy(update={"fee_limit_sun": limit_sun})
        noted = node_energy if node_energy != forecast.energy else None
        drafts.append(Draft("step", number, billed.operations[number], step.memo, forecast, noted))
    own_energy = sum(each.energy - each.energy_from_contract for each in fresh.values())
    spare_energy = max(0, Stock.of(simulator.fork, plan.intent.sender).energy - own_energy)
    extra_sun = max(0, extra_energy - spare_energy) * chain.energy_price_sun
    if extra_sun > billed.balance_left_sun:
        message = f"by the node's dry run it burns {trx_text(extra_sun)} more than we found, which the wallet lacks"
        raise Stop(Failure(error="INSUFFICIENT_BALANCE", message=message, step=min(fresh)))
    return drafts, extra_sun + sum(each.burn_sun for each in fresh.values())
