import os
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.agent import in_process, serving
from tests.support.sandbox import Chain
from tronplan.config.sandbox_accounts import account_key
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer, config_text

TOKEN = "a-token-for-these-tests-only"


@pytest.fixture
def agent(stage):
    with in_process() as agent:
        yield agent


@pytest.fixture
def anyone(stage):
    """A caller over HTTP without the token."""
    with in_process(is_operator=False, engine="off") as agent:
        yield agent


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One `tronplan serve` with a token, on a sandbox of its own, for all the tests that need one."""
    folder = tmp_path_factory.mktemp("served")
    with ExitStack() as stack:
        sandbox = stack.enter_context(Sandbox(folder / "chain.sqlite", block_time_seconds=0.25))
        node_url = stack.enter_context(SandboxServer(sandbox)).url
        (folder / "config.toml").write_text(config_text(node_url))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TRON")} | {
            "TRONPLAN_HOME": str(folder),
            "TRON_PRIVATE_KEY": account_key(0).hex(),
            "TRONPLAN_API_TOKEN": TOKEN,
            "TRONPLAN_ALLOWED_HOSTS": "pay.example.com, https://agents.example.com:8443",
        }
        url = stack.enter_context(serving(environment=environment))
        yield SimpleNamespace(url=url, token=TOKEN, sandbox=sandbox, chain=stack.enter_context(Chain(node_url)))
