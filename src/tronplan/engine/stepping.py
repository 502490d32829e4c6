"""The next step, or group of transfers: simulated again, supplied, compared with the node, and signed."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile
from typing import NoReturn

from tronplan.engine import checks, outbox
from tronplan.engine.checks import Cost, NotYet, Stop
from tronplan.engine.follower import WrongChain
from tronplan.engine.group import Group, in_any_order, of_several_senders
from tronplan.engine.outbox import Draft
from tronplan.engine.progress import Progress
from tronplan.engine.sponsoring import Sponsoring
from tronplan.engine.supply import TRIFLE_UNITS, Supplier, window_end
from tronplan.engine.wave import Place, Wave, by_run, may_share, most_in_flight, trace_of
from tronplan.errors import NodeUnavailable
from tronplan.keys.wallet import Wallet
from tronplan.model.intent import key_id
from tronplan.model.plan import Failure
from tronplan.node.api import Call, DryRun
from tronplan.node.fork import Fork
from tronplan.planner.shortfall import Stock
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.loans import kept_for_return_sun
from tronplan.simulation.passes import kind_of
from tronplan.simulation.script import SimulatedPass, Supply
from tronplan.simulation.simulator import Simulator
from tronplan.tron import wire_pb2
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, ceil_div, trx_text
from tronplan.tron.reverts import explain_revert
from tronplan.tron.text import quoted
from tronplan.tron.transaction import Operation

DISPUTE_BLOCKS = 3  # How long the node's dry run must go on failing before we believe it over our own.


class Stepping:
    def __init__(self, runtime: Runtime, supplier: Supplier, sponsoring: Sponsoring) -> None:
        self._runtime, self._supplier, self._sponsoring = runtime, supplier, sponsoring
        self._disputed: tuple[str, int, int] | None = None  # The run, its step, and the block since which.

    async def proceed(self, wave: Wave, fork: Fork | None = None) -> Fork | None:
        """If it signs all that the wave has left, the state that this will leave. `fork` is one read just now."""
        first = Place(wave[0], wave[0].step_due)
        try:
            if need := first.step.rental:
                await self._supplier.buy_as_asked(*first, need)
                return None
            return await self._sign(wave, fork)
        except Stop as stop:
            stop.stopped = {progress: await self._advised(progress, each) for progress, each in stop.stopped.items()}
            raise

    async def _advised(self, progress: Progress, failure: Failure) -> Failure:
        intent = progress.plan.intent
        return await self._runtime.planner.advise_funds(
            failure,
            intent,
            permission_id=self._runtime.wallet(intent.key_id).permission_id,
            done={number for number, _ in enumerate(intent.steps, 1) if not progress.is_to_do(number)},
            outputs=progress.outputs,
            at_least=progress.trace.block,
        )

    async def _sign(self, wave: Wave, fork: Fork | None) -> Fork | None:
        is_sponsored, wallet = wave[0].is_sponsored, self._runtime.wallet(wave[0].plan.intent.key_id)
        places = await self._sponsoring.next_places(wave[0]) if is_sponsored else self._places(wave)
        simulator = await self._open(wave, places, wallet.permission_id, fork)
        fork, first = simulator.fork, places[0]
        if is_sponsored:
            self._sponsoring.recall(wave[0], fork)
            await self._sponsoring.require_caught_up(places, fork)
        else:
            checks.require_caught_up(self._runtime, fork, wallet.address, trace_of(wave).signed_ms)
        measured, _ = await simulator.measure()
        group = _passing(places, measured)
        takes_all_trx = first.step.spends_all and first.step.asset == TRX  # How much that is depends on the bill.
        if not takes_all_trx:
            checks.require_within_plans(by_run(group))
        if is_sponsored:
            if not (places := await self._sponsoring.supply(list(group), simulator, measured)):
                return None
        elif await self._supplier.supply(wave, fork, by_run(group)):
            return None
        has_deposit = any(progress.has_deposit_out for progress in wave)
        billed = await simulator.bill(Supply(measured, kept_sun=kept_for_return_sun(fork.chain) if has_deposit else 0))
        group = _passing(places, billed)
        if takes_all_trx:
            checks.require_within_plans(by_run(group))
        group = of_several_senders(group) if is_sponsored else in_any_order(group, billed, fork.chain)
        wallets = simulator.script.wallets
        operations = dict(zip(group, billed.operations.values(), strict=False))
        if digest := billed.permit_digests.get(first.number):  # Only a swap has one, and it is never in a group.
            operations[first] = await self._signer(first, wallets, wallet).sign_permit(operations[first], digest)
        by_node = await self._ask_node(group, operations, fork.head.number)
        drafts, costs = _sized(fork, billed, group, operations, by_node)
        await checks.require_affordable(self._runtime, costs)
        drafts = [replace(d, wallet=self._signer(p, wallets, wallet)) for d, p in zip(drafts, group, strict=True)]
        await outbox.post(self._runtime, wallet, drafts)
        is_all = len(group) == len(places) and may_share(self._runtime, first.progress.plan)
        # A wave that is to burn would take the energy that is ordered for the next, if that came first.
        is_supplied = sum(each.energy_burn_sun for each in group.values()) <= TRIFLE_UNITS * fork.chain.energy_price_sun
        return fork.after(billed.world) if is_all and is_supplied and billed.world and not fork.json_rpc_off else None

    def _signer(self, place: Place, wallets: Mapping[Address, Wallet], own: Wallet) -> Wallet:
        if (sender := place.step.sender) is None:
            return own
        return wallets.get(sender) or self._runtime.wallet(key_id(sender, place.step.key))

    def _places(self, wave: Wave) -> list[Place]:
        """Transfers of fixed amounts only take from the wallet, so if all succeed in one order they do in any."""
        places: list[Place] = []
        for progress in wave:
            numbers = filter(progress.is_to_do, range(progress.step_due, window_end(progress, progress.step_due) + 1))
            places += (Place(progress, number) for number in islice(numbers, progress.plan.intent.max_in_flight))
        sharing = takewhile(lambda place: place.step.is_fixed_transfer, places)
        return list(islice(sharing, most_in_flight(self._runtime))) or places[:1]

    async def _open(self, wave: Wave, places: Sequence[Place], permission_id: int, fork: Fork | None) -> Simulator:
        (progress, number), planner = places[0], self._runtime.planner
        plan, route = progress.plan, progress.plan.forecasts[number - 1].route
        script = planner.script(
            plan.intent.model_copy(update={"steps": tuple(place.step for place in places), "on_failure": "stop"}),
            permission_id,
            first_number=number,
            routes={number: route} if route else {},
            outputs=progress.outputs,
            signed_ahead=progress.signed_ahead,
        )
        # The senders of a sponsored group do not depend on each other, so all that fail are found at once.
        carries_on = progress.is_sponsored and progress.goes_on
        script = replace(script, same_block=True, is_sponsored=progress.is_sponsored, carries_on=carries_on)
        if fork:
            return Simulator(fork, script)
        simulator = await Simulator.open(planner.node, planner.cache, script, at_least=trace_of(wave).block)
        if simulator.fork.chain.chain_id != plan.chain_id:
            raise WrongChain
        return simulator

    async def _ask_node(
        self, group: Group, operations: Mapping[Place, Operation], head_block: int
    ) -> dict[str, tuple[int, int]]:
        """Our energy and the node's, for each kind of call where they differ."""
        calls = dict[str, tuple[Place, Call]]()
        for place, operation in operations.items():
            if isinstance(operation, wire_pb2.TriggerSmartContract):
                owner, contract = Address(operation.owner_address), Address(operation.contract_address)
                call = Call(owner, contract, operation.data, operation.call_value)
                calls.setdefault(kind_of(place.step), (place, call))
        dry_runs = await asyncio.gather(*(self._dry_run(call) for _, call in calls.values()))
        differences = {}
        for (kind, (place, _)), dry_run in zip(calls.items(), dry_runs, strict=True):
            if dry_run.outcome in ("revert", "failed"):
                self._dispute(place, head_block, dry_run)
            if dry_run.outcome == "success" and dry_run.energy != group[place].energy:
                differences[kind] = (group[place].energy, dry_run.energy)
        return differences

    async def _dry_run(self, call: Call) -> DryRun:
        with suppress(NodeUnavailable):
            return await self._runtime.node.dry_run(call)
        return DryRun("unsupported")

    def _dispute(self, place: Place, head_block: int, dry_run: DryRun) -> NoReturn:
        progress, number = place
        if self._disputed is None or self._disputed[:2] != (progress.run.id, number):
            self._disputed = (progress.run.id, number, head_block)
        if head_block - self._disputed[2] >= DISPUTE_BLOCKS:
            reason = explain_revert(dry_run.output) if dry_run.outcome == "revert" else quoted(dry_run.message)
            message = f"passes our simulation, but the node's own dry run fails ({reason}), so it was not sent"
            raise Stop().add_step(progress, Failure(error="SIMULATION_REVERT", message=message, step=number))
        raise NotYet


