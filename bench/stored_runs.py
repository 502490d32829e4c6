"""A database with a long past, and how fast its history is read.

`fill(rig)` stores 100,000 finished and settled withdrawals of the rig's wallet. Call it before anything else opens the
rig's database. It pays a few withdrawals on a sandbox of its own, and copies all their rows: each copy has its own id,
key, reference, recipient and transaction, and a moment in the last 30 days. The summaries and the history's lines are
stored too, so a worker that starts finds nothing to catch up on. The rig's chain and providers see none of it.
"""

import statistics
import time
from contextlib import closing

import sqlalchemy as sa

import tronplan
from bench.figure import Figure
from bench.rig import new_rig
from tests.support.postgres import Postgres, find_binaries
from tests.support.stage import intent, send_usdt, stranger
from tronplan.model.clock import DAY_MS, moment, now_ms
from tronplan.model.history import Payment
from tronplan.store import history, tables
from tronplan.store.database import Database
from tronplan.store.payees import reference_digest
from tronplan.store.tally import catch_up
from tronplan.tron.crypto import sha256
from tronplan.tron.lookalike import ending

MANY_RUNS, FEW_RUNS = 100_000, 1_000
RUNS_AT_ONCE = 5_000
PAYEES = 20_000
SPAN_MS = 30 * DAY_MS
MOST_SLOWDOWN = 1.5


def fill(rig, count=MANY_RUNS, database_url=None):
    """`database_url` is by default that of the rig's data folder."""
    chain_id = int.from_bytes(bytes.fromhex(rig.chain.post("/wallet/getblockbynum", num=0)["blockID"])[-4:])
    with new_rig(account=rig.account, block_seconds=0.1, latency_seconds=0) as own:
        own.measure(_pay_sample)
        sample = read_sample(_url(own))
    store_copies(database_url or _url(rig), sample, count, chain_id)


def _url(rig):
    return f"sqlite:///{rig.home}/tronplan.sqlite"


def _pay_sample():
    with tronplan.Client() as client:
        step = send_usdt(stranger("sample"), "125 USDT", reference="sample-reference")
        client.execute(intent(step, idempotency_key="sample-key", confirmation="solidified"))
        assert client.history().payments[0].final


def read_sample(url):
    """By table, the rows of a database's first run: one settled transfer, with a key and a reference."""
    with closing(Database(url)) as database, database.read() as connection:
        run_id = connection.scalar(sa.select(tables.runs.c.id).order_by(tables.runs.c.created_ms).limit(1))
        owners = {each: each.c.id for each in (tables.plans, tables.runs)}
        owners |= {each: each.c.run_id for each in tables.metadata.sorted_tables if "run_id" in each.c}
        found = {table: connection.execute(table.select().where(own == run_id)) for table, own in owners.items()}
        return {table: [dict(row) for row in rows.mappings()] for table, rows in found.items()}


def store_copies(url, sample, count, chain_id):
    (run,), (line,) = sample[tables.runs], sample[tables.history]
    payment = Payment.model_validate_json(line["payment"])
    payees = [str(stranger(-n)) for n in range(min(count, PAYEES))]
    end_ms, wallet = now_ms() - DAY_MS // 24, {"chain_id": chain_id, "wallet": run["wallet"]}
    with closing(Database(url)) as database:
        for start in range(0, count, RUNS_AT_ONCE):
            copies = {table: [] for table in sample}
            for number in range(start, min(count, start + RUNS_AT_ONCE)):
                at_ms = end_ms - SPAN_MS + SPAN_MS * number // count
                for table, row in _copy(sample, payment, number, at_ms, payees[number % len(payees)], chain_id):
                    copies[table].append(row)
            with database.write() as connection:
                for table, rows in copies.items():
                    if rows:
                        connection.execute(table.insert(), rows)
        with database.write() as connection:
            connection.execute(tables.payees.insert(), [wallet | {"ending": ending(a), "address": a} for a in payees])
        catch_up(database)
        if database.file is None:  # As PostgreSQL does by itself within a minute.
            with database.read() as connection:
                connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM ANALYZE")


