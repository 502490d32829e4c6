"""Buying, against servers that hold us to each provider's rules and deliver by real delegation."""

import pytest

from tests.support.providers import SERVERS
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, WatchfulSigner, intent, send_trx, send_usdt, step, stranger
from tronplan.config.sandbox_accounts import STAKER, account_address, account_key

PAYMENTS = [send_usdt(HOLDER, "1 USDT"), send_usdt(NON_HOLDER, "1 USDT")]  # 180,110 energy.


def execute(stage, *steps, signer=None, **options):
    with stage.client(signer=signer) as client:
        return client.execute(intent(*(steps or PAYMENTS), **options))


def energy_burned_sun(stage):
    return sum(sent.receipt.energy_fee_sun for sent in stage.chain.transactions_from(WALLET))


@pytest.mark.parametrize("kind", SERVERS)
def test_one_order_at_each_provider_covers_the_plan(stage, market, kind):
    (server,) = market(**{kind: {}})
    run = execute(stage)
    assert run.status == "all_steps_completed" and energy_burned_sun(stage) == 0
    assert (
        [order.amount for order in server.orders]
        == [196_500 if kind == "tronbid" else 181_000]
        == [run.execution.total_energy_purchased]
    )
    assert run.execution.orders[0].cost_sun == server.orders[0].total_sun
    assert bool(run.execution.orders[0].filled_by) == (kind == "merx")


@pytest.mark.parametrize("kind", SERVERS)
def test_an_order_whose_reply_is_lost_is_not_bought_again(stage, market, kind):
    other = "catfee" if kind != "catfee" else "tenergy"
    server, dearer = market(**{kind: {}, other: {"price_sun": 34}})
    server.fail_orders("drop", accepted=True)
    assert execute(stage).status == "all_steps_completed"
    assert (len(server.orders), len(dearer.order_calls), energy_burned_sun(stage)) == (1, 0, 0)


def test_an_order_that_stays_unknown_counts_as_spent_and_stops_the_run(stage, market):
    server, dearer = market("delivery_timeout_seconds = 2", tronzap={}, catfee={"price_sun": 33})
    server.fail_orders("500", accepted=False)
    run = execute(stage)
    assert (run.status, run.error, run.execution.total_cost_sun) == ("failed", "DELEGATION_TIMEOUT", 181_000 * 30)
    assert (len(server.order_calls), dearer.order_calls, stage.chain.transactions_from(WALLET)) == (1, [], [])


@pytest.mark.parametrize("delivery", ["never", "claimed"])
def test_energy_that_does_not_arrive_stops_the_run_with_nothing_sent(stage, market, delivery):
    (server,) = market("delivery_timeout_seconds = 2", catfee={"delivery": delivery})
    run = execute(stage)
    assert (run.status, run.error, run.execution.remaining_energy) == ("failed", "DELEGATION_TIMEOUT", 0)
    assert len(server.orders) == 1 and stage.chain.transactions_from(WALLET) == []


@pytest.mark.parametrize("switches", [{"refuse": True}, {"delivery": "fail"}], ids=["at once", "later"])
def test_a_refusal_moves_to_the_next_offer(stage, market, switches):
    _, dearer = market(tenergy=switches, catfee={"price_sun": 33})
    run = execute(stage)
    assert [(order.provider, order.status) for order in run.execution.orders] == [
        ("tenergy", "refused"),
        ("catfee", "delivered"),
    ]
    assert run.status == "all_steps_completed" and len(dearer.orders) == 1
    assert run.execution.total_cost_sun == 181_000 * 33 + sum(each.burn_sun for each in run.execution.steps)


def test_the_next_offer_must_fit_the_cap(stage, market):
    _, dearer = market(tenergy={"refuse": True}, catfee={"price_sun": 60})
    run = execute(stage)
    assert (run.status, run.error, run.execution.total_cost_sun) == ("failed", "COST_EXCEEDED", 0)
    assert dearer.orders == [] and stage.chain.transactions_from(WALLET) == []


@pytest.mark.parametrize(("share", "orders"), [(0.5, 2), (0.95, 1)], ids=["topped up", "burned"])
def test_energy_that_arrives_short_is_made_up_the_cheaper_way(stage, market, share, orders):
    (server,) = market(tenergy={"delivered_share": share})
    server.on_accept = lambda _: setattr(server, "delivered_share", 1)
    run = execute(stage, max_cost_trx=12)
    assert run.status == "all_steps_completed" and len(server.orders) == orders
    assert bool(energy_burned_sun(stage)) == (orders == 1)
    assert "delivered" in run.execution.warnings[0]


@pytest.mark.parametrize(("cap", "status"), [(20, "all_steps_completed"), (7, "partial_execution")])
def test_energy_taken_back_in_mid_plan_is_topped_up_within_the_cap(stage, market, cap, status):
    (server,) = market(catfee={})
    signer = WatchfulSigner(before_1=server.take_back)
    run = execute(stage, send_trx(HOLDER, "1 TRX"), *PAYMENTS, signer=signer, max_cost_trx=cap)
    assert (run.status, energy_burned_sun(stage)) == (status, 0)
    assert run.execution.total_cost_sun <= cap * 10**6
    assert (len(server.orders), run.error) == ((2, None) if cap == 20 else (1, "COST_EXCEEDED"))


