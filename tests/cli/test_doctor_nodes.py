"""What `doctor` finds out about nodes."""

import itertools

import pytest

from tests.support.proxy import Proxy, Reply, answer, rewrite
from tests.support.stage import HOLDER
from tronplan.config.sandbox_accounts import USDT, account_key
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
        down.on("", answer("", 404))  # On its JSON-RPC alone, that would mean that it is switched off.
        stage.set_network(full_node=[proxy.url, stray.url, f"{down.url}?key=example-key"])
        outcome = tronplan("doctor", "--json")
    errors = {name for name, (status, _) in checks(outcome).items() if status == "error"}
    assert errors == {"reads 2", "JSON-RPC 2", "node 3", "solidity node 3", "JSON-RPC 3"}
    assert outcome.code == 1 and "0x12345678" in outcome.out and "example-key" not in outcome.out


def test_compare_finds_what_differs_and_says_what_it_could_not_compare(stage, tronplan, proxy):
    def compared(*rule, count=3, **options):
        proxy.off()
        if rule:
            proxy.on(*rule, **options)
        outcome = tronplan("doctor", "--compare", count, "--json")
        return checks(outcome)["comparison"][0], outcome.json["comparison"]

    def with_energy(more):
        return rewrite(lambda reply: reply | {"energy_used": reply["energy_used"] + next(more)})

    stage.chain.swap("TRX", USDT, 10**9)
    for amount in (1, 600 * 10**6):  # The second cannot be made again.
        paid = stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", HOLDER, amount)
    stage.set_environment(TRON_PRIVATE_KEY=None)
    same = {"compared": 3, "equal": 3, "reverted": 1, "differences": [], "skipped": {}}
    assert compared() == ("ok", same) and not proxy.seen("broadcasthex")

    assert compared(count=1) == ("warning", same | {"compared": 1, "equal": 1})  # No call ran to its end.

    of_usdt = {"when": lambda request: request.json["contract_address"] == USDT.hex()}
    assert compared("constantcontract", with_energy(itertools.repeat(1)), times=1, **of_usdt) == ("ok", same)
    status, moving = compared("constantcontract", with_energy(itertools.count(1)), **of_usdt)
    assert (status, moving["compared"], list(moving["skipped"].values())) == ("warning", 1, [2])

    status, found = compared("constantcontract", with_energy(itertools.repeat(1)), count=1, **of_usdt)
    (difference,) = found["differences"]
    assert (status, found["compared"], found["equal"], difference["tx_hash"]) == ("error", 1, 0, paid.txid.hex())
    assert (difference["differs_in"], int(difference["node"]) - int(difference["ours"])) == ("energy", 1)

    proxy.off()  # As if a release of java-tron had moved the storage.
    proxy.on(
        "/jsonrpc",
        lambda request: Reply.of([item | {"result": "0x00"} for item in request.forward().json]),
        when=lambda request: b"StorageAt" in request.body and isinstance(request.json, list),
    )
    outcome = tronplan("doctor", "--compare", 3)
    assert outcome.code == 1 and "differs in its result: revert here, and success on the node" in outcome.out
