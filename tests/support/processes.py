"""Real processes for a test to kill. They are forked from a server that has imported the engine once for them all."""

import gc
import multiprocessing
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *(["pytest"] if "pytest" in sys.modules else []),  # A child imports its parent's main module.
        "coincurve",
        "eth_abi",
        "eth_keys",
        "httpcore2",
        "psycopg",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
        *(["tronplan.cli.serve"] if "pytest" in sys.modules else []),
        "tronplan.cli.services",
        "tronplan.client.public",
        "tronplan.worker.executor",
        "truststore",
    ]
)


def command(*arguments):
    from tronplan.cli import main

    sys.exit(main(arguments))


def _enter(target, arguments, environment, outputs):
    gc.freeze()  # A collection would copy all the memory that it shares with its parent.
    gc.set_threshold(20_000)
    os.environ.clear()
    os.environ.update(environment)
    for stream, output in enumerate(outputs, 1):
        with output.open("ab") as file:
            os.dup2(file.fileno(), stream)
    target(*arguments)


def spawn(target, *arguments, log, environment=None, out=None):
    """Calls `target`, a function of an importable module, in a new process.

    All that it prints is added to `log`, unless `out` is given for its standard output.
    """
    outputs = out or log, log
    process = _context.Process(target=_enter, args=(target, arguments, dict(environment or os.environ), outputs))
    process.start()
    return process


@contextmanager
def running(*arguments, environment=None):
    """A command that does not outlive the block. Its `out` and `log` are files with its two streams."""
    with tempfile.TemporaryDirectory() as folder:
        out, log = Path(folder, "out"), Path(folder, "log")
        out.touch()
        process = spawn(command, *arguments, log=log, environment=environment, out=out)
        process.out, process.log = out, log
        try:
            yield process
        finally:
            kill(process)


def kill(process):
    """`kill -9`, and wait until it is gone."""
    process.kill()
    process.join()
