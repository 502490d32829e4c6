"""Mounts the REST API. It is loaded at its first request, since FastAPI would add a sixth to the server's start."""

import asyncio
from contextvars import Context
from functools import cached_property

from starlette.types import ASGIApp, Receive, Scope, Send

from tronplan.operations.service import Service
from tronplan.operations.tokenless import Lanes
from tronplan.rest.routes import DESCRIPTION_PATH, PREFIX


def before(others: ASGIApp, api: ASGIApp) -> ASGIApp:
    """Not by a router's pattern, which would miss a path with a line break in it."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        is_ours = scope["path"] == DESCRIPTION_PATH or f"{scope['path']}/".startswith(f"{PREFIX}/")
        await (api if is_ours else others)(scope, receive, send)

    return app


class RestApi:
    def __init__(self, service: Service, lanes: Lanes) -> None:
        self._service, self._lanes = service, lanes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = await asyncio.shield(self._loading)
        await app(scope, receive, send)

    @cached_property
    def _loading(self) -> asyncio.Task[ASGIApp]:
        """Outside the share of whoever happens to ask first."""
        return asyncio.create_task(asyncio.to_thread(self._load), context=Context())

    def _load(self) -> ASGIApp:
        from tronplan.rest.app import build_app

        return build_app(self._service, self._lanes)
