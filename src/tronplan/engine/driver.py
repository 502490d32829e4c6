"""Advances an account's runs by one move. Safe to repeat, to cut short anywhere, and to do in two processes at once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from tronplan.engine import loans, release
from tronplan.engine.checks import STALE_AFTER_MS, TOUCH_EVERY_MS, NotYet, Stop, require_not_stale
from tronplan.engine.follower import WrongChain
from tronplan.engine.opening import fresh_fork, open_wave
from tronplan.engine.progress import Move, Progress
from tronplan.engine.rentals import Renting, require_delivered
from tronplan.engine.settling import Settling, reconcile
from tronplan.engine.sponsoring import Sponsoring
from tronplan.engine.stepping import Stepping
from tronplan.engine.supply import Supplier
from tronplan.engine.wave import Wave, may_share, reread, take_turn
from tronplan.errors import Error, InputError
from tronplan.model.plan import Failure
from tronplan.node.fork import Fork
from tronplan.runtime.runtime import Runtime
from tronplan.store.runs import Overtaken

OPENING_PATIENCE_MS = 20_000  # With nothing bought or sent, a node that is down fails the run soon.
MAX_FAULTS = 5
AHEAD_BLOCKS = 5  # For so long after a wave is signed, the next can be simulated on what it will leave.

_log = logging.getLogger("tronplan.engine")


def _has_lost_a_step(runs: Iterable[Progress]) -> bool:
    """A fork has dropped it from a run that had ended. It may land again, and then needs its funds and its energy."""
    return any(each.purpose == "step" for run in runs if run.run.phase == "ended" for each in run.in_flight)


class Driver:
    """Decides only on what is stored. What it keeps in memory saves requests, and may be lost at any time."""

    def __init__(self, runtime: Runtime, chain_id: int, account: str) -> None:
        self._runtime, self._chain_id, self._account = runtime, chain_id, account
        self._settling = Settling(runtime, runtime.heads, chain_id)
        self._renting = Renting(runtime, chain_id)
        self._supplier = Supplier(runtime, self._renting)
        self._stepping = Stepping(runtime, self._supplier, Sponsoring(runtime, self._renting))
        self._runs: dict[str, Progress] = {}  # The unsettled ones that this worker has, in their order.
        self._ahead: tuple[Fork, float] | None = None  # What the wave in flight will leave, and until when it is used.
        self._troubles: dict[str, tuple[int, int]] = {}  # By run: since when, and after how many faults of our own.

    @property
    def is_idle(self) -> bool:
        """It only waits for finality, so the account's next run may start."""
        return not self._unended

    @property
    def _unended(self) -> list[Progress]:
        return [progress for progress in self._runs.values() if progress.run.phase != "ended"]

    async def advance(self) -> float | None:
        """Seconds until there may be more to do, or None if all its runs are settled or no longer ours."""
        await self._load()
        if not self._runs:
            return None
        try:
            moved, troubled = await self._advance()
        except WrongChain:
            return None
        await self._note_progress(troubled)
        if moved:
            return 0
        poll_seconds = self._runtime.poll_seconds * (4 if self.is_idle else 1)
        since_ms = max((self._troubles[each.run.id][0] for each in troubled), default=None)
        if since_ms is None or not set(self._unended) <= set(troubled):
            return poll_seconds
        return min(3.0, max(self._runtime.poll_seconds, (self._runtime.clock.now_ms() - since_ms) / 4_000))

    async def _load(self) -> None:
        store, known = self._runtime.store, {run_id: progress.run for run_id, progress in self._runs.items()}
        runs = await store.runs.of_worker(store.workers.own_id, self._chain_id, self._account, known)
        plans = await store.plans.many(new) if (new := runs.keys() - known.keys()) else {}
        if any(runs[run_id].attempts for run_id in new):
            self._settling.look_again()
        loaded = {}
        for run_id, run in runs.items():
            progress = self._runs.get(run_id) or Progress(plans[run_id], run)
            loaded[run_id] = progress if progress.run.revision == run.revision else Progress(progress.plan, run)
            loaded[run_id].run = run
        self._runs = loaded

    async def _advance(self) -> tuple[bool, list[Progress]]:
        """Whether anything changed, and the runs that met trouble."""
        troubled: list[Progress] = []
        attempt = partial(self._attempt, troubled)
        runs, unended = list(self._runs.values()), self._unended
        if await attempt(unended, partial(self._check_age, unended)):
            return True, troubled
        sent = [progress for progress in runs if progress.unproved]
        # The next wave's energy is ordered while this one is being sent. They write to different runs.
        moves = attempt(sent, partial(self._settling.follow, sent)), attempt([], self._prepare_next)
        results = await asyncio.gather(*moves, return_exceptions=True)
        if errors := [result for result in results if isinstance(result, BaseException)]:
            raise errors[0]
        if any(results):
            return True, troubled
        # With every receipt in, a run can end whatever the node does, and finality is awaited afterwards.
        due = {progress: progress.next_move() for progress in runs}
        if ending := [p for p, move in due.items() if move is Move.END or (move is Move.SETTLE and p not in troubled)]:
            return await attempt(ending, partial(self._settling.end, ending)), troubled
        if not (moving := [progress for progress, move in due.items() if move is not Move.WAIT]):
            return False, troubled
        if any(progress in troubled for progress in (*unended, *moving)):
            return False, troubled
        return await attempt(moving, partial(self._move, due)), troubled

    async def _check_age(self, unended: Wave) -> bool:
        require_not_stale(self._runtime, unended)
        return False

    async def _move(self, due: dict[Progress, Move]) -> bool:
        def those(move: Move) -> list[Progress]:
            return [progress for progress in due if due[progress] is move]

        runtime, active = self._runtime, [progress for progress in due if progress.run.phase == "active"]
        if not active and those(Move.TAKE_TURN):
            return bool(await self._take_turn())
        is_flying = any(progress.in_flight for progress in active) or _has_lost_a_step(due)
        if renting := those(Move.FOLLOW_RENTALS):
            # A rent at a market takes TRX and energy that the wallet's transactions in flight count on.
            if is_flying and any(progress.has_deposit_out for progress in renting):
                return False
            return await self._renting.follow([*renting, *those(Move.PROCEED)])
        if is_flying:
            return False
        for progress in (each for each in (*those(Move.OPEN), *those(Move.PROCEED)) if each.held):
            if await release.has_news(runtime, progress):
                return True
        if wave := those(Move.PROCEED):
            require_delivered(wave)
            await self._proceed(wave)
        elif (wave := those(Move.OPEN)) and not any(progress.has_deposit_out for progress in due):
            await self._check_earlier_runs()
            fork = await fresh_fork(runtime, wave)
            if (wave := await open_wave(runtime, wave, fork)) and (
                may_share(runtime, wave[0].plan) or wave[0].is_sponsored
            ):
                await self._proceed(wave, fork)
        elif lenders := those(Move.RETURN_LOAN):
            # A step of the same wave that lands again after a fork still needs the energy.
            if any(attempt.purpose == "step" for progress in due for attempt in progress.unproved):
                return False
            await loans.take_back(runtime, lenders[0])
        else:
            return False
        return True

    async def _take_turn(self, beside: Wave = ()) -> list[Progress] | None:
        wave = await take_turn(self._runtime, self._chain_id, self._account, beside)
        self._runs |= {progress.run.id: progress for progress in wave or ()}
        return wave

    async def _proceed(self, wave: Wave, fork: Fork | None = None) -> None:
        self._ahead = None
        if after := await self._stepping.proceed(wave, fork):
            seconds = AHEAD_BLOCKS * self._runtime.node.block_ms / 1000
            self._ahead = after, self._runtime.clock.monotonic_seconds() + seconds

    async def _prepare_next(self) -> bool:
        """If this fails, nothing is lost: the next wave does the same in its own turn, once this one has landed."""
        ahead, self._ahead, runtime = self._ahead, None, self._runtime
        flying = [progress for progress in self._unended if progress.run.phase == "active"]
        if not (ahead and flying and all(progress.in_flight for progress in flying)):
            return False
        if _has_lost_a_step(self._runs.values()):
            return False
        fork, until = ahead
        if runtime.clock.monotonic_seconds() > until or (wave := await self._take_turn(flying)) is None:
            return False
        if not wave:
            self._ahead = ahead
        elif opened := await open_wave(runtime, wave, fork, is_behind=True):
            await self._supplier.supply(opened, fork, {})
        return bool(wave)

    async def _check_earlier_runs(self) -> None:
        """A fork may have undone the wallet's last runs. Those of this worker are being followed already."""
        store = self._runtime.store
        others = await store.lines.movable(self._account, but_of=store.workers.own_id)
        if run_ids := [run.id for run in others if run.has_ended and run.chain_id == self._chain_id]:
            plans, runs = await store.plans.many(run_ids), await store.runs.many(run_ids, {})
            earlier = [Progress(plans[run_id], runs[run_id]) for run_id in run_ids]
            await reconcile(self._runtime, earlier)
            if _has_lost_a_step(await reread(self._runtime, earlier)):
                raise NotYet

    async def _attempt(self, troubled: list[Progress], wave: Wave, move: Callable[[], Awaitable[bool]]) -> bool:
        """Makes a move that concerns these runs. True if anything changed."""
        try:
            try:
                return await move()
            except Stop as stop:
                await self._runtime.store.runs.note(stop.notes())
                return True
            except NotYet:
                return False
            except (WrongChain, Overtaken):
                raise
            except Exception as error:
                troubled += wave
                return await self._endure(wave, error)
        except Overtaken:
            return True

    async def _endure(self, wave: Wave, error: Exception) -> bool:
        """No fault may lose a run. It waits, or stops cleanly, and goes on watching what it sent."""
        runtime, now, is_fault = self._runtime, self._runtime.clock.now_ms(), not isinstance(error, Error)
        if not isinstance(error, Error):
            _log.error("The runs of %s met an unexpected fault", self._account, exc_info=error)
            error = Error(f"an unexpected {type(error).__name__}; the log has more")
        failure, stop = Failure(error=error.error, message=error.message, remedy=error.remedy), Stop()
        for progress in wave:
            since_ms, faults = self._troubles.get(progress.run.id, (now, 0))
            self._troubles[progress.run.id] = since_ms, faults + is_fault
        wave = await reread(runtime, wave)
        for progress in wave:
            run, (since_ms, faults) = progress.run, self._troubles[progress.run.id]
            never_opened = run.opening is None and now - since_ms > OPENING_PATIENCE_MS
            hopeless = isinstance(error, InputError) or faults >= MAX_FAULTS or never_opened
            if hopeless and run.phase != "ended" and not run.stop and run.worker == runtime.store.workers.own_id:
                stop.stopped[progress] = failure
        if stop.stopped:
            await runtime.store.runs.note(stop.notes())
        elif untold := [p.run.id for p in wave if p.run.trouble is None or p.run.trouble.error != failure.error]:
            await runtime.store.runs.set_trouble(untold, failure)
        return bool(stop.stopped)

    async def _note_progress(self, troubled: Wave) -> None:
        store, now_ms = self._runtime.store, self._runtime.clock.now_ms()
        self._troubles = {progress.run.id: self._troubles[progress.run.id] for progress in troubled}
        well = [progress.run for run_id, progress in self._runs.items() if run_id not in self._troubles]
        if mended := [run.id for run in well if run.trouble]:
            await store.runs.set_trouble(mended, None)
        moving = (run for run in well if run.phase == "active" and not run.stop)
        if not set(self._unended) & set(troubled) and any(now_ms - run.touched_ms > TOUCH_EVERY_MS for run in moving):
            await store.lines.touch(self._chain_id, self._account, if_after_ms=now_ms - STALE_AFTER_MS)
