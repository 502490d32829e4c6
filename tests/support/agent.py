"""The official Python MCP client, called from ordinary test code."""

import json
import os
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.support import processes
from tests.support.stage import COMMAND
from tronplan.config.loading import load_config
from tronplan.mcp.server import McpServer
from tronplan.operations.service import Service
from tronplan.tron.address import Address

UNENDED = ("queued", "running")


class Agent:
    """The client checks each result against its tool's output schema."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client
        self.progress, self.text = [], ""

    def ask(self, method, *arguments):
        return self.portal.call(getattr(self.client, method), *arguments)

    def tools(self):
        return {tool.name: tool for tool in self.ask("list_tools").tools}

    def resource(self, uri):
        return json.loads(self.ask("read_resource", uri).contents[0].text)

    def call(self, tool, /, **arguments):
        is_error, document = self.attempt(tool, arguments)
        assert not is_error, document
        return document

    def error(self, tool, /, **arguments):
        is_error, document = self.attempt(tool, arguments)
        assert is_error and {"error", "message", "remedy", "retryable"} <= document.keys(), document
        return document

    def run(self, tool, /, **arguments):
        """With auto_execute, and to its end however busy the machine is."""
        return self.ended(self.call(tool, auto_execute=True, **arguments))

    def confirm(self, plan):
        return self.ended(self.call("confirm_intent", plan_id=plan["plan_id"]))

    def ended(self, report):
        while report["status"] in UNENDED:
            report = self.call("get_intent", plan_id=report["plan_id"], wait=True)
        return report

    def attempt(self, tool, arguments):
        """Whether it is an error, and the document."""

        async def note(progress, total, message):
            self.progress.append((progress, message))

        plain = {name: str(value) if isinstance(value, Address) else value for name, value in arguments.items()}
        result = self.ask("call_tool", tool, plain, None, note)
        (self.text,) = (part.text for part in result.content)
        assert _is_part(json.loads(self.text), result.structured_content)
        return result.is_error, result.structured_content


def _is_part(part, whole):
    if isinstance(part, dict):
        return all(name in whole and _is_part(value, whole[name]) for name, value in part.items())
    if isinstance(part, list):
        rest = iter(whole)
        return all(any(_is_part(item, other) for other in rest) for item in part)
    return part == whole


@contextmanager
def _agent(connection):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connection) as client:
        yield Agent(portal, client)


def in_process(*, read_only=False, is_operator=True, engine="on", tool_set="all"):
    """A server on the configuration that the environment names, spoken to in JSON-RPC."""

    @asynccontextmanager
    async def connection():
        async with (
            Service(load_config(), read_only=read_only, engine=engine, real_prices=True) as service,
            Client(McpServer(service, lambda _: is_operator, tool_set=tool_set).server, mode="legacy") as client,
        ):
            yield client

    return _agent(connection())


def over_stdio(*flags):
    return _agent(Client(StdioServerParameters(command=COMMAND, args=["mcp", *flags], env=dict(os.environ))))


def over_http(url, token=None, *, sse=False, mode="auto"):
    @asynccontextmanager
    async def connection():
        headers = {"Authorization": f"Bearer {token}"} if token else {}

        def http(**options):
            return httpx2.AsyncClient(**options | {"headers": headers, "timeout": 90, "trust_env": False})

        async with http() as own:
            transport = (
                sse_client(f"{url}/mcp/sse", httpx_client_factory=http)
                if sse
                else streamable_http_client(f"{url}/mcp", http_client=own)
            )
            async with Client(transport, mode=mode) as client:
                yield client

    return _agent(connection())


@contextmanager
def serving(*flags, environment=None):
    """`tronplan serve` on a free port of the loopback. It must stop cleanly, having logged no traceback."""
    with processes.running("serve", "--port", "0", "--json", *flags, environment=environment) as process:
        while not process.out.read_text().endswith("\n"):
            assert process.is_alive(), process.log.read_text()
            process.join(0.05)
        try:
            yield json.loads(process.out.read_text())["url"]
        finally:
            process.terminate()
            process.join(60)
        log = process.log.read_text()
        assert process.exitcode == 0 and "Traceback" not in log, log