def _passing(places: Sequence[Place], simulated: SimulatedPass) -> Group:
    """The steps before the first that fails. That one fails for good when its turn comes."""
    stop = Stop()
    for (progress, number), each in zip(
        places, simulated.forecasts[: None if simulated.has_carried_on else 1], strict=False
    ):
        if each.failure:
            stop.add_step(progress, each.failure.model_copy(update={"step": number}))
    stop.raise_if_any()
    return {place: each for place, each in zip(places, simulated.forecasts, strict=False) if not each.failure}


def _sized(
    fork: Fork,
    billed: SimulatedPass,
    group: Group,
    operations: Mapping[Place, Operation],
    by_node: Mapping[str, tuple[int, int]],
) -> tuple[list[Draft], list[Cost]]:
    """The drafts and what each run will then have cost, going by the node's figure wherever it is the larger."""
    chain, drafts, burns_sun, extra_sun = fork.chain, [], Counter[Progress](), Counter[Address]()
    used_energy = Counter[Address]()
    for place, forecast in group.items():
        used_energy[place.sender] += forecast.energy - forecast.energy_from_contract
    for place, forecast in group.items():
        (progress, number), step, sender = place, place.step, place.sender
        ours, theirs = by_node.get(kind_of(step), (1, 1))
        node_energy = ceil_div(forecast.energy * theirs, ours) if ours else theirs
        burns_sun[progress] += forecast.burn_sun
        if (more_energy := node_energy - forecast.energy) > 0:
            limit_sun = forecast.fee_limit_sun
            if step.fee_limit_sun is None and number not in progress.signed_ahead:
                limit_sun = min(chain["getMaxFeeLimit"], ceil_div(limit_sun * node_energy, max(1, forecast.energy)))
            if (node_energy - forecast.energy_from_contract) * chain.energy_price_sun > limit_sun:
                message = f"needs {node_energy:,} energy by the node's dry run, more than its fee limit allows"
                raise Stop().add_step(progress, Failure(error="OUT_OF_ENERGY", message=message, step=number))
            forecast = forecast.model_copy(update={"fee_limit_sun": limit_sun})
            spare_energy = max(0, Stock.of(fork, sender).energy - used_energy[sender])
            more_sun = max(0, more_energy - spare_energy) * chain.energy_price_sun
            used_energy[sender] += more_energy
            extra_sun[sender] += more_sun
            burns_sun[progress] += more_sun
            if extra_sun[sender] > (billed.world or fork).balance(sender):
                more = trx_text(extra_sun[sender])
                message = f"by the node's dry run it burns {more} more than we found, which the wallet lacks"
                raise Stop().add_step(progress, Failure(error="INSUFFICIENT_BALANCE", message=message, step=number))
        noted = node_energy if node_energy != forecast.energy else None
        drafts.append(Draft(progress, "step", number, operations[place], step.memo, forecast, noted))
    return drafts, [Cost(p, p.committed_sun + burns_sun[p], own, min(own)) for p, own in by_run(group).items()]
