"""The start of a wave: every step is simulated again, on fresh state, before anything is bought or sent."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tronplan.engine import checks
from tronplan.engine.checks import Cost, Stop
from tronplan.engine.follower import WrongChain
from tronplan.engine.progress import Progress
from tronplan.engine.supply import refund_sun, rent_sun, share_out
from tronplan.engine.wave import Wave, as_one, reread, spans
from tronplan.market.lender import lenders
from tronplan.market.stake import StakeProvider
from tronplan.model.plan import Failure, Forecast, Plan
from tronplan.model.run import Opening
from tronplan.node.clocks import old_head
from tronplan.node.fork import Fork
from tronplan.planner.planner import Planned
from tronplan.planner.shortfall import Stock
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.simulator import contracts_of
from tronplan.store.lines import Trace
from tronplan.store.runs import Note
from tronplan.tron.amounts import SUN_PER_TRX


async def fresh_fork(runtime: Runtime, wave: Wave, *, unlock: bool = True) -> Fork:
    """It trusts nothing cached, and shows all that the wallet has sent."""
    plan, node, intent = wave[0].plan, runtime.node, as_one(wave)
    trace = await runtime.store.lines.trace(plan.chain_id, str(intent.sender))
    if intent.is_sponsored:  # Any line may have used one of its senders.
        trace = Trace(await runtime.store.holds.newest_block(plan.chain_id), 0)
    # Nothing can be signed without the solidified service, so it must answer before anything is bought.
    fork, solid, _ = await asyncio.gather(
        Fork.open(node, runtime.cache, intent.sender, contracts_of(intent.steps), fresh=True, at_least=trace.block),
        node.head(solid=True),
        runtime.wallet(intent.key_id).unlock() if unlock else asyncio.sleep(0),
    )
    if fork.chain.chain_id != plan.chain_id:
        raise WrongChain
    node.observe_pace(solid, fork.head)
    if gap := await old_head(node, fork.head):
        raise Stop(Failure(error=gap.code, message=gap.message, remedy=f"{gap.remedy}, then resume."), *wave)
    checks.require_caught_up(runtime, fork, intent.sender, trace.signed_ms)
    return fork


async def open_wave(runtime: Runtime, wave: Wave, fork: Fork, *, is_behind: bool = False) -> list[Progress]:
    """The runs that may go on, opened. Each of the others is stopped alone, and what is left is simulated again.

    A wave that `is_behind` another is simulated on what that one leaves. Those reads may lack a deposit, so none is
    stopped on them: that run and those after it are left to open in their own turn.
    """
    while wave := [progress for progress in wave if not progress.is_over]:
        planned = await _plan(runtime, wave, fork, is_wave=is_behind or len(wave) > 1)
        try:
            notes = await _openings(runtime, wave, planned)
        except Stop as stop:
            if is_behind:
                wave = wave[: min(map(wave.index, [*stop.stopped, *stop.left_out]))]
                continue
            await runtime.store.runs.note(stop.notes())
            wave = await reread(runtime, wave)
        else:
            await runtime.store.runs.note(notes)
            return await reread(runtime, wave)
    return []


async def _plan(runtime: Runtime, wave: Wave, fork: Fork, *, is_wave: bool) -> Planned:
    intent, failed = as_one(wave), dict[int, Failure]()
    for progress, (start, _) in zip(wave, _spans(wave), strict=True):
        failed |= {start + n: each.model_copy(update={"step": start + n}) for n, each in progress.failures.items()}
    routes = {number: forecast.route for number, forecast in enumerate(wave[0].plan.forecasts, 1) if forecast.route}
    permission_id = runtime.wallet(intent.key_id).permission_id
    script = runtime.planner.script(intent, permission_id, routes=routes, failed=failed, is_wave=is_wave)
    if wave[0].plan.quorum:  # Others may have sent some of its steps.
        script = replace(script, signed_ahead=wave[0].signed_ahead, done=wave[0].completed)
    return await runtime.planner.plan_again(intent, replace(script, same_block=is_wave), fork)


def _spans(wave: Wave) -> list[tuple[int, int]]:
    return spans(len(progress.plan.intent.steps) for progress in wave)


async def _openings(runtime: Runtime, wave: Wave, planned: Planned) -> list[Note]:
    fresh, fork, sender = planned.plan, planned.fork, planned.plan.intent.sender
    own = {progress: fresh.forecasts[start:end] for progress, (start, end) in zip(wave, _spans(wave), strict=True)}
    is_sponsors = wave[0].is_sponsored and fresh.failure and fresh.failure.error != "COST_EXCEEDED"
    if len(wave) == 1 and fresh.failure and (not wave[0].goes_on or (is_sponsors and not _all_fail(fresh))):
        raise Stop(fresh.failure, *wave)
    account, wallet = fork.account(sender), runtime.wallet(fresh.intent.key_id)
    with_others = wave[0].plan.quorum is not None
    if planned.operations and (refusal := wallet.cannot_sign(account, planned.operations, with_others=with_others)):
        raise Stop(refusal, *wave)
    stock, demands = Stock.of(fork, sender), {p: tuple(forecast.demand for forecast in own[p]) for p in wave}
    is_sponsored, stakers = wave[0].is_sponsored, lenders(runtime.market, StakeProvider)
    orders = [] if is_sponsored else share_out(fresh.orders, demands, stock, fork.chain, stakers)
    # Those that pass are judged first: one that its cap or the policy stops leaves its funds to those that fail.
    sound = [p for p in wave if len(own[p]) == len(p.plan.forecasts) and not _new_failures(p, own[p])]
    passing = {
        p: {n: each for n, each in enumerate(own[p], 1) if not each.failure and n not in p.completed} for p in sound
    }
    checks.require_within_plans(passing)
    costs_sun = {p: p.spent_sun + sum(each.burn_sun for each in own[p]) + rent_sun(p, orders) for p in sound}
    costs_sun |= {wave[0]: fresh.cost_sun} if is_sponsored else {}
    if costs := [Cost(p, costs_sun[p], passing[p], None, refund_sun(p, orders)) for p in sound]:
        await checks.require_affordable(runtime, costs, tokens=fresh.tokens)
    _require_passing(own)
    held, pool = max(0, stock.energy), fork.pool("energy")
    rented_trx = account.energy.delegated_in_sun // SUN_PER_TRX if account else 0
    held_rented, notes = rented_trx * pool.limit // max(1, pool.weight_trx), []
    for progress in wave:
        own_held = held if progress is wave[-1] else min(held, sum(demand.energy for demand in demands[progress]))
        opening = Opening(
            demands=demands[progress],
            energy_held=own_held,
            energy_held_rented=min(own_held, held_rented),
            block=fork.head.number,
            last_operation_ms=account.last_operation_ms if account else 0,
            wave_size=len(wave),
        )
        notes.append(Note(progress.run, "opening", opening))
        held -= own_held
    return notes


def _all_fail(plan: Plan) -> bool:
    return len(plan.forecasts) == len(plan.intent.steps) and all(forecast.failure for forecast in plan.forecasts)


def _new_failures(progress: Progress, forecasts: Sequence[Forecast]) -> dict[int, Failure]:
    return {n: each.failure for n, each in enumerate(forecasts, 1) if each.failure and n not in progress.failures}


def _require_passing(own: Mapping[Progress, Sequence[Forecast]]) -> None:
    """A run that fails in part may send nothing. Failures behind it may be for want of what it took, so they wait."""
    stop = Stop()
    for progress, forecasts in own.items():
        for number, failure in (failed := _new_failures(progress, forecasts)).items():
            stop.add_step(progress, failure.model_copy(update={"step": number}))
        if failed and not all(each.failure for each in forecasts):
            break
    stop.raise_if_any()
