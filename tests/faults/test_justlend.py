"""Energy from JustLend: what it costs, and each way in which a rental there can lose money."""

import pytest

from tests.faults.scenes import final_report, report_when, undo_from
from tests.faults.test_crashes import crash, planned
from tests.faults.test_waves import final_reports, line_held, queue, received, withdrawal
from tests.support.faults import broadcast_reply, swallow, transaction_of
from tests.support.stage import HOLDER, WALLET, WatchfulSigner, intent, send_trx, send_usdt, stranger
from tronplan.config.sandbox_accounts import (
    ENERGY_MARKET,
    ENERGY_MARKET_CODE,
    ENERGY_MARKET_OWNER,
    MARKET_MAKER,
    USDT,
    account_key,
)
from tronplan.tron.abi import word_at

TRX, HOUR = 10**6, 3_600
RATE = 4_305_020_503
RENT, RETURN = bytes.fromhex("fd8527a1"), bytes.fromhex("af6f4896")
PAYMENT = send_usdt(stranger(0), "10 USDT")
OWNER = account_key(MARKET_MAKER)


def switch_on(stage, tables=""):
    stage.configure(f"[providers.justlend]\n{tables}", url=stage.proxy.url, sandbox_providers=False)


@pytest.fixture(autouse=True)
def _switched_on(stage):
    switch_on(stage)


def change_market(stage, implementation=ENERGY_MARKET_CODE, rate=RATE, paused=False):
    stage.chain.call(OWNER, ENERGY_MARKET, "configure(address,uint256,bool)", implementation, rate, paused)


def position_sun(stage):
    return word_at(stage.chain.read(ENERGY_MARKET, "rentals(address,address,uint256)", WALLET, WALLET, 1), 0)


def calls(stage, selector):
    sent = stage.sandbox.transactions(WALLET)
    return [each for each in sent if getattr(each.transaction.operation, "data", b"")[:4] == selector]


def sends(selector):
    return lambda request: getattr(transaction_of(request).operation, "data", b"")[:4] == selector


def leave_only(stage, sun):
    stage.chain.pay(account_key(0), HOLDER, stage.chain.trx_balance(WALLET) - sun)


def run(stage, *steps, hooks=None, **options):
    """The final report. Nothing may stay rented, and it and the history must say what the wallet has lost.

    The first signature is the rent's, and the last the return's.
    """
    before_sun = stage.chain.trx_balance(WALLET)
    with stage.client(signer=WatchfulSigner(**hooks or {})) as client:
        plan_id = client.execute(intent(*steps, **options)).plan_id
        report = final_report(stage, client, plan_id, among_others=True)
        lines = [line for line in client.history().payments if line.plan_id == plan_id]
    paid_sun = sum(int(line.amount) for line in lines if line.token == "TRX")
    lost_sun = before_sun - stage.chain.trx_balance(WALLET) - paid_sun
    assert report.execution.total_cost_sun == sum(line.cost_sun for line in lines) == lost_sun
    assert position_sun(stage) == 0
    return report


def simulate(stage, *steps, **options):
    with stage.client(run_engine=False) as client:
        return client.simulate(intent(*steps, **options))


@pytest.mark.parametrize("has_used_own_stake", [False, True])
def test_a_rental_costs_what_was_planned_and_less_than_burning(stage, has_used_own_stake):
    if has_used_own_stake:  # All the wallet's usage is shared out over all its stake, the rented included.
        stage.sandbox.set_energy_stake(WALLET, 7_000)
        stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", HOLDER, 1)
    steps = [PAYMENT, send_usdt(stranger(1), "1 USDT")]
    plan, report = simulate(stage, *steps).simulation, run(stage, *steps)
    (order,), (rent,), (back,) = plan.orders, calls(stage, RENT), calls(stage, RETURN)
    assert (report.status, order.provider) == ("all_steps_completed", "justlend")
    assert order.deposit_sun == report.execution.orders[0].deposit_sun == rent.transaction.operation.call_value
    assert report.execution.total_cost_sun == pytest.approx(plan.total_cost_sun, rel=0.005)
    assert plan.total_cost_sun < plan.burn_only_cost_sun / 2 and plan.worst_case_cost_trx * TRX > order.deposit_sun
    assert back.receipt.block_number > report.execution.steps[-1].block + 3 and not report.execution.warnings


def test_it_is_not_asked_until_it_is_switched_on_and_the_warning_says_how(stage):
    stage.configure(url=stage.proxy.url, sandbox_providers=False)
    config = stage.home / "config.toml"
    config.write_text(config.read_text().replace("local-sandbox", "sandbox"))
    plan = simulate(stage, PAYMENT).simulation
    assert plan.orders == [] and not any(ENERGY_MARKET[1:].hex().encode() in r.body for r in stage.proxy.requests)
    (advice,) = (warning for warning in plan.warnings if "JustLend" in warning)
    config.write_text(config.read_text() + advice.split("`")[1])
    plan = simulate(stage, PAYMENT).simulation
    assert [order.provider for order in plan.orders] == ["justlend"] and plan.warnings == []


