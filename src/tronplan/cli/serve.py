"""`tronplan serve`: MCP, the web page, the health routes and a worker, in one process on one port."""

import asyncio
import logging
import os
import signal
import socket

import uvicorn
from starlette.routing import Mount, Router

from tronplan.cli import output
from tronplan.cli.connections import BACKLOG, connection_class
from tronplan.config.loading import Config
from tronplan.errors import InputError
from tronplan.mcp.http import TOKEN_VARIABLE, open_routes
from tronplan.node.share import MeteredLoop, Share
from tronplan.operations.service import Service
from tronplan.server import health
from tronplan.server.hosts import HOSTS_VARIABLE, LOOPBACK, HostCheck, parse_hosts
from tronplan.web.app import build_app

SHUTDOWN_SECONDS = 3
KEEP_ALIVE_SECONDS = 75  # Longer than clients and proxies keep theirs, so that none is closed under a request.
STRONG_TOKEN_LENGTH = 20


def run(config: Config, *, host: str, port: int, read_only: bool) -> None:
    names = parse_hosts(config.secret(HOSTS_VARIABLE)) | ({host.lower()} - LOOPBACK)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("tronplan").setLevel(logging.INFO)
    with _listen(host, port) as listener, asyncio.Runner(loop_factory=MeteredLoop) as runner:
        runner.run(_serve(config, listener, names, read_only=read_only))


def _listen(host: str, port: int) -> socket.socket:
    """Before anything else starts, so that a port in use costs nothing."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0  # Negative if the name cannot be looked up.
        cause = os.strerror(number) if number > 0 else "there is no such address"
        message = f"tronplan cannot listen on {host[:60]!r}, port {port}: {cause}."
        raise InputError(message, remedy="Choose another --host or --port.") from None


async def _serve(config: Config, listener: socket.socket, names: frozenset[str], *, read_only: bool) -> None:
    async with Service(config, read_only=read_only, engine="lasting") as service, open_routes(service) as mcp_routes:
        app = HostCheck(Router([*mcp_routes, *health.routes(service), Mount("/", build_app(service))]), names)
        server = uvicorn.Server(
            uvicorn.Config(
                app,
                http=connection_class(Share()),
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
        _announce(config, listener)
        await server.serve([listener])


def _announce(config: Config, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    lines = [f"tronplan serves {config.settings.network} at {url}, with MCP at {url}/mcp and {url}/mcp/sse"]
    token = (config.secret(TOKEN_VARIABLE) or "").strip()
    if not token:
        lines.append(f"{TOKEN_VARIABLE} is not set, so only chain and price reads are served.")
    elif len(token) < STRONG_TOKEN_LENGTH:
        lines.append(f"{TOKEN_VARIABLE} is short enough to be guessed; `openssl rand -hex 32` makes a good one.")
    if token and host not in LOOPBACK:
        lines.append("This is plain HTTP: put a TLS proxy in front, or the token can be read on the way.")
    document = {"status": "serving", "network": config.settings.network, "url": url, "warnings": lines[1:]}
    output.show(document, lambda: output.Lines("\n".join(lines)))
