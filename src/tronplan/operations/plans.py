"""All that can be done with a plan. The library, the commands, the tools and the web page all come here."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from tronplan.engine.checks import over_caps
from tronplan.engine.driver import Driver
from tronplan.engine.parts import STALE_AFTER_MS
from tronplan.engine.progress import Progress
from tronplan.engine.report import execution_result
from tronplan.errors import ConfigError, Error, InputError, NodeUnavailable, Problem, Refused
from tronplan.intent.parse import idempotency_key as check_key
from tronplan.model.clock import now_ms
from tronplan.model.intent import Asset
from tronplan.model.plan import Failure, Plan, PlanStatus
from tronplan.model.results import ExecutionResult, PlanList, SimulationResult
from tronplan.model.rule import Rule
from tronplan.model.run import Run, StoredPlan
from tronplan.planner.report import simulation_result
from tronplan.plans.creation import APPROVAL_LIFE_MS, Planning, steps_hash
from tronplan.plans.duplicates import refuse_new_repeats
from tronplan.plans.hazards import unseen_repeat, with_repeats
from tronplan.plans.resume import as_part_of_job, continuation
from tronplan.policy.policy import at_stake
from tronplan.runtime.runtime import Runtime
from tronplan.store.admission import Application, NewerTable
from tronplan.store.database import DatabaseUnavailable
from tronplan.store.spending import Judge

Report = SimulationResult | ExecutionResult
OnProgress = Callable[[ExecutionResult], Awaitable[None]]

POLL_SECONDS = 0.05
RECONCILE_SECONDS = 10
FINALITY_SECONDS = 120
UNTOUCHED_MS = 60_000  # Then its node may be down, or on another chain.


class Plans:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._planning = Planning(runtime)
        self._started: set[str] = set()
        self._waiter_count = 0

    async def simulate(
        self, document: object, *, trace: bool = False, problems: Sequence[Problem] = (), warnings: Sequence[str] = ()
    ) -> SimulationResult:
        """Never executes, whatever the intent says. `problems` and `warnings` are those of the table it came from."""
        intent = await self._planning.parse(document, problems)
        return await self._planning.simulate(document, intent, trace=trace, warnings=warnings)

    async def simulate_firing(self, rule: Rule, document: object) -> SimulationResult:
        intent = await self._planning.parse(document, key=rule.terms.key)
        return await self._planning.simulate(document, intent, rule_id=rule.id)

    async def prepare(
        self, document: object, *, problems: Sequence[Problem] = (), warnings: Sequence[str] = ()
    ) -> Report:
        """Simulate with a view to executing: if the idempotency key is bound, the answer is that run instead."""
        intent = await self._planning.parse(document, problems)
        if not intent.dry_run and (run_id := await self._planning.run_with_key(intent)):
            return await self.job_status(run_id)
        return await self._planning.simulate(document, intent, warnings=warnings)

    async def execute(self, document: object, **options: Any) -> Report:
        """`prepare` and, unless it is a dry run, `start`. It does not wait."""
        report = await self.prepare(document)
        assert isinstance(document, Mapping)
        if isinstance(report, ExecutionResult) or document.get("dry_run"):
            return report
        return await self.start(report.plan_id, **options)

    async def start(
        self,
        plan_id: str,
        *,
        again: bool = False,
        idempotency_key: str | None = None,
        approved: bool = False,
        caps: Mapping[Asset, int] | None = None,
        repeats_seen: str | None = None,
    ) -> Report:
        """Queue the plan's one run, or report it if there is one. A plan that may not run is returned with the reason.

        `approved` is for a person's act alone. `caps` limits what the run may put at stake, beside the policy.
        `repeats_seen` is the `repeats_digest` of the plan as that person saw it.
        """
        runtime, store = self._runtime, self._runtime.store
        stored = await store.plans.get(plan_id)
        if await store.runs.get(plan_id):
            return await self.status(plan_id)
        self._require_writable()
        again = again or stored.plan.intent.again
        key = check_key(idempotency_key) if idempotency_key is not None else stored.plan.intent.idempotency_key
        digest = await asyncio.to_thread(steps_hash, stored.plan.intent.sender, stored.plan.intent.steps)
        plan = await with_repeats(store, stored.plan, digest, again=again, has_key=key is not None)
        unseen = unseen_repeat(stored.plan, plan, repeats_seen) if approved else None
        stored, amounts = replace(stored, plan=plan), at_stake(plan)
        obstacle = await self._obstacle(stored) or over_caps(plan, amounts, caps)

        def judge(spent_today: Mapping[Asset, int]) -> Failure | None:
            if obstacle:
                return obstacle
            verdict = runtime.policy.judge(plan, spent_today, hazards=plan.hazards)
            held = stored.reason if stored.status == "needs_approval" and not approved else None
            return verdict.blocks(approved=approved) or held or unseen

        # A plan that cannot run is checked for duplicates too: its twin may be what has spent the funds.
        try:
            answer = await self._admit(Application(plan, digest, key, again, approved, amounts, caps), judge)
        except DatabaseUnavailable as error:  # The commit may have gone through.
            raise _lost_track(plan.id, "may have been queued", error) from error
        if isinstance(answer, Failure):
            return await self._held_back(stored, answer)
        self._started.add(answer)
        if runtime.host:
            runtime.host.wake()
        with _admitted(answer):
            return await (self.status(answer, check=False) if answer == plan.id else self.job_status(answer))

    async def _admit(self, application: Application, judge: Judge) -> str | Failure:
        """A table's rows are compared with earlier ones outside the transaction, which then checks that none is new."""
        store, plan = self._runtime.store, application.plan
        if not any(step.row for step in plan.intent.steps):
            return await store.admission.admit(application, judge)
        while True:
            count = await store.admission.table_count(plan.chain_id, str(plan.intent.sender))
            repeated = await refuse_new_repeats(store, plan, again=application.again)
            with suppress(NewerTable):
                verdict = partial(_first_objection, repeated, judge)
                return await store.admission.admit(replace(application, tables_checked=count), verdict)

    async def _obstacle(self, stored: StoredPlan) -> Failure | None:
        runtime, plan = self._runtime, stored.plan
        if stored.status == "simulation_failed" or (stored.reason and stored.reason.error == "POLICY_DENIED"):
            return stored.reason
        if now_ms() >= stored.expires_ms:
            raise _expired(plan.id)
        if plan.chain_id != await runtime.chain_id(fresh=True):
            raise Refused(
                f"{plan.id} was made on {plan.network}, and this node is on another chain.",
                code="PLAN_EXPIRED",
                remedy="Nothing was spent. Simulate it again here.",
            )
        runtime.wallets.refuse_public_key(runtime.wallets.of(plan.intent), plan.chain_id)
        await self._require_engine(plan)
        return plan.failure

    async def _require_engine(self, plan: Plan) -> None:
        runtime, intent = self._runtime, plan.intent
        if runtime.host and intent.key_id in runtime.host.wallets:
            await runtime.parts.wallet(intent.key_id).unlock()
            await runtime.host.launch()
        elif not await self._has_worker(plan):
            await runtime.parts.wallet(intent.key_id).unlock()
            message = f"No engine with the key of {intent.sender} is running."
            raise ConfigError(message, remedy="Start `tronplan worker`.")

    async def _has_worker(self, plan: Plan, *, lasting: bool = False) -> bool:
        workers = await self._runtime.store.workers.alive()
        return any(plan.intent.key_id in worker.wallets and worker.lasting >= lasting for worker in workers)

    async def _is_claimed(self, run: Run) -> bool:
        return run.worker in {worker.id for worker in await self._runtime.store.workers.alive()}

    async def _held_back(self, stored: StoredPlan, reason: Failure) -> SimulationResult:
        status: PlanStatus = "simulation_failed" if reason == stored.plan.failure else "refused"
        if reason.error == "APPROVAL_REQUIRED":
            status = "needs_approval"
            stored = replace(stored, expires_ms=stored.created_ms + APPROVAL_LIFE_MS)
            await self._runtime.store.plans.hold_for_approval(stored.plan.id, reason, stored.expires_ms)
        return await asyncio.to_thread(simulation_result, stored.plan, status, reason, stored.expires_ms)

    async def approve(self, plan_id: str, repeats_seen: str | None = None) -> Report:
        """A person's act, at a terminal or on the web page. No tool may reach this."""
        return await self.start(plan_id, approved=True, repeats_seen=repeats_seen)

    async def status(self, plan_id: str, *, check: bool = True) -> Report:
        """With `check`, whatever is not final yet is first looked up on the chain again."""
        runtime = self._runtime
        stored, run = await runtime.store.plans.get(plan_id), await runtime.store.runs.get(plan_id)
        if run is None:
            return await self._unrun(stored)
        if check and not run.settled:
            run = await self._reconciled(stored.plan, run)
        return await self._report(stored.plan, run)

    async def job_status(self, run_id: str) -> Report:
        """That of its latest resume, which is what its idempotency key stands for."""
        return await self.status((await self._latest(run_id)).id)

    async def _latest(self, run_id: str) -> Run:
        while (run := await self._runtime.store.runs.get(run_id)) and run.resumed_by:
            run_id = run.resumed_by
        assert run is not None
        return run

    async def _unrun(self, stored: StoredPlan) -> SimulationResult:
        plan, status, reason = stored.plan, stored.status, stored.reason
        if status in ("ready_to_execute", "needs_approval") and now_ms() >= stored.expires_ms:
            status, reason = "refused", Failure(**_fields(_expired(plan.id)))
        elif status in ("ready_to_execute", "needs_approval"):
            digest = await asyncio.to_thread(steps_hash, plan.intent.sender, plan.intent.steps)
            plan = await with_repeats(self._runtime.store, plan, digest)
            verdict = self._runtime.policy.judge(plan, {}, hazards=plan.hazards)
            if plan.hazards != stored.plan.hazards and verdict.status == "needs_approval":
                status, reason = verdict.status, verdict.reason
        return await asyncio.to_thread(simulation_result, plan, status, reason, stored.expires_ms)

    async def _reconciled(self, plan: Plan, run: Run) -> Run:
        runtime = self._runtime
        if run.phase != "ended" and await self._is_claimed(run):
            return run  # Its own worker is at it.
        driver = Driver(runtime.parts, plan, may_send=not runtime.read_only)
        try:
            async with asyncio.timeout(RECONCILE_SECONDS):
                if not run.attempts or plan.chain_id == await runtime.chain_id():
                    await driver.reconcile()
        except (NodeUnavailable, TimeoutError):  # What is stored is still the truth as far as it is known.
            await driver.doubt()
        return (await driver.load()).run

    async def _report(self, plan: Plan, run: Run) -> ExecutionResult:
        network = self._runtime.config.settings.networks.get(plan.network)
        report = await asyncio.to_thread(execution_result, Progress(plan, run), network.explorer if network else None)
        return as_part_of_job(report, await self._latest(run.resumed_by) if run.resumed_by else None)

    async def wait(
        self, report: Report, *, timeout: float | None = None, on_progress: OnProgress | None = None
    ) -> Report:
        """Until the run has ended, `timeout` seconds have passed, or it has long been unable to tell or to move."""
        if not isinstance(report, ExecutionResult):
            return report
        self._waiter_count += 1
        try:
            with _admitted(report.plan_id):
                return await self._wait(report.plan_id, timeout, on_progress)
        finally:
            self._waiter_count -= 1

    async def _wait(self, plan_id: str, timeout: float | None, on_progress: OnProgress | None) -> Report:
        store, began = self._runtime.store, time.monotonic()
        plan = (await store.plans.get(plan_id)).plan
        run, shown, stalled_since, checked_at = None, None, None, began
        while True:
            run = await store.runs.get(plan.id, run)
            assert run is not None
            now = time.monotonic()
            if now - checked_at > 1:
                host = self._runtime.host
                checked_at, is_own = now, host is not None and plan.intent.key_id in host.wallets
                run = run if is_own else await self._reconciled(plan, run)
                is_stalled = run.status == "outcome_unknown" or run.trouble or not await self._can_move(plan, run)
                stalled_since = (stalled_since or now) if is_stalled else None
            # Long enough for a lost transaction to expire, and for solidified blocks to prove it.
            gives_up = stalled_since and now - stalled_since > 3 * self._runtime.parts.expiry_ms / 1000
            is_over = run.phase == "ended" and run.status != "outcome_unknown"
            seconds_left = math.inf if timeout is None else began + timeout - now
            if is_over or gives_up or seconds_left <= 0:
                return await self._report(plan, run)
            if on_progress and shown != run.revision:
                shown = run.revision
                await on_progress(await self._report(plan, run))
            # The more who wait, the less often each looks, so that together they leave the database to the engine.
            pause_seconds = POLL_SECONDS * max(1, self._waiter_count / 2) + len(plan.intent.steps) / 2_000
            await asyncio.sleep(min(seconds_left, pause_seconds))

    async def _can_move(self, plan: Plan, run: Run) -> bool:
        """However long its turn takes to come."""
        host = self._runtime.host
        if not (host and plan.intent.key_id in host.wallets) and not await self._has_worker(plan):
            return False
        with suppress(NodeUnavailable):
            return now_ms() - run.touched_ms < UNTOUCHED_MS or plan.chain_id == await self._runtime.chain_id()
        return False

    async def prepare_resume(
        self,
        plan_id: str,
        *,
        skip: Collection[int] = (),
        changes: Mapping[int, Mapping[str, Any]] | None = None,
        max_cost_trx: float | str | None = None,
        finality_seconds: float = FINALITY_SECONDS,
    ) -> Report:
        """Plan the rest of a stopped run. If it has been resumed already, the answer is that run instead."""
        store = self._runtime.store
        plan, run = (await store.plans.get(plan_id)).plan, await store.runs.get(plan_id)
        if run is None or run.withdrawn:  # A withdrawn plan passed no check for duplicates, and its twin may have run.
            raise InputError(f"{plan_id} has not been executed, so there is nothing to resume.")
        if run.resumed_by and (skip or changes):
            message = f"{plan_id} has been resumed already, as {run.resumed_by}; resume that one to change more."
            raise Refused(message, code="DUPLICATE_INTENT", plan_id=run.resumed_by)
        if run.resumed_by or run.status == "all_steps_completed":
            return await self.status(run.resumed_by or plan_id)
        if plan.chain_id != await self._runtime.chain_id(fresh=True):
            raise Refused(f"{plan_id} ran on {plan.network}, and this node is on another chain.", code="PLAN_EXPIRED")
        run = await self._settled(plan, run, finality_seconds)
        if run.status == "all_steps_completed":
            return await self._report(plan, run)
        progress = Progress(plan, run)
        document, numbers = continuation(progress, await store.plans.document(plan_id), skip, changes or {})
        if max_cost_trx is not None:
            document["max_cost_trx"] = max_cost_trx
        intent = await self._planning.parse(document, key=plan.intent.key)
        has_skipped = plan.has_skipped or bool(set(skip) - progress.completed)
        return await self._planning.simulate(
            document, intent, resumes=plan_id, resumed_steps=numbers, has_skipped=has_skipped
        )

    async def _settled(self, plan: Plan, run: Run, seconds: float) -> Run:
        """A fork could still turn a failure into a payment, or undo one, so a resume waits for finality."""
        until = time.monotonic() + seconds
        while not run.settled:
            run = await self._reconciled(plan, await self._runtime.store.runs.get(plan.id, run) or run)
            is_going = (
                run.phase != "ended" and not (run.stop or run.cancelled) and now_ms() - run.touched_ms < STALE_AFTER_MS
            )
            if not run.settled and (is_going or run.status == "outcome_unknown" or time.monotonic() > until):
                raise NotSettled(run)
            await asyncio.sleep(0 if run.settled else 4 * self._runtime.parts.poll_seconds)
        return run

    async def cancel(self, plan_id: str) -> Report:
        """Stops between steps. What was sent is still followed to its end. A plan that has not started is withdrawn."""
        self._require_writable()
        runtime = self._runtime
        await runtime.store.admission.cancel_unrun((await runtime.store.plans.get(plan_id)).plan)
        await runtime.store.runs.cancel(plan_id)
        if runtime.host:
            runtime.host.wake()
        return await self.status(plan_id)

    async def summaries(self, status: str | None = None, limit: int = 20, offset: int = 0) -> PlanList:
        runtime = self._runtime
        plans = await runtime.store.plans.summaries(runtime.network_name, status, limit, offset)
        return PlanList(network=runtime.network_name, note=runtime.network.note, plans=plans)

    async def unended(self) -> Sequence[str]:
        """The runs that this process could carry on."""
        host = self._runtime.host
        if host is None or not await self._runtime.store.workers.claimable(host.wallets):
            return []
        return await self._runtime.store.workers.unended(await self._runtime.chain_id(), host.wallets)

    async def drain(self) -> None:
        """Before closing: see the runs that were started here to their end, unless a lasting worker will."""
        store = self._runtime.store
        for plan_id in list(self._started) if self._runtime.host else ():
            run = await store.runs.get(plan_id)
            if (
                run
                and run.phase != "ended"
                and not await self._has_worker((await store.plans.get(plan_id)).plan, lasting=True)
            ):
                await self.wait(await self.status(plan_id, check=False))

    def _require_writable(self) -> None:
        if self._runtime.read_only:
            raise Refused("This process is read-only.", code="UNAUTHORIZED")