def test_the_policy_counts_the_deposit_while_it_is_out(stage):
    switch_on(stage, '[policy]\nmax_per_day = ["20 TRX", "100 USDT"]')
    refused = simulate(stage, PAYMENT)
    assert refused.status == "refused" and "deposit included" in refused.message
    assert refused.simulation.total_cost_sun < 10 * TRX
    switch_on(stage, '[policy]\nmax_per_day = ["40 TRX", "100 USDT"]')
    held, other = stage.proxy.on("broadcasthex", swallow, when=sends(RETURN)), intent(send_trx(HOLDER, "20 TRX"))
    with stage.client() as client:
        plan_id = client.execute(intent(PAYMENT), wait=False).plan_id
        stage.chain.wait_until(lambda: held.used, "the return")
        assert client.simulate(other).status == "refused"
        stage.proxy.off(held)
        final_report(stage, client, plan_id, among_others=True)
        assert client.simulate(other).status == "ready_to_execute"


def test_a_wave_shares_one_rental_and_its_shares_add_up_to_the_charge(stage, client):
    before_sun = stage.chain.trx_balance(WALLET)
    with line_held(stage, client):
        plan_ids = queue(client, *map(withdrawal, range(3)))
    held = stage.proxy.on("broadcasthex", swallow, when=sends(RETURN))
    stage.chain.wait_until(lambda: held.used, "the return")
    plan_ids += queue(client, withdrawal(3))  # The position that it sees is its own wallet's, and will be closed.
    stage.proxy.off(held)
    reports = final_reports(stage, client, plan_ids)
    assert received(stage, 4) == [10] * 4 and len(calls(stage, RENT)) == len(calls(stage, RETURN)) == 2
    shares = [order for report in reports[:3] for order in report.execution.orders]
    rent, back = calls(stage, RENT)[0], calls(stage, RETURN)[0]
    deposit_sun = rent.transaction.operation.call_value
    charged_sun = rent.receipt.fee_sun + back.receipt.fee_sun + deposit_sun - word_at(back.receipt.return_data, 0)
    assert (sum(s.cost_sun for s in shares), sum(s.deposit_sun for s in shares)) == (charged_sun, deposit_sun)
    assert max(share.cost_sun for share in shares) - min(share.cost_sun for share in shares) <= 1
    lines = client.history().payments
    assert sum(line.cost_sun for line in lines) == before_sun - stage.chain.trx_balance(WALLET) - 7 * TRX


@pytest.mark.parametrize(("selector", "arrives"), [(RENT, True), (RETURN, False)], ids=["the rent", "the return"])
def test_it_is_returned_hours_after_a_kill_even_if_switched_off_since(stage, spawn, selector, arrives):
    before_sun, plan_id = stage.chain.trx_balance(WALLET), planned(stage, PAYMENT)
    crash(stage, spawn, plan_id, "broadcasthex", arrives=arrives, when=sends(selector))
    stage.chain.wait_until(lambda: calls(stage, RENT), "the rent")
    stage.sandbox.skip(6 * HOUR)
    stage.chain.wait_blocks(1)
    info = stage.chain.read(ENERGY_MARKET, "getRentInfo(address,address,uint256)", WALLET, WALLET, 1)
    assert position_sun(stage) and not word_at(info, 2)  # The least deposit could be liquidated a block later.
    switch_on(stage, "enabled = false")
    with stage.client() as client:
        report = final_report(stage, client, plan_id, among_others=True)
    assert position_sun(stage) == 0 and len(calls(stage, RENT)) == len(calls(stage, RETURN)) == 1
    assert report.execution.total_cost_sun == before_sun - stage.chain.trx_balance(WALLET) < 10 * TRX


def test_a_position_that_was_liquidated_is_reported_and_not_returned_again_and_again(stage):
    def liquidate():
        change_market(stage, rate=3 * RATE)
        stage.chain.call(OWNER, ENERGY_MARKET, "liquidate(address,address,uint256)", WALLET, WALLET, 1)

    with stage.client(signer=WatchfulSigner(before_3=liquidate)) as client:
        report = final_report(stage, client, client.execute(intent(PAYMENT)).plan_id, among_others=True)
    (order,), warning = report.execution.orders, " ".join(report.execution.warnings)
    assert report.status == "all_steps_completed" and len(calls(stage, RETURN)) == 1
    assert order.cost_sun > order.deposit_sun and "liquidated" in warning


