"""Plans that wait together go out together, and each keeps its own fate and cost."""

import asyncio
from contextlib import contextmanager

import pytest

import tronplan
from tests.faults.scenes import (
    broadcast_ids,
    energy_burned_sun,
    expire,
    final_report,
    is_unknown,
    lend_own_stake,
    pays,
    report_when,
    stake_moves,
    undo_from,
)
from tests.support.faults import swallow, transaction_of
from tests.support.providers import TronBidServer
from tests.support.proxy import lose_reply
from tests.support.stage import HOLDER, WALLET, WatchfulSigner, intent, send_trx, send_usdt, stranger, swap
from tronplan.config.sandbox_accounts import USDT, account_key

GATE_TRX = 7


def withdrawal(number, amount="10 USDT", **options):
    return intent(send_usdt(stranger(number), amount), idempotency_key=f"w-{number}", **options)


@contextmanager
def line_held(stage, client):
    """The wallet is busy with a plan that no other can join, so what is executed meanwhile waits in line."""
    held = stage.proxy.on("broadcasthex", swallow, when=pays(GATE_TRX))
    client.execute(intent(send_trx(HOLDER, f"{GATE_TRX} TRX"), resource_strategy="no_resources"), wait=False)
    yield
    stage.proxy.off(held)


def queue(client, *intents):
    reports = [client.execute(each, wait=False) for each in intents]
    assert [report.status for report in reports] == ["queued"] * len(intents)
    return [report.plan_id for report in reports]


def final_reports(stage, client, plan_ids):
    return [final_report(stage, client, plan_id, among_others=True) for plan_id in plan_ids]


