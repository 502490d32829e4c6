"""Runs on a healthy node, judged by the chain."""

import json
from pathlib import Path

import pytest

from tests.support.stage import (
    HOLDER,
    NON_HOLDER,
    WALLET,
    WatchfulSigner,
    intent,
    send_trx,
    send_usdt,
    step,
    stranger,
    swap,
)
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDD, USDT, VAULT, account_key
from tronplan.tron.amounts import to_base_units

TREASURY = json.loads((Path(__file__).parents[2] / "examples/treasury.json").read_text())


def vault(function, amount):
    parameters = [{"type": "uint256", "value": amount}]
    return step(
        "call_contract", contract_address=VAULT, function_selector=f"{function}(uint256)", parameters=parameters
    )


@pytest.mark.parametrize(("strategy", "orders"), [("batch_cheapest", 1), ("per_step", 2), ("no_resources", 0)])
def test_the_treasury_example_costs_what_was_predicted(stage, client, strategy, orders):
    trx_before, holder_before = stage.chain.trx_balance(WALLET), stage.chain.token_balance(USDT, HOLDER)
    plan = client.simulate(TREASURY | {"resource_strategy": strategy})
    run = client.execute(plan.plan_id)
    assert run.status == run.execution.status == "all_steps_completed"
    receipts = [sent.receipt for sent in stage.chain.transactions_from(WALLET)]
    for predicted, reported, receipt in zip(plan.simulation.steps, run.execution.steps, receipts, strict=True):
        assert predicted.energy_required == reported.energy_used == receipt.energy_total
        assert (
            predicted.bandwidth_required == reported.bandwidth_used == receipt.net_usage + receipt.net_fee_sun // 1000
        )
        assert predicted.burn_sun == reported.burn_sun == receipt.fee_sun
        assert (reported.tx_hash, reported.block) == (receipt.txid.hex(), receipt.block_number)
    assert len(plan.simulation.orders) == len(run.execution.orders) == orders
    assert run.execution.total_cost_sun == plan.simulation.total_cost_sun
    assert stage.chain.trx_balance(WALLET) == trx_before - 10**9 - sum(receipt.fee_sun for receipt in receipts)
    assert stage.chain.token_balance(USDT, HOLDER) == holder_before + 300 * 10**6
    assert stage.chain.token_balance(USDT, NON_HOLDER) == 200 * 10**6


def test_a_derived_amount_comes_from_the_real_receipt(stage):
    stage.use_account(2)
    first, second = stranger(1), stranger(2)
    steps = [
        swap("TRX", "USDT", "100 TRX", slippage=5),
        send_usdt(first, {"from_step": 1, "percent": 60}),
        send_usdt(second, "all"),
    ]
    with stage.client() as client:
        plan = client.simulate(intent(*steps))
        stage.chain.swap("TRX", USDT, 500_000 * 10**6)
        run = client.execute(plan.plan_id)
    output = to_base_units(run.execution.steps[0].output_amount, 6)
    assert f"{run.execution.steps[0].output_amount} USDT" != plan.simulation.steps[0].estimated_output
    assert stage.chain.token_balance(USDT, first) == output * 60 // 100
    assert stage.chain.token_balance(USDT, second) == output - output * 60 // 100
    assert stage.chain.token_balance(USDT, NON_HOLDER) == 0


def test_outputs_of_swaps_and_calls_feed_any_later_step(stage, client):
    steps = [
        step("approve", token_address="USDT", spender=VAULT, amount="7 USDT"),
        vault("stake", 7_000_000),
        vault("unstake", 5_000_000),
        step("approve", token_address="USDT", spender="router", amount="use_previous_output"),
        swap("USDT", "TRX", {"from_step": 3}),
        send_trx(stranger(1), "use_previous_output", memo="change"),
    ]
    run = client.execute(intent(*steps))
    assert run.status == "all_steps_completed"
    assert stage.chain.token_balance(USDT, WALLET) == 993 * 10**6
    assert stage.chain.trx_balance(stranger(1)) == to_base_units(run.execution.steps[4].output_amount, 6) > 15 * 10**6


@pytest.mark.parametrize("to", [HOLDER, stranger(1)])
def test_all_trx_is_the_balance_less_the_fees(stage, to):
    stage.use_account(2)
    with stage.client() as client:
        run = client.execute(intent(*[send_trx(HOLDER, "1 TRX")] * 2, send_trx(to, "all")))
    assert run.status == "all_steps_completed" and run.execution.steps[2].burn_sun
    assert stage.chain.trx_balance(NON_HOLDER) == 0


def test_all_trx_can_be_swapped(stage):
    stage.use_account(2)
    with stage.client() as client:
        run = client.execute(intent(swap("TRX", "USDD", "all"), resource_strategy="no_resources"))
    assert run.status == "all_steps_completed"
    assert stage.chain.trx_balance(NON_HOLDER) < 30 * 10**6 and stage.chain.token_balance(USDD, NON_HOLDER)


