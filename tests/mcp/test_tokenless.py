"""Costly input is refused or costs little, and what callers without the token ask for is done within their share."""

import difflib
import json

import httpx2
import pytest
from mcp.shared.exceptions import MCPError

from tests.support.agent import in_process, over_http
from tests.support.stage import HOLDER, intent, send_trx
from tronplan.node.share import current_share
from tronplan.node.transport import Transport
from tronplan.tron import abi

UNKNOWN = {f"a{number:x}": 1 for number in range(20_000)}


def test_a_wide_deep_or_batched_message_is_refused_on_both_transports(served):
    def ping(padding):
        return {"jsonrpc": "2.0", "id": 7, "method": "ping", "params": {"_meta": {"padding": padding}}}

    accept = {"Accept": "application/json, text/event-stream"}
    with (
        httpx2.Client(base_url=served.url, headers=accept, timeout=60, trust_env=False) as http,
        http.stream("GET", "/mcp/sse") as stream,
    ):
        lines = stream.iter_lines()
        session = next(line for line in lines if line.startswith("data: ")).removeprefix("data: ")
        for path in ("/mcp", session):
            for padding in (UNKNOWN, [[]] * 1_000, json.loads("[" * 40 + "]" * 40)):
                reply = http.post(path, json=ping(padding))
                assert (reply.status_code, reply.json()["id"]) == (413, 7)
                assert reply.json()["error"]["data"]["error"] == "LIMIT_EXCEEDED"
            assert http.post(path, json=[ping(0)] * 2).status_code == 400
            assert http.post(path, json=ping([0] * 900)).is_success
        operator = {"Authorization": f"Bearer {served.token}"}
        assert http.post("/mcp", json=ping(UNKNOWN), headers=operator).status_code == 200


def test_the_official_client_is_told_the_limit_and_goes_on(served):
    with over_http(served.url) as anyone:
        with pytest.raises(MCPError, match="at most 1,000 values"):
            anyone.attempt("get_trx_balance", UNKNOWN)
        assert anyone.call("get_trx_balance", address=HOLDER)["balance_sun"] > 0


def test_thousands_of_unknown_fields_cost_the_operator_few_searches_and_a_short_error(agent, monkeypatch):
    searches, search = [], difflib.get_close_matches
    monkeypatch.setattr(difflib, "get_close_matches", lambda *given: searches.append(given) or search(*given))
    for tool in ("get_trx_balance", "transfer_trx", "execute_intent", "create_standing_order"):
        error = agent.error(tool, **UNKNOWN)
        assert "a0: unknown field" in error["message"] and "19,980 more unknown fields" in error["message"]
        assert len(json.dumps(error)) < 20_000
    steps = [send_trx(HOLDER, "1 TRX", **{f"b{step}_{n}": 1 for n in range(10)}) for step in range(500)]
    assert len(json.dumps(agent.error("execute_intent", **intent(*steps)))) < 20_000
    assert len(searches) < 700


@pytest.mark.parametrize("is_operator", [False, True])
def test_only_without_the_token_do_requests_and_decoding_belong_to_a_share(stage, monkeypatch, is_operator):
    shared = []

    def noting(function):
        return lambda *given, **named: shared.append(bool(current_share.get())) or function(*given, **named)

    with in_process(is_operator=is_operator, engine="off") as agent:
        for owner, name in ((Transport, "post"), (abi, "decode"), (abi, "canonical_type")):
            monkeypatch.setattr(owner, name, noting(getattr(owner, name)))
        agent.resource("tronplan://tokens")
        agent.call("read_contract", contract_address="USDT", function_selector="decimals()", output_types=["uint8"])
        agent.call("get_swap_quote", from_token="TRX", to_token="USDT", amount="5 TRX")
        agent.call("get_prices")
    assert set(shared) == {not is_operator}
    history = json.loads(stage.run("prices", "--history", "--json").stdout)
    assert bool(history["points"]) == is_operator
