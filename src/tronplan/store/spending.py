"""What runs have reserved or spent, for the daily limits. These work inside a caller's transaction."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

import sqlalchemy as sa

from tronplan.model.clock import DAY_MS
from tronplan.model.intent import Asset
from tronplan.model.plan import Failure
from tronplan.store.database import clock_of
from tronplan.store.tables import running_totals as totals
from tronplan.store.tables import runs, spending

Judge = Callable[[Mapping[Asset, int]], Failure | None]  # Is given what other runs spent in the last day.


def last_day(
    connection: sa.Connection,
    chain_id: int,
) -> Counter[Asset]:
    """Over all wallets. A run counts until 24 hours after its end. The transaction must run alone, or be a snapshot."""
    start_ms = clock_of(connection).now_ms() - DAY_MS
    untallied = sa.select(runs.c.id).where(~runs.c.tallied, runs.c.chain_id == chain_id)
    recent = untallied.where(runs.c.ended_ms.is_(None) | (runs.c.ended_ms > start_ms))
    found: Counter[Asset] = Counter()
    for row in connection.execute(sa.select(spending).where(spending.c.run_id.in_(recent))).all():
        found[row.asset] += int(row.amount)
    for asset in _assets(connection, chain_id):
        found[asset] += _total(connection, chain_id, asset) - _total(connection, chain_id, asset, start_ms)
    return +found


def of_runs(connection: sa.Connection, run_ids: Collection[str]) -> dict[str, Counter[Asset]]:
    found = {run_id: Counter[Asset]() for run_id in run_ids}
    for row in connection.execute(sa.select(spending).where(spending.c.run_id.in_(run_ids))).all():
        found[row.run_id][row.asset] = int(row.amount)
    return found


def replace(connection: sa.Connection, by_run: Mapping[str, Mapping[Asset, int]]) -> None:
    connection.execute(spending.delete().where(spending.c.run_id.in_(by_run)))
    amounts = ((run_id, asset, amount) for run_id in by_run for asset, amount in by_run[run_id].items())
    if rows := [{"run_id": run_id, "asset": asset, "amount": str(amount)} for run_id, asset, amount in amounts]:
        connection.execute(spending.insert(), rows)


def tally(connection: sa.Connection, run_ids: Collection[str]) -> None:
    """Add settled runs to the running totals. Runs settle nearly in the order of their ends, so few totals change."""
    query = sa.select(runs.c.chain_id, spending.c.asset, runs.c.ended_ms, spending.c.amount)
    query = query.join_from(runs, spending, spending.c.run_id == runs.c.id).where(runs.c.id.in_(run_ids))
    new: dict[tuple[int, Asset], Counter[int]] = {}
    for chain_id, asset, ended_ms, amount in connection.execute(query).all():
        new.setdefault((chain_id, asset), Counter())[ended_ms] += int(amount)
    for (chain_id, asset), amounts in new.items():
        total = _total(connection, chain_id, asset, min(amounts) - 1)
        later = totals.delete().filter_by(chain_id=chain_id, asset=asset).where(totals.c.at_ms >= min(amounts))
        previous = total
        for at_ms, text in sorted(map(tuple, connection.execute(later.returning(totals.c.at_ms, totals.c.amount)))):
            amounts[at_ms] += int(text) - previous
            previous = int(text)
        rows = []
        for at_ms in sorted(amounts):
            total += amounts[at_ms]
            rows.append({"chain_id": chain_id, "asset": asset, "at_ms": at_ms, "amount": str(total)})
        connection.execute(totals.insert(), rows)


def _total(connection: sa.Connection, chain_id: int, asset: Asset, until_ms: int | None = None) -> int:
    query = sa.select(totals.c.amount).filter_by(chain_id=chain_id, asset=asset)
    query = query if until_ms is None else query.where(totals.c.at_ms <= until_ms)
    return int(connection.scalar(query.order_by(totals.c.at_ms.desc()).limit(1)) or 0)


def _assets(connection: sa.Connection, chain_id: int) -> Iterator[Asset]:
    """By leaps through the index, since DISTINCT would read every row."""
    query, asset = sa.select(totals.c.asset).filter_by(chain_id=chain_id).order_by(totals.c.asset).limit(1), ""
    while asset := connection.scalar(query.where(totals.c.asset > asset)) or "":
        yield asset
