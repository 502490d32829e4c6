"""The queues and their jobs. A queue runs one job at a time in each partition.

Workers that hold the same keys share a queue, and listen to no other's, so work never reaches a process that lacks a
key for it. Each queue costs a polling thread, which is why it stands for all of a worker's keys and not for one.
"""

import os
import secrets
from collections.abc import Iterable
from typing import Literal, NamedTuple

from tronplan.runtime.runtime import Runtime
from tronplan.store.workers import LiveWorker
from tronplan.tron.crypto import sha256

JobName = Literal[
    "drain_account",
    "advance_rule",
    "check_conditions",
    "follow_payments",
    "write_notices",
    "send_notices",
    "enqueue_due",
    "keep_house",
]

TURN_MS = 10_000

_PROCESS_TOKEN = secrets.token_hex(8)


class Job(NamedTuple):
    """One workflow. It carries only an id, and loads the rest from our tables."""

    name: JobName
    subject: str

    @property
    def partition(self) -> str:
        return f"{self.name} {self.subject}"


def executor_id() -> str:
    """This process's name in DBOS. A forked child gets another."""
    return f"{_PROCESS_TOKEN}-{os.getpid()}"


def key_queue(runtime: Runtime) -> str:
    """For work that needs keys. Only lasting workers fire rules, so they share none with other processes."""
    return _name(runtime, runtime.engine, sha256(" ".join(sorted(runtime.key_ids)).encode()).hex()[:16])


def shared_queue(runtime: Runtime) -> str:
    """For work that needs no key. Every lasting worker listens to it."""
    return _name(runtime, "shared")


def queue_holding(runtime: Runtime, key_ids: frozenset[str], workers: Iterable[LiveWorker]) -> str | None:
    """That of a lasting worker on this network which holds these keys. They take turns, since one may have no node."""
    able = {worker.queue for worker in workers if worker.serves(runtime.network_name) and key_ids <= worker.key_ids}
    return sorted(able)[runtime.clock.now_ms() // TURN_MS % len(able)] if able else None


def _name(runtime: Runtime, *parts: str) -> str:
    """Networks can share a database, and the clients of one process can have several."""
    database = runtime.store.database
    place = str(database.file.resolve()) if database.file else database.url.database or ""
    return "/".join([runtime.network_name, sha256(place.encode()).hex()[:8], *parts])
