"""The connections of `serve`, around an application that only tells the operator from anyone else."""

import asyncio
import socket
from contextlib import asynccontextmanager

import uvicorn
from starlette.responses import PlainTextResponse

from tronplan.node.share import TimeShare, current_share
from tronplan.operations.tokenless import mark_as_operators
from tronplan.server import connections
from tronplan.server.access import TokenGuard


async def application(scope, receive, send):
    if scope["path"] == "/operator":
        mark_as_operators(scope)
    await PlainTextResponse("charged." if current_share.get() else "free.")(scope, receive, send)


@asynccontextmanager
async def serving(share):
    options = {"lifespan": "off", "ws": "none", "log_config": None, "timeout_keep_alive": 600}
    http = connections.connection_class(share, TokenGuard("secret", share).is_shown_in)
    server = uvicorn.Server(uvicorn.Config(application, http=http, **options))
    opened = []

    async def connect():
        opened.append(await asyncio.open_connection(*listener.getsockname()))
        return opened[-1]

    with socket.create_server(("127.0.0.1", 0)) as listener:
        task = asyncio.create_task(server.serve([listener]))
        try:
            async with asyncio.timeout(120):
                yield connect
        finally:
            for _, writer in opened:
                writer.close()
            server.should_exit = True
            await task


async def ask(connection, path, headers=""):
    reader, writer = connection
    writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode())
    await reader.readuntil(b"\r\n\r\n")
    return (await reader.readuntil(b".")).decode()


def test_while_the_share_is_in_debt_only_the_operator_is_read():
    async def work():
        share = TimeShare()
        async with serving(share) as connect:
            operator, anyone = await connect(), await connect()
            assert [await ask(operator, path) for path in ("/operator", "/", "/operator")] == [
                "free.",
                "charged.",
                "free.",
            ]
            share.charge(1_000)
            waiting = asyncio.create_task(ask(anyone, "/"))
            guessing = asyncio.create_task(ask(await connect(), "/", "Authorization: Bearer guess\r\n"))
            for _ in range(20):
                assert await ask(await connect(), "/operator", "Authorization: Bearer secret\r\n") == "free."
                assert await ask(operator, "/operator") == "free."
            assert not waiting.done() and not guessing.done()
            guessing.cancel()
            waiting.cancel()

    asyncio.run(work())


def test_idle_connections_make_room_for_new_ones_but_the_operators_stays(monkeypatch):
    monkeypatch.setattr(connections, "MAX_OPEN_CONNECTIONS", 3)

    async def work():
        async with serving(TimeShare()) as connect:
            operator = await connect()
            await ask(operator, "/operator")
            oldest, *others = [await connect() for _ in range(4)]
            assert await oldest[0].read() == b""
            assert [await ask(each, "/") for each in others] == ["charged."] * 3
            assert await ask(operator, "/operator") == "free."

    asyncio.run(work())
