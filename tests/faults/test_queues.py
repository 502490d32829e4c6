"""DBOS hands out the work, and our tables stay the only truth."""

import json
import os
import resource
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import httpx2
import pytest

import tronplan
from tests.automation.helpers import EVERY_SECOND, order, working
from tests.faults.scenes import amounts_paid, final_report, lend_own_stake, payments, stake_moves
from tests.support import processes
from tests.support.faults import swallow, transaction_of
from tests.support.proxy import Proxy, answer
from tests.support.stage import COMMAND, HOLDER, WALLET, WatchfulSigner, intent, send_usdt
from tronplan.config.sandbox_accounts import account_address, account_key

OWN_DBOS = """
import sys, tronplan
from dbos import DBOS
DBOS(config={"name": "shop", "system_database_url": f"sqlite:///{sys.argv[1]}", "log_level": "ERROR"})
DBOS.launch()
try:
    tronplan.Client().execute({"steps": [{"action": "transfer_trx", "params": {"to": sys.argv[2], "amount": "1 TRX"}}]})
except tronplan.Error as error:
    print(error.remedy, len(DBOS.list_workflows()), len(tronplan.Client(run_engine=False).list_monitors().rules))
DBOS.destroy()
"""


def workflows(stage):
    with closing(sqlite3.connect(stage.home / "tronplan.dbos.sqlite", timeout=60)) as database:
        return set(database.execute("SELECT name, queue_partition_key FROM workflow_status"))


def test_runs_and_firings_are_workflows_that_carry_only_an_id(stage):
    with working(), stage.client(run_engine=False) as client:
        rule = client.create_standing_order(order(EVERY_SECOND, *payments(1), max_executions=1))
        stage.chain.wait_until(lambda: amounts_paid(stage), "the firing")
        found = dict(workflows(stage))
    assert found["tronplan.advance_rule"] == f"advance_rule {rule.id}"
    assert found["tronplan.drain_account"].endswith(f"/{WALLET}") and "tronplan.keep_house" in found


@pytest.mark.parametrize("harm", [lambda file: file.write_bytes(b"x" * 8192), os.unlink], ids=["damaged", "lost"])
def test_dbos_file_is_made_again_under_a_worker_and_its_run_is_paid_once(stage, harm):
    file = stage.home / "tronplan.dbos.sqlite"
    with working(WatchfulSigner(before_2=lambda: harm(file))) as service, stage.client(run_engine=False) as client:
        runs = [client.execute(intent(*payments(2, first=first))) for first in (1, 3)]
        assert [run.status for run in runs] == ["all_steps_completed"] * 2
        final_report(stage, client, runs[1].plan_id, among_others=True)
        assert client.execute(intent(*payments(1, first=5))).status == "all_steps_completed"
        stage.chain.wait_until(lambda: service.worker.is_healthy, "the worker's health")
    assert amounts_paid(stage) == [1, 2, 3, 4, 5]


def test_the_doctor_names_a_damaged_dbos_file_and_the_next_engine_replaces_it(stage):
    (stage.home / "tronplan.dbos.sqlite").write_bytes(b"x" * 8192)
    check = json.loads(stage.run("doctor", "--json").stdout)["checks"][0]
    assert (check["name"], check["status"]) == ("database", "warning") and "damaged" in check["message"]
    with stage.client() as client:
        assert client.execute(intent(*payments(1))).status == "all_steps_completed"


def test_health_is_down_while_the_database_cannot_be_written(stage):
    def health():
        return httpx2.get(f"{url}/healthz", trust_env=False, timeout=60).json()

    command = [COMMAND, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server, ExitStack() as stack:
        stack.callback(server.kill)
        url, most = json.loads(server.stdout.readline())["url"], resource.getrlimit(resource.RLIMIT_FSIZE)[1]
        stage.chain.wait_until(lambda: health()["status"] == "ok", "its start")
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (0, most))  # Every write then fails, as on a full disk.
        stage.chain.wait_until(lambda: health()["checks"]["database"] == "down", "the alarm")
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (most, most))
        stage.chain.wait_until(lambda: health()["status"] == "ok", "the recovery")


def test_a_run_that_has_lent_stake_waits_for_a_worker_with_the_stakers_key(stage, spawn):
    lend_own_stake(stage)
    config = (stage.home / "config.toml").read_text()
    (stage.home / "config.toml").write_text(config.replace("key_env", f'address = "{account_address(5)}"\nkey_env'))
    held = stage.proxy.on("broadcasthex", swallow, when=lambda request: transaction_of(request).owner == WALLET)
    workers = [spawn("worker"), spawn("worker", STAKE_KEY="")]
    stage.chain.wait_until(lambda: all("Working on" in worker.log.read_text() for worker in workers), "the workers")
    with stage.client(run_engine=False) as client:
        plan_id = client.execute(intent(send_usdt(HOLDER, "5 USDT")), wait=False).plan_id
        stage.chain.wait_until(lambda: held.used, "the step")
        processes.kill(workers[0])
        stage.proxy.off(held)
        waits = lambda: "no running process has the keys" in str(client.status(plan_id).execution.warnings)  # noqa: E731
        stage.chain.wait_until(waits, "the warning")
        spawn("worker")
        assert final_report(stage, client, plan_id).status == "all_steps_completed"
    lent, taken_back = stake_moves(stage)
    assert lent == -taken_back > 0


