"""MCP on standard input and output. Whoever started the process is its operator."""

import asyncio
import os
import signal

from mcp.server.stdio import stdio_server

from tronplan.config.loading import Config
from tronplan.mcp.catalog import ToolSet
from tronplan.mcp.finisher import hand_over
from tronplan.mcp.server import McpServer
from tronplan.operations.service import Service

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def run(config: Config, *, read_only: bool, tool_set: ToolSet) -> None:
    asyncio.run(_serve(config, read_only=read_only, tool_set=tool_set))


async def _serve(config: Config, *, read_only: bool, tool_set: ToolSet) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stopping.set))
    async with Service(config, read_only=read_only, real_prices=True) as service:
        face = McpServer(service, lambda _: True, tool_set=tool_set)
        talking = asyncio.create_task(_talk(face))
        talking.add_done_callback(lambda _: stopping.set())
        await stopping.wait()
        talking.cancel()
        await hand_over(service, may_have_queued=face.may_have_queued)
    if not talking.done():
        os._exit(0)  # A thread is blocked in reading standard input, and nothing can interrupt it.
    if not talking.cancelled():
        talking.result()


async def _talk(face: McpServer) -> None:
    try:
        async with stdio_server() as (incoming, outgoing):
            await face.server.run(incoming, outgoing, face.server.create_initialization_options())
    except* BrokenPipeError:
        pass  # The client has gone.
