"""`tronplan serve`."""

import asyncio
import socket

from tronplan.cli import output
from tronplan.config.loading import Config, load_config
from tronplan.mcp.catalog import ToolSet
from tronplan.node.share import MeteredLoop
from tronplan.server.access import TOKEN_VARIABLE
from tronplan.server.app import listen, serve
from tronplan.server.hosts import LOOPBACK

STRONG_TOKEN_LENGTH = 20


def run(*, host: str, port: int, read_only: bool, tool_set: ToolSet) -> None:
    config = load_config()
    output.start_logging()
    with listen(host, port) as listener, asyncio.Runner(loop_factory=MeteredLoop) as runner:
        runner.run(
            serve(config, listener, host, lambda: _announce(config, listener), read_only=read_only, tool_set=tool_set)
        )


def _announce(config: Config, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    lines = [f"tronplan serves {config.settings.network} at {url}, with MCP at /mcp and /mcp/sse, and REST at /v1"]
    token = (config.secret(TOKEN_VARIABLE) or "").strip()
    if not token:
        lines.append(f"{TOKEN_VARIABLE} is not set, so only chain and price reads are served.")
    elif len(token) < STRONG_TOKEN_LENGTH:
        lines.append(f"{TOKEN_VARIABLE} is short enough to be guessed; `openssl rand -hex 32` makes a good one.")
    if token and host not in LOOPBACK:
        lines.append("This is plain HTTP: put a TLS proxy in front, or the token can be read on the way.")
    document = {"status": "serving", "network": config.settings.network, "url": url, "warnings": lines[1:]}
    output.show(document, lambda: output.Lines("\n".join(lines)))
