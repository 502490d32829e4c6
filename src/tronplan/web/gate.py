"""Signing in and out, and the guard that every other page stands behind."""

import re
from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from tronplan.operations.tokenless import mark_as_operators
from tronplan.tron.text import counted
from tronplan.web.login import LOGIN_COOKIE, MIN_PASSWORD_LENGTH, SESSION_COOKIE, Login, new_token, own_form, set_cookie
from tronplan.web.rendering import Renderer

Endpoint = Callable[[Request], Awaitable[Response]]

_OWN_PAGE = re.compile(r"/(runs|history|rules|savings|(plans|rules)/[a-z0-9_]{1,60}(/resume)?)")


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303)


class Gate:
    def __init__(self, login: Login, render: Renderer) -> None:
        self._login, self._render = login, render

    def guard(self, endpoint: Endpoint, *, max_files: int = 0) -> Endpoint:
        """Only the session's cookie opens it. An Authorization header is never read."""

        async def guarded(request: Request) -> Response:
            session, is_form = self._login.session_of(request), request.method == "POST"
            if not self._login.is_on:
                return self._switched_off(request)
            if session is None and is_form:
                page = request.url.path.rpartition("/")[0]
                return self._sign_in_form(request, 403, page, "Nothing was done: you are not signed in.")
            if session is None:
                return redirect("/login?" + urlencode({"next": _own_page(request.url.path)}))
            mark_as_operators(request.scope)
            if is_form and await own_form(request, session.form_token, max_files=max_files) is None:
                cause = "This form did not come from this page, or is from before you last signed in."
                return self._render.problem(request, 403, "Nothing was done", cause, "Open the page again.")
            return await endpoint(request)

        return guarded

    async def sign_in(self, request: Request) -> Response:
        if not self._login.is_on:
            return self._switched_off(request)
        if request.method != "POST":
            page = request.query_params.get("next", "")
            if self._login.session_of(request):
                return redirect(_own_page(page))
            return self._sign_in_form(request, 200, page)
        form = await own_form(request, request.cookies.get(LOGIN_COOKIE))
        if form is None:
            return self._sign_in_form(request, 403, "", "That form was out of date. Sign in again.")
        address, page = request.client.host if request.client else "", form.get("next", "")
        if seconds := self._login.seconds_to_wait(address):
            complaint = f"Too many wrong passwords. Try again in {counted(seconds // 60 + 1, 'minute')}."
            response = self._sign_in_form(request, 429, page, complaint)
            response.headers["retry-after"] = str(seconds)
            return response
        cookie = self._login.open_session(address, form.get("password", ""))
        if cookie is None:
            return self._sign_in_form(request, 403, page, "That is not the password.")
        self._login.close_session(request)
        response = redirect(_own_page(page))
        set_cookie(request, response, SESSION_COOKIE, cookie)
        return response

    async def sign_out(self, request: Request) -> Response:
        self._login.close_session(request)
        response = redirect("/login")
        response.delete_cookie(SESSION_COOKIE, httponly=True)
        return response

    def _sign_in_form(self, request: Request, status_code: int, page: str, complaint: str | None = None) -> Response:
        token = request.cookies.get(LOGIN_COOKIE) or new_token()
        context = {"form_token": token, "next": _own_page(page), "complaint": complaint}
        response = self._render(request, "login.html", status_code, **context)
        if token != request.cookies.get(LOGIN_COOKIE):
            set_cookie(request, response, LOGIN_COOKIE, token)
        return response

    def _switched_off(self, request: Request) -> Response:
        status_code = 403 if request.method == "POST" else 200
        return self._render(request, "off.html", status_code, min_length=MIN_PASSWORD_LENGTH)


def _own_page(path: str) -> str:
    return path if _OWN_PAGE.fullmatch(path) else "/"
