"""Nodes that cannot show their state, disagree with us, or change between two reads."""

import pytest

import tronplan
from tests.support.bytecode import init_code, op
from tests.support.proxy import Proxy, answer, rewrite
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, step, stranger, swap
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDT, account_key


@pytest.fixture
def proxy(stage):
    with Proxy(stage.url) as proxy:
        stage.configure(url=proxy.url)
        yield proxy


@pytest.fixture
def client(stage, proxy):
    with stage.client() as client:
        yield client


@pytest.fixture
def voting(stage, proxy):
    """A call that we do not model. Nor does the sandbox, so the proxy answers its dry run as java-tron would."""
    contract = stage.chain.deploy(account_key(MARKET_MAKER), init_code(op("POP", op("VOTEWITNESS", 0, 0, 0, 0))))
    reply = {"result": {"result": True}, "energy_used": 30_020, "constant_result": [""], "transaction": {"ret": [{}]}}
    proxy.on("triggerconstantcontract", answer(reply), when=lambda request: contract.hex() in request.body.decode())
    return step("call_contract", contract_address=contract, data="")


def test_what_we_do_not_model_is_the_nodes_dry_run_and_nothing_after_it_is_exact(client, voting):
    plan = client.simulate(intent(send_trx(HOLDER, "1 TRX"), voting, send_usdt(HOLDER, "1 USDT")))
    before, dry, after = plan.simulation.steps
    assert plan.status == "ready_to_execute" and [before.exact, dry.exact, after.exact] == [True, False, False]
    assert dry.energy_required == 30_020 and "dry run" in dry.inexact_reason and "step 2" in after.inexact_reason
    assert dry.fee_limit_sun >= 30_020 * (100 + dry.margin_percent) and after.margin_percent == dry.margin_percent > 0


def test_without_json_rpc_a_payment_still_runs_and_the_warning_names_the_setting(stage, proxy, client):
    proxy.switch_off_json_rpc()
    plan = client.simulate(intent(send_usdt(NON_HOLDER, "5 USDT"), send_trx(stranger(1), "1 TRX")))
    assert [each.exact for each in plan.simulation.steps] == [False, False]
    assert any("node.jsonrpc.httpFullNodeEnable" in warning for warning in plan.simulation.warnings)
    run = client.execute(plan.plan_id)
    assert run.execution.steps[0].energy_used == plan.simulation.steps[0].energy_required
    assert (stage.chain.token_balance(USDT, NON_HOLDER), stage.chain.trx_balance(stranger(1))) == (5 * 10**6, 10**6)


def test_without_json_rpc_payments_still_add_up_against_the_balance(proxy, client):
    proxy.switch_off_json_rpc()
    plan = client.simulate(intent(send_usdt(HOLDER, "600 USDT"), send_usdt(HOLDER, "600 USDT")))
    assert (plan.error, plan.simulation.failed_step) == ("INSUFFICIENT_BALANCE", 2) and "400" in plan.message


def test_a_dry_run_that_needs_an_earlier_step_is_refused_with_where_to_split(proxy, client):
    proxy.switch_off_json_rpc()
    approve = step("approve", token_address="USDT", spender="router", amount="10 USDT")
    plan = client.simulate(intent(approve, swap("USDT", "TRX", "10 USDT")))
    assert (plan.status, plan.error) == ("simulation_failed", "SPLIT_REQUIRED") and "after step 1" in plan.message


def test_a_node_with_neither_json_rpc_nor_dry_runs_gives_no_figure(proxy, client):
    proxy.switch_off_json_rpc()
    proxy.switch_off_constant_calls()
    try:
        outcome = client.simulate(intent(send_usdt(HOLDER, 1)))
    except tronplan.Error as error:
        outcome = error
    assert outcome.error == "SIMULATION_UNSUPPORTED" and "vm.supportConstant" in outcome.message


def test_a_node_that_charges_more_than_we_found_sizes_the_fee_limit(stage, proxy, client):
    proxy.on("triggerconstantcontract", rewrite(lambda reply: reply | {"energy_used": 3 * reply["energy_used"]}))
    payments = [send_usdt(HOLDER, amount) for amount in (1, 2, 3)]
    run = client.execute(intent(*payments, max_in_flight=3, max_cost_trx=100))
    assert len(proxy.seen("triggerconstantcontract")) == 1
    for each, sent in zip(run.execution.steps, stage.chain.transactions_from(WALLET), strict=True):
        assert each.energy_by_node == 3 * each.energy_predicted == 3 * sent.receipt.energy_total
        assert sent.transaction.raw.fee_limit >= each.energy_by_node * 100


def test_a_node_that_charges_more_than_the_cap_allows_stops_the_run(stage, proxy, client):
    proxy.on("triggerconstantcontract", rewrite(lambda reply: reply | {"energy_used": 9 * reply["energy_used"]}))
    run = client.execute(intent(send_usdt(HOLDER, 1)))
    assert (run.status, run.error, stage.chain.transactions_from(WALLET)) == ("failed", "COST_EXCEEDED", [])


@pytest.mark.parametrize("trades_after", [{1}, {2}, {3}, {4}, {2, 3, 4, 5}])
@pytest.mark.parametrize("direction", [("TRX", USDT, 10**12), (USDT, "TRX", 10**12)], ids=["buy", "sell"])
def test_a_trade_between_two_reads_is_no_revert(stage, proxy, client, trades_after, direction):
    def trade(request):
        reply = request.forward()
        if rule.used in trades_after:
            stage.chain.swap(*direction)
        return reply

    rule = proxy.on("/jsonrpc", trade)
    plan = client.simulate(intent(swap("TRX", "USDT", "1000 TRX"), send_usdt(HOLDER, "use_previous_output")))
    assert (plan.status, plan.message) == ("ready_to_execute", None) and rule.used > min(trades_after)
    if len(trades_after) == 1:
        proxy.off()
        again = client.simulate(intent(swap("TRX", "USDT", "1000 TRX")))
        assert plan.simulation.steps[0].estimated_output == again.simulation.steps[0].estimated_output