def test_an_order_is_split_only_when_nobody_can_fill_it(stage, market):
    cheap, dear = market(tenergy={"stock": 100_000}, tronsave={"price_sun": 40, "stock": 100_000})
    assert execute(stage).status == "all_steps_completed" and energy_burned_sun(stage) == 0
    assert [[order.amount for order in server.orders] for server in (cheap, dear)] == [[100_000], [81_000]]


def test_a_small_shortfall_is_burned(stage, client):
    stage.sandbox.set_provider("sandbox-small", "energy", minimum=48_000)
    bought = step("buy_resource", resource_type="energy", amount=48_000)
    stage.sandbox.set_provider("sandbox-bulk", "energy", minimum=65_000)
    stage.sandbox.set_provider("sandbox-small", "energy", price_sun=30)
    plan = client.simulate(intent(bought, send_usdt(HOLDER, "1 USDT")))
    run = client.execute(plan.plan_id)
    assert [order.amount for order in run.execution.orders] == [48_000] and run.execution.completed_steps == 2
    assert plan.simulation.steps[1].burn_sun == energy_burned_sun(stage) == 9_055 * 100


def test_a_plan_that_burns_for_want_of_a_deposit_says_what_it_misses(stage, market):
    market(catfee={"balance_sun": 1_000_000})
    with stage.client() as client:
        simulation = client.simulate(intent(*PAYMENTS)).simulation
    assert simulation.resource_purchase is None
    assert any("save 12.581 TRX" in warning and "deposit of 4.43 TRX" in warning for warning in simulation.warnings)


def test_bandwidth_is_rented_when_that_beats_burning_it(stage, client):
    stage.sandbox.set_provider("sandbox-cheap", "bandwidth", price_sun=400)
    plan = client.simulate(intent(*[send_trx(HOLDER, f"{n} TRX") for n in range(1, 13)], max_in_flight=6))
    run = client.execute(plan.plan_id)
    assert [order.resource_type for order in run.execution.orders] == ["bandwidth"]
    assert run.execution.total_cost_sun == plan.simulation.total_cost_sun < plan.simulation.burn_only_cost_sun
    assert [sent.receipt.fee_sun for sent in stage.chain.transactions_from(WALLET)] == [0] * 12


def test_energy_can_be_bought_for_another_account_but_not_for_none(stage, client):
    def buy(target):
        return client.execute(
            intent(step("buy_resource", resource_type="energy", amount=70_000, target_address=target))
        )

    assert buy(HOLDER).status == "all_steps_completed" and stage.chain.energy(HOLDER) == 70_000
    assert buy(stranger(1)).error == "ACCOUNT_NOT_ACTIVATED"


def test_netts_is_never_paid_to_activate_a_receiver(stage, market):
    (server,) = market(netts={})
    bought = step("buy_resource", resource_type="energy", amount=70_000, target_address=stranger(1))
    assert (execute(stage, bought).error, server.order_calls) == ("ACCOUNT_NOT_ACTIVATED", [])
    assert execute(stage, send_trx(stranger(1), "1 TRX"), bought).status == "all_steps_completed"
    assert (len(server.orders), server.activations) == (1, 0)


def test_with_no_provider_a_purchase_fails_and_a_payment_burns(stage, market):
    market()
    assert execute(stage, step("buy_resource", resource_type="energy", amount=70_000)).error == "NO_PROVIDER"
    assert execute(stage, PAYMENTS[0]).status == "all_steps_completed" and energy_burned_sun(stage) == 5_705_500


def test_a_run_longer_than_any_rental_buys_by_the_hour(stage, market):
    market(catfee={})
    with stage.client() as client:
        simulation = client.simulate(intent(*[send_usdt(HOLDER, "1 USDT")] * 50, confirmation="solidified")).simulation
    assert [order.step for order in simulation.orders] == [1, 43]


def test_the_users_own_stake_is_lent_for_the_run_and_taken_back(stage):
    stage.set_environment(STAKE_KEY=account_key(STAKER).hex())
    stage.configure('[wallets.cold]\nkey_env = "STAKE_KEY"\n[providers.stake]\nwallet = "cold"')
    run = execute(stage)
    orders = [(order.provider, order.resource_type) for order in run.execution.orders]
    assert orders == [("stake", "energy"), ("stake", "bandwidth")] and energy_burned_sun(stage) == 0
    operations = [sent.transaction.operation for sent in stage.chain.transactions_from(account_address(STAKER))]
    lent, returned = (
        sorted((each.resource, each.balance) for each in half) for half in (operations[:2], operations[2:])
    )
    assert [type(each).__name__ for each in operations[2:]] == ["UnDelegateResourceContract"] * 2 and returned == lent
    assert "EnergyLimit" not in stage.chain.post("/wallet/getaccountresource", address=WALLET)
    assert run.execution.remaining_energy == 0
