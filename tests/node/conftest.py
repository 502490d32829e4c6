import pytest

from tests.support.proxy import Proxy


@pytest.fixture
def proxy(stage):
    """Between tronplan and the sandbox, with no providers, so that every request it sees is one to the node."""
    with Proxy(stage.url) as proxy:
        stage.configure(url=proxy.url, sandbox_providers=False)
        yield proxy


@pytest.fixture
def simulate(stage, proxy):
    """As a new command would: only the disk is carried over. The proxy then holds this simulation's requests."""

    def simulate(intent):
        proxy.requests.clear()
        with stage.client(run_engine=False) as client:
            return client.simulate(intent)

    return simulate
