"""What each page shows, and what each button asks of the library."""

import json
from datetime import UTC, datetime
from typing import get_args

from starlette.requests import Request
from starlette.responses import Response

from tronplan.errors import InputError
from tronplan.model.results import ExecutionResult, RunStatus, SimulationResult
from tronplan.operations.overview import STOPPED, UNENDED, Overview
from tronplan.operations.prices import current_prices, price_history
from tronplan.operations.service import Service
from tronplan.plans.duplicates import repeats_digest
from tronplan.web import charts
from tronplan.web.gate import redirect
from tronplan.web.paging import PAGE_SIZE, Page
from tronplan.web.rendering import Renderer

RECENT_RUNS = 8
SAVINGS_DAYS = 30
PRICE_DAYS = 7
RUN_FILTERS: dict[str, tuple[RunStatus, ...]] = {
    "all": get_args(RunStatus),
    "in_progress": UNENDED,
    "completed": ("all_steps_completed",),
    "stopped": STOPPED,
}


class Pages:
    def __init__(self, service: Service, render: Renderer) -> None:
        self._service, self._render = service, render
        self._overview = Overview(service.runtime)

    async def home(self, request: Request) -> Response:
        plan_page, order_page = Page.asked(request, "plans"), Page.asked(request, "orders")
        plans = await self._overview.waiting(plan_page.size, plan_page.offset)
        orders = await self._service.rules.standing_orders("needs_approval", order_page.size, order_page.offset)
        return self._render(
            request,
            "home.html",
            plans=plans,
            plan_page=plan_page.of(plans.total),
            orders=orders,
            order_page=order_page.of(orders.total),
            unended=await self._overview.runs(UNENDED, RECENT_RUNS),
            recent=await self._overview.runs(("all_steps_completed", *STOPPED), RECENT_RUNS),
        )

    async def runs(self, request: Request) -> Response:
        page, shown = Page.asked(request, "runs"), request.query_params.get("show", "all")
        if shown not in RUN_FILTERS:
            raise InputError(f"There is no list {shown[:20]!r}.", remedy=f"There are {', '.join(RUN_FILTERS)}.")
        runs = await self._overview.runs(RUN_FILTERS[shown], page.size, page.offset)
        return self._render(request, "runs.html", runs=runs, page=page.of(runs.total), shown=shown, filters=RUN_FILTERS)

    async def plan(self, request: Request) -> Response:
        plan_id = request.path_params["id"]
        review, report = await self._overview.review(plan_id), await self._service.plans.status(plan_id)
        if isinstance(report, ExecutionResult):
            steps = report.execution.steps
            # Unless a page is asked for, the one where the run now stands.
            standing = next((step.step for step in steps if step.status != "completed"), 1)
            page = Page.asked(request, "steps", (standing - 1) // PAGE_SIZE + 1).of(len(steps))
            return self._render(request, "run.html", report=report, review=review, step_page=page)
        return self._render(
            request,
            "plan.html",
            report=report,
            review=review,
            repeats_seen=repeats_digest(report.simulation.hazards),
            step_page=Page.asked(request, "steps").of(len(report.simulation.steps)),
            recipient_page=Page.asked(request, "recipients").of(len(review.recipients)),
        )

    async def approve_plan(self, request: Request) -> Response:
        report = await self._service.plans.approve(request.path_params["id"], request.query_params.get("seen"))
        if isinstance(report, SimulationResult):
            lines = filter(None, (report.message, report.remedy))
            return self._render.problem(request, 409, "The plan did not start", *lines, plan_id=report.plan_id)
        return redirect(f"/plans/{report.plan_id}")

    async def cancel_plan(self, request: Request) -> Response:
        return redirect(f"/plans/{(await self._service.plans.cancel(request.path_params['id'])).plan_id}")

    async def rules(self, request: Request) -> Response:
        order_page, monitor_page = Page.asked(request, "orders"), Page.asked(request, "monitors")
        orders = await self._service.rules.standing_orders(None, order_page.size, order_page.offset)
        monitors = await self._service.rules.monitors(None, monitor_page.size, monitor_page.offset)
        return self._render(
            request,
            "rules.html",
            orders=orders,
            order_page=order_page.of(orders.total),
            monitors=monitors,
            monitor_page=monitor_page.of(monitors.total),
        )

    async def rule(self, request: Request) -> Response:
        page = Page.asked(request, "history")
        rule = await self._service.rules.get(request.path_params["id"], page.size + 1, page.offset)
        self._overview.require_own_network(rule.id, rule.network)
        return self._render(
            request,
            "rule.html",
            rule=rule,
            definition=json.dumps(rule.definition, indent=2),
            step_page=Page.asked(request, "steps").of(len(rule.steps)),
            recipient_page=Page.asked(request, "recipients").of(len(rule.recipients)),
            history_page=page,
        )

    async def approve_rule(self, request: Request) -> Response:
        return redirect(f"/rules/{(await self._service.rules.approve(request.path_params['id'])).id}")

    async def pause_rule(self, request: Request) -> Response:
        return redirect(f"/rules/{(await self._service.rules.pause(request.path_params['id'])).id}")

    async def resume_rule(self, request: Request) -> Response:
        return redirect(f"/rules/{(await self._service.rules.pause(request.path_params['id'], False)).id}")

    async def cancel_rule(self, request: Request) -> Response:
        return redirect(f"/rules/{(await self._service.rules.cancel(request.path_params['id'])).id}")

    async def savings(self, request: Request) -> Response:
        runtime = self._service.runtime
        prices, savings = await current_prices(runtime), await self._overview.savings(SAVINGS_DAYS)
        history = await price_history(runtime, hours=PRICE_DAYS * 24)
        return self._render(
            request,
            "savings.html",
            savings=savings,
            savings_chart=charts.savings_chart(savings.saved_sun_by_day),
            prices=prices,
            price_chart=charts.price_chart(history.points, prices.burn_price_sun, datetime.now(UTC)),
        )
