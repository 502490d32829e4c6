"""`kill -9` and `kill -STOP` at chosen moments. The next process that runs the engine finishes the run."""

import os
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from types import SimpleNamespace

import pytest

import tronplan
from tests.faults.scenes import (
    PATIENCE_SECONDS,
    amounts_paid,
    broadcast_ids,
    energy_burned_sun,
    final_report,
    lend_own_stake,
    orders_placed,
    payments,
    pays,
    stake_moves,
)
from tests.support import processes
from tests.support.faults import transaction_of
from tests.support.providers import SERVERS
from tests.support.proxy import Drop, Reply, lose_request
from tests.support.stage import HOLDER, NON_HOLDER, WatchfulSigner, intent, send_usdt
from tronplan.config.sandbox_accounts import USDT
from tronplan.engine.driver import Driver

TRANSFERS = [send_usdt(HOLDER, "1 USDT"), send_usdt(NON_HOLDER, "2 USDT")]


def planned(stage, *steps, **options):
    with stage.client(run_engine=False) as client:
        return client.simulate(intent(*steps, **options)).plan_id


def crash(stage, spawn, plan_id, ending, *, arrives, when=None):
    """Executes the plan in a process that is killed as it makes that request."""
    started = threading.Event()

    def hook(request):
        started.wait()
        victim.kill()
        if arrives:
            request.forward()
        raise Drop

    rule = stage.proxy.on(ending, hook, times=1, when=when)
    victim = spawn("execute", plan_id, "--yes")
    started.set()
    victim.join(PATIENCE_SECONDS)
    assert (victim.exitcode, rule.used) == (-signal.SIGKILL, 1), victim.log.read_text()


def finish(stage, plan_id):
    with stage.client() as client:
        return final_report(stage, client, plan_id)


def assert_each_paid_once_with_rented_energy(stage, run):
    assert run.status == "all_steps_completed" and energy_burned_sun(stage) == 0
    assert [stage.chain.token_balance(USDT, each) for each in (HOLDER, NON_HOLDER)] == [501 * 10**6, 2 * 10**6]


@pytest.mark.parametrize(
    ("ending", "arrives"),
    [("/orders", False), ("/orders", True), ("broadcasthex", False), ("broadcasthex", True), ("infobyid", True)],
    ids=["before an order", "after an order", "before a broadcast", "after a broadcast", "reading a receipt"],
)
def test_a_run_survives_a_kill(stage, spawn, ending, arrives):
    plan_id = planned(stage, *TRANSFERS)
    crash(stage, spawn, plan_id, ending, arrives=arrives, when=lambda _: ending != "infobyid" or broadcast_ids(stage))
    assert_each_paid_once_with_rented_energy(stage, finish(stage, plan_id))
    assert orders_placed(stage) == [181_000]


def execute_until_signature(plan_id, number, act):
    with tronplan.Client(signer=WatchfulSigner(**{f"before_{number}": act})) as client:
        print(client.execute(plan_id).status)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def wait_at(gate):
    gate.touch()
    while gate.exists():
        time.sleep(0.02)


def freeze(stage, process):
    """Between two transactions: frozen within one, it would keep everyone out of SQLite until it woke."""
    with ExitStack() as locks:
        for file in stage.home.glob("tronplan*.sqlite"):
            locks.enter_context(closing(sqlite3.connect(file, timeout=PATIENCE_SECONDS))).execute("BEGIN EXCLUSIVE")
        os.kill(process.pid, signal.SIGSTOP)
        states = ["ps", "-L", "-o", "state=", "-p", str(process.pid)]
        stage.chain.wait_until(lambda: set(subprocess.check_output(states).split()) == {b"T"}, "its threads to stop")


def execute_noting_moves(plan_id, mark):
    """Makes the file `mark` whenever its engine has finished a move."""
    advance = Driver.advance

    async def advance_and_mark(driver):
        try:
            return await advance(driver)
        finally:
            mark.touch()

    Driver.advance = advance_and_mark
    processes.command("execute", plan_id, "--yes")


def test_a_group_that_was_half_signed_is_signed_afresh(stage, spawn):
    plan_id = planned(stage, *payments(4), max_in_flight=4)
    victim = spawn(execute_until_signature, plan_id, 3, die)
    victim.join(PATIENCE_SECONDS)
    assert victim.exitcode == -signal.SIGKILL and broadcast_ids(stage) == set()
    assert finish(stage, plan_id).status == "all_steps_completed" and sorted(amounts_paid(stage)) == [1, 2, 3, 4]


def test_a_group_that_was_half_sent_is_finished(stage, spawn):
    plan_id = planned(stage, *payments(8), max_in_flight=6)
    lost = stage.proxy.on("broadcasthex", lose_request, when=lambda request: pays(5)(request) or pays(6)(request))
    crash(stage, spawn, plan_id, "broadcasthex", arrives=True, when=pays(3))
    stage.proxy.off(lost)
    assert finish(stage, plan_id).status == "all_steps_completed" and sorted(amounts_paid(stage)) == [*range(1, 9)]


@pytest.mark.parametrize("kind", ["merx", "tronsave", "tronzap", "netts"])
def test_an_order_that_was_taken_as_its_process_died_is_not_bought_again(stage, spawn, kind):
    with SERVERS[kind](stage.url, bandwidth_price_sun=2_000) as server:
        stage.configure(f'[providers.{kind}]\nbase_url = "{server.url}"', sandbox_providers=False)
        stage.set_environment(**server.environment())
        plan_id = planned(stage, *TRANSFERS)
        server.on_accept = lambda _: processes.kill(victim)
        victim = spawn("execute", plan_id, "--yes")
        assert server.accepted.wait(PATIENCE_SECONDS)
        stage.chain.wait_until(lambda: victim.exitcode == -signal.SIGKILL, "its death")
        assert_each_paid_once_with_rented_energy(stage, finish(stage, plan_id))
        assert len(server.orders) == 1 and (kind == "merx" or len(server.order_calls) == 1)


