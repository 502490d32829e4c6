"""Plans that are never executed take bounded room, and our own load never makes the database unavailable."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

import tronplan
from tests.automation.helpers import EVERY_SECOND, opened, order, run, working
from tests.faults.scenes import amounts_paid, payments
from tests.support.stage import HOLDER, intent, send_trx
from tronplan.automation import firing
from tronplan.plans import creation
from tronplan.store import tables, unexecuted
from tronplan.store.database import Database, DatabaseUnavailable

POLICY = '[policy]\nmax_per_plan = ["500 TRX"]\napproval_above = ["100 TRX"]'
READY, WAITING, DENIED, FAILING = 1, 200, 600, 10**10


@pytest.fixture
def small_shelves(monkeypatch):
    monkeypatch.setattr(unexecuted, "LIMITS", dict.fromkeys(unexecuted.LIMITS, unexecuted.Limit(3, 250_000)))


def plan_of(client, amount_trx, memo_length=1):
    return client.simulate(intent(send_trx(HOLDER, f"{amount_trx} TRX", memo="m" * memo_length)))


def stored(stage):
    """How many plans, and how many bytes."""
    size = sa.func.sum(sa.func.length(tables.plans.c.plan) + sa.func.length(tables.plans.c.document))
    with closing(Database(stage.config().database_url)) as database, database.read() as connection:
        return tuple(connection.execute(sa.select(sa.func.count(), size)).one())


def test_a_flood_pushes_out_only_its_own_kind(stage, small_shelves):
    stage.configure(POLICY)
    with stage.client() as client:
        paid = client.execute(intent(*payments(1, 7)))
        waiting, ready = plan_of(client, WAITING), plan_of(client, READY)
        withdrawn = client.cancel(plan_of(client, 2).plan_id)
        for amount_trx, memo_length in [(DENIED, 1), (FAILING, 1), (READY, 50_000)] * 4:
            plan = plan_of(client, amount_trx, memo_length)
            assert client.status(plan.plan_id).status == plan.status
        count, size_bytes = stored(stage)
        assert count == 3 + 3 + 2 and size_bytes < 250_000
        with pytest.raises(tronplan.Error) as raised:
            client.execute(withdrawn.plan_id)
        assert raised.value.error == "NOT_FOUND"
        assert client.status(waiting.plan_id).status == "needs_approval"
        assert client.status(paid.plan_id).status == client.execute(ready.plan_id).status == "all_steps_completed"
    assert amounts_paid(stage) == [7, READY]


def test_plans_that_wait_for_approval_stay_and_one_too_many_is_refused(stage, small_shelves):
    stage.configure(POLICY)
    with stage.client() as client:
        waiting = [plan_of(client, WAITING + n) for n in range(3)]
        with pytest.raises(tronplan.Error) as raised:
            plan_of(client, WAITING)
        assert raised.value.error == "LIMIT_EXCEEDED" and "cancelled" in raised.value.remedy
        assert {client.status(plan.plan_id).status for plan in waiting} == {"needs_approval"}
        assert client.execute(intent(*payments(1))).status == "all_steps_completed"
        client.cancel(waiting[0].plan_id)
        assert plan_of(client, WAITING).status == "needs_approval"


def test_a_plan_that_can_never_run_keeps_no_long_memo(stage):
    stage.configure(POLICY)
    with stage.client() as client:
        plans = [plan_of(client, amount_trx, 100_000) for amount_trx in (DENIED, FAILING)]
        assert [client.status(plan.plan_id).error for plan in plans] == [plan.error for plan in plans]
        assert [client.execute(plan.plan_id).status for plan in plans] == ["refused", "simulation_failed"]
    assert stored(stage)[1] < 10_000 and amounts_paid(stage) == []


def test_a_plan_that_a_rule_is_about_to_start_outlasts_a_flood(stage, small_shelves, monkeypatch):
    admit, floods = firing.admit, []

    async def flood_and_admit(runtime, stored, **options):
        document = intent(*payments(1))
        for _ in range(4):
            floods.append(await creation.simulate(runtime, document, await creation.parse(runtime, document)))
        return await admit(runtime, stored, **options)

    monkeypatch.setattr(firing, "admit", flood_and_admit)
    with opened(stage) as office, working() as service:
        rule = office.client.create_standing_order(order(EVERY_SECOND, *payments(1, 9), max_executions=1))
        office.await_event(rule, "completed")
        assert len(floods) == 4
        ((_, status, count),) = (row for row in run(service.runtime.store.usage.rules_by_status()) if row[2])
        assert count == 1 and status in ("active", office.client.get_rule(rule.id).status)
    assert amounts_paid(stage) == [9]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_many_threads_wait_their_turn_without_reaching_the_database(request, tmp_path, kind):
    url = f"sqlite:///{tmp_path}/plans.sqlite" if kind == "sqlite" else request.getfixturevalue("postgres_url")
    together, connections = threading.Barrier(60), []

    def work(number):
        together.wait()
        with database.write(alone=number % 3 == 0) as connection:
            connections.append(database.engine.pool.checkedout())
            connection.execute(tables.counts.insert(), {"topic": "test", "name": str(number), "number": 1})
        with database.read() as connection:
            return connection.scalar(sa.select(tables.counts.c.number).filter_by(name=str(number)))

    with closing(Database(url)) as database, ThreadPoolExecutor(60) as threads:
        assert sum(threads.map(work, range(60))) == 60
        assert max(connections) <= database.engine.pool.size()


def test_a_line_that_does_not_move_gives_up(tmp_path, monkeypatch):
    monkeypatch.setattr("tronplan.store.database.PATIENCE_SECONDS", 0.05)
    database = Database(f"sqlite:///{tmp_path}/plans.sqlite")
    with closing(database), database.write(), pytest.raises(DatabaseUnavailable), database.write():
        pass