def _copy(sample, payment, number, at_ms, payee, chain_id):
    (run,), (line,), digest = sample[tables.runs], sample[tables.history], sha256(f"copy {number}".encode()).hex()
    own = {"plan_id": f"plan_{digest[:20]}", "tx_hash": digest, "to": payee}
    own |= {"idempotency_key": f"stored-{number}", "reference": f"W-{number}"}
    renamed = {getattr(payment, name): value for name, value in own.items()} | {run["steps_hash"]: digest[::-1]}
    renamed |= {rental["id"]: f"{rental['id'][:-8]}{number:08x}" for rental in sample[tables.rentals]}
    # The rig's chain is young, and must not seem to lag behind these.
    fixed = {"chain_id": chain_id, "last_block": 1, "last_signed_ms": 0, "closed_block": -1_000, "tallied": False}
    fixed |= {"position": number - 10**9, "digest": reference_digest(own["reference"])}

    def changed(name, value):
        if isinstance(value, str) and name not in fixed:
            for old, new in renamed.items():
                value = value.replace(old, new)
        is_time = name.endswith("_ms") and value
        return fixed.get(name, value - run["created_ms"] + at_ms if is_time else value)

    for table, rows in sample.items():
        for row in () if table is tables.history else rows:
            yield table, {name: changed(name, value) for name, value in row.items()}
    key = history.sort_key(at_ms, number, 1, 0, digest)
    copied = payment.model_copy(update=own | {"time": moment(at_ms)})
    yield tables.history, history.row_of(line["network"], key, copied) | {"revision": run["revision"]}


def _time_pages():
    """The median milliseconds of each kind of page."""
    with tronplan.Client(run_engine=False) as client:
        old = client.history(until=moment(now_ms() - SPAN_MS // 2))
        known = old.payments[0]
        kinds = {
            "newest": {},
            "deep": {"cursor": old.next},
            "wallet": {"address": known.from_, "token": "USDT", "direction": "out"},
            "payee": {"address": known.to, "token": "USDT"},
            "reference": {"reference": known.reference, "direction": "out"},
            "key": {"idempotency_key": known.idempotency_key},
            "none": {"direction": "in"},
            "search": {"search": known.tx_hash[-12:]},
        }
        times_ms = {kind: [] for kind in kinds}
        for kind, arguments in list(kinds.items()) * 21:
            began = time.perf_counter()
            assert bool(client.history(**arguments).payments) == (kind != "none")
            times_ms[kind].append((time.perf_counter() - began) * 1000)
        return {kind: statistics.median(each) for kind, each in times_ms.items()}


def history_pages():
    """a page of 50 payments through `Client.history`: the slowest of seven kinds, with and without filters"""
    yield from _history_pages("SQLite", lambda: None)
    with Postgres(find_binaries()) as postgres:
        yield from _history_pages("PostgreSQL", postgres.create_database)


def _history_pages(name, new_database):
    times_ms = []
    for count in (FEW_RUNS, MANY_RUNS):
        with new_rig(latency_seconds=0) as rig:
            if url := new_database():
                config = rig.home / "config.toml"
                config.write_text(f'database_url = "{url}"\n{config.read_text()}')
            fill(rig, count, url)
            times_ms.append(rig.measure(_time_pages))
    search_ms = [each.pop("search") for each in times_ms][-1]
    few_ms, many_ms = (max(each.values()) for each in times_ms)
    measured = f"{many_ms:.1f} ms with {MANY_RUNS:,} runs, {few_ms:.1f} ms with {FEW_RUNS:,}"
    yield Figure(f"A page of history, {name}", measured, "constant time", many_ms <= MOST_SLOWDOWN * few_ms)
    yield Figure(f"A search through all of it, {name}", f"{search_ms:.0f} ms")
