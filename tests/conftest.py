import gc
import os

import pytest

from tests.support import shortcuts
from tests.support.postgres import postgres, postgres_url  # noqa: F401  Fixtures.
from tests.support.stage import Stage
from tronplan.cli.app import GARBAGE_THRESHOLD
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer

BLOCK_SECONDS = 0.1


def pytest_configure():
    gc.set_threshold(GARBAGE_THRESHOLD)
    shortcuts.take()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Thousands of collected tests would otherwise be searched for garbage again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI nothing may be skipped for want of a tool. Only data that we cannot ship may be absent."""
    report = yield
    is_required = os.environ.get("TRONPLAN_TEST_REQUIRE_ALL") and "public transactions" not in str(report.longrepr)
    if report.skipped and is_required and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{item.nodeid} may not be skipped here: {report.longrepr}"
    return report
