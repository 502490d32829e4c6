"""A run that waits for signatures, or for its exported transactions to expire, stands outside its wallet's line.

No driver has it. Any process moves it on, with no key: a worker now and then, and whoever asks for its status.
"""

from collections.abc import Mapping
from dataclasses import replace

from tronplan.engine import watching
from tronplan.engine.progress import Progress
from tronplan.engine.wave import reread
from tronplan.model.clock import DAY_MS
from tronplan.model.plan import Failure
from tronplan.model.run import Fate
from tronplan.policy.policy import at_stake
from tronplan.runtime.runtime import Runtime
from tronplan.store.runs import Claim, Finding, Note

EXPORT_WITHIN_MS = DAY_MS


async def review(runtime: Runtime, progress: Progress) -> Progress:
    """Learns what others have sent and what has expired, and queues the run once it can go on."""
    run, store = progress.run, runtime.store
    if run.phase == "parked" and run.status != progress.status():  # It was cancelled.
        progress = await store_fates(runtime, progress, {})
    if run.is_wanted and not progress.valid_until_ms and runtime.clock.now_ms() > run.created_ms + EXPORT_WITHIN_MS:
        expiry = Failure(error="PLAN_EXPIRED", message="its transactions were not exported within 24 hours")
        await store.runs.note([Note(progress.run, "stop", expiry)])
        (progress,) = await reread(runtime, [progress])
    while progress.held and (changed := await watching.look(runtime, progress)):
        progress = await store_fates(runtime, progress, changed)
    return await queue_if_signed(runtime, progress)


async def queue_if_signed(runtime: Runtime, progress: Progress) -> Progress:
    """A step that failed its simulation only because someone had sent it already is no reason to stay stopped."""
    run = progress.run
    going = (
        Progress(progress.plan, replace(run, stop=None))
        if run.stop and run.stop.step in progress.completed
        else progress
    )
    if run.phase != "parked" or not progress.valid_until_ms or going.is_over or going.unsigned:
        return progress
    await runtime.store.lines.unpark(run, progress.plan)
    return (await reread(runtime, [progress]))[0]


async def store_fates(runtime: Runtime, progress: Progress, changed: Mapping[bytes, Fate]) -> Progress:
    """What others sent had no rented energy, and no limit could stop it. The day's total takes its cost at once."""
    plan, after = progress.plan, progress.with_fates(changed)
    if after.spent_sun > progress.spent_sun:
        to_come_sun = sum(plan.forecasts[attempt.number - 1].burn_sun for attempt in after.held)
        amounts = at_stake(plan, tuple(after.forecasts(rest=True)), after.spent_sun + to_come_sun)
        await runtime.store.runs.reserve(plan.chain_id, [Claim(progress.run, amounts, lambda _: None)])
    await runtime.store.runs.set_fates([Finding(progress.run, changed, after.status())])
    return (await reread(runtime, [progress]))[0]