def test_unused_energy_is_not_charged_for_through_the_fee_limit_of_the_return(stage):
    def fail_the_steps():
        stage.chain.call(OWNER, USDT, "addBlackList(address)", WALLET)

    steps = [send_usdt(stranger(n), "1 USDT") for n in range(3)]
    report = run(stage, *steps, hooks={"before_1": fail_the_steps})
    (order,), (back,) = report.execution.orders, calls(stage, RETURN)
    assert order.amount > 350_000 and report.execution.total_energy_used == 0
    assert 2.5 * TRX < word_at(back.receipt.logs[0].data, 2) < 3 * TRX  # With a high limit it would be 11 TRX.


def test_the_return_lands_though_the_owner_stops_paying_and_the_market_is_paused_and_replaced(stage):
    def turn_hostile():
        change_market(stage, implementation=stranger(1), paused=True)
        stage.sandbox.set_energy_stake(ENERGY_MARKET_OWNER, 0)

    run(stage, PAYMENT, hooks={"before_3": turn_hostile})
    (back,) = calls(stage, RETURN)
    assert back.receipt.succeeded and back.receipt.energy_fee_sun > 7 * TRX


def test_a_rate_that_soars_takes_the_deposit_and_no_more(stage):
    report = run(stage, PAYMENT, hooks={"before_3": lambda: change_market(stage, rate=10 * RATE)})
    (order,), warning = report.execution.orders, " ".join(report.execution.warnings)
    assert order.deposit_sun < order.cost_sun < order.deposit_sun + 3 * TRX and "refunded nothing" in warning


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stage: change_market(stage, implementation=stranger(1)), "has been replaced"),
        (lambda stage: change_market(stage, rate=2 * RATE), "has risen"),
        (lambda stage: stage.sandbox.set_energy_stake(ENERGY_MARKET_OWNER, 0), "calls would now burn"),
    ],
    ids=["its code", "its rate", "its owner's share"],
)
def test_nothing_is_put_down_if_the_market_changes_after_it_was_chosen(stage, change, cause):
    def is_asked_again(request):
        asked.extend([request] if b"eth_call" in request.body else [])
        return len(asked) == 4  # For the plan, the opening, the choice, and now.

    def change_first(request):
        change(stage)
        return request.forward()

    asked = []
    stage.proxy.on("jsonrpc", change_first, times=1, when=is_asked_again)
    report = run(stage, PAYMENT, max_cost_trx="20")
    refusal = report.execution.orders[0]
    assert (report.status, refusal.status, refusal.cost_sun) == ("all_steps_completed", "refused", 0)
    assert cause in refusal.message and calls(stage, RENT) == []


def test_a_rent_that_reverts_costs_its_fee_and_the_run_goes_on(stage):
    report = run(stage, PAYMENT, hooks={"before_1": lambda: change_market(stage, paused=True)}, max_cost_trx="20")
    (order,), (rent,) = report.execution.orders, calls(stage, RENT)
    assert (report.status, order.status, order.cost_sun) == ("all_steps_completed", "refused", rent.receipt.fee_sun)
    assert "rent is paused" in order.message and calls(stage, RETURN) == []


def test_a_rent_is_not_returned_while_a_fork_could_put_it_after_its_return(stage, client):
    stage.sandbox.set_solid_lag(10_000)
    held = stage.proxy.on("broadcasthex", swallow, when=sends(RENT))
    plan_id = client.execute(intent(PAYMENT), wait=False).plan_id
    stage.chain.wait_until(lambda: held.used, "the rent")
    client.cancel(plan_id, wait=False)
    stage.proxy.off(held)
    report_when(stage, client, plan_id, lambda report: report.execution.orders[0].status == "delivered")
    stage.chain.wait_blocks(5)
    undo_from(stage, calls(stage, RENT)[0].receipt.block_number)
    stage.chain.wait_until(lambda: calls(stage, RENT), "the rent, sent again")
    assert not any(map(sends(RETURN), stage.proxy.seen("broadcasthex")))
    stage.sandbox.set_solid_lag(3)
    assert final_report(stage, client, plan_id, among_others=True).status == "cancelled" and position_sun(stage) == 0


def test_a_rental_made_by_hand_is_neither_merged_with_nor_returned(stage):
    rent = "rentResource(address,uint256,uint256)"
    stage.chain.call(account_key(0), ENERGY_MARKET, rent, WALLET, 5 * TRX, 1, value=25 * TRX)
    plan = simulate(stage, PAYMENT).simulation
    assert plan.orders == [] and any("would merge" in warning for warning in plan.warnings)


def test_what_is_left_after_a_partial_return_by_hand_is_returned(stage):
    """One sun that stayed would hold back the whole deposit."""

    def return_some():
        stage.chain.call(account_key(0), ENERGY_MARKET, "returnResource(address,uint256,uint256)", WALLET, 3 * TRX, 1)

    with stage.client(signer=WatchfulSigner(before_2=return_some)) as client:
        client.execute(intent(PAYMENT))
    assert position_sun(stage) == 0 and word_at(calls(stage, RETURN)[-1].receipt.return_data, 0) > 20 * TRX


