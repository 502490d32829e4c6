"""How fast the overview is made from a database with a long past."""

import statistics
import time
from contextlib import closing

from bench.figure import Figure
from bench.rig import new_rig
from bench.stored_runs import MANY_RUNS, fill
from tests.web.site import open_site
from tronplan.operations.attention import get_overview
from tronplan.store import tables
from tronplan.store.database import Database

STOPPED_RUNS = 1_000
MOST_MS = 100


def _time_overview():
    """The median milliseconds."""
    with open_site(engine="off") as site:
        times_ms = []
        for _ in range(21):
            began = time.perf_counter()
            assert site.call(get_overview, site.service, {}).stopped.total == STOPPED_RUNS
            times_ms.append((time.perf_counter() - began) * 1000)
    return statistics.median(times_ms)


def overview():
    """all that the overview shows, on SQLite, with 1,000 stopped runs that nobody has dismissed"""
    with new_rig(latency_seconds=0) as rig:
        fill(rig)
        with closing(Database(f"sqlite:///{rig.home}/tronplan.sqlite")) as database:
            some = tables.runs.c.position % (MANY_RUNS // STOPPED_RUNS) == 0
            database.change(tables.runs.update().where(some).values(status="partial_execution"))
        median_ms = rig.measure(_time_overview)
    yield Figure("The overview", f"{median_ms:.0f} ms with {MANY_RUNS:,} runs", f"{MOST_MS} ms", median_ms <= MOST_MS)
