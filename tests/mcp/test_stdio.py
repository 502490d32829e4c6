"""A client that leaves does not stop its run, and servers can share a data folder."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support.agent import over_stdio
from tests.support.proxy import Proxy, lose_request
from tests.support.stage import COMMAND, WALLET, intent, send_trx, stranger

PAYEES = [stranger(n) for n in range(3)]
PAYOUT = intent(*(send_trx(payee, "1 TRX") for payee in PAYEES))
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}


@pytest.mark.parametrize("leaving", ["closes stdin", "sends SIGTERM"])
def test_a_run_is_finished_after_its_client_leaves(stage, leaving):
    messages = [
        {"id": 1, "method": "initialize", "params": HELLO},
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "execute_intent", "arguments": PAYOUT | {"auto_execute": True}},
        },
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with Proxy(stage.url) as proxy:
        stage.configure(url=proxy.url)
        blind = proxy.on("", lose_request, when=lambda request: "gettransactioninfo" in request.path)
        with subprocess.Popen([COMMAND, "mcp"], text=True, start_new_session=True, **pipes) as server:
            try:
                server.stdin.writelines(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
                server.stdin.flush()
                stage.chain.wait_until(lambda: stage.chain.trx_balance(PAYEES[0]), "the first payment")
                server.stdin.close() if leaving == "closes stdin" else server.terminate()
                assert server.wait(timeout=60) == 0
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(server.pid, signal.SIGKILL)  # As clients do, to leave nothing behind.
            assert all(json.loads(line)["jsonrpc"] == "2.0" for line in server.stdout)
            assert "Traceback" not in server.stderr.read()
        assert stage.chain.trx_balance(PAYEES[-1]) == 0
        proxy.off(blind)
        log = stage.home / "finisher.log"
        stage.chain.wait_until(lambda: "all_steps_completed" in log.read_text(), "the finisher")
    assert [stage.chain.trx_balance(payee) for payee in PAYEES] == [10**6] * 3
    assert len(stage.chain.transactions_from(WALLET)) == 3


def test_two_servers_on_one_folder_run_a_plan_once(stage):
    with over_stdio() as first, over_stdio() as second, ThreadPoolExecutor() as pool:
        plan = first.call("execute_intent", **PAYOUT)
        runs = list(pool.map(lambda agent: agent.confirm(plan), (first, second)))
        assert second.error("execute_intent", **PAYOUT, auto_execute=True)["plan_id"] == plan["plan_id"]
    assert [run["status"] for run in runs] == ["all_steps_completed"] * 2
    assert [stage.chain.trx_balance(payee) for payee in PAYEES] == [10**6] * 3
    assert not (stage.home / "finisher.log").exists()
