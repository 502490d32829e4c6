"""prices and doctor."""

import re
import tomllib
from contextlib import ExitStack

import pytest

from tests.support.providers import KEY, SECRET, CatFeeServer, TEnergyServer, TronSaveServer, TronZapServer
from tests.support.proxy import Proxy, Reply, answer
from tests.support.stage import HOLDER, UNACTIVATED, WALLET, intent, send_usdt
from tronplan.config.sandbox_accounts import account_key
from tronplan.tron.chain import MAINNET_CHAIN_ID


@pytest.fixture
def proxy(stage):
    with Proxy(stage.sandbox) as proxy:
        stage.configure(url=proxy.url)
        yield proxy


def findings(outcome):
    return {check["name"]: check["status"] for check in outcome.json["checks"]}


def test_sandbox_prices_stand_beside_burning_and_are_called_made_up(tronplan, hosts_asked):
    shown = tronplan("prices", "--network", "sandbox", "--amount", 30_000).out
    assert re.search(r"sandbox-small \(made up\) +45 +1.44 +32,000 .*\nsandbox-bulk", shown)
    assert re.search(r"burning TRX +100 +3 ", shown) and "sandbox-small, at 1.44 TRX, 52 % less" in shown
    assert "Cheapest: burning, at 0.9 TRX" in tronplan("prices", "--network", "sandbox", "--amount", 9_000).out
    assert not hosts_asked


def test_with_no_configuration_prices_are_asked_of_mainnet(tronplan, hosts_asked):
    outcome = tronplan("prices", "--json")
    assert outcome.json["network"] == "mainnet" and "api.trongrid.io" in hosts_asked
    assert (outcome.code, outcome.json["best"]) == (1, None) and len(outcome.json["prices"]) == 7


def test_history_plots_the_prices_that_were_seen(stage, tronplan, monkeypatch):
    assert "No price has been seen" in tronplan("prices", "--history").out
    now_ms = stage.sandbox.now_ms()
    for hours_ago, price_sun in ((2, 30), (1, 100), (0, 60)):
        monkeypatch.setattr("tronplan.model.clock.SYSTEM_CLOCK.now_ms", lambda ago=hours_ago: now_ms - ago * 3_600_000)
        stage.sandbox.set_provider("sandbox-cheap", "energy", price_sun=price_sun)
        assert tronplan("prices").code == 0
    assert re.search(r"sandbox-cheap +▁ {17}█ {16}▄ +30 +100 +60", tronplan("prices", "--history").out)


def test_doctor_finds_a_healthy_setup_healthy(stage, tronplan):
    outcome = tronplan("doctor", "--json")
    found = findings(outcome)
    assert (outcome.code, found.pop("policy"), set(found.values())) == (0, "unused", {"ok"})
    assert found.keys() >= {"node", "JSON-RPC", "solidity node", "USDT", "router", "wallet default", "database"}
    assert f"{WALLET}, 100000 TRX" in tronplan("doctor").out


def test_one_fault_does_not_hide_another(stage, tronplan, proxy):
    proxy.on("/jsonrpc", answer("", 404))
    proxy.on("/walletsolidity/getblock", answer("", 404))
    stage.use_account(3)
    stage.configure(top='database_url = "sqlite:////dev/null/x"', url=proxy.url)
    config = stage.home / "config.toml"
    config.write_text(config.read_text().replace("USDD =", f'GONE = "{HOLDER}"\nUSDD ='))
    outcome = tronplan("doctor", "--json")
    faults = {name: status for name, status in findings(outcome).items() if status in ("warning", "error")}
    assert outcome.code == 1 and f"{UNACTIVATED} is not activated" in outcome.out
    assert faults == {
        "database": "error",
        "solidity node": "error",
        "JSON-RPC": "warning",
        "GONE": "error",
        "wallet default": "warning",
    }


def test_doctor_checks_keys_and_balances_without_buying(stage, tronplan):
    with ExitStack() as stack:
        kinds = (CatFeeServer(), TEnergyServer(), TronZapServer(balance_sun=1), TronSaveServer())
        servers = [stack.enter_context(server) for server in kinds]
        stage.configure(
            "".join(f'[providers.{s.kind}]\nbase_url = "{s.url}"\n' for s in servers), sandbox_providers=False
        )
        for name, secret in (("CATFEE", SECRET), ("TENERGY", "a-wrong-secret"), ("TRONZAP", SECRET)):
            stage.set_environment(**{f"TRONPLAN_{name}_KEY": KEY, f"TRONPLAN_{name}_SECRET": secret})
        outcome = tronplan("doctor", "--json")
    assert [findings(outcome)[server.kind] for server in servers] == ["ok", "error", "warning", "unused"]
    assert outcome.code == 1 and not any(server.orders for server in servers)
    assert not any(secret in outcome.out for secret in (KEY, SECRET, "a-wrong-secret"))


def test_on_mainnet_doctor_prints_a_policy_that_lets_small_plans_run_alone(stage, tronplan, proxy):
    own_id = stage.chain.post("/wallet/getblock", id_or_num="0")["blockID"][-8:]
    proxy.on("", lambda request: Reply(request.forward().body.replace(own_id.encode(), b"%x" % MAINNET_CHAIN_ID)))
    public_key = tronplan("doctor", "--json")
    assert findings(public_key)["wallet default"] == "error" and account_key(0).hex() not in public_key.out

    stage.set_environment(TRON_PRIVATE_KEY=None)
    starter = "[policy]" + tronplan("doctor").out.partition("[policy]")[2]

    def statuses(*amounts):  # Other amounts each time, since a repeat of a waiting plan is a hazard.
        documents = (intent(send_usdt(HOLDER, f"{amount} USDT"), **{"from": str(WALLET)}) for amount in amounts)
        return [tronplan("simulate", stage.file(document), "--json").json["status"] for document in documents]

    assert tomllib.loads(starter)["policy"] and statuses(50, 500) == ["needs_approval", "needs_approval"]
    stage.configure(starter, url=proxy.url)
    assert statuses(60, 600) == ["ready_to_execute", "needs_approval"]
    assert "starter_policy" not in tronplan("doctor", "--json").json
