"""A process that sees runs to their end when the server that drove them has to exit."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from tronplan.config.loading import Config, load_config
from tronplan.errors import Error
from tronplan.operations.service import Service
from tronplan.plans.status import status
from tronplan.plans.waiting import wait
from tronplan.runtime.runtime import Runtime
from tronplan.store.lines import MovableRun

LOG_FILE = "finisher.log"

# The subprocess module has these only on Windows.
_CREATE_NEW_PROCESS_GROUP = 0x0000_0200
_CREATE_BREAKAWAY_FROM_JOB = 0x0100_0000
_CREATE_NO_WINDOW = 0x0800_0000


async def hand_over(service: Service, *, may_have_queued: bool) -> None:
    """Start a finisher if runs are left and no lasting worker will take them."""
    runtime = service.runtime
    # Only the database is asked: a slow node must not use up the few seconds that a client gives us.
    needs = [run.key_ids for run in await _unended(runtime)] + ([runtime.key_ids] if may_have_queued else [])
    lasting = [each.key_ids for each in await runtime.store.workers.alive() if each.serves(runtime.network_name)]
    if any(key_ids and not any(key_ids <= held for held in lasting) for key_ids in needs):
        _start(runtime.config)


def _start(config: Config) -> None:
    environment = {**os.environ, **config.environment, "TRONPLAN_HOME": str(config.home)}
    if config.is_configured:
        environment["TRONPLAN_CONFIG"] = str(config.file)
    with (config.home / LOG_FILE).open("ab") as log:
        command = [sys.executable, "-P", "-m", "tronplan.mcp.finisher", config.settings.network]
        start_detached(command, sys.platform, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def start_detached(command: list[str], platform: str, **options: Any) -> object:
    """Clients end the server's whole process group, or on Windows its console or its job."""
    if platform != "win32":
        return subprocess.Popen(command, start_new_session=True, **options)
    # A hidden console of its own. With none, the launcher of a virtual environment would open a window.
    flags = _CREATE_NEW_PROCESS_GROUP | _CREATE_NO_WINDOW
    with suppress(PermissionError):  # The client's job may forbid leaving it.
        return subprocess.Popen(command, creationflags=flags | _CREATE_BREAKAWAY_FROM_JOB, **options)
    return subprocess.Popen(command, creationflags=flags, **options)


async def _finish(config: Config) -> None:
    async with Service(config) as service:
        followed: set[str] = set()
        while waiting := [run.id for run in await _unended(service.runtime) if run.id not in followed]:
            followed.add(waiting[0])
            report = await wait(service.runtime, await status(service.runtime, waiting[0], check=False))
            print(f"{report.plan_id}: {report.status}", flush=True)


async def _unended(runtime: Runtime) -> list[MovableRun]:
    return [run for run in await runtime.store.lines.movable() if not run.has_ended and run.key_ids <= runtime.key_ids]


if __name__ == "__main__":
    try:
        asyncio.run(_finish(load_config().on_network(sys.argv[1])))
    except Error as error:
        sys.exit(f"{error.message} {error.remedy}")
