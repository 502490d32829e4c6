import os
from contextlib import ExitStack

import pytest

from tests.faults.scenes import BLOCK_SECONDS, EXPIRY_SECONDS
from tests.support import processes
from tests.support.faults import JumpingSandbox
from tests.support.proxy import Proxy
from tests.support.stage import Stage
from tronplan.sandbox.server import SandboxServer


@pytest.fixture
def stage(tmp_path, monkeypatch, _own_home):
    """tronplan reaches the node through `stage.proxy`. In this process, only a jump of the clock expires anything."""
    monkeypatch.setattr("tronplan.runtime.runtime.EXPIRY_BLOCKS", round(EXPIRY_SECONDS / BLOCK_SECONDS))
    with (
        JumpingSandbox(tmp_path / "chain.sqlite", BLOCK_SECONDS) as sandbox,
        SandboxServer(sandbox) as server,
        Proxy(sandbox) as proxy,
    ):
        stage = Stage(sandbox, server.url, tmp_path / "home", monkeypatch)
        stage.proxy = proxy
        stage.configure(url=proxy.url)
        with stage.chain:
            yield stage


@pytest.fixture
def proxy(stage):
    return stage.proxy


@pytest.fixture
def client(stage):
    """Closed as after an error, so that a test which fails does not wait for its run."""
    client = stage.client().__enter__()
    yield client
    client.__exit__(Exception)


@pytest.fixture
def spawn(stage, tmp_path):
    """`spawn("worker")` runs a command, and `spawn(function, …)` a function. Its `log` has what it printed."""
    with ExitStack() as stack:

        def start(*arguments, **variables):
            target = arguments if callable(arguments[0]) else (processes.command, *arguments)
            log = tmp_path / f"process-{os.urandom(4).hex()}.log"
            log.touch()
            process = processes.spawn(*target, log=log, environment=os.environ | variables)
            process.log = log
            stack.callback(processes.kill, process)
            return process

        yield start
