"""The DBOS schedule that sets off the sweep of standing orders, monitors and notices.

Any process that has launched DBOS on the database may be handed a beat, so all of them must know the workflow.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from dbos import DBOS

NAME = "tronplan.beat"
CRON = "*/2 * * * * *"
KEEP_SECONDS = 60

listeners: set[Callable[[], None]] = set()
_pruned_at = time.monotonic()


@DBOS.step(name="tronplan.prune_beats")
async def _prune() -> None:
    until = (datetime.now(UTC) - timedelta(seconds=KEEP_SECONDS)).isoformat()
    old = await DBOS.list_workflows_async(name=NAME, end_time=until, limit=5_000, load_input=False, load_output=False)
    await DBOS.delete_workflows_async([workflow.workflow_id for workflow in old])


@DBOS.workflow(name=NAME)
async def _beat(_at: Any, _context: Any) -> None:
    """It is never recovered, and need not be: what is due stands in our tables, for the next one to find."""
    global _pruned_at
    for listener in list(listeners):
        listener()
    if time.monotonic() - _pruned_at > KEEP_SECONDS:
        _pruned_at = time.monotonic()
        await _prune()


async def listen(listener: Callable[[], None]) -> None:
    listeners.add(listener)
    await DBOS.apply_schedules_async([{"schedule_name": NAME, "workflow_fn": _beat, "schedule": CRON}])
