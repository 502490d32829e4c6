"""TronWeb and tronpy, unmodified, on the sandbox's port."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.sandbox import Chain
from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer

CLIENTS = Path(__file__).parents[1] / "clients"
TRONPY_PYTHON = Path(__file__).parents[2] / ".tools" / "tronpy" / "bin" / "python"
ABSENT = "is not installed: run scripts/install_test_clients.sh"

needs_tronweb = pytest.mark.skipif(
    not (shutil.which("node") and (CLIENTS / "node_modules" / "tronweb").exists()), reason=f"TronWeb {ABSENT}"
)
needs_tronpy = pytest.mark.skipif(not TRONPY_PYTHON.exists(), reason=f"tronpy {ABSENT}")


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["node", CLIENTS / "tronweb_pay.js"], id="TronWeb", marks=needs_tronweb),
        pytest.param([TRONPY_PYTHON, CLIENTS / "tronpy_pay.py"], id="tronpy", marks=needs_tronpy),
    ],
)
def test_a_client_reads_balances_and_sends_trx_and_usdt(tmp_path, command):
    recipient = account_address(3)
    with (
        Sandbox(tmp_path / "sandbox.db", block_time_seconds=0.1) as sandbox,
        SandboxServer(sandbox) as server,
        Chain(server.url) as chain,
    ):
        arguments = [server.url, account_key(0).hex(), str(recipient), str(USDT)]
        run = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=90)

        assert run.returncode == 0, run.stderr
        seen = json.loads(run.stdout)
        assert (seen["trx_balance"], seen["token_balance"]) == (100_000_000_000, 1_000_000_000)
        assert [receipt["id"] for receipt in seen["receipts"]] == [e.receipt.txid.hex() for e in sandbox.transactions()]
        assert (chain.trx_balance(recipient), chain.token_balance(USDT, recipient)) == (5_000_000, 7_000_000)