def received(stage, count):
    return [stage.chain.token_balance(USDT, stranger(number)) // 10**6 for number in range(count)]


def books(stage):
    with stage.sandbox.session() as store:
        return list(store.orders())


def rent_sun(runs):
    return [sum(order.cost_sun for order in run.execution.orders) for run in runs]


def set_prices(stage, price_sun):
    for provider in ("sandbox-cheap", "sandbox-small", "sandbox-bulk"):
        stage.sandbox.set_provider(provider, "energy", price_sun=price_sun)


def is_second(request):
    return bytes(stranger(1)[1:]) in getattr(transaction_of(request).operation, "data", b"")


def signings(stage):
    """For each token transfer that was sent, the expiration that it shares with those signed with it."""
    sent = {each.txid: each for each in map(transaction_of, stage.proxy.seen("broadcasthex"))}
    return [each.raw.expiration for each in sent.values() if hasattr(each.operation, "data")]


def test_a_wave_shares_one_rental_whose_shares_add_up_and_one_that_cannot_be_paid_fails_alone(stage, client):
    with line_held(stage, client):
        amounts = ["400 USDT", "400 USDT", "400 USDT", "150 USDT"]  # The wallet holds 1,000.
        to_holder = intent(send_usdt(HOLDER, "1 USDT"), send_trx(HOLDER, "1 TRX"), max_in_flight=2)
        plan_ids = queue(client, *(withdrawal(n, amount) for n, amount in enumerate(amounts)), to_holder)
    runs = final_reports(stage, client, plan_ids)
    assert [run.status == "all_steps_completed" for run in runs] == [True, True, False, True, True]
    assert received(stage, 4) == [400, 400, 0, 150] and len(set(signings(stage))) == 1
    assert (runs[2].status, runs[2].error, runs[2].execution.total_cost_sun) == ("failed", "INSUFFICIENT_BALANCE", 0)
    assert "will hold 200 after the payments before it" in runs[2].message
    (order,) = books(stage)
    shares = rent_sun(runs)
    assert sum(shares) == order.total_sun and energy_burned_sun(stage) == 0
    assert max(shares) - shares[0] <= 1 and 0.45 < shares[4] / shares[0] < 0.55
    assert sum(run.execution.total_energy_purchased for run in runs) == order.amount
    assert {each.wave_amount for run in runs for each in run.execution.orders} == {order.amount}
    assert client.execute(withdrawal(0, "400 USDT")).plan_id == plan_ids[0]


def test_a_wave_that_needs_many_packages_gets_them_all_though_a_reply_is_lost_midway(stage):
    with TronBidServer(stage.url, packages=(65_000,)) as server:
        server.on_accept = lambda _: len(server.orders) == 5 and server.fail_orders("drop", accepted=True)
        stage.configure(f'[providers.tronbid]\nbase_url = "{server.url}"', url=stage.proxy.url, sandbox_providers=False)
        stage.set_environment(**server.environment())
        with stage.client() as client:
            with line_held(stage, client):
                plan_ids = queue(client, *map(withdrawal, range(4)))
            runs = final_reports(stage, client, plan_ids)
    assert (received(stage, 4), energy_burned_sun(stage)) == ([10] * 4, 0)
    assert (len(server.orders), len(server.order_calls), rent_sun(runs)) == (8, 9, [2 * 65_000 * 30] * 4)


def test_a_plan_that_fails_part_way_sends_nothing_and_takes_nothing_from_those_behind_it(stage, client):
    both = intent(send_usdt(stranger(1), "300 USDT"), send_usdt(stranger(2), "300 USDT"), max_in_flight=2)
    with line_held(stage, client):
        plan_ids = queue(client, withdrawal(0, "600 USDT"), both, withdrawal(3, "400 USDT"))
    runs = final_reports(stage, client, plan_ids)
    assert received(stage, 4) == [600, 0, 0, 400]
    assert (runs[1].status, runs[1].execution.failed_step, runs[1].execution.total_cost_sun) == ("failed", 2, 0)


def test_each_plan_keeps_its_own_cap_and_its_own_place_under_the_daily_limit(stage):
    stage.configure('[policy]\nmax_per_day = ["1000 USDT", "20.7 TRX"]', url=stage.proxy.url)
    with stage.client() as client:
        with line_held(stage, client):  # 7 TRX, and three of 3.7 that rise to 5.4, with room for only one such rise.
            plan_ids = queue(client, withdrawal(0, max_cost_trx=4.5), *(withdrawal(n, max_cost_trx=9) for n in (1, 2)))
            set_prices(stage, 42)
        runs = final_reports(stage, client, plan_ids)
    assert [run.error for run in runs] == ["COST_EXCEEDED", None, "POLICY_DENIED"]
    assert received(stage, 3) == [0, 10, 0] and rent_sun(runs) == [0, books(stage)[0].total_sun, 0]


def test_a_plan_that_cannot_join_parts_the_waves_and_keeps_its_place(stage, client):
    with line_held(stage, client):
        trade = intent(swap("TRX", "USDT", "100 TRX"))
        plan_ids = queue(client, withdrawal(0), withdrawal(1), trade, withdrawal(2), withdrawal(3))
    blocks = [run.execution.steps[0].block for run in final_reports(stage, client, plan_ids)]
    assert max(blocks[:2]) < blocks[2] < min(blocks[3:]) and len(set(signings(stage))) == 3


def test_a_wallet_that_shares_no_blocks_runs_one_plan_at_a_time(stage):
    stage.configure("[wallets.default]\nshare_blocks = false", url=stage.proxy.url)
    with stage.client() as client:
        with line_held(stage, client):
            plan_ids = queue(client, *map(withdrawal, range(3)))
        blocks = [run.execution.steps[0].block for run in final_reports(stage, client, plan_ids)]
    assert blocks[0] < blocks[1] < blocks[2] and len(books(stage)) == 3


def test_the_next_waves_energy_is_ordered_while_this_one_is_in_flight_on_the_funds_that_it_leaves(stage, proxy):
    def queue_more():
        later.extend(queue(client, withdrawal(2, "300 USDT"), withdrawal(3, "300 USDT"), withdrawal(4, "100 USDT")))

    later = []
    with stage.client(signer=WatchfulSigner(before_2=queue_more)) as client:
        hidden = proxy.on("broadcasthex", swallow, when=lambda request: not pays(GATE_TRX)(request))
        with line_held(stage, client):
            first = queue(client, withdrawal(0, "300 USDT"), withdrawal(1, "300 USDT"))
        stage.chain.wait_until(lambda: [each.status for each in books(stage)] == ["delivered"] * 2, "a second order")
        assert len(signings(stage)) == 2 and received(stage, 5) == [0] * 5
        proxy.off(hidden)
        runs = final_reports(stage, client, first + later)
    assert received(stage, 5) == [300, 300, 300, 0, 100] and energy_burned_sun(stage) == 0
    assert runs[3].error == "INSUFFICIENT_BALANCE" and rent_sun(runs)[3] == 0
    assert sum(rent_sun(runs)) == sum(order.total_sun for order in books(stage))


def test_a_withdrawal_behind_a_wave_is_not_stopped_on_reads_from_before_a_deposit(stage):
    def deposit_then_withdraw():
        stage.chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 500 * 10**6)
        later.extend(queue(client, withdrawal(1, "1200 USDT")))

    later = []
    with stage.client(signer=WatchfulSigner(before_1=deposit_then_withdraw)) as client:
        client.execute(withdrawal(0))
        client.status(later[0], wait=True)
    assert received(stage, 2) == [10, 1200]


