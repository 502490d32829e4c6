"""A long history made from a short one, and how much of it each statement reads."""

import random
from collections import Counter
from contextlib import closing, contextmanager

import sqlalchemy as sa

from tronplan.model.clock import DAY_MS, SYSTEM_CLOCK
from tronplan.store.database import Database


def multiply(url, times):
    """Copy every run so many times, to moments of the last day, as if an earlier release had settled the copies."""
    with closing(Database(url, SYSTEM_CLOCK)) as database, database.write() as connection:
        schema = sa.MetaData()
        schema.reflect(connection)
        count = connection.scalar(sa.text("SELECT count(*) FROM runs"))
        for name in ("plans", "runs", "spending", "rentals", "transactions", "fates"):
            rows = connection.execute(schema.tables[name].select()).mappings().all()
            copies = [_copy(row, n, count) for row in rows for n in range(1, times + 1)]
            connection.execute(schema.tables[name].insert(), copies)
        notice = {"channel": "ops", "subject": "", "state": "delivered", "attempts": 1, "notice": "{}"}
        told = [notice | {"id": f"notice_{n}", "due_ms": 2**41} for n in range(count * times)]
        connection.execute(schema.tables["notices"].insert(), told)


def _copy(row, n, run_count):
    copy, ago_ms = dict(row), random.Random(n).randrange(DAY_MS // 24, DAY_MS * 23 // 24)
    for name, value in row.items():
        if name in ("id", "run_id", "txid", "idempotency_key") and value:
            copy[name] = f"{value}{n:08x}"
        elif name.endswith("_ms") and value:
            copy[name] = value - ago_ms
        elif name == "closed_block":
            copy[name] = value - n * 1_000
        elif name == "position":
            copy[name] = value - n * run_count
        elif name in ("tallied", "in_history"):
            copy[name] = False
    return copy


def analyze(url):
    """As PostgreSQL does by itself within a minute. Nothing does it for SQLite."""
    if url.startswith("postgres"):
        with closing(Database(url, SYSTEM_CLOCK)) as database, database.read() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM ANALYZE")


_ROWS_READ = (
    "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'public'::regnamespace"
)


@contextmanager
def metered():
    """The most work that each of our statements took: SQLite's virtual-machine steps, or PostgreSQL's rows read."""
    most = Counter()

    def rows_read(cursor):
        return int(cursor.connection.execute(_ROWS_READ).fetchone()[0])

    def is_ours(connection, statement):
        return "dbos" not in f"{connection.engine.url} {statement}" and statement.split()[0] not in ("SET", "BEGIN")

    def before(connection, cursor, statement, *_):
        if connection.dialect.name == "sqlite":
            steps = 0

            def count():
                nonlocal steps
                steps += 10
                most[statement] = max(most[statement], steps)

            cursor.connection.set_progress_handler(count if is_ours(connection, statement) else None, 10)
        elif is_ours(connection, statement):
            connection.info["rows"] = rows_read(cursor)

    def after(connection, cursor, statement, *_):
        if (rows := connection.info.pop("rows", None)) is not None:
            most[statement] = max(most[statement], rows_read(cursor) - rows)

    hooks = {"before_cursor_execute": before, "after_cursor_execute": after}
    for name, hook in hooks.items():
        sa.event.listen(sa.Engine, name, hook)
    try:
        yield most
    finally:
        for name, hook in hooks.items():
            sa.event.remove(sa.Engine, name, hook)
