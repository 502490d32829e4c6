"""The API as an application. Whoever mounts it checks the token, the host and the rate."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from contextvars import Context
from functools import cache
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from tronplan.errors import Error
from tronplan.model.spelling import suggestion
from tronplan.operations.operation import Caller, Operation, Role
from tronplan.operations.paging import abridged, fault, fence_names
from tronplan.operations.plans import execute_intent, simulate_intent
from tronplan.operations.service import Service
from tronplan.operations.tokenless import Lanes, RateLimited, is_operators
from tronplan.rest import arguments
from tronplan.rest.description import describe
from tronplan.rest.errors import HttpError, cut_short, status_of
from tronplan.rest.routes import DESCRIPTION_PATH, ROUTES, Route

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

_log = logging.getLogger("tronplan.rest")


def build_app(service: Service, lanes: Lanes) -> FastAPI:
    # No openapi_url, and so none of FastAPI's own pages, which load their scripts from another host.
    app = FastAPI(openapi_url=None, redirect_slashes=False, exception_handlers={404: _no_route, 405: _wrong_method})
    for route in ROUTES:
        app.add_api_route(route.path, _endpoint(service, lanes, route), methods=[route.method])

    @cache
    def describing() -> asyncio.Task[bytes]:
        """Once, and outside the share of whoever happens to ask first."""
        return asyncio.create_task(asyncio.to_thread(lambda: _encoded(describe())), context=Context())

    @app.get(DESCRIPTION_PATH)
    async def description() -> Response:
        return Response(await asyncio.shield(describing()), headers=_HEADERS, media_type=arguments.JSON)

    return app


def _endpoint(service: Service, lanes: Lanes, route: Route) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            return _answer(fence_names(await _call(service, lanes, route, request)))
        except Error as error:
            return _refusal(request, error)
        except asyncio.CancelledError:  # Only a server that stops cancels a request.
            return _refusal(request, cut_short(may_have_queued=route.tool.effect == "spends"))
        except ClientDisconnect:
            return Response(status_code=400)  # Nobody is there to read it.
        except Exception:
            _log.exception("The route of %s failed.", route.tool.name)
            return _refusal(request, fault(route.tool.name))

    return endpoint


async def _call(service: Service, lanes: Lanes, route: Route, request: Request) -> dict[str, Any]:
    is_operator = is_operators(request.scope)
    role: Role = "agent" if is_operator else "anyone"
    if not is_operator and (refusal := route.tool.refusal(service.runtime, Caller(role))):
        raise refusal  # Before its body is read.
    given, wait_seconds = await arguments.read(route, request, is_operator=is_operator)
    caller = Caller(role, time.monotonic() + wait_seconds)
    tool = _permitted(service, route.tool_for(given), given, caller)
    async with lanes.turn(tool.lane, is_operator=is_operator):
        result: dict[str, Any] = (await tool(service, given, caller)).as_json()
    return result


def _permitted(service: Service, tool: Operation[Any], given: Mapping[str, Any], caller: Caller) -> Operation[Any]:
    """A server that cannot spend still simulates an intent that does not ask to be run."""
    only_simulates = tool is execute_intent and (given.get("dry_run") is True or not given.get("auto_execute"))
    return simulate_intent if only_simulates and tool.refusal(service.runtime, caller) else tool


async def _no_route(request: Request, _: Exception) -> Response:
    path = request.scope["path"]
    if "approv" in path.rpartition("/")[2] and "trc20" not in path:
        hint = ". Only a person can approve, at a terminal or on the web page."
    else:
        hint = suggestion(path, sorted({route.path for route in ROUTES}))
    remedy = f"Use one of the routes in {DESCRIPTION_PATH}."
    return _refusal(request, HttpError(404, f"There is no route {path!r:.80}{hint}", code="NOT_FOUND", remedy=remedy))


async def _wrong_method(request: Request, _: Exception) -> Response:
    at_path = (route for route in request.app.routes if route.matches(request.scope)[0] != Match.NONE)
    methods = sorted(method for route in at_path for method in route.methods)
    message = f"{request.scope['path']!r:.80} does not take {request.method:.20}."
    response = _refusal(request, HttpError(405, message, remedy=f"This call did nothing. Use {' or '.join(methods)}."))
    response.headers["Allow"] = ", ".join(methods)
    return response


def _refusal(request: Request, error: Error) -> Response:
    response = _answer(abridged(error), status_of(error, is_operator=is_operators(request.scope)))
    if response.status_code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, RateLimited):
        response.headers["Retry-After"] = str(error.wait_seconds)
    return response


def _answer(document: Mapping[str, Any], status: int = 200) -> Response:
    return Response(_encoded(document), status, _HEADERS, arguments.JSON)


def _encoded(document: Mapping[str, Any]) -> bytes:
    """An error may quote half a surrogate pair, which then stays the escape that it came as."""
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
