from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_usdt
from tronplan.config.sandbox_accounts import ROUTER, USDT, account_key


def test_holdings_are_shown_and_allowances_revoked(stage, tronplan):
    stage.chain.call(account_key(0), USDT, "approve(address,uint256)", ROUTER, 2_500_000)
    assert str(WALLET) in tronplan("portfolio").out
    assert tronplan("portfolio", "--json").json["balance_sun"] == stage.chain.trx_balance(WALLET)
    assert "transfer(address,uint256)" in tronplan("contract", "USDT").out
    assert "2.5 USDT" in tronplan("allowances").out

    assert tronplan("allowances", "--revoke", typed="n\n").code == 1
    assert any(stage.chain.read(USDT, "allowance(address,address)", WALLET, ROUTER))
    assert tronplan("allowances", "--revoke", "--yes").code == 0
    assert not any(stage.chain.read(USDT, "allowance(address,address)", WALLET, ROUTER))
    assert "No allowance was found" in tronplan("allowances", "--revoke", "--yes").out


def test_a_plan_simulated_from_another_account_is_never_paid_by_ours(stage, tronplan):
    file = stage.file(intent(send_usdt(NON_HOLDER, "1 USDT"), **{"from": "default"}))
    plan = tronplan("simulate", file, "--from", HOLDER, "--json").json
    assert (plan["status"], plan["from"]) == ("ready_to_execute", str(HOLDER))
    refused = tronplan("execute", plan["plan_id"], "--yes")
    assert refused.code == 2 and f"no key for {HOLDER}" in refused.err
    assert stage.chain.token_balance(USDT, NON_HOLDER) == 0
    assert tronplan("simulate", file, "--from", "nobody").code == 2
    stage.set_environment(TRON_PRIVATE_KEY=None)
    assert tronplan("simulate", file, "--from", HOLDER).code == 0
