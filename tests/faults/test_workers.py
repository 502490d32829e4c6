"""Several processes on one database."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import pytest

from tests.faults.scenes import (
    PATIENCE_SECONDS,
    amounts_paid,
    broadcast_ids,
    final_report,
    payments,
    pays,
    report_when,
)
from tests.support import processes
from tests.support.faults import swallow
from tests.support.stage import WALLET, intent
from tronplan.config.sandbox_accounts import account_address, account_key

SECOND = account_address(6)


def share(stage, database_url):
    stage.set_environment(SECOND_KEY=account_key(6).hex())
    top = f'database_url = "{database_url}"' if database_url else ""
    stage.configure('[wallets.second]\nkey_env = "SECOND_KEY"', top=top, url=stage.proxy.url)


@pytest.fixture(params=["one data folder", "postgresql"])
def shared(request, stage):
    share(stage, request.getfixturevalue("postgres_url") if request.param == "postgresql" else None)


def start_workers(stage, spawn, count):
    """By name, which each shows to the node. They race to set the database up."""
    stage.set_network(headers_env={"x-worker": "WORKER"})
    stage.set_environment(WORKER="the test")
    workers = {name: spawn("worker", WORKER=name) for name in (f"example-worker-{n}" for n in range(count))}
    for worker in workers.values():
        stage.chain.wait_until(lambda log=worker.log: log.read_text(), "a worker")
        assert "Working on" in worker.log.read_text()
    return workers


def test_wallets_run_side_by_side_each_one_plan_at_a_time_and_a_dead_workers_run_is_taken_over(stage, spawn, shared):
    workers = start_workers(stage, spawn, 3)
    held = stage.proxy.on("broadcasthex", swallow, when=pays(2))
    with stage.client(run_engine=False) as client:
        first = client.execute(intent(*payments(3)), wait=False).plan_id
        behind = client.execute(intent(*payments(2, first=4)), wait=False).plan_id
        stage.chain.wait_until(lambda: held.used, "the second step")
        beside = client.execute(intent(*payments(2, first=6), **{"from": "second"}))
        assert (beside.status, client.status(behind).status) == ("all_steps_completed", "queued")

        def senders():
            return [request.headers["x-worker"] for request in stage.proxy.seen("broadcasthex") if pays(2)(request)]

        (victim,) = set(senders())
        processes.kill(workers[victim])
        stage.chain.wait_until(lambda: senders()[-1] != victim, "another worker to send it")
        stage.proxy.off(held)
        for plan_id in (first, behind):
            assert final_report(stage, client, plan_id, among_others=True).status == "all_steps_completed"
    assert (amounts_paid(stage, WALLET), amounts_paid(stage, SECOND)) == ([1, 2, 3, 4, 5], [6, 7])
    assert len(broadcast_ids(stage)) == 7


def test_a_death_is_known_at_once_and_not_only_by_a_long_silence(stage, spawn, shared, monkeypatch):
    monkeypatch.setattr("tronplan.store.workers.SILENCE_MS", 10**9)
    (worker,) = start_workers(stage, spawn, 1).values()
    held = stage.proxy.on("broadcasthex", swallow)
    with stage.client(run_engine=False) as client:
        plan_id = client.execute(intent(*payments(2)), wait=False).plan_id
    stage.chain.wait_until(lambda: held.used, "the first step")
    with stage.client() as client:
        stage.chain.wait_blocks(10)
        assert all(request.headers["x-worker"] != "the test" for request in stage.proxy.seen("broadcasthex"))
        processes.kill(worker)
        stage.proxy.off(held)
        assert final_report(stage, client, plan_id).status == "all_steps_completed"
    assert amounts_paid(stage) == [1, 2]


def test_commands_that_race_in_a_new_data_folder_pay_once(stage, spawn):
    file = stage.file(intent(*payments(2)))
    racers = [spawn("execute", file, "--yes", "--idempotency-key", "invoice-7") for _ in range(3)]
    for racer in racers:
        racer.join(PATIENCE_SECONDS)
        assert racer.exitcode == 0, racer.log.read_text()
    assert amounts_paid(stage) == [1, 2]


def test_a_run_outlasts_a_restart_of_postgresql(stage, spawn, postgres, postgres_url):
    def restart(request):
        postgres.stop()
        try:
            reply = request.forward()
            stage.chain.wait_blocks(5)
            return reply
        finally:
            postgres.start()
            restarts.append(request)

    restarts = []
    share(stage, postgres_url)
    workers = start_workers(stage, spawn, 2)
    stage.proxy.on("broadcasthex", restart, times=1, when=pays(2))
    with stage.client(run_engine=False) as client:
        plan_id = client.execute(intent(*payments(4)), wait=False).plan_id
        stage.chain.wait_until(lambda: restarts, "the restart")
        report_when(stage, client, plan_id, lambda run: run.execution.completed_steps == 4)
        assert final_report(stage, client, plan_id).status == "all_steps_completed"
    assert amounts_paid(stage) == [1, 2, 3, 4] and all(worker.is_alive() for worker in workers.values())


@contextmanager
def shop(workers):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--app-dir", Path(__file__).parent, "--fd", listener.fileno(), "--workers", workers]
        patience = ["--timeout-worker-healthcheck", PATIENCE_SECONDS, "--timeout-keep-alive", PATIENCE_SECONDS]
        command = [sys.executable, "-m", "uvicorn", "shop:app", *patience, *options]
        server = subprocess.Popen(list(map(str, command)), pass_fds=[listener.fileno()], start_new_session=True)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def test_a_fastapi_app_pays_once_though_each_of_its_workers_gets_the_request(stage, postgres_url):
    share(stage, postgres_url)
    with shop(workers=2) as url, ExitStack() as stack, ThreadPoolExecutor() as threads:
        connections = {}  # By process: a connection that is kept alive stays with the worker that accepted it.

        def has_reached_both():
            http = stack.enter_context(
                httpx2.Client(base_url=url, timeout=PATIENCE_SECONDS, trust_env=False, verify=False)
            )
            connections[http.get("/process").json()] = http
            return len(connections) == 2

        def pay_each(http):
            documents = (intent(*payments(1, first=number), idempotency_key=f"order-{number}") for number in (1, 2, 3))
            return [
                http.post("/payments", json=document).raise_for_status().json()["plan_id"] for document in documents
            ]

        stage.chain.wait_until(has_reached_both, "both workers")
        ours, theirs = threads.map(pay_each, connections.values())
        assert ours == theirs
        with stage.client(run_engine=False) as client:
            for plan_id in ours:
                assert final_report(stage, client, plan_id, among_others=True).status == "all_steps_completed"
    assert sorted(amounts_paid(stage)) == [1, 2, 3]  # Those of one wave land in any order.
