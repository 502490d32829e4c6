"""sandbox serve, sandbox reset and worker, and how the commands that last refuse to start."""

import asyncio
import json
import signal

import pytest

from tests.support.sandbox import Chain
from tests.support.stage import WALLET, intent, send_usdt, stranger
from tronplan.cli import services
from tronplan.config.sandbox_accounts import ROUTER, USDT, account_key
from tronplan.errors import NodeUnavailable
from tronplan.sandbox.server import config_text

PAYMENT = json.dumps(intent(send_usdt(stranger(1), "5 USDT"), **{"from": str(WALLET)})).encode()


def test_a_worker_pays_on_a_served_sandbox_for_a_command_that_has_no_key(tronplan, spawn, tmp_path, monkeypatch):
    config = tmp_path / "local.toml"
    config.write_text(config_text("http://127.0.0.1:1", {"router": str(ROUTER)}))  # As the last release wrote it.
    monkeypatch.setenv("TRONPLAN_CONFIG", str(config))
    server = spawn("sandbox", "serve", "--port", 0, "--block-time", 0.1, "--write-config", config, "--json")
    url = json.loads(server.stdout.readline())["url"]
    assert tronplan("sandbox", "serve", "--port", url.rpartition(":")[2]).code == 2

    monkeypatch.setenv("TRONPLAN_HOME", str(tmp_path / "another"))
    monkeypatch.setenv("TRON_PRIVATE_KEY", account_key(0).hex())
    worker = spawn("worker", "--json")
    assert json.loads(worker.stdout.readline())["wallets"] == [str(WALLET)]
    monkeypatch.delenv("TRON_PRIVATE_KEY")
    run = tronplan("execute", "-", "--yes", "--json", stdin=PAYMENT)
    assert (run.code, run.json["execution"]["orders"][0]["status"]) == (0, "delivered")
    with Chain(url) as chain:
        assert chain.token_balance(USDT, stranger(1)) == 5 * 10**6

    for process, number in ((worker, signal.SIGTERM), (server, signal.SIGINT)):
        process.send_signal(number)
        out, err = process.communicate()
        assert (process.returncode, out) == (0, b"") and b"Traceback" not in err


def test_write_config_never_replaces_what_a_person_wrote(tronplan, tmp_path):
    (config := tmp_path / "config.toml").write_text('network = "mainnet"\n')
    assert tronplan("sandbox", "serve", "--port", 0, "--write-config", config).code == 2
    assert config.read_text() == 'network = "mainnet"\n'


def test_a_plan_made_before_a_reset_cannot_run_after_it(tronplan):
    plan_id = tronplan("simulate", "-", "--json", stdin=PAYMENT).json["plan_id"]
    assert tronplan("sandbox", "reset").code == 0
    outcome = tronplan("execute", plan_id, "--yes", "--json")
    assert (outcome.code, outcome.json["error"]) == (1, "PLAN_EXPIRED")


@pytest.mark.parametrize("password", ["short", "the-same-as-the-token-0123"])
def test_serve_refuses_a_weak_web_password_in_one_line(tronplan, monkeypatch, caplog, password):
    monkeypatch.setenv("TRONPLAN_WEB_PASSWORD", password)
    monkeypatch.setenv("TRONPLAN_API_TOKEN", "the-same-as-the-token-0123")
    outcome = tronplan("serve", "--port", 0, "--read-only")
    assert outcome.code == 2 and outcome.err.startswith("Error CONFIG_ERROR: TRONPLAN_WEB_PASSWORD")
    assert "Traceback" not in outcome.err + caplog.text


def test_our_error_comes_out_of_nested_task_groups_as_it_is(tronplan, monkeypatch, caplog):
    async def fail(depth):
        if not depth:
            raise NodeUnavailable("The node has gone.")
        async with asyncio.TaskGroup() as group:
            for _ in range(2):
                group.create_task(fail(depth - 1))

    monkeypatch.setattr(services, "work", lambda: asyncio.run(fail(2)))
    outcome = tronplan("worker", "--json")
    assert (outcome.code, outcome.json["error"]) == (1, "NODE_UNAVAILABLE") and "Traceback" not in caplog.text
