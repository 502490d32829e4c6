"""What each page shows, and what each button asks of the library."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar, get_args

from starlette.requests import Request
from starlette.responses import Response

from tronplan.errors import InputError
from tronplan.model.results import ExecutionResult, RunStatus, SimulationResult
from tronplan.model.rule_results import RuleResult
from tronplan.operations import attention, automation, overview, plans, prices
from tronplan.operations.operation import PERSON, Operation
from tronplan.operations.overview import STOPPED, UNENDED
from tronplan.operations.service import Service
from tronplan.plans.duplicates import repeats_digest
from tronplan.web import charts
from tronplan.web.gate import redirect
from tronplan.web.paging import PAGE_SIZE, Page
from tronplan.web.rendering import Renderer

T = TypeVar("T")

OVERVIEW_PAGE_SIZE = 10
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

    async def _ask(self, operation: Operation[T], page: Page | None = None, **arguments: Any) -> T:
        paging = {"limit": page.size, "offset": page.offset} if page else {}
        return await operation(self._service, paging | arguments, PERSON)

    async def _act(self, operation: Operation[T], request: Request, **arguments: Any) -> T:
        """What a button does. Its address carries the state in which the operator saw the record."""
        return await operation(self._service, arguments, PERSON, seen=request.query_params.get("state"))

    async def home(self, request: Request) -> Response:
        names = ("stopped", "troubled", "plans", "orders")
        pages = {name: replace(Page.asked(request, name), size=OVERVIEW_PAGE_SIZE) for name in names}
        offsets = {f"{name}_offset": page.offset for name, page in pages.items()}
        found = await self._ask(attention.get_overview, None, limit=OVERVIEW_PAGE_SIZE, **offsets)
        return self._render(request, "home.html", overview=found, pages=pages)

    async def attend(self, operation: Operation[None], request: Request) -> Response:
        """A button of the overview. Its address has the arguments."""
        await operation(self._service, dict(request.query_params), PERSON)
        return redirect("/")

    async def runs(self, request: Request) -> Response:
        page, shown = Page.asked(request, "runs"), request.query_params.get("show", "all")
        if shown not in RUN_FILTERS:
            raise InputError(f"There is no list {shown[:20]!r}.", remedy=f"There are {', '.join(RUN_FILTERS)}.")
        runs = await self._ask(overview.list_runs, page, run_statuses=RUN_FILTERS[shown])
        return self._render(request, "runs.html", runs=runs, page=page, shown=shown, filters=RUN_FILTERS)

    async def plan(self, request: Request) -> Response:
        plan_id = request.path_params["id"]
        review = await self._ask(overview.review_plan, plan_id=plan_id)
        report = await self._ask(plans.get_intent, plan_id=plan_id)
        if isinstance(report, ExecutionResult):
            steps = report.execution.steps
            # Unless a page is asked for, the one where the run now stands.
            standing = next((step.step for step in steps if step.status != "completed"), 1)
            page = Page.asked(request, "steps", (standing - 1) // PAGE_SIZE + 1)
            return self._render(request, "run.html", report=report, review=review, step_page=page)
        return self._render(
            request,
            "plan.html",
            report=report,
            review=review,
            repeats_seen=repeats_digest(report.simulation.hazards),
            step_page=Page.asked(request, "steps"),
            recipient_page=Page.asked(request, "recipients"),
        )

    async def approve_plan(self, request: Request) -> Response:
        plan_id, seen = request.path_params["id"], request.query_params.get("seen")
        report = await self._act(plans.approve_plan, request, plan_id=plan_id, repeats_seen=seen)
        if isinstance(report, SimulationResult):
            lines = filter(None, (report.message, report.remedy))
            return self._render.problem(request, 409, "The plan did not start", *lines, plan_id=report.plan_id)
        return redirect(f"/plans/{report.plan_id}")

    async def cancel_plan(self, request: Request) -> Response:
        report = await self._act(plans.cancel_intent, request, plan_id=request.path_params["id"])
        return redirect(f"/plans/{report.plan_id}")

    async def rules(self, request: Request) -> Response:
        order_page, monitor_page = Page.asked(request, "orders"), Page.asked(request, "monitors")
        orders = await self._ask(automation.list_standing_orders, order_page)
        monitors = await self._ask(automation.list_monitors, monitor_page)
        return self._render(
            request, "rules.html", orders=orders, order_page=order_page, monitors=monitors, monitor_page=monitor_page
        )

    async def rule(self, request: Request) -> Response:
        page = Page.asked(request, "history")
        rule = await self._ask(
            automation.get_standing_order, page, order_id=request.path_params["id"], limit=page.size + 1
        )
        overview.require_own_network(self._service.runtime, rule.id, rule.network)
        return self._render(
            request,
            "rule.html",
            rule=rule,
            definition=json.dumps(rule.definition, indent=2),
            details={step.step: step for step in rule.step_details},
            step_page=Page.asked(request, "steps"),
            recipient_page=Page.asked(request, "recipients"),
            history_page=page,
        )

    async def change_rule(self, operation: Operation[RuleResult], request: Request, **arguments: Any) -> Response:
        rule = await self._act(operation, request, order_id=request.path_params["id"], **arguments)
        return redirect(f"/rules/{rule.id}")

    async def savings(self, request: Request) -> Response:
        current = await self._ask(prices.get_prices, network=self._service.runtime.network_name)
        savings = await self._ask(overview.get_savings, days=SAVINGS_DAYS)
        history = await self._ask(prices.get_price_history, days=PRICE_DAYS)
        return self._render(
            request,
            "savings.html",
            savings=savings,
            savings_chart=charts.savings_chart(savings.saved_sun_by_day),
            prices=current,
            price_chart=charts.price_chart(history.points, current.burn_price_sun, datetime.now(UTC)),
        )
