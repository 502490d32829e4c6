"""MCP, the REST API, the web page, the health routes and a worker, in one process on one port."""

import os
import signal
import socket
from collections.abc import Callable
from functools import partial

import uvicorn
from starlette.routing import Mount, Route, Router

from tronplan.config.loading import Config
from tronplan.errors import InputError
from tronplan.mcp.catalog import ToolSet
from tronplan.mcp.http import open_endpoints
from tronplan.node.share import TimeShare
from tronplan.operations.service import Service
from tronplan.operations.tokenless import Lanes
from tronplan.server import health, rest
from tronplan.server.access import TOKEN_VARIABLE, TokenGuard
from tronplan.server.connections import BACKLOG, connection_class
from tronplan.server.hosts import HOSTS_VARIABLE, LOOPBACK, HostCheck, parse_hosts
from tronplan.server.messages import pass_if_small, pass_in_turn
from tronplan.web.app import build_app

SHUTDOWN_SECONDS = 3
KEEP_ALIVE_SECONDS = 75  # Longer than clients and proxies keep theirs, so that none is closed under a request.


def listen(host: str, port: int) -> socket.socket:
    """Before anything else starts, so that a port in use costs nothing."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0  # Negative if the name cannot be looked up.
        cause = os.strerror(number) if number > 0 else "there is no such address"
        message = f"tronplan cannot listen on {host[:60]!r}, port {port}: {cause}."
        raise InputError(message, remedy="Choose another --host or --port.") from None


async def serve(
    config: Config,
    listener: socket.socket,
    host: str,
    on_ready: Callable[[], None],
    *,
    read_only: bool,
    tool_set: ToolSet,
) -> None:
    """Until a signal stops it. It must run on a `MeteredLoop`."""
    names = parse_hosts(config.secret(HOSTS_VARIABLE)) | ({host.lower()} - LOOPBACK)
    lanes = Lanes()
    guard = TokenGuard(config.secret(TOKEN_VARIABLE), lanes.share)
    service = Service(config, read_only=read_only, engine="lasting", real_prices=True)
    async with service, open_endpoints(service, lanes, tool_set) as endpoints:
        mcp = [Route(path, partial(guard, app, pass_if_small), methods=methods) for path, app, methods in endpoints]
        api = partial(guard, rest.RestApi(service, lanes), pass_in_turn)
        others = Router([*mcp, *health.routes(service), Mount("/", build_app(service))])
        app = HostCheck(rest.before(others, api), names)
        server = uvicorn.Server(
            uvicorn.Config(
                app,
                http=connection_class(TimeShare(), guard.is_shown_in),
                backlog=BACKLOG,
                timeout_keep_alive=KEEP_ALIVE_SECONDS,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            )
        )
        # Uvicorn raises a signal again once it has stopped, which by default would cut short the engine's own stop.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        on_ready()
        await server.serve([listener])
