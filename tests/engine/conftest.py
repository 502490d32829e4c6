from contextlib import ExitStack

import pytest

from tests.automation.helpers import run
from tests.support.providers import SERVERS
from tronplan.model.clock import Clock
from tronplan.operations.service import Service


@pytest.fixture
def market(stage):
    """`market(catfee={switches}, …)` starts those servers, and makes them the only providers."""
    with ExitStack() as stack:

        def start(top="", tables="", **kinds):
            dear = {"bandwidth_price_sun": 2_000}
            servers = [stack.enter_context(SERVERS[kind](stage.url, **dear | each)) for kind, each in kinds.items()]
            tables += "".join(f'[providers.{server.kind}]\nbase_url = "{server.url}"\n' for server in servers)
            stage.configure(tables, top=top, sandbox_providers=False)
            for server in servers:
                stage.set_environment(**server.environment())
            return servers

        yield start


class MovableClock(Clock):
    ahead_seconds = 0

    def now_ms(self):
        return super().now_ms() + self.ahead_seconds * 1000


@pytest.fixture
def start_engine(stage):
    """Starts a Service on the stage as it is configured then. Its `runtime.clock` can be moved ahead."""
    with ExitStack() as stack:

        def start():
            service = run(Service(stage.config(), engine="lasting", clock=MovableClock()).__aenter__())
            stack.callback(lambda: run(service.__aexit__()))
            return service

        yield start
