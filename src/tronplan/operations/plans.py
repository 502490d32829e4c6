"""All that can be done with a plan. The library, the commands, the tools and the web page all come here."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from tronplan.errors import Problem
from tronplan.model.results import ExecutionResult, PlanList, SimulationResult
from tronplan.plans import creation, resume
from tronplan.plans.admission import admit
from tronplan.plans.duplicates import run_with_key
from tronplan.plans.status import Report, after_admission, job_status, status
from tronplan.plans.waiting import wait
from tronplan.runtime.runtime import Runtime
from tronplan.worker.worker import Worker


class Plans:
    def __init__(self, runtime: Runtime, worker: Worker) -> None:
        self._runtime, self._worker = runtime, worker
        self._started: set[str] = set()
        self.status, self.wait = partial(status, runtime), partial(wait, runtime)
        self.prepare_resume = partial(resume.prepare, runtime)

    async def simulate(
        self, document: object, *, trace: bool = False, problems: Sequence[Problem] = (), warnings: Sequence[str] = ()
    ) -> SimulationResult:
        """Never executes, whatever the intent says. `problems` and `warnings` are those of the table it came from."""
        intent = await creation.parse(self._runtime, document, problems)
        return await creation.simulate(self._runtime, document, intent, trace=trace, warnings=warnings)

    async def prepare(
        self, document: object, *, problems: Sequence[Problem] = (), warnings: Sequence[str] = ()
    ) -> Report:
        """Simulate with a view to executing: if the idempotency key is bound, the answer is that run instead."""
        intent = await creation.parse(self._runtime, document, problems)
        if run_id := await run_with_key(self._runtime, intent):
            return await job_status(self._runtime, run_id)
        return await creation.simulate(self._runtime, document, intent, warnings=warnings)

    async def execute(self, document: object, **options: Any) -> Report:
        """`prepare` and, unless it is a dry run, `start`. It does not wait."""
        report = await self.prepare(document)
        assert isinstance(document, Mapping)
        if isinstance(report, ExecutionResult) or document.get("dry_run"):
            return report
        return await self.start(report.plan_id, **options)

    async def start(self, plan_id: str, **options: Any) -> Report:
        """Queue the plan's one run, or report it if there is one. `options` are those of `admit`."""
        runtime = self._runtime
        stored = await runtime.store.plans.get(plan_id)
        if await runtime.store.runs.get(plan_id):
            return await status(runtime, plan_id)
        if stored.plan.intent.key_id in runtime.key_ids and not stored.plan.failure:
            await self._worker.listen()  # If DBOS cannot start, nothing must be left queued.
        if not isinstance(run_id := await admit(runtime, stored, **options), str):
            return run_id
        self._started.add(run_id)
        self._worker.enqueue(run_id)
        with after_admission(run_id):
            return await (status(runtime, run_id, check=False) if run_id == plan_id else job_status(runtime, run_id))

    async def approve(self, plan_id: str, repeats_seen: str | None = None) -> Report:
        """A person's act, at a terminal or on the web page. No tool may reach this."""
        return await self.start(plan_id, approved=True, repeats_seen=repeats_seen)

    async def cancel(self, plan_id: str) -> Report:
        """Stops between steps. What was sent is still followed to its end. A plan that has not started is withdrawn."""
        runtime = self._runtime
        runtime.require_writable()
        await runtime.store.admission.cancel_unrun((await runtime.store.plans.get(plan_id)).plan)
        await runtime.store.runs.cancel(plan_id)
        return await status(runtime, plan_id)

    async def summaries(self, status: str | None = None, limit: int = 20, offset: int = 0) -> PlanList:
        runtime = self._runtime
        plans = await runtime.store.plans.summaries(runtime.network_name, status, limit, offset)
        return PlanList(network=runtime.network_name, note=runtime.network.note, plans=plans)

    async def drain(self) -> None:
        """Before closing: see the runs that were started here to their end, unless a lasting worker will."""
        runtime = self._runtime
        for plan_id in list(self._started) if runtime.key_ids else ():
            run = await runtime.store.runs.get(plan_id)
            if run and run.phase != "ended" and not await runtime.store.workers.holding(run.key_ids, lasting=True):
                await wait(runtime, await status(runtime, plan_id, check=False))
