"""The operator's page, as an application for `tronplan serve` to mount at the root."""

from functools import partial
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tronplan.errors import Error, InputError
from tronplan.operations.attention import dismiss_channel_trouble, dismiss_runs, resend_notices
from tronplan.operations.automation import (
    approve_rule,
    cancel_standing_order,
    dismiss_rule_trouble,
    pause_standing_order,
)
from tronplan.operations.seen import ChangedMeanwhile
from tronplan.operations.service import Service
from tronplan.tron.portable import MAX_FILE_BYTES
from tronplan.web import history
from tronplan.web.gate import Endpoint, Gate
from tronplan.web.login import Login
from tronplan.web.pages import Pages
from tronplan.web.plan_pages import PlanPages
from tronplan.web.rendering import HEADERS, ProtectiveHeaders, Renderer
from tronplan.web.signing import MAX_FILES, Signing

MAX_FORM_BYTES = 32 * 1024

_STATUS_CODES = {"NOT_FOUND": 404, "UNAUTHORIZED": 403, "NODE_UNAVAILABLE": 503, "DATABASE_UNAVAILABLE": 503}


def build_app(service: Service) -> Starlette:
    """Raises ConfigError if the password is one that cannot protect the page."""
    login = Login(service.runtime.config)
    render = Renderer(service.runtime, login)
    gate, pages, plan_pages = Gate(login, render), Pages(service, render), PlanPages(service, render)
    signing = Signing(service, render)
    views: dict[str, Endpoint] = {
        "/": pages.home,
        "/runs": plan_pages.runs,
        "/plans/{id}": plan_pages.plan,
        "/plans/{id}/resume": plan_pages.resume_form,
        "/plans/{id}/report.csv": plan_pages.report,
        "/history": partial(history.page, service, render),
        "/history.csv": partial(history.download, service),
        "/rules": pages.rules,
        "/rules/{id}": pages.rule,
        "/wallet": pages.wallet,
        "/savings": pages.savings,
    }
    actions: dict[str, Endpoint] = {
        "/plans/{id}/approve": plan_pages.approve,
        "/plans/{id}/cancel": plan_pages.cancel,
        "/plans/{id}/resume": plan_pages.resume,
        "/plans/{id}/export": signing.export,
        "/rules/{id}/approve": partial(pages.change_rule, approve_rule),
        "/rules/{id}/pause": partial(pages.change_rule, pause_standing_order),
        "/rules/{id}/resume": partial(pages.change_rule, pause_standing_order, paused=False),
        "/rules/{id}/cancel": partial(pages.change_rule, cancel_standing_order),
        "/rules/{id}/dismiss": partial(pages.change_rule, dismiss_rule_trouble),
        "/runs/dismiss": partial(pages.attend, dismiss_runs),
        "/channels/resend": partial(pages.attend, resend_notices),
        "/channels/dismiss": partial(pages.attend, dismiss_channel_trouble),
        "/logout": gate.sign_out,
    }

    async def explain(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            response = render.problem(request, error.status_code, HTTPStatus(error.status_code).phrase)
            response.headers.update(error.headers or {})
            return response
        if not isinstance(error, Error):
            cause = "The server's log has the cause."
            response = render.problem(request, 500, "Something went wrong", cause, Error.default_remedy)
            response.headers.update(HEADERS)  # This response is made outside all middleware.
            return response
        if isinstance(error, ChangedMeanwhile):
            return render(request, "changed.html", 409, news=error.message, path=request.url.path.rpartition("/")[0])
        status_code = _STATUS_CODES.get(error.error, 400 if isinstance(error, InputError) else 409)
        title = "That did not go through" if request.method == "POST" else "This cannot be shown"
        return render.problem(request, status_code, title, error.message, error.remedy, plan_id=error.plan_id)

    upload = gate.guard(signing.bring, max_files=MAX_FILES)
    app = Starlette(
        routes=[
            *(Route(path, gate.guard(view)) for path, view in views.items()),
            *(Route(path, gate.guard(action), methods=["POST"]) for path, action in actions.items()),
            Route("/plans/{id}/import", upload, methods=["POST"], max_body_size=MAX_FILE_BYTES + MAX_FORM_BYTES),
            Route("/login", gate.sign_in, methods=["GET", "POST"]),
            Mount("/static", StaticFiles(packages=[("tronplan.web", "static")])),
        ],
        middleware=[Middleware(ProtectiveHeaders)],
        exception_handlers={HTTPException: explain, Error: explain, Exception: explain},
        max_body_size=MAX_FORM_BYTES,
    )
    app.router.redirect_slashes = False  # Its redirects are built from the Host header.
    return app
