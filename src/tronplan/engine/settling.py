"""Stores what the chain shows of runs' transactions, and ends the runs that are over. It signs and buys nothing."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from tronplan.engine import parking
from tronplan.engine.follower import Follower, WrongChain
from tronplan.engine.progress import Move, Progress
from tronplan.engine.wave import Wave, reread
from tronplan.errors import NodeUnavailable
from tronplan.model.run import Fate
from tronplan.node.heads import Heads
from tronplan.policy.limits import exposure
from tronplan.runtime.runtime import Runtime
from tronplan.store.runs import Ending, Finding, Overtaken


class Settling:
    def __init__(self, runtime: Runtime, heads: Heads, chain_id: int) -> None:
        self._runtime, self._follower = runtime, Follower(runtime, heads, chain_id)
        self.look_again = self._follower.forget_head

    async def follow(self, runs: Wave) -> bool:
        """True if a fate has changed."""
        plans = {attempt.txid: progress.plan for progress in runs for attempt in progress.unproved}
        attempts, lost = [attempt for progress in runs for attempt in progress.unproved], None
        if not attempts:
            self.look_again()
            return False
        try:
            changed = await self._follower.follow(attempts, plans)
        except WrongChain:
            raise
        except NodeUnavailable as error:
            changed, lost = self._follower.learned(attempts, node_lost=True), error
        try:
            await _store_fates(self._runtime, runs, changed)
        except Exception:
            self.look_again()
            raise
        if lost:
            raise lost
        return bool(changed)

    async def end(self, runs: Wave) -> bool:
        for progress in (each for each in runs if each.held):
            parked = Progress(progress.plan, replace(progress.run, phase="parked"))
            await self._runtime.store.lines.park(progress.run, parked.status(), progress.spent_sun)
        if endings := [_ending(progress) for progress in runs if not progress.held]:
            await self._runtime.store.runs.end(endings)
        return True


async def reconcile(runtime: Runtime, runs: Wave) -> None:
    """One look at the chain as it is now, for runs of one chain that no driver here has."""
    if run_ids := {run_id for progress in runs for run_id in progress.awaited_runs}:
        plans, found = await runtime.store.plans.many(run_ids), await runtime.store.runs.many(run_ids, {})
        await reconcile(runtime, [Progress(plans[run_id], found[run_id]) for run_id in run_ids])
        runs = await reread(runtime, runs)
    settling = Settling(runtime, Heads(runtime.node), runs[0].plan.chain_id)
    with suppress(Overtaken):
        runs = [await parking.review(runtime, each) if each.plan.quorum else each for each in runs]
        if await settling.follow(runs):
            runs = await reread(runtime, runs)
        if over := [each for each in runs if not each.run.settled and each.next_move() in (Move.END, Move.SETTLE)]:
            await settling.end(over)


async def doubt(runtime: Runtime, progress: Progress) -> None:
    """With no node to ask, whatever is in flight has an unknown outcome."""
    sure = [attempt for attempt in progress.in_flight if not attempt.fate.in_doubt]
    with suppress(Overtaken):
        await _store_fates(runtime, [progress], {a.txid: a.fate.model_copy(update={"in_doubt": True}) for a in sure})


async def _store_fates(runtime: Runtime, runs: Wave, changed: Mapping[bytes, Fate]) -> None:
    findings = []
    for progress in runs if changed else ():
        if own := {attempt.txid: changed[attempt.txid] for attempt in progress.unproved if attempt.txid in changed}:
            findings.append(Finding(progress.run, own, progress.with_fates(own).status()))
    if findings:
        await runtime.store.runs.set_fates(findings)


def _ending(progress: Progress) -> Ending:
    is_final = progress.next_move() is Move.SETTLE
    if bills := progress.bills(is_final=is_final):
        billed = {rental.id: rental for rental in bills}
        rentals = tuple(billed.get(rental.id, rental) for rental in progress.run.rentals)
        progress = Progress(progress.plan, replace(progress.run, rentals=rentals))
    intent, ended = progress.plan.intent, Progress(progress.plan, replace(progress.run, phase="ended"))
    if not is_final:
        return Ending(progress.run, ended.status(), progress.spent_sun, None, bills=bills)
    spent = exposure(intent, progress.forecasts(rest=False), progress.spent_sun)
    unpaid = [number for number, step in enumerate(intent.steps, 1) if step.reference and not ended.may_be_done(number)]
    return Ending(progress.run, ended.status(), progress.spent_sun, spent, unpaid, bills)
