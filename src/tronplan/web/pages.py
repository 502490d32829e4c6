"""What each page shows, and what each button asks of the library."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from tronplan.model.rule_results import RuleResult
from tronplan.operations import attention, automation, holdings, overview, prices
from tronplan.operations.operation import PERSON, Operation
from tronplan.web import charts
from tronplan.web.asking import Asking
from tronplan.web.gate import redirect
from tronplan.web.paging import Page

OVERVIEW_PAGE_SIZE = 10
SAVINGS_DAYS = 30
PRICE_DAYS = 7


class Pages(Asking):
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

    async def wallet(self, request: Request) -> Response:
        wallets, asked = self._service.runtime.wallets, request.query_params.get("address", "").strip()
        held = await self._ask(holdings.get_portfolio, address=asked or None) if asked or wallets.default else None
        return self._render(request, "wallet.html", held=held, asked=asked, wallet_names=list(wallets.by_name))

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
