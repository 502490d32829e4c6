"""Templates, and the headers that every response carries."""

import inspect
from typing import Any

import jinja2
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tronplan.model.clock import moment
from tronplan.runtime.runtime import Runtime
from tronplan.web import advice, wording
from tronplan.web.address_book import AddressBook
from tronplan.web.login import Login

HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",  # With no-referrer, browsers send our own forms with `Origin: null`.
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Renderer:
    def __init__(self, runtime: Runtime, login: Login) -> None:
        self._login = login
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("tronplan.web"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        for module in (wording, advice):
            self._templates.filters |= dict(inspect.getmembers(module, inspect.isfunction))
        self._templates.filters["number"] = "{:,}".format
        self._templates.filters["moment"] = moment
        self._templates.globals |= {
            "address_book": AddressBook(runtime.names),
            "network": runtime.network_name,
            "network_note": runtime.network.note,
            "read_only": runtime.read_only,
        }

    def __call__(self, request: Request, template: str, status_code: int = 200, **context: Any) -> HTMLResponse:
        text = self._templates.get_template(template).render(session=self._login.session_of(request), **context)
        return HTMLResponse(text, status_code)

    def problem(
        self,
        request: Request,
        status_code: int,
        title: str,
        cause: str = "",
        remedy: str | None = None,
        plan_id: str | None = None,
    ) -> HTMLResponse:
        return self(request, "problem.html", status_code, title=title, cause=cause, remedy=remedy, plan_id=plan_id)


class ProtectiveHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await self._app(scope, receive, send_with_headers)
