import csv
import io
import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx2
import pytest

from tests.support.stage import COMMAND
from tronplan.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@contextmanager
def _terminal(typed):
    keyboard, screen = os.openpty()
    os.write(keyboard, typed.encode())
    with os.fdopen(keyboard, "wb"), os.fdopen(screen) as stdin:
        yield stdin


@pytest.fixture
def tronplan(capsys, monkeypatch):
    """The command, in this process. With `typed`, standard input is a real terminal at which that was typed."""

    def run(*arguments, stdin=b"", typed=None):
        with _terminal(typed) if typed is not None else io.TextIOWrapper(io.BytesIO(stdin)) as stream:
            monkeypatch.setattr(sys, "stdin", stream)
            code = main([str(argument) for argument in arguments])
        outcome = Outcome(code, *capsys.readouterr())
        assert "INTERNAL_ERROR" not in outcome.out + outcome.err
        return outcome

    monkeypatch.setenv("COLUMNS", "80")
    return run


@pytest.fixture
def spawn():
    """The installed command, in a process and session of its own, which does not outlive the test."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = subprocess.Popen([COMMAND, *map(str, arguments)], start_new_session=True, **pipes | options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture(autouse=True)
def hosts_asked(monkeypatch):
    """A request for any other machine is noted and answered here, so that no default can reach mainnet."""
    hosts, send = set(), httpx2.AsyncHTTPTransport.handle_async_request

    async def intercept(transport, request):
        if request.url.host == "127.0.0.1":
            return await send(transport, request)
        hosts.add(request.url.host)
        return httpx2.Response(404)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", intercept)
    return hosts
