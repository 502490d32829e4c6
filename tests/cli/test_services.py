"""sandbox serve, sandbox reset and worker."""

import json
import signal

from tests.support.sandbox import Chain
from tests.support.stage import WALLET, intent, send_usdt, stranger
from tronplan.sandbox.accounts import USDT, account_key

PAYMENT = json.dumps(intent(send_usdt(stranger(1), "5 USDT"), **{"from": str(WALLET)})).encode()


def test_a_worker_pays_on_a_served_sandbox_for_a_command_that_has_no_key(tronplan, spawn, tmp_path, monkeypatch):
    config = tmp_path / "local.toml"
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
