"""Which plan an idempotency key stands for. These work on a caller's connection."""

from typing import NamedTuple

import sqlalchemy as sa

from tronplan.store.database import clock_of
from tronplan.store.tables import plans, runs

# Built once, since every withdrawal asks.
_KEY, _PLAN = sa.bindparam("key", type_=sa.String), plans.c["id", "chain_id", "network"]
_RUNS = sa.select(*_PLAN, runs.c.steps_hash, runs.c.created_ms).join_from(runs, plans, runs.c.id == plans.c.id)
_RUNS_WITH = sa.union(_RUNS.where(runs.c.idempotency_key == _KEY), _RUNS.where(plans.c.idempotency_key == _KEY))
_UNRUN_WITH = sa.select(*_PLAN, *plans.c["steps_hash", "status", "expires_ms"]).where(
    plans.c.idempotency_key == _KEY, ~sa.exists().where(runs.c.id == plans.c.id)
)


class Holder(NamedTuple):
    plan_id: str
    chain_id: int
    network: str
    steps_hash: str


def runs_with(connection: sa.Connection, key: str) -> list[Holder]:
    """On any chain. A run holds the key that it was started with, and the one that its plan was made with."""
    rows = sorted(connection.execute(_RUNS_WITH, {"key": key}), key=lambda row: -row.created_ms)
    return [Holder(*row[:4]) for row in rows if row.steps_hash]  # A withdrawn plan's run has no hash.


def waiting_with(connection: sa.Connection, key: str) -> list[Holder]:
    """The plans with this key that a person can still approve, the oldest first."""
    rows = sorted(connection.execute(_UNRUN_WITH, {"key": key}), key=lambda row: row.expires_ms)
    now_ms = clock_of(connection).now_ms()
    return [Holder(*row[:4]) for row in rows if row.status == "needs_approval" and row.expires_ms > now_ms]
