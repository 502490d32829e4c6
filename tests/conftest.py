import os

import pytest

from tests.support.stage import Stage
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer

BLOCK_SECONDS = 0.1


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    """No test sees the keys, the configuration or the data of whoever runs it."""
    for name in list(os.environ):
        if name.startswith("TRON") and not name.startswith("TRONPLAN_TEST"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TRONPLAN_HOME", str(tmp_path / "home"))


@pytest.fixture
def stage(tmp_path, monkeypatch, _own_home):
    with (
        Sandbox(tmp_path / "chain.sqlite", block_time_seconds=BLOCK_SECONDS) as sandbox,
        SandboxServer(sandbox) as server,
    ):
        stage = Stage(sandbox, server.url, tmp_path / "home", monkeypatch)
        with stage.chain:
            yield stage


@pytest.fixture
def client(stage):
    with stage.client() as client:
        yield client