def test_no_energy_is_ordered_behind_a_wave_that_is_to_burn_and_would_take_it(stage, proxy):
    def queue_more():
        set_prices(stage, 30)
        later.extend(queue(client, withdrawal(1)))

    later = []
    set_prices(stage, 150)
    with stage.client(signer=WatchfulSigner(before_1=queue_more)) as client:
        hidden = proxy.on("broadcasthex", swallow)
        first = queue(client, withdrawal(0))
        stage.chain.wait_until(lambda: len(proxy.seen("broadcasthex")) >= 3, "the first to be sent again")
        proxy.off(hidden)
        final_reports(stage, client, first + later)
    assert received(stage, 2) == [10, 10] and len(books(stage)) == 1


def test_the_next_wave_leaves_the_energy_of_a_payment_that_a_fork_dropped(stage, proxy, client):
    stage.sandbox.set_solid_lag(10_000)
    with line_held(stage, client):
        plan_ids = queue(client, withdrawal(0), withdrawal(1))
    runs = [client.status(each, wait=True) for each in plan_ids]
    hidden = proxy.on("broadcasthex", swallow, when=is_second)
    undo_from(stage, min(run.execution.steps[0].block for run in runs))
    report_when(stage, client, plan_ids[1], is_unknown)
    stage.chain.wait_until(lambda: received(stage, 1) == [10], "the first to land again")
    plan_ids += queue(client, withdrawal(2))
    sent = len(proxy.seen("broadcasthex"))
    stage.chain.wait_until(lambda: len(proxy.seen("broadcasthex")) >= sent + 3, "the second to be sent again")
    proxy.off(hidden)
    stage.sandbox.set_solid_lag(3)
    final_reports(stage, client, plan_ids)
    assert received(stage, 3) == [10] * 3 and energy_burned_sun(stage) == 0


def test_a_plan_that_its_cap_stops_leaves_its_funds_to_the_one_behind_it(stage, client):
    with line_held(stage, client):
        plan_ids = queue(client, withdrawal(0, "600 USDT", max_cost_trx=4.5), withdrawal(1, "600 USDT", max_cost_trx=9))
        set_prices(stage, 42)
    assert [run.error for run in final_reports(stage, client, plan_ids)] == ["COST_EXCEEDED", None]
    assert received(stage, 2) == [0, 600]


def test_a_plan_that_the_wallets_stake_covers_pays_none_of_its_neighbours_rent(stage, client):
    stage.sandbox.set_energy_stake(WALLET, 14_000)  # For one transfer.
    with line_held(stage, client):
        plan_ids = queue(client, withdrawal(0, max_cost_trx=1), withdrawal(1))
    assert rent_sun(final_reports(stage, client, plan_ids)) == [0, books(stage)[0].total_sun]
    assert received(stage, 2) == [10, 10]


def test_cancelling_the_plan_that_ordered_the_energy_leaves_it_to_the_others(stage, proxy, client):
    def cancel_first(request):
        client.cancel(plan_ids[0], wait=False)
        return lose_reply(request)

    with line_held(stage, client):
        plan_ids = queue(client, *map(withdrawal, range(3)))
        proxy.on("/orders", cancel_first, times=1)
    runs = final_reports(stage, client, plan_ids)
    assert [run.status for run in runs] == ["cancelled", "all_steps_completed", "all_steps_completed"]
    (order,) = books(stage)
    assert sum(rent_sun(runs)) == order.total_sun and received(stage, 3) == [0, 10, 10]


def test_of_a_wave_only_the_payment_that_is_proved_dead_is_signed_anew(stage, proxy, client):
    hidden = proxy.on("broadcasthex", swallow, when=is_second)
    with line_held(stage, client):
        plan_ids = queue(client, *map(withdrawal, range(3)))
    report_when(stage, client, plan_ids[1], is_unknown)
    assert [client.status(plan_ids[n], wait=True).status for n in (0, 2)] == ["all_steps_completed"] * 2
    expire(stage)
    proxy.off(hidden)
    final_reports(stage, client, plan_ids)
    assert received(stage, 3) == [10] * 3 and len(broadcast_ids(stage)) <= 5 and len(books(stage)) == 1


def test_a_wave_borrows_stake_once_and_it_is_taken_back_after_all_its_steps(stage):
    lend_own_stake(stage)
    with stage.client() as client:
        with line_held(stage, client):
            plan_ids = queue(client, *map(withdrawal, range(3)))
        final_reports(stage, client, plan_ids)
    moves = stake_moves(stage)  # For energy, and for bandwidth.
    assert (
        [move > 0 for move in moves] == [True, True, False, False]
        and sum(moves) == 0
        and received(stage, 3) == [10] * 3
    )
    assert energy_burned_sun(stage) == 0 and not books(stage)


