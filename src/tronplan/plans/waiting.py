"""Waits for a run to end."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

from tronplan.errors import NodeUnavailable
from tronplan.model.plan import Plan
from tronplan.model.results import ExecutionResult
from tronplan.model.run import Run
from tronplan.plans.status import Report, after_admission, lacks_worker, reconciled, report_of
from tronplan.runtime.runtime import Runtime

OnProgress = Callable[[ExecutionResult], Awaitable[None]]

POLL_SECONDS = 0.05
UNTOUCHED_MS = 60_000  # Then its node may be down, or on another chain.

_waiters: set[object] = set()


async def wait(
    runtime: Runtime, report: Report, *, timeout: float | None = None, on_progress: OnProgress | None = None
) -> Report:
    """Until the run has ended, `timeout` seconds have passed, or it has long been unable to tell or to move."""
    if not isinstance(report, ExecutionResult):
        return report
    _waiters.add(waiter := object())
    try:
        with after_admission(report.plan_id):
            return await _wait(runtime, report.plan_id, timeout, on_progress)
    finally:
        _waiters.discard(waiter)


async def _wait(runtime: Runtime, plan_id: str, timeout: float | None, on_progress: OnProgress | None) -> Report:
    store, began = runtime.store, runtime.clock.monotonic_seconds()
    plan = (await store.plans.get(plan_id)).plan
    run, shown, stalled_since, checked_at = None, None, None, began
    while True:
        run = await store.runs.get(plan.id, run)
        assert run is not None
        now = runtime.clock.monotonic_seconds()
        if now - checked_at > 1:
            checked_at = now
            is_driven = run.key_ids <= runtime.key_ids and run.phase != "parked"
            run = run if is_driven else await reconciled(runtime, plan, run)
            is_stalled = run.status == "outcome_unknown" or run.trouble or not await _can_move(runtime, plan, run)
            stalled_since = (stalled_since or now) if is_stalled else None
        # Long enough for a lost transaction to expire, and for solidified blocks to prove it.
        gives_up = stalled_since and now - stalled_since > 3 * runtime.expiry_ms / 1000
        # One that is parked and running was sent by others, and waits for that to be solidified.
        is_over = (run.phase == "parked" and run.status != "running") or (
            run.phase == "ended" and run.status != "outcome_unknown"
        )
        seconds_left = math.inf if timeout is None else began + timeout - now
        if is_over or gives_up or seconds_left <= 0:
            return await report_of(runtime, plan, run)
        if on_progress and shown != run.revision:
            shown = run.revision
            await on_progress(await report_of(runtime, plan, run))
        # The more who wait, the less often each looks, so that together they leave the database to the engine.
        pause_seconds = POLL_SECONDS * max(1, len(_waiters) / 2) + len(plan.intent.steps) / 2_000
        await asyncio.sleep(min(seconds_left, pause_seconds))


async def _can_move(runtime: Runtime, plan: Plan, run: Run) -> bool:
    """However long its turn takes to come."""
    if await lacks_worker(runtime, plan, run):
        return False
    with suppress(NodeUnavailable):
        return runtime.clock.now_ms() - run.touched_ms < UNTOUCHED_MS or plan.chain_id == await runtime.chain_id()
    return False
