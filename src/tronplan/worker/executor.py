"""DBOS itself, of which a process has one. It is slow to load, so a process that hands out no work never imports this.

Everything here blocks: call it in a thread. DBOS then runs its workflows on an event loop of its own.
Its tables hold nothing that ours do not, so when they fail they are made again.
"""

import asyncio
import logging
import threading
import time
import warnings
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, get_args

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, WorkflowStatus
from sqlalchemy.exc import DBAPIError

from tronplan.errors import ConfigError
from tronplan.store.database import Database, DatabaseUnavailable, is_damaged
from tronplan.tron.text import clean
from tronplan.worker.queues import Job, JobName, executor_id
from tronplan.worker.worker import Worker

APPLICATION = "tronplan"
SCHEMA = "tronplan_dbos"
VERSION = "2"  # The default follows the source, and would strand workflows at each upgrade.
POLL_SECONDS = 0.5  # For work from other processes. Our own wakes the queue.
KEEP_SECONDS = 60
STUCK_SECONDS = 20
SCHEDULES: dict[JobName, str] = {"enqueue_due": "* * * * * *", "keep_house": "*/10 * * * *"}

_lock = threading.RLock()
_workers: list[Worker] = []  # Those of this process.
_client: DBOSClient | None = None  # Open while DBOS is launched,
_database: Database | None = None  # beside this database,
_queues: set[str] = set()  # and listens to these.
_attended: set[str | None] = set()  # The workflows that are running here.
_unattended_since: dict[str, float] = {}
_unregistered: list[JobName] = list(get_args(JobName))  # Until a launch, so that a host's own DBOS never sees them.
_TO_THE_HOSTS_LOG = logging.NullHandler()


def _register(name: JobName) -> None:
    """A workflow has no steps: recovery starts it again, and it finds in our tables how far it had got."""

    async def workflow(_scheduled_at: Any, place: dict[str, str]) -> None:
        # There is none if its worker has just left. The job is then enqueued again for another.
        able = {_url(each.database): each for each in _workers if place["queue"] in each.queues}
        _attended.add(DBOS.workflow_id)
        try:
            for worker in able.values():
                await asyncio.wrap_future(worker.perform(Job(name, place["subject"])))
        finally:
            _attended.discard(DBOS.workflow_id)

    workflow.__qualname__ = name
    DBOS.workflow(name=f"tronplan.{name}")(workflow)


def join(worker: Worker) -> None:
    with _lock:
        _workers.append(worker)
        try:
            if _client is None or not _queues.issuperset(worker.queues):
                restart()  # The queues that DBOS listens to are fixed at its launch.
        except BaseException:
            _workers.remove(worker)
            raise


def leave(worker: Worker) -> None:
    with _lock:
        _workers.remove(worker)
        if _database and all(_url(each.database) != _url(_database) for each in _workers):
            restart()


def restart() -> None:
    """Jobs under way go on meanwhile, and their recovered workflows find them again."""
    with _lock:
        _shut_down()
        if not _workers:
            return
        database, file = _workers[0].database, _workers[0].database.dbos_file
        try:
            with database.setting_up():  # Two first launches would both create DBOS's tables.
                if file and is_damaged(file):
                    _remove(file)
                try:
                    _launch(database)
                except DBAPIError:  # A sound file may still lack a table.
                    if file is None:
                        raise
                    _shut_down()
                    _remove(file)
                    _launch(database)
        except ConfigError:
            raise
        except Exception as error:
            _shut_down()
            cause = clean(str(getattr(error, "orig", type(error).__name__)))
            raise DatabaseUnavailable(f"DBOS's tables cannot be used: {cause}") from None


def _remove(file: Path) -> None:
    for each in (file, file.with_name(f"{file.name}-journal")):
        each.unlink(missing_ok=True)


def _launch(database: Database) -> None:
    global _client, _database, _queues
    # With no handler DBOS adds one that holds on to today's stderr, and fails to start once that is closed.
    logging.getLogger("dbos").addHandler(_TO_THE_HOSTS_LOG)
    DBOS(
        config={
            "name": APPLICATION,
            "system_database_url": _url(database),
            "dbos_system_schema": SCHEMA,
            "sys_db_pool_size": 4,
            "executor_id": executor_id(),
            "application_version": VERSION,
            "serializer": DBOSPortableJSONSerializer(),
            "scheduler_polling_interval_sec": 1,
            "use_listen_notify": False,
            "log_level": "ERROR",
        }
    )
    if DBOS.executor_id != executor_id():  # DBOS ignores a second configuration.
        raise ConfigError(
            "This program runs a DBOS of its own, and a process can have only one.",
            remedy="Pass run_engine=False to the client, and start `tronplan worker` beside it.",
        )
    _database, _queues = database, {queue for each in _workers for queue in each.queues}
    while _unregistered:
        _register(_unregistered.pop())
    DBOS.migrate(_url(database), schema=SCHEMA)
    _client = client = open_client(database)
    for queue in _queues:  # Before the launch, or DBOS would take a second to notice them.
        client.register_queue(queue, partition_concurrency=1, polling_interval_sec=POLL_SECONDS)
    client.delete_schedule("tronplan.beat")  # Format 1 had it.
    for each in _workers:
        if shared := each.scheduled_queue:
            client.apply_schedules([_schedule(shared, *entry) for entry in SCHEDULES.items()])
    prune()
    DBOS.listen_queues(sorted(_queues))
    DBOS.launch()