def test_a_wallet_rents_only_if_its_steps_leave_it_the_deposit_and_the_fee_of_the_return(stage):
    leave_only(stage, 100 * TRX)
    assert simulate(stage, PAYMENT, send_trx(HOLDER, "all")).simulation.orders == []
    tight = simulate(stage, PAYMENT, send_trx(HOLDER, "70 TRX"))
    assert tight.status == "ready_to_execute" and tight.simulation.orders == []
    assert any("the wallet, which lacks" in warning for warning in tight.simulation.warnings)


def test_a_run_rents_once_since_a_second_rent_would_merge_with_the_first(stage):
    plan = simulate(stage, PAYMENT, send_usdt(stranger(1), "10 USDT"), resource_strategy="per_step").simulation
    assert [order.step for order in plan.orders] == [1]


def test_no_step_spends_the_trx_that_the_return_needs(stage):
    steps, drain = [PAYMENT, send_trx(HOLDER, "50 TRX")], lambda: leave_only(stage, 55 * TRX)
    with stage.client(signer=WatchfulSigner(before_2=drain)) as client:
        report = client.execute(intent(*steps))
    assert (report.status, report.error, position_sun(stage)) == ("partial_execution", "INSUFFICIENT_BALANCE", 0)


def test_a_return_that_ran_out_of_energy_waits_for_trx_and_is_sent_again(stage):
    def drain():
        leave_only(stage, TRX)

    with stage.client(signer=WatchfulSigner(before_3=drain)) as client:
        plan_id = client.execute(intent(PAYMENT), wait=False).plan_id
        waiting = report_when(stage, client, plan_id, lambda report: report.execution.warnings)
        assert "lacks the TRX to return its rental" in waiting.execution.warnings[0] and position_sun(stage)
        stage.chain.pay(OWNER, WALLET, 11 * TRX)
        report = final_report(stage, client, plan_id, among_others=True)
    assert [each.receipt.vm_result for each in calls(stage, RETURN)] == ["OUT_OF_ENERGY", "SUCCESS"]
    assert (report.status, report.execution.warnings, position_sun(stage)) == ("all_steps_completed", [], 0)


def test_the_deposit_and_the_price_are_for_the_whole_of_a_long_run(stage):
    """The rental is for one step, but it is held until the last of 400 is final."""
    steps = [PAYMENT, *(send_trx(HOLDER, f"0.{n:06} TRX") for n in range(1, 400))]
    options = {"resource_strategy": "per_step", "confirmation": "solidified"}
    (short,), (long,) = (simulate(stage, *each, **options).simulation.orders for each in (steps[:1], steps))
    hour_sun = short.amount * RATE * HOUR * 104_253 // 10**18
    assert long.deposit_sun - short.deposit_sun >= 6 * hour_sun and long.cost_sun - short.cost_sun > 6 * hour_sun


def test_no_rent_is_signed_while_the_wave_before_it_is_in_flight(stage):
    def queue_more():
        later.extend(queue(client, withdrawal(1)))

    later = []
    stage.sandbox.set_energy_stake(WALLET, 14_000)  # For the first alone.
    with stage.client(signer=(signer := WatchfulSigner(before_1=queue_more))) as client:
        hidden = stage.proxy.on("broadcasthex", swallow)
        first = queue(client, withdrawal(0))
        stage.chain.wait_until(lambda: later, "the second plan")
        report_when(stage, client, later[0], lambda report: report.execution.orders)
        sent = len(stage.proxy.seen("broadcasthex"))
        stage.chain.wait_until(lambda: len(stage.proxy.seen("broadcasthex")) >= sent + 2, "the first, sent again")
        assert signer.count == 1
        stage.proxy.off(hidden)
        final_reports(stage, client, first + later)
    assert (received(stage, 2), len(calls(stage, RENT)), position_sun(stage)) == ([10, 10], 1, 0)


def test_a_return_that_the_node_refuses_is_warned_of_while_the_deposit_is_out(stage, client):
    refusing = stage.proxy.on("broadcasthex", lambda request: broadcast_reply(request, "SIGERROR"), when=sends(RETURN))
    plan_id = client.execute(intent(PAYMENT), wait=False).plan_id
    (warning,) = report_when(stage, client, plan_id, lambda report: report.execution.warnings).execution.warnings
    assert "SIGERROR" in warning and f"{position_sun(stage):,} sun at {ENERGY_MARKET}" in warning
    stage.proxy.off(refusing)
    assert final_report(stage, client, plan_id, among_others=True).execution.warnings == []