def test_a_tight_cap_is_not_put_in_one_block_with_a_payment_that_could_take_its_energy(stage):
    stage.sandbox.set_energy_stake(WALLET, 14_000)  # For one transfer.
    stage.configure(url=stage.proxy.url, sandbox_providers=False)
    with stage.client() as client:
        with line_held(stage, client):
            plan_ids = queue(client, withdrawal(0, max_cost_trx=1), withdrawal(1))
        tight, other = final_reports(stage, client, plan_ids)
    assert tight.execution.steps[0].block < other.execution.steps[0].block
    assert tight.execution.total_cost_sun <= 10**6 < other.execution.total_cost_sun


def test_withdrawals_that_arrive_together_share_their_reads(stage, proxy):
    async def simulate_all():
        async with tronplan.AsyncClient() as client:
            alone = await client.simulate(withdrawal(0))
            before = len(proxy.seen(""))
            return alone, before, await asyncio.gather(*(client.simulate(withdrawal(n)) for n in range(1, 31)))

    alone, before, plans = asyncio.run(simulate_all())
    assert {plan.simulation.total_cost_sun for plan in plans} == {alone.simulation.total_cost_sun}
    assert len(proxy.seen("")) - before < 30 * 4  # Alone, each makes 9.


def test_a_withdrawal_is_not_refused_on_reads_from_before_a_deposit(stage, client):
    with line_held(stage, client):
        assert client.execute(withdrawal(0, "1500 USDT"), wait=False).error == "INSUFFICIENT_BALANCE"
        stage.chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 500 * 10**6)
        (plan_id,) = queue(client, withdrawal(0, "1500 USDT"))
    assert client.status(plan_id, wait=True).status == "all_steps_completed"


def test_a_plan_that_continues_pays_all_but_the_steps_that_fail_and_a_resume_pays_those(stage):
    def take_funds():  # After the third step's last simulation, so it reverts on the chain.
        stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", HOLDER, 650 * 10**6)

    amounts = [100, 5_000, 500, 200, 100, 40]
    steps = [send_usdt(stranger(number), f"{amount} USDT") for number, amount in enumerate(amounts)]
    with stage.client(signer=WatchfulSigner(before_2=take_funds)) as client:
        plan = client.simulate(intent(*steps, on_failure="continue", max_cost_trx=100))
        assert plan.status == "ready_to_execute" and "Step 2 fails, and will be left out" in plan.simulation.warnings[0]
        assert [step.simulated_success for step in plan.simulation.steps] == [True, False, True, True, True, True]
        stage.chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 1)
        run = final_report(stage, client, client.execute(plan.plan_id).plan_id, among_others=True)
        assert (run.status, received(stage, 6)) == ("partial_execution", [100, 0, 0, 200, 0, 40])
        errors = [step.error for step in run.execution.steps]
        assert errors == [None, "INSUFFICIENT_BALANCE", "EXECUTION_REVERT", None, "INSUFFICIENT_BALANCE", None]
        assert [step.status for step in run.execution.steps].count("failed") == 3
        stage.chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 600 * 10**6)
        assert client.resume(run.plan_id).status == "partial_execution"
    assert received(stage, 6) == [100, 0, 500, 200, 100, 40]


def test_a_step_that_was_shown_as_failing_is_never_sent_though_it_could_be_by_then(stage, client):
    steps = send_usdt(stranger(0), "1200 USDT"), send_usdt(stranger(1), "10 USDT")
    plan = client.simulate(intent(*steps, on_failure="continue", max_in_flight=2))
    stage.chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 500 * 10**6)
    assert client.execute(plan.plan_id).status == "partial_execution" and received(stage, 2) == [0, 10]
    assert books(stage)[0].amount < 140_000
    hopeless = send_usdt(HOLDER, "5000 USDT"), send_trx(HOLDER, "1000000000 TRX")
    assert client.simulate(intent(*hopeless, on_failure="continue")).status == "simulation_failed"
    with pytest.raises(tronplan.Error, match="only a plan of those can have on_failure: continue"):
        client.simulate(intent(send_usdt(HOLDER, "all"), on_failure="continue"))


def test_the_worst_case_of_a_plan_that_continues_counts_every_fee_limit_that_its_cap_lets_burn(client):
    steps = [send_usdt(stranger(number), "1 USDT") for number in range(4)]
    roomy, tight = (
        client.simulate(intent(*steps, on_failure="continue", max_cost_trx=cap)).simulation for cap in (500, 20)
    )
    limits_sun = [step.fee_limit_sun for step in roomy.steps]
    assert round(roomy.worst_case_cost_trx * 10**6) >= roomy.total_cost_sun + sum(limits_sun)
    assert round(tight.worst_case_cost_trx * 10**6) == 20 * 10**6 + max(limits_sun)
