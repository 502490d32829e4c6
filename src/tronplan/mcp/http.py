"""MCP over HTTP: streamable at /mcp and SSE at /mcp/sse."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp, Receive, Scope, Send

from tronplan.intent.limits import MAX_INTENT_BYTES
from tronplan.mcp.catalog import ToolSet
from tronplan.mcp.server import Context, McpServer
from tronplan.operations.service import Service
from tronplan.operations.tokenless import Lanes

MAX_BODY_BYTES = MAX_INTENT_BYTES + 2**20

# The `user` of a request with the token. The SDK ties an SSE session to the user that opened it.
OPERATOR = AuthenticatedUser(AccessToken(token="", client_id="operator", scopes=[]))


@asynccontextmanager
async def open_endpoints(
    service: Service, lanes: Lanes, tool_set: ToolSet
) -> AsyncIterator[list[tuple[str, ASGIApp, list[str] | None]]]:
    """Each with its path and methods. Whoever mounts them checks the token, the host and the rate."""
    server = McpServer(service, _is_operator, lanes, tool_set).server
    # With no sessions, each request is judged by its own token, and any of several servers can answer it.
    streamable = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=MAX_BODY_BYTES)
    sse = SseServerTransport("/mcp/messages", max_request_body_size=MAX_BODY_BYTES)

    async def stream(scope: Scope, receive: Receive, send: Send) -> None:
        async with sse.connect_sse(scope, receive, send) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async with streamable.run():
        yield [
            ("/mcp", streamable.handle_request, None),
            ("/mcp/", streamable.handle_request, None),
            ("/mcp/sse", stream, ["GET"]),
            ("/mcp/messages", sse.handle_post_message, None),
        ]


def _is_operator(context: Context) -> bool:
    return context.request is not None and context.request.scope.get("user") is OPERATOR
