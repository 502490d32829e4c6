"""The installed command, over stdio, streamable HTTP and SSE, with the official clients."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest

from tests.support.agent import over_http, over_stdio, serving
from tests.support.stage import COMMAND, HOLDER, WALLET, intent, send_trx, stranger
from tronplan.config.sandbox_accounts import USDT
from tronplan.tron.amounts import to_base_units

CLIENTS = Path(__file__).parents[1] / "clients"
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
ACCEPT = {"Accept": "application/json, text/event-stream"}

needs_typescript_client = pytest.mark.skipif(
    not (shutil.which("node") and (CLIENTS / "node_modules" / "@modelcontextprotocol").exists()),
    reason="The TypeScript MCP client is not installed: run scripts/install_test_clients.sh",
)


@pytest.fixture
def http(served):
    with httpx2.Client(base_url=served.url, headers=ACCEPT, timeout=60, trust_env=False) as http:
        yield http


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def forward_in_typescript(chain, kind, target, **variables):
    payees, sent_before = [stranger(f"{kind} {n}") for n in (1, 2)], len(chain.transactions_from(WALLET))
    command = ["node", CLIENTS / "mcp_forward.js", kind, target, *map(str, payees)]
    run = subprocess.run(command, capture_output=True, text=True, timeout=170, env=os.environ | variables)
    assert run.returncode == 0, run.stderr
    seen = json.loads(run.stdout)
    assert seen["prices"]["best"]["total_sun"] > 0 and seen["plan"]["status"] == "ready_to_execute"
    for payee, report in zip(payees, (seen["confirmed"], seen["automatic"]), strict=True):
        assert report["status"] == "all_steps_completed"
        swapped = report["execution"]["steps"][0]
        assert chain.token_balance(USDT, payee) == to_base_units(swapped["output_amount"], 6) > 0
        assert chain.receipt(swapped["tx_hash"]).block_number == swapped["block"]
    assert len(chain.transactions_from(WALLET)) == sent_before + 4
    assert seen["mistake"]["error"] == "INVALID_AMOUNT" and seen["progress"] and not seen["protocol_errors"]
    return seen


@needs_typescript_client
def test_the_typescript_client_swaps_and_sends_the_proceeds_over_stdio(stage):
    forward_in_typescript(stage.chain, "stdio", COMMAND)


@needs_typescript_client
@pytest.mark.parametrize("kind", ["http", "sse"])
def test_the_typescript_client_swaps_and_sends_the_proceeds_over(served, kind):
    seen = forward_in_typescript(served.chain, kind, served.url, TRONPLAN_API_TOKEN=served.token)
    assert seen["without_token"]["error"] == "UNAUTHORIZED"


@pytest.mark.parametrize("how", [{"mode": "auto"}, {"mode": "legacy"}, {"mode": "legacy", "sse": True}], ids=str)
def test_the_token_decides_what_the_python_client_may_do(served, how):
    payee = stranger(how)
    with over_http(served.url, served.token, **how) as operator, over_http(served.url, **how) as anyone:
        plan = operator.call("transfer_trx", to=payee, amount="2 TRX")
        assert "confirm_intent" in operator.tools() and "confirm_intent" not in anyone.tools()
        for name in ("confirm_intent", "get_intent"):
            assert anyone.error(name, plan_id=plan["plan_id"])["error"] == "UNAUTHORIZED"
        assert anyone.call("get_trx_balance", address=payee)["balance_sun"] == 0
        assert operator.resource("tronplan://wallet")["wallets"][0]["address"] == str(WALLET)
        assert operator.confirm(plan)["status"] == "all_steps_completed" and operator.progress
    assert served.chain.trx_balance(payee) == 2 * 10**6


def test_a_run_goes_on_when_its_http_client_leaves(served, http):
    payees = [stranger(f"left {n}") for n in range(3)]
    arguments = intent(*(send_trx(payee, "1 TRX") for payee in payees), auto_execute=True)
    call = {"name": "execute_intent", "arguments": arguments, "_meta": {"progressToken": 1}}
    request = PING | {"method": "tools/call", "params": call}
    with http.stream("POST", "/mcp", json=request, headers=bearer(served.token)) as reply:
        assert "notifications/progress" in next(line for line in reply.iter_lines() if "plan_" in line)
    served.chain.wait_until(lambda: served.chain.trx_balance(payees[-1]), "the last payment")
    assert [served.chain.trx_balance(payee) for payee in payees] == [10**6] * 3


def test_a_wrong_token_is_refused_and_an_sse_session_is_its_openers_alone(served, http):
    for wrong in (bearer(served.token[:-1]), {"Authorization": served.token}, {"Authorization": b"Bearer \xe9"}):
        for reply in (http.post("/mcp", json=PING, headers=wrong), http.get("/mcp/sse", headers=wrong)):
            assert (reply.status_code, reply.json()["error"]) == (401, "UNAUTHORIZED")
    with http.stream("GET", "/mcp/sse", headers=bearer(served.token)) as stream:
        lines = stream.iter_lines()
        endpoint = next(line for line in lines if line.startswith("data: ")).removeprefix("data: ")
        assert http.post(endpoint, json=PING).status_code == 404
        assert http.post(endpoint, json=PING, headers=bearer(served.token)).status_code == 202


def test_host_and_origin_are_checked_on_every_route(served, http):
    port = served.url.rpartition(":")[2]
    for headers, status in [
        ({"Host": "rebound.example"}, 421),
        ({"Host": f"localhost.rebound.example:{port}"}, 421),
        ({"Host": f"rebound.example@localhost:{port}"}, 421),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        headers |= bearer(served.token)
        assert http.post("/mcp", json=PING, headers=headers).status_code == status
        assert {http.get(path, headers=headers).status_code for path in ("/mcp/sse", "/", "/healthz")} == {status}
    for headers in (
        {"Host": f"localhost:{port}", "Origin": served.url},
        {"Host": "PAY.example.com", "Origin": "https://pay.example.com"},
        {"Origin": "https://agents.example.com:8443"},
    ):
        assert http.post("/mcp", json=PING, headers=headers).status_code == 200
    assert http.get("/healthz").json()["checks"] and "text/html" in http.get("/").headers["content-type"]


def test_bodies_are_limited_and_nonsense_is_refused(served, http):
    def padded(size):
        return PING | {"params": {"_meta": {"padding": "x" * size}}}

    assert http.post("/mcp", json=padded(300_000)).status_code == 413
    assert http.post("/mcp", json=padded(300_000), headers=bearer(served.token)).status_code == 200
    assert http.post("/mcp", json=padded(10 * 2**20), headers=bearer(served.token)).status_code == 413
    as_json = {"Content-Type": "application/json"}
    for body in (b"{", b"\xff", b"[" * 100_000, b"5"):
        assert http.post("/mcp", content=body, headers=as_json).status_code == 400


def test_an_address_without_the_token_is_slowed_down(served, http):
    """The addresses come as a proxy on this machine would report them. A refused method counts as any request does."""
    busy, other = ({"X-Forwarded-For": f"192.0.2.{n}"} for n in (1, 2))
    assert {http.get("/mcp", headers=busy).status_code for _ in range(120)} == {405}
    refused = http.post("/mcp", json=PING, headers=busy)
    assert (refused.status_code, refused.json()["error"]) == (429, "RATE_LIMITED")
    assert 0 < int(refused.headers["Retry-After"]) <= 60
    assert http.post("/mcp", json=PING, headers=other).status_code == 200
    assert http.post("/mcp", json=PING, headers=busy | bearer(served.token)).status_code == 200


def test_one_address_cannot_hold_all_the_open_streams(http):
    greedy = {"X-Forwarded-For": "192.0.2.3"}
    with ExitStack() as streams:
        replies = [streams.enter_context(http.stream("GET", "/mcp/sse", headers=greedy)) for _ in range(21)]
        assert [reply.status_code for reply in replies] == [200] * 20 + [429]
        assert http.post("/mcp", json=PING).status_code == 200


def test_with_no_token_set_nobody_can_spend(stage):
    with serving() as url, over_http(url, "anything") as agent:
        assert all(tool.annotations.read_only_hint for tool in agent.tools().values())
        assert agent.error("transfer_trx", to=HOLDER, amount="1 TRX", auto_execute=True)["error"] == "UNAUTHORIZED"
        listing = PING | {"method": "tools/list"}
        empty = httpx2.post(f"{url}/mcp", json=listing, headers=ACCEPT | {"Authorization": "Bearer"}, trust_env=False)
        assert '"name":"get_prices"' in empty.text and '"name":"execute_intent"' not in empty.text
    assert url.startswith("http://127.0.0.1:") and stage.chain.transactions_from(WALLET) == []


def test_with_read_only_neither_command_spends_even_for_the_operator(stage):
    stage.set_environment(TRONPLAN_API_TOKEN="t" * 32)
    with serving("--read-only") as url, over_http(url, "t" * 32) as remote, over_stdio("--read-only") as local:
        for agent in (remote, local):
            tools = agent.tools()
            assert "list_intents" in tools and all(tool.annotations.read_only_hint for tool in tools.values())
            assert "read-only" in agent.error("transfer_trx", to=HOLDER, amount="1 TRX", auto_execute=True)["message"]
    assert stage.chain.transactions_from(WALLET) == []


def test_a_port_in_use_is_a_plain_error(stage):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = stage.run("serve", "--port", str(taken.getsockname()[1]))
    assert run.returncode == 2 and "already in use" in run.stderr and "Traceback" not in run.stderr
