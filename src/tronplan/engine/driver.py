"""Advances one run by one move. Safe to repeat, to cut short anywhere, and to run in two processes at once."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from tronplan.engine import stake
from tronplan.engine.checks import STALE_AFTER_MS, NotYet, Stop, require_not_stale
from tronplan.engine.follower import Follower, WrongChain
from tronplan.engine.opening import open_run
from tronplan.engine.progress import Move, Progress
from tronplan.engine.rentals import Renting, require_delivered
from tronplan.engine.stepping import Stepping
from tronplan.engine.supply import Supplier
from tronplan.errors import Error, InputError, NodeUnavailable
from tronplan.model.plan import Failure, Plan
from tronplan.model.run import Fate
from tronplan.policy.limits import exposure
from tronplan.runtime.runtime import Runtime
from tronplan.store.runs import Overtaken

TOUCH_EVERY_MS = 10_000
OPENING_PATIENCE_MS = 20_000  # With nothing bought or sent, a node that is down fails the run soon.
MAX_FAULTS = 5

_log = logging.getLogger("tronplan.engine")


class Driver:
    """Decides only on what is stored. What it keeps in memory saves requests, and may be lost at any time."""

    def __init__(self, runtime: Runtime, plan: Plan, *, may_send: bool = True) -> None:
        self._runtime, self._plan, self._runs = runtime, plan, runtime.store.runs
        self._follower = Follower(runtime.node, runtime.clock, plan, may_send=may_send)
        self._renting = Renting(runtime, plan.chain_id)
        self._stepping = Stepping(runtime, Supplier(runtime, self._renting))
        self._progress: Progress | None = None
        self._troubled_since_ms: int | None = None
        self._faults = 0
        self.has_ended = False

    @property
    def is_settled(self) -> bool:
        return bool(self._progress and self._progress.run.settled)

    async def load(self) -> Progress:
        run = await self._runs.get(self._plan.id, self._progress.run if self._progress else None)
        assert run is not None
        if self._progress is None or self._progress.run.revision != run.revision:
            self._progress = Progress(self._plan, run)
        self._progress.run = run
        return self._progress

    async def advance(self) -> float | None:
        """Seconds until there may be more to do, or None if the run is settled or no longer ours."""
        progress = await self.load()
        run = progress.run
        if run.settled or run.worker != self._runtime.store.workers.own_id:
            return None
        try:
            try:
                moved = await self._move(progress)
            except Stop as stop:
                await self._stop(progress, stop.failure)
                return 0
            except NotYet:
                moved = False
            except WrongChain:
                return None
            except Overtaken:
                raise
            except Exception as error:
                return await self._endure(await self.load(), error)
        except Overtaken:
            return 0
        self._troubled_since_ms, self._faults = None, 0
        if run.trouble:
            await self._runs.set_trouble(run.id, None)
        now_ms = self._runtime.clock.now_ms()
        if now_ms - run.touched_ms > TOUCH_EVERY_MS and run.phase == "active" and not run.stop:
            wallet = str(self._plan.intent.sender)
            await self._runs.touch(self._plan.chain_id, wallet, if_after_ms=now_ms - STALE_AFTER_MS)
        return 0 if moved else self._runtime.poll_seconds * (4 if run.phase == "ended" else 1)

    async def reconcile(self) -> None:
        """Check what was sent against the chain, and correct the report. It signs and buys nothing."""
        with suppress(Overtaken):
            progress = await self.load()
            if progress.unproved and await self._follow(progress):
                progress = await self.load()
            if not progress.run.settled and (move := progress.next_move()) in (Move.END, Move.SETTLE):
                await self._end(progress, settled=move is Move.SETTLE)

    async def doubt(self) -> None:
        """With no node to ask, whatever is in flight has an unknown outcome."""
        with suppress(Overtaken):
            progress = await self.load()
            sure = [attempt for attempt in progress.in_flight if not attempt.fate.in_doubt]
            if sure:
                await self._store_fates(progress, {a.txid: a.fate.model_copy(update={"in_doubt": True}) for a in sure})

    async def _move(self, progress: Progress) -> bool:
        run = progress.run
        require_not_stale(self._runtime, progress)
        try:
            if progress.unproved and await self._follow(progress):
                return True
        except NodeUnavailable:
            if progress.next_move() is not Move.END:  # Every receipt is in, and finality can be awaited afterwards.
                raise
        match progress.next_move():
            case Move.TAKE_TURN:
                return await self._runs.take_turn(run)
            case Move.OPEN:
                await self._check_earlier_runs()
                await open_run(self._runtime, progress)
            case Move.WAIT:
                return False
            case Move.FOLLOW_RENTALS:
                return await self._renting.follow(progress)
            case Move.PROCEED:
                require_delivered(progress)
                await self._stepping.proceed(progress)
            case Move.RETURN_STAKE:
                await stake.take_back(self._runtime, progress)
            case Move.END | Move.SETTLE as move:
                await self._end(progress, settled=move is Move.SETTLE)
        return True

    async def _follow(self, progress: Progress) -> bool:
        lost = None
        try:
            changed = await self._follower.follow(progress.unproved)
        except WrongChain:
            raise
        except NodeUnavailable as error:
            changed, lost = self._follower.learned(progress.unproved, node_lost=True), error
        if changed:
            try:
                await self._store_fates(progress, changed)
            except Exception:
                self._follower.forget_head()
                raise
        if lost:
            raise lost
        return bool(changed)

    async def _store_fates(self, progress: Progress, changed: Mapping[bytes, Fate]) -> None:
        run = progress.run
        attempts = run.attempts | {txid: replace(run.attempts[txid], fate=fate) for txid, fate in changed.items()}
        await self._runs.set_fates(run, changed, Progress(self._plan, replace(run, attempts=attempts)).status())

    async def _check_earlier_runs(self) -> None:
        """A fork may have undone the wallet's last runs. Those of this worker are being followed already."""
        for run in await self._runs.movable(str(self._plan.intent.sender)):
            is_ours = run.worker == self._runtime.store.workers.own_id
            if run.has_ended and run.chain_id == self._plan.chain_id and not is_ours:
                await Driver(self._runtime, (await self._runtime.store.plans.get(run.id)).plan).reconcile()

    async def _stop(self, progress: Progress, failure: Failure) -> None:
        """The report shows this failure in place of its step's own, so a node's refusal of that step is added."""
        attempt = progress.latest(failure.step) if failure.step else None
        if attempt and (fate := attempt.fate).refusal:
            before = f"before that, the node refused it ({fate.refusal}: {fate.refusal_message})"
            failure = failure.model_copy(update={"message": f"{failure.message.rstrip('.')}; {before}"})
        await self._runs.note(progress.run, "stop", failure)

    async def _end(self, progress: Progress, *, settled: bool) -> None:
        spent = exposure(self._plan.intent, progress.forecasts(rest=False), progress.spent_sun)
        ended = Progress(self._plan, replace(progress.run, phase="ended"))
        unpaid = [n for n, step in enumerate(self._plan.intent.steps, 1) if step.reference and not ended.may_be_done(n)]
        await self._runs.end(progress.run, ended.status(), progress.spent_sun, spent if settled else None, unpaid)
        self.has_ended = True

    async def _endure(self, progress: Progress, error: Exception) -> float:
        """No fault may lose a run. It waits, or stops cleanly, and goes on watching what it sent."""
        run, now = progress.run, self._runtime.clock.now_ms()
        if not isinstance(error, Error):
            self._faults += 1
            _log.error("Run %s met an unexpected fault", run.id, exc_info=error)
            error = Error(f"an unexpected {type(error).__name__}; the log has more")
        failure = Failure(error=error.error, message=error.message, remedy=error.remedy)
        self._troubled_since_ms = self._troubled_since_ms or now
        never_opened = run.opening is None and now - self._troubled_since_ms > OPENING_PATIENCE_MS
        hopeless = isinstance(error, InputError) or self._faults >= MAX_FAULTS or never_opened
        if hopeless and run.phase != "ended" and not run.stop:
            await self._stop(progress, failure)
            return 0
        if run.trouble is None or run.trouble.error != failure.error:
            await self._runs.set_trouble(run.id, failure)
        return min(3.0, max(self._runtime.poll_seconds, (now - self._troubled_since_ms) / 4_000))
