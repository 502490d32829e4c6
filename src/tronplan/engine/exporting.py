"""Builds a waiting run's transactions for others to sign. They are stored before anybody sees them."""

import asyncio
from dataclasses import replace

from tronplan.engine import checks
from tronplan.engine.checks import Cost, NotYet, Stop
from tronplan.engine.opening import fresh_fork
from tronplan.engine.outbox import unique_timestamp_ms
from tronplan.engine.progress import Progress
from tronplan.errors import NodeUnavailable, Refused
from tronplan.model.intent import place
from tronplan.model.plan import Failure, Quorum
from tronplan.model.run import Attempt, Collected, Fate, Signing
from tronplan.planner.planner import Planned
from tronplan.runtime.runtime import Runtime
from tronplan.tron.transaction import Transaction


async def export(runtime: Runtime, progress: Progress, valid_ms: int) -> None:
    """Anybody may send them from now on, so this is the last time that the simulation and the policy have a say."""
    plan, permission_id = progress.plan, runtime.wallets.permission_id(progress.plan.intent)
    try:
        planned = await _checked(runtime, progress, permission_id, valid_ms)
    except Stop as stop:
        failure = stop.stopped.get(progress) or next(iter(stop.left_out[progress].values()))
        where = f"{place(failure.step, plan.intent.steps[failure.step - 1])}: " if failure.step else ""
        remedy = f"Nothing was exported. Mend the cause and export again, or cancel {plan.id}."
        raise Refused(where + failure.message, code=failure.error, remedy=remedy, plan_id=plan.id) from None
    except NotYet:
        raise NodeUnavailable("The node does not show the wallet's last transaction yet.") from None
    head, solid = await asyncio.gather(runtime.node.head(), runtime.node.head(solid=True))
    until_ms, attempts = head.time_ms + valid_ms, []
    steps = zip(plan.intent.steps, planned.plan.forecasts, strict=True)
    sent = [(n, step, each) for n, (step, each) in enumerate(steps, 1) if progress.is_to_do(n) and not step.rental]
    for (number, step, forecast), operation in zip(sent, planned.operations, strict=True):
        transaction = Transaction.build(
            operation,
            reference_block_id=solid.id,
            expiration_ms=until_ms,
            timestamp_ms=unique_timestamp_ms(runtime.clock.now_ms()),
            fee_limit_sun=forecast.fee_limit_sun,
            memo=(step.memo or "").encode(),
            permission_id=permission_id,
        )
        times = {"head_block": head.number, "head_ms": head.time_ms, "expires_ms": until_ms}
        signing = Signing(reference_block=solid.number, forecast=forecast, **times)
        fate = Fate(state="exported", collected=Collected())
        attempts.append(Attempt(transaction.txid, "step", number, 1, transaction.encode(), signing, fate))
    await runtime.store.runs.add_attempts([(progress.run, each) for each in attempts])


async def _checked(runtime: Runtime, progress: Progress, permission_id: int, valid_ms: int) -> Planned:
    plan, fork = progress.plan, await fresh_fork(runtime, [progress], unlock=False)
    intent = plan.intent.model_copy(update={"max_cost_sun": plan.max_cost_sun})
    routes = {number: forecast.route for number, forecast in enumerate(plan.forecasts, 1) if forecast.route}
    script = runtime.planner.script(intent, permission_id, routes=routes, failed=plan.left_out)
    planned = await runtime.planner.plan_again(intent, replace(script, valid_ms=valid_ms), fork)
    fresh, permission = planned.plan, fork.permission(intent.sender, permission_id)
    failures = (each.failure for n, each in enumerate(fresh.forecasts, 1) if each.failure and n not in plan.left_out)
    if failure := next(failures, fresh.failure):
        raise Stop(failure, progress)
    if permission is None or Quorum.of(permission.threshold, permission.weights) != plan.quorum:
        message = f"the permissions of {intent.sender} have changed since the plan was made"
        raise Stop(Failure(error="PLAN_CHANGED", message=message), progress)
    passing = {number: each for number, each in enumerate(fresh.forecasts, 1) if not each.failure}
    checks.require_within_plans({progress: passing})
    await checks.require_affordable(runtime, [Cost(progress, fresh.cost_sun, passing)], tokens=fresh.tokens)
    return planned
