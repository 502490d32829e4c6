"""The pages of plans and their runs: the review, the job, its resume and its report."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import Response

from tronplan.errors import InputError
from tronplan.model.results import ExecutionResult, RunStatus, SimulatedStep, SimulationResult
from tronplan.operations import attention, overview, plans
from tronplan.operations.overview import STOPPED, UNENDED
from tronplan.plans.duplicates import repeats_digest
from tronplan.plans.payouts import Payout
from tronplan.plans.spreadsheet import csv_text
from tronplan.web.asking import Asking
from tronplan.web.gate import redirect
from tronplan.web.history import BYTE_ORDER_MARK
from tronplan.web.job_view import JobView, Row
from tronplan.web.paging import Page
from tronplan.web.resume_form import Draft
from tronplan.web.search import Choice, Search, shown_list

CHANGES_PAGE_SIZE = 5  # They stand above the decision.
RUN_FILTERS: dict[str, tuple[RunStatus, ...]] = {
    "all": get_args(RunStatus),
    "in_progress": UNENDED,
    "completed": ("all_steps_completed",),
    "stopped": STOPPED,
}
ROW_FILTERS: dict[str, Callable[[Row], bool]] = {
    "all": lambda row: True,
    "unpaid": lambda row: row.standing != "paid",
    "failed": lambda row: row.step.status == "failed",
}
STEP_FILTERS: dict[str, Callable[[SimulatedStep], bool]] = {
    "all": lambda step: True,
    "failed": lambda step: not step.simulated_success,
}
REPORT_FILTERS = {"all": ("yes", "no", "unknown"), "unpaid": ("no",)}


class PlanPages(Asking):
    async def runs(self, request: Request) -> Response:
        page, (shown, statuses) = Page.asked(request, "runs"), shown_list(request, RUN_FILTERS)
        runs = await self._ask(overview.list_runs, page, run_statuses=statuses)
        return self._render(request, "runs.html", runs=runs, page=page, shown=shown, filters=RUN_FILTERS)

    async def plan(self, request: Request) -> Response:
        """Every run of a job has the same page. A plan that has not run has its own."""
        plan_id, search = request.path_params["id"], Search.asked(request)
        job = await self._job(plan_id)
        context: dict[str, Any] = {"search": search, "step_page": Page.asked(request, "steps")}
        if job and any(each.run.id == plan_id for each in job.runs):
            choice = Choice.asked(request, ROW_FILTERS, job.rows)
            rows = [row for row in choice.items if search.finds(row.step)]
            notices = await self._ask(attention.list_plan_notices, plan_id=job.latest.run.id)
            return self._render(request, "run.html", job=job, rows=rows, choice=choice, notices=notices, **context)
        review = await self._ask(overview.review_plan, plan_id=plan_id)
        report = await self._ask(plans.get_intent, plan_id=plan_id)
        context |= {"report": report, "review": review}
        if isinstance(report, ExecutionResult):
            if not review.is_withdrawn:  # It has started this very moment.
                return redirect(f"/plans/{plan_id}")
            steps = [step for step in report.execution.steps if search.finds(step)]
            return self._render(request, "withdrawn.html", steps=steps, **context)
        simulated = Choice.asked(request, STEP_FILTERS, report.simulation.steps)
        return self._render(
            request,
            "plan.html",
            job=job,
            choice=simulated,
            steps=[step for step in simulated.items if search.finds(step)],
            notices=await self._ask(attention.list_plan_notices, plan_id=plan_id),
            repeats_seen=repeats_digest(report.simulation.hazards),
            change_page=replace(Page.asked(request, "changes"), size=CHANGES_PAGE_SIZE),
            recipient_page=Page.asked(request, "recipients"),
            **context,
        )

    async def _job(self, plan_id: str) -> JobView | None:
        job = await self._ask(overview.get_job, plan_id=plan_id)
        return JobView(job) if job.runs and not job.runs[0].run.withdrawn else None

    async def approve(self, request: Request) -> Response:
        plan_id, seen = request.path_params["id"], request.query_params.get("seen")
        report = await self._act(plans.approve_plan, request, plan_id=plan_id, repeats_seen=seen)
        if isinstance(report, SimulationResult):
            title, message = "The plan did not start", report.message or ""
            return self._render.problem(request, 409, title, message, report.remedy, plan_id=report.plan_id)
        return redirect(f"/plans/{report.plan_id}")

    async def cancel(self, request: Request) -> Response:
        report = await self._act(plans.cancel_intent, request, plan_id=request.path_params["id"])
        return redirect(f"/plans/{report.plan_id}")

    async def resume_form(self, request: Request) -> Response:
        plan_id = request.path_params["id"]
        job = await self._job(plan_id)
        # A draft's step numbers are those of one run, so it is never carried over to a later one.
        if not (job and job.can_resume and job.latest.run.id == plan_id):
            return redirect(f"/plans/{plan_id}")
        return self._resume_form(request, job, Draft.read(request.query_params))

    async def resume(self, request: Request) -> Response:
        """Only plans the rest. It starts from its review, as any plan does."""
        plan_id, draft = request.path_params["id"], Draft.read(await request.form())
        if not (job := await self._job(plan_id)):
            return redirect(f"/plans/{plan_id}")
        try:
            report = await self._act(plans.resume_intent, request, plan_id=plan_id, **draft.arguments(job.unfinished))
        except InputError as error:
            return self._resume_form(request, job, draft, error)
        if isinstance(report, SimulationResult) and report.status in ("simulation_failed", "refused"):
            return self._resume_form(request, job, draft, report)
        return redirect(f"/plans/{report.plan_id}")

    def _resume_form(
        self, request: Request, job: JobView, draft: Draft, refusal: InputError | SimulationResult | None = None
    ) -> Response:
        search, complaints = Search.asked(request), _complaints(refusal)
        rows = [row for row in job.unfinished if search.finds(row.step)]
        if refusal:
            rows.sort(key=lambda row: row.step.step not in complaints)
        page = Page.asked(request, "steps")
        context = {"job": job, "draft": draft, "rows": rows, "search": search, "step_page": page}
        status_code = 400 if refusal else 200
        return self._render(request, "resume.html", status_code, refusal=refusal, complaints=complaints, **context)

    async def report(self, request: Request) -> Response:
        plan_id, (shown, wanted) = request.path_params["id"], shown_list(request, REPORT_FILTERS)
        result = await self._ask(plans.get_payouts, plan_id=plan_id)
        overview.require_own_network(self._service.runtime, plan_id, result.network)
        rows = (row.as_json().values() for row in result.rows if row.paid in wanted)
        headers = {"content-disposition": f'attachment; filename="{result.plan_id}-{shown}.csv"'}
        return Response(
            BYTE_ORDER_MARK + csv_text([Payout.model_fields, *rows]), headers=headers, media_type="text/csv"
        )


def _complaints(refusal: InputError | SimulationResult | None) -> dict[int | None, list[str]]:
    """By step of the stopped run. Those about no one step are under None."""
    found: list[tuple[int | None, str]] = []
    if isinstance(refusal, InputError):
        names = {"to": "Recipient", "amount_out": "Amount", "max_cost_trx": "Cap on fees"}
        for problem in refusal.problems:
            name = names.get(problem.field or "", problem.field)
            found.append((problem.step, f"{name}: {problem.message}" if name else problem.message))
    elif refusal:
        failed = [step for step in refusal.simulation.steps if step.step == refusal.simulation.failed_step]
        found = [(step.resumed_step, step.message) for step in failed if step.message]
    complaints: dict[int | None, list[str]] = {}
    for number, message in found or ([(None, refusal.message or "")] if refusal else []):
        complaints.setdefault(number, []).append(message)
    return complaints
