"""What runs have reserved or spent, for the daily limits. These work inside a caller's transaction."""

from collections import Counter
from collections.abc import Callable, Mapping

import sqlalchemy as sa

from tronplan.model.clock import DAY_MS, now_ms
from tronplan.model.intent import Asset
from tronplan.model.plan import Failure
from tronplan.store.tables import runs, spending

Judge = Callable[[Mapping[Asset, int]], Failure | None]  # Is given what other runs spent in the last day.


def last_day(connection: sa.Connection, chain_id: int, *, but: str) -> dict[Asset, int]:
    """Over all wallets. A run counts until 24 hours after its end."""
    query = (
        sa.select(spending.c.asset, spending.c.amount)
        .join_from(spending, runs, spending.c.run_id == runs.c.id)
        .where(runs.c.chain_id == chain_id, runs.c.id != but)
        .where(runs.c.ended_ms.is_(None) | (runs.c.ended_ms > now_ms() - DAY_MS))
    )
    totals: Counter[Asset] = Counter()
    for asset, amount in connection.execute(query).all():
        totals[asset] += int(amount)
    return dict(totals)


def of_run(connection: sa.Connection, run_id: str) -> dict[Asset, int]:
    rows = connection.execute(sa.select(spending.c.asset, spending.c.amount).filter_by(run_id=run_id)).all()
    return {asset: int(amount) for asset, amount in rows}


def replace(connection: sa.Connection, run_id: str, amounts: Mapping[Asset, int]) -> None:
    connection.execute(spending.delete().filter_by(run_id=run_id))
    if rows := [{"run_id": run_id, "asset": asset, "amount": str(amount)} for asset, amount in amounts.items()]:
        connection.execute(spending.insert(), rows)