class NotSettled(Refused):
    retryable = True

    def __init__(self, run: Run) -> None:
        is_unknown = run.status == "outcome_unknown"
        state = "has not stopped" if run.phase != "ended" else "has transactions that are not solidified yet"
        super().__init__(
            f"{run.id} {'sent a transaction whose fate is not proved yet' if is_unknown else state}.",
            code="OUTCOME_UNKNOWN" if is_unknown else "RUN_NOT_SETTLED",
            remedy="Do not send its steps in another plan. Check its status in a minute, and resume it then.",
            plan_id=run.id,
        )


@contextmanager
def _admitted(run_id: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise _lost_track(run_id, "is queued and runs", error) from error


def _lost_track(run_id: str, state: str, cause: Error) -> Error:
    """It must not read as a failure that is safe to retry."""
    return Error(
        f"{run_id} {state}, but could not be followed: {cause.message}",
        code="OUTCOME_UNKNOWN",
        remedy=f"Do not send its steps again. Ask for the status of {run_id}.",
        plan_id=run_id,
    )


def _first_objection(known: Failure | None, judge: Judge, spent_today: Mapping[Asset, int]) -> Failure | None:
    return known or judge(spent_today)


def _expired(plan_id: str) -> Refused:
    return Refused(f"{plan_id} has expired.", code="PLAN_EXPIRED", remedy="Nothing was spent. Simulate it again.")


def _fields(error: Refused) -> dict[str, Any]:
    return {"error": error.error, "message": error.message, "remedy": error.remedy}
