"""One file, several handles and processes."""

import asyncio
import json
import subprocess
import sys

import httpx2
import pytest

from tests.support.sandbox import Chain
from tronplan.config.sandbox_accounts import account_address, account_key
from tronplan.errors import ConfigError, InputError
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.http import SandboxTransport, handle
from tronplan.sandbox.server import SandboxServer
from tronplan.tron.transaction import transfer

KEY, ME, YOU = account_key(0), account_address(0), account_address(2)
YOURS = 10_000_000_000

# Pays 1 sun again and again, and prints the txID of each payment that was admitted.
PAYER = """
import json, sys, time
from tronplan.config.sandbox_accounts import account_address, account_key
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.http import handle
from tronplan.tron.crypto import sign

sandbox, index = Sandbox(sys.argv[1], block_time_seconds=0.01), int(sys.argv[2])

def post(name, fields):
    return json.loads(handle(sandbox, "POST", "/wallet/" + name, json.dumps(fields).encode()).body)

while True:
    fields = {"owner_address": account_address(index).hex(), "to_address": account_address(2).hex(), "amount": 1}
    built = post("createtransaction", fields)
    built["signature"] = [sign(account_key(index), bytes.fromhex(built["txID"])).hex()]
    if post("broadcasttransaction", built).get("result"):
        print(built["txID"], flush=True)
    time.sleep(0.002)
"""


def ask(sandbox, path, **fields):
    return json.loads(handle(sandbox, "POST", path, json.dumps(fields).encode()).body)


def chain_id(sandbox):
    return ask(sandbox, "/jsonrpc", id=1, method="eth_chainId")["result"]


def test_another_handle_sees_the_pool_the_block_time_and_a_reset(stepped, tmp_path):
    with Sandbox(tmp_path / "sandbox.db", clock=lambda: stepped.now) as other:
        first_id = chain_id(other)
        old = stepped.sign(KEY, transfer(ME, YOU, 5))
        stepped.broadcast(old)
        assert (ask(other, "/wallet/getaccount", address=YOU.hex())["balance"], other.block_time_seconds) == (
            YOURS + 5,
            3,
        )

        other.reset()

        assert chain_id(stepped.sandbox) == chain_id(other) != first_id
        assert (stepped.trx_balance(YOU), stepped.broadcast(old)["code"]) == (YOURS, "TAPOS_ERROR")


def test_processes_that_are_killed_while_writing_lose_and_double_nothing(tmp_path):
    path = tmp_path / "sandbox.db"
    command = [sys.executable, "-c", PAYER, str(path)]
    payers = [subprocess.Popen([*command, index], stdout=subprocess.PIPE, text=True) for index in "67"]
    try:
        admitted = {payer.stdout.readline().strip() for _ in range(40) for payer in payers}
    finally:
        for payer in payers:
            payer.kill()
            payer.communicate()

    with Sandbox(path) as sandbox, SandboxServer(sandbox) as server, Chain(server.url) as chain:
        chain.wait_blocks(1)
        landed = [entry.transaction.txid.hex() for entry in sandbox.transactions()]
        assert len(admitted) == 80
        assert admitted <= set(landed)
        assert chain.trx_balance(YOU) == YOURS + len(landed)


def test_the_transport_gives_what_the_port_gives(stepped):
    path = f"/wallet/getaccount?address={ME}&visible=true"

    async def fetch():
        async with httpx2.AsyncClient(transport=SandboxTransport(stepped.sandbox), base_url=stepped.url) as client:
            return (await client.get(path)).json()

    account = asyncio.run(fetch())
    assert (account, account["address"]) == (stepped.http.get(path).json(), str(ME))


def test_a_stopped_server_answers_no_more_on_an_open_connection(stepped):
    with SandboxServer(stepped.sandbox) as server:
        chain = Chain(server.url)
        chain.head()
    with chain, pytest.raises(httpx2.TransportError):
        chain.head()


def test_a_port_in_use_is_named(stepped):
    port = int(stepped.url.rpartition(":")[2])
    with pytest.raises(InputError, match=f"port {port}"):
        SandboxServer(stepped.sandbox, port)


def test_a_damaged_file_is_reported_and_left_alone(tmp_path):
    path = tmp_path / "sandbox.db"
    path.write_text("not a database, " * 100)
    with pytest.raises(ConfigError, match="cannot be used"):
        Sandbox(path)
    assert path.read_text() == "not a database, " * 100


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf")])
def test_an_impossible_block_time_is_refused(tmp_path, seconds):
    with pytest.raises(InputError, match="block time"):
        Sandbox(tmp_path / "sandbox.db", block_time_seconds=seconds)