@pytest.mark.parametrize(
    ("kind", "arrives"),
    [("DelegateResourceContract", True), ("TriggerSmartContract", True), ("UnDelegateResourceContract", False)],
)
def test_the_users_own_stake_is_taken_back_after_a_kill(stage, spawn, kind, arrives):
    lend_own_stake(stage)
    plan_id = planned(stage, *TRANSFERS)
    crash(
        stage,
        spawn,
        plan_id,
        "broadcasthex",
        arrives=arrives,
        when=lambda request: type(transaction_of(request).operation).__name__ == kind,
    )
    assert_each_paid_once_with_rented_energy(stage, finish(stage, plan_id))
    energy, bandwidth, *returned = stake_moves(stage)
    assert returned == [-energy, -bandwidth] and energy > bandwidth > 0


@pytest.mark.parametrize(
    ("arrives", "paid", "status", "error"),
    [(True, [1, 2], "partial_execution", "PLAN_EXPIRED"), (False, [1], "partial_execution", "TRANSACTION_EXPIRED")],
    ids=["it landed", "it did not"],
)
def test_a_run_found_long_after_its_crash_settles_what_was_sent_and_stops(
    stage, spawn, monkeypatch, arrives, paid, status, error
):
    plan_id = planned(stage, *payments(3))
    crash(stage, spawn, plan_id, "broadcasthex", arrives=arrives, when=pays(2))
    stage.chain.wait_until(lambda: amounts_paid(stage) == paid, "what was sent")
    stage.sandbox.skip(16 * 60)
    stage.chain.wait_blocks(1)  # A transaction can still land in the first block after its expiration.
    monkeypatch.setattr("tronplan.model.clock.time", SimpleNamespace(time_ns=lambda: time.time_ns() + 16 * 60 * 10**9))
    with stage.client() as client:
        run = final_report(stage, client, plan_id)
        assert (run.status, run.error, amounts_paid(stage)) == (status, error, paid)
        assert client.resume(plan_id).status == "all_steps_completed" and amounts_paid(stage) == [1, 2, 3]


def test_a_process_that_slept_between_simulating_and_signing_sends_nothing(stage, monkeypatch):
    def sleep_long():
        later = SimpleNamespace(time_ns=lambda: time.time_ns() + 16 * 60 * 10**9)
        monkeypatch.setattr("tronplan.model.clock.time", later)

    with stage.client(signer=WatchfulSigner(before_2=sleep_long)) as client:
        run = client.execute(intent(*payments(2)))
    assert (run.status, run.error, amounts_paid(stage)) == ("partial_execution", "PLAN_EXPIRED", [1])


def test_with_its_process_dead_and_the_node_down_a_sent_step_has_an_unknown_outcome(stage, spawn):
    plan_id = planned(stage, *payments(1))
    crash(stage, spawn, plan_id, "broadcasthex", arrives=True)
    stage.proxy.on("", lose_request)
    with stage.client(run_engine=False) as client:
        assert client.status(plan_id).status == "outcome_unknown"


@pytest.fixture
def impatient(monkeypatch):
    """A frozen process keeps its lock, so it is known by its silence, which this process then need not sit out."""
    monkeypatch.setattr("tronplan.store.workers.SILENCE_MS", 4_000)


def test_a_frozen_process_that_wakes_after_a_takeover_sends_nothing(stage, spawn, impatient):
    plan_id = planned(stage, *payments(2))
    gate = stage.home / "signing"
    victim = spawn(execute_until_signature, plan_id, 2, partial(wait_at, gate))
    stage.chain.wait_until(gate.exists, "the second signature")
    freeze(stage, victim)
    gate.unlink()
    finish(stage, plan_id)
    sent = broadcast_ids(stage)
    os.kill(victim.pid, signal.SIGCONT)
    victim.join(PATIENCE_SECONDS)
    assert "all_steps_completed" in victim.log.read_text()
    assert broadcast_ids(stage) == sent and amounts_paid(stage) == [1, 2]


def test_a_frozen_process_cannot_call_an_order_refused_that_its_successor_has_placed(stage, proxy, spawn, impatient):
    frozen, resent, moved = threading.Event(), threading.Event(), stage.home / "moved"

    def freeze_and_refuse(request):
        freeze(stage, victim)
        frozen.set()
        return Reply.of({"error": "try again"}, 400)

    def place_and_wake(request):
        reply = request.forward()
        moved.unlink(missing_ok=True)
        os.kill(victim.pid, signal.SIGCONT)
        stage.chain.wait_until(moved.exists, "its try at storing the refusal")
        resent.set()
        return reply

    plan_id = planned(stage, *TRANSFERS, max_cost_trx=30)
    proxy.on("/orders", freeze_and_refuse, times=1)
    proxy.on("/orders", place_and_wake, times=1)
    victim = spawn(execute_noting_moves, plan_id, moved)
    stage.chain.wait_until(frozen.is_set, "the order")
    run = finish(stage, plan_id)
    assert resent.is_set() and orders_placed(stage) == [181_000]
    assert [(order.status, order.cost_sun) for order in run.execution.orders] == [("delivered", 181_000 * 30)]
