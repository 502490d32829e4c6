"""A `tronplan serve` with a token, on a sandbox of its own, for tests to share."""

import os
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx2

from tests.support.agent import serving
from tests.support.sandbox import Chain
from tronplan.config.sandbox_accounts import account_key
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer, config_text

TOKEN = "a-token-for-these-tests-only"


@contextmanager
def served_sandbox(folder, tables=""):
    with ExitStack() as stack:
        sandbox = stack.enter_context(Sandbox(folder / "chain.sqlite", block_time_seconds=0.25))
        node_url = stack.enter_context(SandboxServer(sandbox)).url
        (folder / "config.toml").write_text(f"{config_text(node_url)}\n{tables}")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TRON")} | {
            "TRONPLAN_HOME": str(folder),
            "TRON_PRIVATE_KEY": account_key(0).hex(),
            "TRONPLAN_API_TOKEN": TOKEN,
            "TRONPLAN_ALLOWED_HOSTS": "pay.example.com, https://agents.example.com:8443",
        }
        url = stack.enter_context(serving(environment=environment))
        chain = stack.enter_context(Chain(node_url))
        yield SimpleNamespace(url=url, token=TOKEN, sandbox=sandbox, chain=chain, environment=environment)


def http_client(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.Client(base_url=url, headers=headers, timeout=90, trust_env=False, verify=False)