def test_clients_with_other_keys_and_databases_share_the_one_dbos_of_their_process(stage, tmp_path):
    with stage.client() as first:
        run = first.execute(intent(*payments(2)), wait=False)
        config = (stage.home / "config.toml").read_text()
        (other := tmp_path / "other.toml").write_text(f'database_url = "sqlite:///{tmp_path}/other.sqlite"\n{config}')
        second = stage.client(config=other, signer=WatchfulSigner(6))
        assert second.execute(intent(*payments(1, first=3))).status == "all_steps_completed"
        assert first.status(run.plan_id, wait=True).status == "all_steps_completed"
    assert second.execute(intent(*payments(1, first=4))).status == "all_steps_completed"
    second.close()
    assert (amounts_paid(stage), amounts_paid(stage, account_address(6))) == ([1, 2], [3, 4])


def test_a_program_with_a_dbos_of_its_own_is_told_what_to_do_and_keeps_it(stage, tmp_path):
    ran = subprocess.run(
        [sys.executable, "-c", OWN_DBOS, tmp_path / "shop.sqlite", str(HOLDER)], capture_output=True, text=True
    )
    assert "run_engine=False" in ran.stdout and ran.stdout.endswith(" 0 0\n"), ran.stderr
    assert amounts_paid(stage) == []


def start_worker(stage, spawn, name, **environment):
    """With the configuration as it is now."""
    (file := stage.home / f"{name}.toml").write_text((stage.home / "config.toml").read_text())
    worker = spawn("worker", TRONPLAN_CONFIG=str(file), **environment)
    stage.chain.wait_until(lambda: "Working on" in worker.log.read_text(), "the worker")


def test_a_job_left_on_an_idle_clients_queue_holds_up_no_other_queue(stage, spawn):
    held = stage.proxy.on("broadcasthex", swallow, when=lambda request: transaction_of(request).owner == WALLET)
    command = spawn("execute", stage.file(intent(*payments(1))), "--yes")
    stage.chain.wait_until(lambda: held.used, "the step")
    processes.kill(command)
    stage.proxy.off(held)
    (plain := stage.home / "plain.toml").write_text((stage.home / "config.toml").read_text())
    lend_own_stake(stage)
    start_worker(stage, spawn, "with_staker")
    with stage.client(run_engine=False) as client:
        with closing(sqlite3.connect(stage.home / "tronplan.sqlite", timeout=60)) as database:
            (killed_id,) = database.execute("SELECT id FROM runs").fetchone()
        final_report(stage, client, killed_id)
        with stage.client(config=plain) as idle:  # It has the sender's key alone, as the killed command had.
            idle.list_monitors()
            assert client.execute(intent(send_usdt(HOLDER, "5 USDT")), timeout=60).status == "all_steps_completed"


def test_a_closing_client_does_not_leave_its_run_to_a_worker_of_another_network(stage, spawn):
    ours = (stage.home / "config.toml").read_text()
    with Proxy(stage.url) as down:
        down.on("", answer({}, 503))
        (stage.home / "config.toml").write_text(f'network = "other"\n[networks.other]\nfull_node = "{down.url}"')
        start_worker(stage, spawn, "other")
        (stage.home / "config.toml").write_text(ours)
        with stage.client() as client:
            client.execute(intent(*payments(3)), wait=False)
        with stage.client(run_engine=False) as client, pytest.raises(tronplan.Error, match="No engine"):
            client.execute(intent(*payments(1, first=4)))
    assert amounts_paid(stage) == [1, 2, 3]


def test_a_rule_fires_while_one_of_two_workers_with_its_key_has_no_node(stage, spawn):
    with Proxy(stage.url) as first, Proxy(stage.url) as second:
        for number, proxy in ((6, first), (7, second)):  # A key of its own gives each a queue of its own.
            stage.configure('[wallets.extra]\nkey_env = "EXTRA"', url=proxy.url)
            start_worker(stage, spawn, number, EXTRA=account_key(number).hex())
        stage.configure()
        with closing(sqlite3.connect(stage.home / "tronplan.sqlite", timeout=60)) as database:
            (key_ids,) = database.execute("SELECT key_ids FROM workers ORDER BY queue").fetchone()
        (first if str(account_address(6)) in key_ids else second).on("", answer({}, 503))
        with stage.client(run_engine=False) as client:
            client.create_standing_order(order(EVERY_SECOND, *payments(1), max_executions=1))
        assert stage.chain.wait_until(lambda: amounts_paid(stage), "the firing") == [1]
