"""Outputs, minimums and reports go by what the balances did, for tokens that keep a fee or log what is untrue."""

import csv
import io
import re

import pytest

from tests.contracts import CREDITS_A_TENTH, KEEPS_FIVE_PERCENT, MAKER, MAKER_KEY, deploy, open_pool
from tests.support.agent import in_process
from tests.support.bytecode import init_code, op
from tests.support.stage import HOLDER, WALLET, WatchfulSigner, intent, send_trx, step, stranger, swap
from tronplan.config.sandbox_accounts import FACTORY, ROUTER, USDD, USDT, WTRX, account_key
from tronplan.tron import trc20
from tronplan.tron.amounts import to_base_units

UNIT = 10**6
PAYEE = stranger("payee")


def send(token, amount, to=PAYEE):
    return step("transfer_trc20", to=to, contract_address=token, amount=amount)


def units(text):
    return to_base_units(text.split()[0], 6)


def odd_token(stage, habit):
    """With a pool, and 1,000 of it in the wallet."""
    token = deploy(stage.chain, "OddToken", habit)
    open_pool(stage.chain, token)
    stage.chain.call(MAKER_KEY, token, "transfer(address,uint256)", WALLET, 1_000 * UNIT)
    return token


def switch_token(stage):
    token = deploy(stage.chain, "SwitchToken")
    stage.chain.call(MAKER_KEY, token, "mint(address,uint256)", WALLET, 1_000 * UNIT)
    return token


def replace_in_config(stage, old, new):
    config = stage.home / "config.toml"
    config.write_text(config.read_text().replace(str(old), str(new)))


def use_fee_router(stage):
    replace_in_config(stage, ROUTER, deploy(stage.chain, "FeeRouter", FACTORY, WTRX))


def advised_slippage(refusal):
    assert refusal.error == "SLIPPAGE_EXCEEDED" and "keeps a fee" in refusal.message
    return float(re.search(r"set slippage to ([\d.]+\d)", refusal.remedy)[1])


@pytest.mark.parametrize("is_listed", [False, True])
@pytest.mark.parametrize(("habit", "arrives"), [(KEEPS_FIVE_PERCENT, "95"), (CREDITS_A_TENTH, "10")])
def test_a_transfer_is_reported_by_what_arrived(stage, habit, arrives, is_listed):
    token = odd_token(stage, habit)
    if is_listed:
        replace_in_config(stage, USDD, token)
    with stage.client() as client:
        plan = client.simulate(intent(send(token, 100 * UNIT), send(USDT, 7 * UNIT)))
        run = client.execute(plan.plan_id)
    assert stage.chain.token_balance(token, PAYEE) == units(arrives)
    for odd, plain in (plan.simulation.steps, run.execution.steps):
        assert (odd.amount, odd.amount_received, plain.amount_received) == ("100", arrives, None)
        assert f"who receives {arrives} " in odd.summary
    assert any("do not match its balances" in w for w in run.execution.warnings) == (habit == CREDITS_A_TENTH)
    if is_listed:
        rows = csv.DictReader(io.StringIO(stage.run("status", run.plan_id, "--csv").stdout))
        assert [(row["amount"], row["received"]) for row in rows] == [("100", arrives), ("7", "7")]


def test_a_transfer_that_is_only_logged_is_not_made(stage, client):
    logging = op("MSTORE", 0, 5) + op("LOG3", 0, 32, trc20.TRANSFER_EVENT, WALLET, PAYEE) + op("RETURN", 0, 32)
    token = stage.chain.deploy(MAKER_KEY, init_code(logging))
    assert client.simulate(intent(send(token, 5))).error == "TRANSFER_NOT_MADE"


def test_a_fee_that_comes_after_signing_is_reported_and_stops_the_next_transfer(stage):
    token = switch_token(stage)
    signer = WatchfulSigner(
        before_1=lambda: stage.chain.call(MAKER_KEY, token, "set(uint256,bool,bool)", 3, True, True)
    )
    with stage.client(signer=signer) as client:
        run = client.execute(intent(send(token, 100 * UNIT), send(token, 200 * UNIT)))
    assert (run.error, run.execution.steps[0].amount_received) == ("PLAN_CHANGED", "97")
    assert "keeps a fee" in run.message and stage.chain.token_balance(token, PAYEE) == 97 * UNIT


@pytest.mark.parametrize("router_allows_for_fees", [False, True])
def test_a_purchase_holds_its_minimum_for_what_arrives(stage, router_allows_for_fees):
    chain, token = stage.chain, odd_token(stage, KEEPS_FIVE_PERCENT)
    if router_allows_for_fees:
        use_fee_router(stage)
    signer = WatchfulSigner(before_3=lambda: chain.swap("TRX", token, 10_000 * UNIT))  # The price rises by 2 %.
    with stage.client(signer=signer) as client:
        refused = client.execute(intent(swap("TRX", token, "100 TRX")))
        assert refused.status == "simulation_failed" and re.search(r"94\.70.* below minimum 99\.19", refused.message)
        buying = swap("TRX", token, "100 TRX", slippage=advised_slippage(refused))

        plan = client.simulate(intent(buying, send(token, "use_previous_output")))
        bought, sent = client.execute(plan.plan_id).execution.steps
        shown = plan.simulation.steps[0]
        assert units(shown.minimum_output) <= units(shown.estimated_output) == units(bought.output_amount)
        assert sent.status == "completed" and chain.token_balance(token, WALLET) == 1_000 * UNIT

        assert client.execute(intent(buying)).error == "SLIPPAGE_EXCEEDED"
        assert signer.count == 3 and chain.token_balance(token, WALLET) == 1_000 * UNIT


