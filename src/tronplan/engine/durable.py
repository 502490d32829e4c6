"""DBOS, which runs each claim on a run as a workflow, and the schedules of standing orders.

DBOS recovers a dead process's workflows into whichever process is free, but only one that holds the wallet's key can
carry a run on. So claims are made in our own tables, and every process is an executor of its own.
"""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetWorkflowID, _dbos

from tronplan.engine import beat as beat  # Whoever launches DBOS must know its workflow.
from tronplan.errors import ConfigError
from tronplan.store.database import Database

_TO_THE_HOSTS_LOG = logging.NullHandler()
_drivers: dict[str, Callable[[], Awaitable[bool]]] = {}
_users = 0
_changing = asyncio.Lock()


@DBOS.step(name="tronplan.advance")
async def _advance(claim: str) -> bool:
    return claim in _drivers and await _drivers[claim]()


@DBOS.workflow(name="tronplan.run")
async def _run(claim: str) -> None:
    while await _advance(claim):
        pass


async def drive(run_id: str, claim_number: int, advance: Callable[[], Awaitable[bool]], done: asyncio.Event) -> None:
    """Call `advance` in a workflow for as long as it returns True, and until it sets `done`."""
    claim = f"{run_id}:{claim_number}"
    _drivers[claim] = advance
    try:
        if claim_number > 1:
            await DBOS.delete_workflow_async(f"{run_id}:{claim_number - 1}")
        with SetWorkflowID(claim):
            handle = await DBOS.start_workflow_async(_run, claim)
        finished = asyncio.ensure_future(handle.get_result())
        await asyncio.wait([finished, waiting := asyncio.ensure_future(done.wait())], return_when="FIRST_COMPLETED")
        waiting.cancel()
        await asyncio.wait([finished], timeout=2)
        finished.add_done_callback(lambda task: task.cancelled() or task.exception())
    finally:
        del _drivers[claim]


async def acquire(database: Database) -> None:
    """Launch DBOS on this loop, unless we have already. It is one for the whole process."""
    global _users
    async with _changing:
        if _users == 0:
            if _dbos._dbos_global_instance is not None:
                raise ConfigError(
                    "This program runs a DBOS of its own, and a process can have only one.",
                    remedy="Pass run_engine=False to the client, and start `tronplan worker` beside it.",
                )
            # With no handler DBOS adds one that holds on to today's stderr, and fails to start once that is closed.
            logging.getLogger("dbos").addHandler(_TO_THE_HOSTS_LOG)
            try:
                with database.setting_up():  # Two first launches would both create DBOS's tables.
                    DBOS(config=_configuration(database))
                    DBOS.launch()
            except BaseException:
                DBOS.destroy()
                raise
        _users += 1


async def release() -> None:
    global _users
    async with _changing:
        _users -= 1
        if _users == 0:
            loop = asyncio.get_running_loop()
            loop.set_default_executor(ThreadPoolExecutor(32))  # DBOS has replaced it with one that it now shuts down.
            await asyncio.to_thread(DBOS.destroy)


def _configuration(database: Database) -> DBOSConfig:
    file = database.file.with_suffix(".dbos.sqlite") if database.file else None
    return {
        "name": "tronplan",
        "system_database_url": f"sqlite:///{file}" if file else database.url.render_as_string(hide_password=False),
        "dbos_system_schema": "tronplan_dbos",
        "sys_db_pool_size": 4,
        "executor_id": secrets.token_hex(8),
        "application_version": "1",  # The default follows the source, and would strand schedules at each upgrade.
        "serializer": DBOSPortableJSONSerializer(),
        "scheduler_polling_interval_sec": 1,
        "notification_listener_polling_interval_sec": 0.2,
        "use_listen_notify": False,
        "log_level": "ERROR",
    }
