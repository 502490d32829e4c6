"""The library reads all that the tools read."""

import asyncio

import pytest

import tronplan
from tests.support.stage import HOLDER, WALLET, intent, send_usdt
from tronplan.config.sandbox_accounts import USDT
from tronplan.operations.table import TOOLS

OTHER_NAMES = {
    "simulate_intent": "simulate",
    "get_intent": "status",
    "get_history": "history",
    "get_prices": "prices",
    "get_standing_order": "get_rule",
}


@pytest.mark.parametrize("kind", [tronplan.Client, tronplan.AsyncClient])
def test_every_tool_that_reads_is_a_method(kind):
    names = [OTHER_NAMES.get(name, name) for name, tool in TOOLS.items() if tool.effect == "reads"]
    assert [name for name in names if not hasattr(kind, name)] == []


def test_each_read_takes_its_arguments_in_order_or_by_name(stage, client):
    run = client.execute(intent(send_usdt(HOLDER, "7 USDT")))
    held = stage.chain.token_balance(USDT, WALLET)
    assert client.get_trc20_balance(str(WALLET), "USDT") == client.get_trc20_balance(token="USDT")
    assert client.get_trc20_balance(token="USDT").balance_base_units == str(held)
    assert client.read_contract("USDT", "balanceOf(address)", [str(WALLET)]).return_data == f"{held:064x}"
    assert client.get_trx_balance(str(HOLDER)).balance_sun == stage.chain.trx_balance(HOLDER)
    assert client.check_address_resources(str(HOLDER)).address == client.get_portfolio(str(HOLDER)).address
    assert client.get_allowances(str(HOLDER)).address == str(HOLDER)
    assert "transfer(address,uint256)" in str(client.describe_contract("USDT"))
    assert client.get_transaction(run.execution.steps[0].tx_hash).token_transfers[0].amount_base_units == "7000000"
    assert client.get_swap_quote("TRX", "USDT", "10 TRX").input_amount == "10 TRX"
    assert client.estimate_transaction_cost("transfer_trc20", to=str(HOLDER), amount="1 USDT").energy_required > 0
    assert client.get_best_price(70_000).amount == 70_000
    assert client.wait_for_delegation(run.plan_id).status == "delivered"
    assert [plan.plan_id for plan in client.list_intents("all_steps_completed").plans] == [run.plan_id]
    with pytest.raises(tronplan.Error, match="did you mean address"):
        client.get_trx_balance(adress=str(WALLET))
    with pytest.raises(TypeError, match="each argument once"):
        client.get_trx_balance(str(WALLET), address=str(HOLDER))

    async def read():
        async with tronplan.AsyncClient(run_engine=False) as other:
            return await other.get_trc20_balance(token="USDT"), await other.history()

    balance, history = asyncio.run(read())
    assert (balance.balance_base_units, history.totals.tokens[0].amount_out) == (str(held), "7000000")
