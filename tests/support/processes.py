"""Real processes for a test to kill. They are forked from a server that has imported the engine once for them all."""

import gc
import multiprocessing
import os
import sys

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *(["pytest"] if "pytest" in sys.modules else []),  # A child imports its parent's main module.
        "eth_abi",
        "eth_keys",
        "psycopg",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
        "tronplan.cli.services",
        "tronplan.client.public",
        "tronplan.worker.executor",
    ]
)


def command(*arguments):
    from tronplan.cli import main

    sys.exit(main(arguments))


def _enter(target, arguments, environment, log):
    gc.freeze()  # A collection would copy all the memory that it shares with its parent.
    gc.set_threshold(20_000)
    os.environ.clear()
    os.environ.update(environment)
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    target(*arguments)


def spawn(target, *arguments, log, environment=None):
    """Calls `target`, a function of an importable module, in a new process. All that it prints is added to `log`."""
    process = _context.Process(target=_enter, args=(target, arguments, dict(environment or os.environ), log))
    process.start()
    return process


def kill(process):
    """`kill -9`, and wait until it is gone."""
    process.kill()
    process.join()
