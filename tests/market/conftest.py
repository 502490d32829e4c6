from contextlib import ExitStack

import httpx2
import pytest

from tests.support.providers import SERVERS
from tronplan.market.registry import build_provider


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def http():
    # It follows redirects, to show that an adapter does not. Nothing here speaks TLS, so no certificates are loaded.
    async with httpx2.AsyncClient(trust_env=False, follow_redirects=True, verify=False) as client:
        yield client


@pytest.fixture
def start(http):
    """`start("catfee", price_sun=40)` gives a running server and the adapter that speaks to it."""
    with ExitStack() as stack:

        def start(kind, node_url=None, settings=None, **switches):
            server = stack.enter_context(SERVERS[kind](node_url, **switches))
            return server, build_provider(kind, server.settings(**(settings or {})), http, "local")

        yield start
