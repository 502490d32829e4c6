"""Which runs of payout tables hold a given payment, so that a new table is compared with those and not with all."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from tronplan.model.clock import DAY_MS
from tronplan.model.plan import Plan
from tronplan.store.database import clock_of
from tronplan.store.tables import payout_rows, plans, runs
from tronplan.tron.crypto import sha256

STOPPED_WINDOW_MS = 90 * DAY_MS


def tally(connection: sa.Connection, run: sa.Row[*tuple[Any, ...]]) -> None:
    """Of the runs that made a payment and completed, only the newest is kept: it is the one to warn of."""
    steps = json.loads(connection.scalars(sa.select(plans.c.plan).filter_by(id=run.id)).one())["intent"]["steps"]
    is_whole = run.status == "all_steps_completed" and not run.has_skipped
    payments = _payments(run.chain_id, run.wallet, steps)
    place = {"position": run.position, "run_id": run.id, "is_whole": is_whole}
    connection.execute(payout_rows.insert(), [place | {"payment": payment} for payment in payments])
    if is_whole:
        other = payout_rows.alias("other")
        newer = (other.c.payment == payout_rows.c.payment) & (other.c.position > payout_rows.c.position)
        outdated = payout_rows.c.is_whole & sa.exists().where(newer, other.c.is_whole)
        connection.execute(payout_rows.delete().where(payout_rows.c.payment.in_(payments), outdated))


def comparable(connection: sa.Connection, plan: Plan, all_since_ms: int | None) -> list[str]:
    """Newest first. The connection must be a snapshot."""
    chain_id, wallet, now = plan.chain_id, str(plan.intent.sender), clock_of(connection).now_ms()
    steps = (step.model_dump(mode="json", include={"to", "asset", "amount"}) for step in plan.intent.steps)
    sharing = sa.select(payout_rows.c.run_id).where(payout_rows.c.payment.in_(_payments(chain_id, wallet, steps)))
    columns = sa.select(runs.c.position, runs.c.id)
    own = columns.filter_by(chain_id=chain_id, wallet=wallet, from_table=True)
    later = runs.alias("later")
    is_paid_since = sa.exists().where(
        (later.c.origin_hash == runs.c.origin_hash) & later.c.settled & (later.c.ended_ms >= runs.c.ended_ms),
        (later.c.chain_id == chain_id) & (later.c.position >= runs.c.position),
        (later.c.status == "all_steps_completed") & ~later.c.has_skipped,
    )
    is_recent = sa.case(
        (runs.c.ended_ms.is_(None) | (runs.c.ended_ms > now - DAY_MS), sa.true()),
        else_=(runs.c.ended_ms > now - STOPPED_WINDOW_MS) & ~is_paid_since,
    )
    untallied = columns.filter_by(tallied=False, chain_id=chain_id, wallet=wallet, from_table=True)
    queries = [untallied.where(is_recent), columns.where(runs.c.id.in_(sharing), is_recent)]
    if all_since_ms is not None:
        queries.append(own.where(runs.c.created_ms >= all_since_ms))
    found = {(row.position, row.id) for query in queries for row in connection.execute(query).all()}
    return [run_id for _, run_id in sorted(found, reverse=True)]


def _payments(chain_id: int, wallet: str, steps: Iterable[Mapping[str, Any]]) -> Collection[str]:
    """The digests are stored, so they must never change."""
    keys = ([chain_id, wallet, step.get("to"), step.get("asset"), step.get("amount")] for step in steps)
    return {sha256(json.dumps(key, sort_keys=True).encode())[:16].hex() for key in keys}
