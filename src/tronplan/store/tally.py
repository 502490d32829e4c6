"""A settled run never changes, so it is added once to the summaries that are read in place of the history.

A reader adds the runs that are not tallied to a summary, and so is right whoever settled them.
"""

from collections import Counter
from collections.abc import Collection

import sqlalchemy as sa

from tronplan.store import counts, payouts, spending
from tronplan.store.database import Database
from tronplan.store.tables import rental_shares, rentals, runs, transactions

RUNS_AT_ONCE = 500

_IS_SHARED = (rental_shares.c.run_id == runs.c.id) & (rental_shares.c.rental_id == rentals.c.id)
_NOTHING_BOUGHT = sa.and_(
    *(
        ~sa.exists().where(is_own, rentals.c.state != "refused")
        for is_own in (rentals.c.run_id == runs.c.id, _IS_SHARED)
    )
)
_NOTHING_LANDED = runs.c.settled & (runs.c.last_block == 0) & runs.c.status.in_(["failed", "cancelled"])
_NOTHING_TO_SIGN = runs.c.cancelled & ~sa.exists().where(transactions.c.run_id == runs.c.id)

# The run has moved no money, and never will.
CAME_TO_NOTHING = (_NOTHING_LANDED | _NOTHING_TO_SIGN) & _NOTHING_BOUGHT


def tally(connection: sa.Connection, run_ids: Collection[str]) -> None:
    """Of settled runs, in a transaction that runs alone."""
    columns = runs.c["id", "chain_id", "wallet", "position", "status", "from_table", "has_skipped", "tallied"]
    query = sa.select(*columns, CAME_TO_NOTHING.label("came_to_nothing")).where(runs.c.id.in_(run_ids))
    rows = sorted((row for row in connection.execute(query).all() if not row.tallied), key=lambda row: row.position)
    connection.execute(runs.update().where(runs.c.id.in_(run_ids)).values(tallied=True))
    counts.add(connection, "runs", Counter(row.status for row in rows))
    spending.tally(connection, [row.id for row in rows])
    for row in rows:
        if row.from_table and not row.came_to_nothing:
            payouts.tally(connection, row)


def catch_up(database: Database) -> None:
    """With the runs that an earlier release settled."""
    rows = database.rows(sa.select(*runs.c["id", "settled", "ended_ms"]).where(~runs.c.tallied))
    run_ids = [row.id for row in sorted((row for row in rows if row.settled), key=lambda row: row.ended_ms)]
    for start in range(0, len(run_ids), RUNS_AT_ONCE):
        with database.write(alone=True) as connection:
            tally(connection, run_ids[start : start + RUNS_AT_ONCE])
