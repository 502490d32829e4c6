"""Neither a payment nor an idle worker reads the history, and what is read in its place gives the same answers."""

import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from tests.automation.helpers import monitor, opened, run, working
from tests.faults.history import analyze, metered, multiply
from tests.faults.scenes import final_report, payments
from tests.support.clock import StoppedClock
from tests.support.stage import HOLDER, WALLET, intent, send_trx, send_usdt
from tronplan.model.clock import DAY_MS, now_ms
from tronplan.model.run import Rental
from tronplan.operations.attention import get_overview
from tronplan.operations.health import Health
from tronplan.store import spending, tables
from tronplan.store.store import Store

COPIES = 500
MOST_WORK = {"sqlite": 900, "postgres": 250}  # Going through the copies of even one run takes more.
HISTORY_FILTERS = [
    {},
    {"direction": "in"},
    {"address": str(WALLET), "since": "2020-01"},
    {"token": "USDT", "direction": "out"},
    {"idempotency_key": "first", "token": "USDT", "direction": "out"},
]


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return (
        f"sqlite:///{tmp_path}/plans.sqlite" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )


def pay_in_every_way(stage, client, key):
    documents = [
        intent(send_usdt(HOLDER, "1 USDT"), idempotency_key=key),
        intent(send_trx(HOLDER, "2 TRX") | {"row": 2}, again=True),
        intent(send_trx(HOLDER, "3 TRX")) | ({"again": True} if key == "second" else {}),
    ]
    runs = [client.execute(document) for document in documents]
    assert [final_report(stage, client, each.plan_id, among_others=True).error for each in runs] == [None] * 3
    return runs


def test_no_statement_of_a_payment_or_an_idle_worker_reads_the_history(stage, url):
    with opened(stage) as office:
        office.configure(top=f'check_seconds = 1\ndatabase_url = "{url}"', url=stage.proxy.url)
        with stage.client() as client:
            first = pay_in_every_way(stage, client, "first")
        multiply(url, COPIES)
        with closing(Store(url)) as store:
            assert run(store.usage.runs_by_status()) == {"all_steps_completed": 3 * (COPIES + 1)}
        deep = office.client.history(limit=COPIES).next  # The first reader adds the copies to the history.
        analyze(url)
        with metered() as most, working() as service:
            rule = office.client.create_monitor(monitor("delegation_expiry", address=WALLET))
            assert first[2].plan_id in str(office.client.simulate(intent(*payments(1, 3))).simulation.warnings)
            table = pay_in_every_way(stage, office.client, "second")[1]
            office.until(lambda: office.client.get_rule(rule.id).condition_holds is not None, "a reading")
            assert run(Health(service).vitals()).counts.runs["all_steps_completed"] == 3 * (COPIES + 2)
            assert len(run(get_overview(service, {})).recent) == 8
            for wanted in HISTORY_FILTERS:
                assert office.client.history(limit=5, **wanted).payments or wanted == {"direction": "in"}
            assert len(office.client.history(limit=5, cursor=deep, address=str(HOLDER)).payments) == 5
    assert len(table.execution.warnings) == 1 and first[1].plan_id in table.execution.warnings[0]
    assert any("plan_news" in statement for statement in most) and len(most) > 30
    limit = MOST_WORK["sqlite" if url.startswith("sqlite") else "postgres"]
    assert {statement: work for statement, work in most.items() if work > limit} == {}


def test_the_daily_total_is_exact_in_whatever_order_runs_settle(url):
    chance, now, spent = random.Random(1), now_ms(), []
    blank = {c.name: c.type.python_type() for c in tables.runs.c if not c.nullable} | {"settled": True}
    for batch in range(6):
        with closing(Store(url)) as store, store.database.write() as connection:
            for number in range(chance.randrange(1, 12)):
                run_id, chain_id, ended_ms = f"{batch}-{number}", chance.choice([1, 1, 2]), now - chance.randrange(9)
                amounts = {asset: chance.randrange(1, 2**200) for asset in chance.sample(["TRX", "A", "b"], 2)}
                row = {"id": run_id, "chain_id": chain_id, "ended_ms": ended_ms}
                connection.execute(tables.runs.insert(), blank | row)
                spending.replace(connection, {run_id: amounts})
                spent += [(ended_ms, Counter(amounts))] * (chain_id == 1)
    with closing(Store(url, clock := StoppedClock(now))) as store:
        for start_ms in range(now - 10, now + 1):
            clock.time_ms = start_ms + DAY_MS
            expected = sum((amounts for ended_ms, amounts in spent if ended_ms > start_ms), Counter())
            assert run(store.runs.spent_today(1)) == expected


def test_the_summaries_of_a_released_database_agree_with_its_rows(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/format-1/home.tar.gz", tmp_path, filter="data")
    file = tmp_path / "tronplan.sqlite"
    with closing(sqlite3.connect(file)) as old:
        chain_id, then_ms = old.execute("SELECT chain_id, min(created_ms) FROM runs").fetchone()
        spent = sum((Counter({a: int(n)}) for a, n in old.execute("SELECT asset, amount FROM spending")), Counter())
        statuses = dict(old.execute("SELECT status, count(*) FROM runs GROUP BY 1"))
        rules = set(old.execute("SELECT kind, status, count(*) FROM rules GROUP BY 1, 2"))
        (entry,) = old.execute("SELECT entry FROM orders WHERE state = 'delivered'").fetchone()
    order = Rental.model_validate_json(entry)
    purchase = order.request.purchase
    ends_ms = order.request.attempted_at_ms + purchase.duration_seconds * 1000
    with closing(Store(f"sqlite:///{file}", StoppedClock(then_ms))) as store:
        assert run(store.runs.spent_today(chain_id)) == spent and run(store.usage.runs_by_status()) == statuses
        assert set(run(store.usage.rules_by_status())) == rules
        found = run(store.rentals.delivered(chain_id, purchase.receiver, purchase.resource, [(ends_ms, ends_ms)]))
        assert order in found
