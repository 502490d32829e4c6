"""Which plan an idempotency key stands for. These work on a caller's connection."""

from typing import NamedTuple

import sqlalchemy as sa

from tronplan.store.database import clock_of
from tronplan.store.tables import plans, runs


class Holder(NamedTuple):
    plan_id: str
    chain_id: int
    network: str
    steps_hash: str


def runs_with(connection: sa.Connection, key: str) -> list[Holder]:
    """On any chain. A run holds the key that it was started with, and the one that its plan was made with."""
    query = sa.select(*plans.c["id", "chain_id", "network"], runs.c.steps_hash, runs.c.created_ms)
    query = query.join_from(runs, plans, runs.c.id == plans.c.id)
    started, made = query.where(runs.c.idempotency_key == key), query.where(plans.c.idempotency_key == key)
    rows = sorted(connection.execute(sa.union(started, made)), key=lambda row: -row.created_ms)
    return [Holder(*row[:4]) for row in rows if row.steps_hash]  # A withdrawn plan's run has no hash.


def waiting_with(connection: sa.Connection, key: str) -> list[Holder]:
    """The plans with this key that a person can still approve, the oldest first."""
    query = sa.select(*plans.c["id", "chain_id", "network", "steps_hash"], plans.c.status, plans.c.expires_ms)
    query = query.where(plans.c.idempotency_key == key, ~sa.exists().where(runs.c.id == plans.c.id))
    rows, now_ms = sorted(connection.execute(query), key=lambda row: row.expires_ms), clock_of(connection).now_ms()
    return [Holder(*row[:4]) for row in rows if row.status == "needs_approval" and row.expires_ms > now_ms]
