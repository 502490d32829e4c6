"""The history says what the chain does: after failures, stops and forks, and for the runs of an earlier release."""

import json
import shutil
from pathlib import Path

import tronplan
from tests.faults.scenes import amounts_paid, final_report, orders_placed, payments
from tests.faults.test_forks import finished_elsewhere, solidify, undo_from
from tests.faults.test_waves import line_held, queue, withdrawal
from tests.support.faults import swallow
from tests.support.stage import HOLDER, WALLET, WatchfulSigner, intent, send_trx, send_usdt, step, stranger, swap
from tronplan.config.sandbox_accounts import USDT

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def lines(history):
    return [(p.action, p.direction, p.symbol, p.whole_amount, p.status) for p in reversed(history.payments)]


def paid_sun(stage):
    """By the chain's receipts and the providers' own books."""
    with stage.sandbox.session() as store:
        rent_sun = sum(order.total_sun for order in store.orders())
    return rent_sun + sum(entry.receipt.fee_sun for entry in stage.sandbox.transactions(WALLET))


def test_every_kind_of_step_is_listed_and_the_totals_are_the_wallets_changes(stage, client):
    trx_before, usdt_before = stage.chain.trx_balance(WALLET), stage.chain.token_balance(USDT, WALLET)
    call = {"function_selector": "transfer(address,uint256)", "parameters": [str(stranger(2)), 3_000_000]}
    run = client.execute(
        intent(
            send_trx(stranger(1), "2 TRX"),
            step("approve", token="USDT", spender="router", amount="10 USDT"),
            swap("USDT", "TRX", "10 USDT"),
            step("call_contract", contract_address="USDT", **call),
            step("buy_resource", resource_type="energy", amount=65_000, target_address=HOLDER),
        )
    )
    report = final_report(stage, client, run.plan_id)
    history = client.history()
    assert [line for line in lines(history) if line[0] != "buy_resource"] == [
        ("transfer_trx", "out", "TRX", "2", "completed"),
        ("approve", "out", "USDT", "0", "completed"),
        ("swap", "out", "USDT", "10", "completed"),
        ("swap", "in", "TRX", report.execution.steps[2].output_amount, "completed"),
        ("call_contract", "out", "USDT", "3", "completed"),
    ]
    (rental,) = (payment for payment in history.payments if payment.action == "buy_resource")
    asked = next(order for order in report.execution.orders if order.step == 5)
    assert (rental.to, rental.amount, rental.cost_sun) == (str(HOLDER), "0", asked.cost_sun)
    totals = history.totals
    assert totals.cost_sun == report.execution.total_cost_sun == paid_sun(stage)
    net = {total.symbol: int(total.amount_in) - int(total.amount_out) for total in totals.tokens}
    assert net["USDT"] == stage.chain.token_balance(USDT, WALLET) - usdt_before
    burned_sun = sum(each.burn_sun for each in report.execution.steps)
    assert net["TRX"] - burned_sun == stage.chain.trx_balance(WALLET) - trx_before
    receipts = {entry.receipt.txid.hex(): entry.receipt for entry in stage.sandbox.transactions(WALLET)}
    for payment in set(history.payments) - {rental}:
        receipt = receipts[payment.tx_hash]
        assert (payment.block, payment.time.timestamp()) == (receipt.block_number, receipt.block_time_ms // 1000)
    assert all(payment.final for payment in history.payments)
    assert {p.step: p.to for p in history.payments}[2] == report.execution.steps[1].to


def test_a_failed_transaction_keeps_its_cost_and_a_resume_keeps_the_key(stage):
    signer = WatchfulSigner(before_1=lambda: stage.chain.swap("TRX", USDT, 5_000_000 * 10**6))
    with stage.client(signer=signer) as client:
        run = client.execute(intent(swap("TRX", "USDT", "1000 TRX"), *payments(1), idempotency_key="job"))
        assert final_report(stage, client, run.plan_id).status == "failed"
        assert client.resume(run.plan_id, skip=[1]).status == "all_steps_completed"
        history = client.history(idempotency_key="job")
    assert lines(history) == [("swap", "out", "TRX", "0", "failed"), ("transfer_trx", "out", "TRX", "1", "completed")]
    assert history.totals.cost_sun == paid_sun(stage) > 0


def test_the_rent_of_a_run_that_sent_nothing_is_one_line(stage):
    with stage.client(signer=WatchfulSigner(before_1=lambda: client.cancel(plan_id, wait=False))) as client:
        steps = [send_usdt(stranger(n), "50 USDT", reference=f"R{n}") for n in range(3)]
        plan_id = client.simulate(intent(*steps)).plan_id
        client.execute(plan_id)
        assert final_report(stage, client, plan_id).status == "cancelled"
        (line,) = client.history().payments
    assert (line.status, line.amount, line.tx_hash, line.reference, line.final) == ("not_sent", "0", None, "R0", True)
    assert line.cost_sun == paid_sun(stage) > 0


def test_a_fork_takes_a_payment_out_until_it_lands_again_and_then_it_becomes_final(stage, proxy):
    stage.sandbox.set_solid_lag(10_000)
    run = finished_elsewhere(stage, intent(*payments(1)))
    with stage.client(run_engine=False) as client:
        (before,) = client.history().payments
        assert (before.block, before.final) == (run.execution.steps[0].block, False)
        lost = proxy.on("broadcasthex", swallow)
        undo_from(stage, before.block)
        stage.chain.wait_until(lambda: not client.history().payments, "the fork to be noticed")
        proxy.off(lost)
        solidify(stage)
        (after,) = stage.chain.wait_until(lambda: [p for p in client.history().payments if p.final], "finality")
    (entry,) = stage.sandbox.transactions(WALLET)
    assert (after.tx_hash, after.block, amounts_paid(stage)) == (before.tx_hash, entry.receipt.block_number, [1])
    assert after.block > before.block


def test_the_runs_of_an_earlier_release_are_in_it(tmp_path):
    shutil.unpack_archive(FORMAT_1 / "home.tar.gz", tmp_path / "home", filter="data")
    finished = json.loads((FORMAT_1 / "reports.json").read_text())["finished"]
    with tronplan.Client(run_engine=False) as client:
        found = [payment for payment in client.history().payments if payment.plan_id == finished["plan_id"]]
    sent = [(each["tx_hash"], each["amount"]) for each in finished["execution"]["steps"]]
    assert [(p.tx_hash, p.whole_amount) for p in reversed(found) if p.direction == "out"] == sent
    assert sum(payment.cost_sun for payment in found) == finished["execution"]["total_cost_sun"]
    assert {payment.time.year for payment in found} == {2026}


def test_the_shares_of_a_waves_rent_add_up_though_its_process_has_gone(stage):
    stage.sandbox.set_solid_lag(10_000)
    with stage.client() as client, line_held(stage, client):
        queue(client, *(withdrawal(number) for number in range(3)))
    solidify(stage)
    with stage.client(run_engine=False) as client:
        stage.chain.wait_until(lambda: all(payment.final for payment in client.history().payments), "finality")
        history = client.history()
    assert {payment.idempotency_key for payment in history.payments} == {None, "w-0", "w-1", "w-2"}
    assert history.totals.cost_sun == paid_sun(stage) and len(orders_placed(stage)) == 1
