"""sandbox fund."""

import json

import pytest

from tests.support.sandbox import Chain
from tests.support.stage import intent, send_usdt, stranger
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDD, USDT, VAULT, account_address
from tronplan.runtime.wiring import SANDBOX_FILE
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer, config_text


@pytest.fixture
def chain(tronplan, tmp_path, monkeypatch):
    """The sandbox that the command opens, seen over HTTP."""
    monkeypatch.setenv("TRONPLAN_HOME", str(tmp_path))
    with (
        Sandbox(tmp_path / SANDBOX_FILE, block_time_seconds=0.1) as sandbox,
        SandboxServer(sandbox) as server,
        Chain(server.url) as chain,
    ):
        yield chain


def holdings(chain, address):
    return chain.trx_balance(address), chain.token_balance(USDT, address), chain.token_balance(USDD, address)


def test_a_wallet_that_is_funded_by_its_name_can_pay(tronplan, chain, tmp_path):
    (tmp_path / "config.toml").write_text(f'[wallets.treasury]\naddress = "{stranger(1)}"\n')
    payment = json.dumps(intent(send_usdt(stranger(2), "5 USDT"))).encode()
    assert tronplan("simulate", "-", stdin=payment).code == 1

    assert tronplan("sandbox", "fund", "treasury").out.startswith(f"Sent 10000 TRX, 1000 USDT to {stranger(1)}.")

    assert holdings(chain, stranger(1)) == (10_000 * 10**6, 1_000 * 10**6, 0)
    assert tronplan("simulate", "-", stdin=payment).code == 0


def test_a_served_sandbox_gives_the_amounts_that_are_asked_for(tronplan, chain, tmp_path, monkeypatch):
    (tmp_path / "served.toml").write_text(config_text(chain.url))
    monkeypatch.setenv("TRONPLAN_CONFIG", str(tmp_path / "served.toml"))
    monkeypatch.setenv("TRONPLAN_HOME", str(tmp_path / "another"))

    funded = tronplan("sandbox", "fund", stranger(1), "--trx", "0", "--usdt", "2.5", "--usdd", "7", "--json")

    assert funded.json["sent"] == {"USDT": "2.5", "USDD": "7"}
    assert holdings(chain, stranger(1)) == (0, 2_500_000, 7 * 10**18)


def test_what_cannot_be_given_is_refused_and_nothing_is_sent(tronplan, chain, tmp_path):
    refusals = {
        (stranger(1), "--usdd", "500000001"): "does not have that much",
        (stranger(1), "--trx", "9" * 30): "does not have that much",
        (stranger(1), "--usdt", "0.0000001"): "decimal places",
        (stranger(1), "--trx", "0", "--usdt", "0"): "nothing to send",
        (VAULT,): "is a contract",
        ("nobody",): "no wallet",
    }
    for arguments, cause in refusals.items():
        outcome = tronplan("sandbox", "fund", *arguments, "--json")
        assert outcome.code == 2 and cause in outcome.json["message"], arguments

    (tmp_path / "config.toml").write_text(f'network = "mine"\n[networks.mine]\nfull_node = "{chain.url}"\n')
    assert "the network in use is mine" in tronplan("sandbox", "fund", stranger(1), "--json").json["message"]
    assert chain.transactions_from(account_address(MARKET_MAKER)) == []
