"""A process that sees runs to their end when the server that drove them has to exit."""

import asyncio
import os
import subprocess
import sys

from tronplan.config.loading import Config, load_config
from tronplan.errors import Error
from tronplan.operations.service import Service

LOG_FILE = "finisher.log"


async def hand_over(service: Service, *, may_have_queued: bool) -> None:
    """Start a finisher if runs are left and no lasting worker will take them."""
    runtime = service.runtime
    if runtime.host is None:
        return
    tended = {wallet for worker in await runtime.store.workers.alive() if worker.lasting for wallet in worker.wallets}
    # Only the database is asked: a slow node must not use up the few seconds that a client gives us.
    untended = await runtime.store.workers.claimable(runtime.host.wallets - tended)
    runs = [await runtime.store.runs.get(run.id) for run in untended]
    if any(run and run.phase != "ended" for run in runs) or (may_have_queued and runtime.host.wallets - tended):
        _start(runtime.config)


def _start(config: Config) -> None:
    """In a session of its own, since clients end the server's whole process group."""
    environment = {**os.environ, **config.environment, "TRONPLAN_HOME": str(config.home)}
    if config.is_configured:
        environment["TRONPLAN_CONFIG"] = str(config.file)
    with (config.home / LOG_FILE).open("ab") as log:
        subprocess.Popen(
            [sys.executable, "-P", "-m", "tronplan.mcp.finisher", config.settings.network],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


async def _finish(config: Config) -> None:
    async with Service(config) as service:
        followed: set[str] = set()
        while waiting := [run_id for run_id in await _unended(service) if run_id not in followed]:
            followed.add(waiting[0])
            report = await service.plans.wait(await service.plans.status(waiting[0], check=False))
            print(f"{report.plan_id}: {report.status}", flush=True)


async def _unended(service: Service) -> list[str]:
    """A node that is down for a while is no reason to abandon a run."""
    for delay_seconds in (1, 2, 5, 10, 30, 60, 60, 60):
        try:
            return list(await service.plans.unended())
        except Error as error:
            if not error.retryable:
                raise
            await asyncio.sleep(delay_seconds)
    return list(await service.plans.unended())


if __name__ == "__main__":
    try:
        asyncio.run(_finish(load_config().on_network(sys.argv[1])))
    except Error as error:
        sys.exit(f"{error.message} {error.remedy}")
