"""Payments across all plans. No payment waits for its lines: workers and readers copy them from the runs afterwards."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, groupby

from tronplan.engine.progress import Progress
from tronplan.engine.settling import reconcile
from tronplan.errors import NodeUnavailable
from tronplan.model.history import History, Totals
from tronplan.model.plan import Plan
from tronplan.plans.history_lines import lines_of
from tronplan.plans.status import RECONCILE_SECONDS
from tronplan.runtime.runtime import Runtime
from tronplan.store.history import Filter, OutdatedRun, RunLines
from tronplan.store.store import Store

RUNS_AT_ONCE = 500
STEPS_AT_ONCE = 1_000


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
    await _copy(store, await store.history.unsettled_outdated())
    while await copy_settled(store) == RUNS_AT_ONCE:
        pass


async def copy_settled(store: Store) -> int:
    """Some of the settled runs that are not in the history yet. How many there were."""
    outdated = await store.history.settled_outdated(RUNS_AT_ONCE)
    await _copy(store, outdated)
    return len(outdated)


async def _copy(store: Store, outdated: Sequence[OutdatedRun]) -> None:
    for batch in _batches(outdated):
        runs = await _read(store, batch.keys())
        resumes = (progress.plan for progress in runs if progress.plan.resumes)
        batch |= {plan.id: batch[plan.id]._replace(idempotency_key=await _first_key(store, plan)) for plan in resumes}
        await store.history.replace(await asyncio.to_thread(_lines, runs, batch))


def _batches(outdated: Sequence[OutdatedRun]) -> Iterator[dict[str, OutdatedRun]]:
    """By steps and not by runs, since one plan may have thousands."""
    totals = accumulate(run.step_count for run in outdated)
    for _, group in groupby(zip(outdated, totals, strict=True), key=lambda pair: pair[1] // STEPS_AT_ONCE):
        yield {run.id: run for run, _ in group}


def _lines(runs: Sequence[Progress], listed: Mapping[str, OutdatedRun]) -> list[RunLines]:
    return [lines_of(each, listed[each.run.id].position, listed[each.run.id].idempotency_key) for each in runs]


async def _first_key(store: Store, plan: Plan) -> str | None:
    """A resume answers to the key of the run that it began with."""
    while plan.resumes:
        plan = (await store.plans.get(plan.resumes)).plan
    return await store.history.key_of(plan.id)


async def _read(store: Store, run_ids: Collection[str]) -> list[Progress]:
    """Less any withdrawn plan that has been deleted meanwhile."""
    plans, runs = await store.plans.many(run_ids), await store.runs.many(run_ids, {})
    return [Progress(plans[run_id], run) for run_id, run in runs.items() if run_id in plans]


async def _check_abandoned_runs(runtime: Runtime) -> None:
    """Nobody follows a run whose process has gone, so only a look at the chain shows it final, or undone by a fork."""
    store = runtime.store
    begun = [run for run in await store.lines.movable() if run.worker]
    alive = {worker.id for worker in await store.workers.alive()} if begun else set()
    if not (abandoned := [run for run in begun if run.worker not in alive]):
        return
    with suppress(NodeUnavailable, TimeoutError):  # What is stored is still the truth as far as it is known.
        async with asyncio.timeout(RECONCILE_SECONDS):
            chain_id = await runtime.chain_id()
            if runs := await _read(store, [run.id for run in abandoned if run.chain_id == chain_id]):
                await reconcile(runtime, runs)
