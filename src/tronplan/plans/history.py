"""Payments across all plans. No payment waits for its lines: workers and readers copy them from the runs afterwards."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from tronplan.engine.progress import Progress
from tronplan.model.history import History, Totals
from tronplan.plans.history_lines import lines_of
from tronplan.plans.status import RECONCILE_SECONDS, reconciled
from tronplan.runtime.runtime import Runtime
from tronplan.store.history import Filter, OutdatedRun, RunLines
from tronplan.store.store import Store

RUNS_AT_ONCE = 200
CHECKS_AT_ONCE = 8


async def page(runtime: Runtime, wanted: Filter, cursor: str | None, limit: int) -> History:
    """The first page brings the history up to date, and those after it only read."""
    if cursor is None:
        await _check_abandoned_runs(runtime)
        await catch_up(runtime.store)
    found = await runtime.store.history.page(runtime.network_name, wanted, cursor, limit + 1)
    payments = [payment for _, payment in found[:limit]]
    return History(
        network=runtime.network_name,
        note=runtime.network.note,
        payments=payments,
        totals=Totals.of(payments),
        next=found[limit - 1][0] if len(found) > limit else None,
    )


async def catch_up(store: Store) -> None:
    """Unsettled runs come first, so that one which settles meanwhile is not missed."""
    unsettled = await store.history.unsettled_outdated()
    for start in range(0, len(unsettled), RUNS_AT_ONCE):
        await _copy(store, unsettled[start : start + RUNS_AT_ONCE])
    while await copy_settled(store) == RUNS_AT_ONCE:
        pass


async def copy_settled(store: Store) -> int:
    """Some of the settled runs that are not in the history yet. How many there were."""
    outdated = await store.history.settled_outdated(RUNS_AT_ONCE)
    await _copy(store, outdated)
    return len(outdated)


async def _copy(store: Store, outdated: Sequence[OutdatedRun]) -> None:
    if copies := [lines for each in outdated if (lines := await _lines(store, each))]:
        await store.history.replace(copies)


async def _lines(store: Store, outdated: OutdatedRun) -> RunLines | None:
    """None for a withdrawn plan that has been deleted meanwhile."""
    if (run := await store.runs.get(outdated.id)) is None:
        return None
    first = plan = (await store.plans.get(run.id)).plan
    while first.resumes:
        first = (await store.plans.get(first.resumes)).plan
    key = await store.history.key_of(first.id) if plan.resumes else outdated.idempotency_key
    return await asyncio.to_thread(lines_of, Progress(plan, run), outdated.position, key)


async def _check_abandoned_runs(runtime: Runtime) -> None:
    """Nobody follows a run whose process has gone, so only a look at the chain shows it final, or undone by a fork."""
    store, turns = runtime.store, asyncio.Semaphore(CHECKS_AT_ONCE)

    async def check(run_id: str) -> None:
        async with turns:
            plan, run = (await store.plans.get(run_id)).plan, await store.runs.get(run_id)
            if run and plan.network == runtime.network_name:
                await reconciled(runtime, plan, run)

    if begun := [run for run in await store.lines.movable() if run.worker]:
        alive = {worker.id for worker in await store.workers.alive()}
        with suppress(TimeoutError):  # What was learned is stored, and the next reader goes on from there.
            async with asyncio.timeout(RECONCILE_SECONDS):
                await asyncio.gather(*(check(run.id) for run in begun if run.worker not in alive))
