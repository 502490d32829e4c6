from tests.support.stage import WALLET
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