def _schedule(queue: str, name: JobName, cron: str) -> Any:
    return {
        "schedule_name": f"{queue}/{name}",
        "workflow_name": f"tronplan.{name}",
        "schedule": cron,
        "context": {"queue": queue, "subject": ""},
        "queue_name": queue,
        "queue_partition_key": Job(name, "").partition,
    }


def _shut_down() -> None:
    global _client, _database
    # DBOS stops its loop before its queues, so it may drop a workflow that it has just taken. That one is recovered.
    warnings.filterwarnings("ignore", "coroutine 'execute_dequeued_workflow", RuntimeWarning)
    if _client:
        _client.destroy()
    if _database:
        DBOS.destroy()
    _client = _database = None


def open_client(database: Database) -> DBOSClient:
    return DBOSClient(
        system_database_url=_url(database),
        dbos_system_schema=SCHEMA,
        serializer=DBOSPortableJSONSerializer(),
        system_database_pool_size=2,
        application_name=APPLICATION,
        retry_connection_errors=False,
    )


def enqueue(jobs: Iterable[tuple[str, Job]], client: DBOSClient | None = None) -> None:
    """Each job on its queue, unless it waits or runs there already."""
    with _lock:
        client = client or _launched()
        under_way = {(w.queue_name, w.queue_partition_key) for w in _unfinished(client) if not w.schedule_name}
        queues = set()
        for queue, job in jobs:
            queues.add(queue)
            if (queue, job.partition) not in under_way:
                options: Any = {
                    "workflow_name": f"tronplan.{job.name}",
                    "app_version": VERSION,
                    "queue_name": queue,
                    "queue_partition_key": job.partition,
                    "deduplication_id": job.partition,
                    "duplication_policy": "return-existing",
                }
                client.enqueue(options, None, {"queue": queue, "subject": job.subject})
        for queue in queues & _queues if client is _client else ():
            DBOS.wake_queue(queue)


def recover(database: Database, live_executor_ids: Collection[str]) -> None:
    """DBOS never takes over by itself. A recovered workflow stays on its queue."""
    global _unattended_since
    with _lock:
        client = _launched()
        if _database is None or _url(database) != _url(_database):
            return  # Its workers tell nothing about those of the database beside which DBOS runs.
        running = [each for each in _unfinished(client) if each.status == "PENDING" and each.app_version == VERSION]
        if dead := {each.executor_id or "" for each in running} - {executor_id(), *live_executor_ids}:
            DBOS.recover_workflows(sorted(dead))
            for queue in _queues:
                DBOS.wake_queue(queue)
        # One whose end DBOS failed to store would block its partition for good. At first it may be starting or ending.
        unattended = {each.workflow_id for each in running if each.executor_id == executor_id()} - _attended
        now = time.monotonic()
        _unattended_since = {each: _unattended_since.get(each, now) for each in unattended}
        if stuck := [each for each, since in _unattended_since.items() if now - since > STUCK_SECONDS]:
            client.delete_workflows(stuck)


def prune() -> None:
    """A schedule's workflows go too if they never ran: any process fires them, also while no lasting worker is up."""
    with _lock:
        client, until = _launched(), (datetime.now(UTC) - timedelta(seconds=KEEP_SECONDS)).isoformat()
        old = client.list_workflows(end_time=until, limit=5_000, load_input=False, load_output=False)
        if ids := [each.workflow_id for each in old if not _is_needed(each)]:
            client.delete_workflows(ids)


def _is_needed(workflow: WorkflowStatus) -> bool:
    is_due = workflow.status == "ENQUEUED" and not workflow.schedule_name
    return workflow.app_version == VERSION and (is_due or workflow.status == "PENDING")


def _unfinished(client: DBOSClient) -> list[WorkflowStatus]:
    return client.list_queued_workflows(load_input=False, load_output=False)


def _launched() -> DBOSClient:
    if _client is None:
        raise DatabaseUnavailable("DBOS is not running.")
    return _client


def _url(database: Database) -> str:
    return (
        f"sqlite:///{database.dbos_file}" if database.dbos_file else database.url.render_as_string(hide_password=False)
    )