@pytest.mark.parametrize("bought", ["TRX", "USDT"])
def test_a_sale_names_the_fee_and_is_made_where_the_router_can(stage, bought):
    chain, token = stage.chain, odd_token(stage, KEEPS_FIVE_PERCENT)

    def sale(spender="router", **options):
        allowing = step("approve", token_address=token, spender=spender, amount=100 * UNIT)
        return intent(allowing, swap(token, bought, 100 * UNIT, **options))

    with stage.client() as client:
        refused = client.simulate(sale(ROUTER, slippage=10))
        assert client.simulate(sale(slippage=10)).status == "ready_to_execute"  # By the Universal Router.
    assert refused.error == "NO_ROUTE" and "keeps a fee on transfers (of 100 sent, 95 arrive)" in refused.message
    use_fee_router(stage)
    held = chain.token_balance(USDT, WALLET), chain.trx_balance(WALLET)
    with stage.client() as client:
        run = client.execute(
            sale(slippage=advised_slippage(client.simulate(sale()))) | {"resource_strategy": "no_resources"}
        )
    gains = {
        "USDT": chain.token_balance(USDT, WALLET) - held[0],
        "TRX": chain.trx_balance(WALLET) - held[1] + run.execution.total_cost_sun,
    }
    assert units(run.execution.steps[1].output_amount) == gains[bought] > 25 * UNIT


def test_a_swap_whose_token_credits_less_than_it_logs_is_refused(stage, client):
    token = odd_token(stage, CREDITS_A_TENTH)
    refused = client.execute(intent(swap("TRX", token, "100 TRX"), send(token, "use_previous_output")))
    assert refused.error == "SLIPPAGE_EXCEEDED" and re.search(r"Output 9\.969.* below minimum 99\.19", refused.message)
    assert "set slippage" not in refused.remedy and stage.chain.transactions_from(WALLET) == []


def purchase_by_call(token):
    parameters = [0, [str(WTRX), str(token)], str(WALLET), 2**40]
    signature = "swapExactETHForTokens(uint256,address[],address,uint256)"
    params = {"function_selector": signature, "parameters": parameters, "call_value": "100 TRX"}
    return step("call_contract", contract_address=ROUTER, **params)


def test_a_calls_output_is_what_arrived_at_a_moved_price_and_in_a_resume(stage):
    chain, token = stage.chain, odd_token(stage, CREDITS_A_TENTH)
    signer = WatchfulSigner(
        before_1=lambda: chain.swap("TRX", token, 10_000 * UNIT),
        before_2=lambda: chain.pay(account_key(0), HOLDER, 90_000 * UNIT),
    )
    half = {"from_step": 1, "percent": 50}
    steps = [purchase_by_call(token), send(token, half), send_trx(HOLDER, "50000 TRX"), send(token, half)]
    with stage.client(signer=signer) as client:
        run = client.execute(intent(*steps, max_cost_trx=200))
        assert run.execution.completed_steps == 2
        assert client.resume(run.plan_id, skip=[3]).status == "all_steps_completed"
    assert 0 <= chain.token_balance(token, WALLET) - 1_000 * UNIT <= 2
    assert chain.token_balance(token, PAYEE) > 0


@pytest.mark.parametrize("price_moves", [False, True])
def test_the_output_of_a_token_without_events_is_used_only_if_the_call_went_as_simulated(stage, price_moves):
    chain, token = stage.chain, switch_token(stage)
    chain.call(MAKER_KEY, token, "mint(address,uint256)", MAKER, 10**12)
    chain.call(MAKER_KEY, token, "set(uint256,bool,bool)", 0, False, False)
    open_pool(chain, token)
    signer = WatchfulSigner(before_1=lambda: price_moves and chain.swap("TRX", token, 10_000 * UNIT))
    allowing = step("approve", token_address=token, spender=PAYEE, amount="use_previous_output")
    with stage.client(signer=signer) as client:
        run = client.execute(intent(purchase_by_call(token), allowing))
    allowed = int.from_bytes(chain.read(token, "allowance(address,address)", WALLET, PAYEE))
    assert allowed == (0 if price_moves else chain.token_balance(token, WALLET) - 1_000 * UNIT)
    assert any("is not known" in warning for warning in run.execution.warnings) == price_moves


def test_a_quote_for_a_sender_gives_what_would_arrive(stage):
    token = odd_token(stage, KEEPS_FIVE_PERCENT)
    arguments = {"from_token": "TRX", "to_token": str(token), "amount": "100 TRX", "slippage": 6}
    with in_process() as agent:
        quote = agent.call("get_swap_quote", **arguments | {"from": str(WALLET)})
    before = stage.chain.token_balance(token, WALLET)
    with stage.client() as client:
        client.execute(intent(step("swap", **arguments)))
    assert int(quote["output_base_units"]) == stage.chain.token_balance(token, WALLET) - before > 0


def test_wrapping_trx_raises_no_doubt_about_the_tokens_events(client):
    deposit = step("call_contract", contract_address="WTRX", function_selector="deposit()", call_value="5 TRX")
    report = client.execute(intent(deposit))
    assert (report.status, report.execution.warnings) == ("all_steps_completed", [])
