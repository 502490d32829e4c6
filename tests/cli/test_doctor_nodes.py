"""What `doctor` finds out about nodes."""

import pytest

from tests.support.proxy import Proxy, Reply, answer, lose_request
from tronplan.node import jsonrpc, transport


@pytest.fixture
def proxy(stage, monkeypatch):
    for module in (jsonrpc, transport):
        monkeypatch.setattr(module, "RETRY_DELAYS_SECONDS", ())
    with Proxy(stage.sandbox) as proxy:
        stage.configure(url=proxy.url, sandbox_providers=False)
        yield proxy


def checks(outcome):
    return {check["name"]: (check["status"], check["message"]) for check in outcome.json["checks"]}


def test_it_makes_the_reads_that_a_simulation_makes(tronplan, proxy):
    def with_rule(name, *rule, when=None):
        proxy.off()
        proxy.on(*rule, when=when)
        return " ".join(checks(tronplan("doctor", "--json"))[name])

    forbidden = ("/jsonrpc", answer("Forbidden", 403))
    assert with_rule("JSON-RPC", *forbidden, when=lambda request: len(request.json) > 20).endswith("batches of 20")
    assert with_rule("JSON-RPC", *forbidden, when=lambda r: r.body[:1] == b"[").startswith("warning It takes no batch")
    assert with_rule("JSON-RPC", *forbidden, when=lambda request: b"StorageAt" in request.body).startswith("error")
    assert "error" in with_rule("reads", "getaccountresource", answer("Forbidden", 403))
    assert checks(tronplan("doctor", "--json"))["JSON-RPC"] == ("ok", "on the same chain, in batches of 100")
    assert "vm.supportConstant" in with_rule("reads", "triggerconstantcontract", answer("", 404))


def test_each_of_several_nodes_is_checked_alone(stage, tronplan, proxy):
    own_id = stage.chain.post("/wallet/getblock", id_or_num="0")["blockID"][-8:].encode()
    with Proxy(stage.sandbox) as stray, Proxy(stage.sandbox) as down:
        stray.on("", lambda request: Reply(request.forward().body.replace(own_id, b"12345678")))
        down.on("", lose_request)
        stage.set_network(full_node=[proxy.url, stray.url, f"{down.url}?key=example-key"])
        outcome = tronplan("doctor", "--json")
    errors = {name for name, (status, _) in checks(outcome).items() if status == "error"}
    assert errors == {"reads 2", "JSON-RPC 2", "node 3", "solidity node 3", "JSON-RPC 3"}
    assert outcome.code == 1 and "0x12345678" in outcome.out and "example-key" not in outcome.out