def crash_price(stage):
    return lambda: stage.chain.swap("TRX", USDT, 5_000_000 * 10**6)


@pytest.mark.parametrize(("signature", "sent"), [(1, 1), (2, 2)], ids=["before signing", "after signing"])
def test_a_price_that_moves_in_mid_run_gives_a_partial_execution(stage, signature, sent):
    steps = [send_usdt(HOLDER, "5 USDT"), swap("TRX", "USDT", "1000 TRX"), send_usdt(NON_HOLDER, "use_previous_output")]
    with stage.client(signer=WatchfulSigner(**{f"before_{signature}": crash_price(stage)})) as client:
        run = client.execute(intent(*steps))
    execution = run.execution
    assert (run.status, execution.completed_steps, execution.failed_step) == ("partial_execution", 1, 2)
    assert [each.status for each in execution.steps] == ["completed", "failed", "skipped"]
    assert run.error == execution.steps[1].error == "SLIPPAGE_EXCEEDED" and "below minimum" in run.message
    assert len(stage.chain.transactions_from(WALLET)) == sent
    assert (
        execution.remaining_energy == pytest.approx(stage.chain.energy(WALLET), abs=100) and execution.remaining_energy
    )


def test_a_price_that_moved_before_the_run_stops_it_with_nothing_bought(stage, client):
    plan = client.simulate(intent(send_usdt(HOLDER, "5 USDT"), swap("TRX", "USDT", "1000 TRX")))
    crash_price(stage)()
    run = client.execute(plan.plan_id)
    assert (run.status, run.error, run.execution.failed_step) == ("failed", "SLIPPAGE_EXCEEDED", 2)
    assert stage.chain.transactions_from(WALLET) == [] and stage.chain.energy(WALLET) == 0


def test_a_derived_amount_may_not_outgrow_the_plan(stage):
    def windfall():
        stage.chain.call(account_key(MARKET_MAKER), USDT, "transfer(address,uint256)", WALLET, 101 * 10**6)

    with stage.client(signer=WatchfulSigner(before_1=windfall)) as client:
        run = client.execute(intent(send_trx(HOLDER, "1 TRX"), send_usdt(NON_HOLDER, "all")))
    assert (run.status, run.error) == ("partial_execution", "LIMIT_EXCEEDED")
    assert stage.chain.token_balance(USDT, NON_HOLDER) == 0


def empty_the_holder(stage):
    balance = stage.chain.token_balance(USDT, HOLDER)
    return lambda: stage.chain.call(account_key(1), USDT, "transfer(address,uint256)", stranger(9), balance)


def test_a_step_that_has_grown_dearer_than_the_cap_is_not_sent(stage):
    document = intent(send_trx(NON_HOLDER, "1 TRX"), send_usdt(HOLDER, "1 USDT"), resource_strategy="no_resources")
    with stage.client(signer=WatchfulSigner(before_1=empty_the_holder(stage))) as client:
        run = client.execute(document)
    assert (run.status, run.error, run.execution.steps[1].burn_sun) == ("partial_execution", "COST_EXCEEDED", 0)
    assert len(stage.chain.transactions_from(WALLET)) == 1


def test_a_recipient_who_empties_its_balance_after_signing_is_still_paid(stage):
    with stage.client(signer=WatchfulSigner(before_1=empty_the_holder(stage))) as client:
        run = client.execute(intent(send_usdt(HOLDER, "1 USDT")))
    assert run.status == "all_steps_completed" and stage.chain.token_balance(USDT, HOLDER) == 10**6


def test_equal_transfers_in_one_group_are_each_paid(stage, client):
    run = client.execute(intent(*[send_usdt(stranger(1), "1 USDT")] * 12, max_in_flight=12))
    assert stage.chain.token_balance(USDT, stranger(1)) == 12 * 10**6
    assert len({each.tx_hash for each in run.execution.steps}) == 12
    assert len({sent.transaction.raw.expiration for sent in stage.chain.transactions_from(WALLET)}) == 1


def test_solidified_confirmation_waits_for_finality_between_steps(client):
    run = client.execute(intent(send_trx(HOLDER, "1 TRX"), send_trx(HOLDER, "2 TRX"), confirmation="solidified"))
    first, second = run.execution.steps
    assert first.final and second.final and second.block - first.block > 3


def test_a_signer_that_signs_wrongly_sends_nothing(stage):
    signer = WatchfulSigner(1)
    signer.address = str(WALLET)
    with stage.client(signer=signer) as client:
        run = client.execute(intent(send_trx(NON_HOLDER, "1 TRX")))
    assert run.status == "failed" and "did not sign as" in run.message
    assert stage.chain.transactions_from(WALLET) == []
