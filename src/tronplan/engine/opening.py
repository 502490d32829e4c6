"""The start of a run: every step is simulated again, on fresh state, before anything is bought or sent."""

import asyncio

from tronplan.engine import checks
from tronplan.engine.checks import Stop
from tronplan.engine.follower import WrongChain
from tronplan.engine.progress import Progress
from tronplan.model.plan import Failure
from tronplan.model.run import Opening
from tronplan.node.clocks import old_head
from tronplan.planner.shortfall import Stock
from tronplan.runtime.runtime import Runtime
from tronplan.tron.amounts import SUN_PER_TRX


async def open_run(runtime: Runtime, progress: Progress) -> None:
    plan, node = progress.plan, runtime.node
    trace = await runtime.store.runs.trace(plan.chain_id, str(plan.intent.sender))
    intent = plan.intent.model_copy(update={"max_cost_sun": plan.max_cost_sun})
    wallet = runtime.wallet(intent.key_id)
    routes = {number: forecast.route for number, forecast in enumerate(plan.forecasts, 1) if forecast.route}
    # Nothing can be signed without the solidified service, so it must answer before anything is bought.
    planned, solid, _ = await asyncio.gather(
        runtime.planner.plan(intent, permission_id=wallet.permission_id, routes=routes, at_least=trace.block),
        node.head(solid=True),
        wallet.unlock(),
    )
    fresh, fork = planned.plan, planned.fork
    if fresh.chain_id != plan.chain_id:
        raise WrongChain
    node.observe_pace(solid, fork.head)
    if gap := await old_head(node, fork.head):
        raise Stop(Failure(error=gap.code, message=gap.message, remedy=f"{gap.remedy}, then resume."))
    checks.require_caught_up(runtime, fork, intent.sender, trace.signed_ms)
    if fresh.failure:
        raise Stop(fresh.failure)
    account = fork.account(intent.sender)
    if planned.operations and (refusal := wallet.cannot_sign(account, planned.operations)):
        raise Stop(refusal)
    for number, forecast in enumerate(fresh.forecasts, 1):
        checks.require_within_plan(plan, number, forecast)
    spent_today = await runtime.store.runs.spent_today(plan.chain_id, but=plan.id)
    if objection := runtime.policy.judge(fresh, spent_today).blocks(approved=progress.run.approved):
        raise Stop(objection.model_copy(update={"remedy": "Nothing was spent. Resume the run to plan it again."}))
    await checks.require_affordable(runtime, progress, fresh.cost_sun, dict(enumerate(fresh.forecasts, 1)), None)
    held, pool = Stock.of(fork, intent.sender).energy, fork.pool("energy")
    rented_trx = account.energy.delegated_in_sun // SUN_PER_TRX if account else 0
    opening = Opening(
        demands=tuple(forecast.demand for forecast in fresh.forecasts),
        energy_held=held,
        energy_held_rented=min(held, rented_trx * pool.limit // max(1, pool.weight_trx)),
        block=fork.head.number,
        last_operation_ms=account.last_operation_ms if account else 0,
    )
    await runtime.store.runs.note(progress.run, "opening", opening)
