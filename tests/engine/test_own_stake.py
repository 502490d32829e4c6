"""A plan that borrows the user's own stake costs, on the chain, what it said."""

import pytest

from tests.support.sandbox import address_of
from tests.support.stage import HOLDER, WALLET, intent, send_trx, send_usdt, step, stranger
from tronplan.config.sandbox_accounts import MARKET_MAKER, STAKER, USDT, account_address, account_key
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.amounts import trx_text
from tronplan.tron.crypto import keccak
from tronplan.tron.transaction import delegate

TRX = 10**6
KEY = keccak(b"a staker")
LENDER = address_of(KEY)
PAYMENTS = [send_usdt(stranger(n), "1 USDT") for n in range(3)]


def set_up(stage, *, energy=100_000, bandwidth=0, spare_sun=10 * TRX, permission_id=0, rivals=False):
    """Stakes are in TRX. Each freeze takes about 250 of the staker's 600 free bytes."""
    stage.chain.pay(account_key(MARKET_MAKER), LENDER, (energy + bandwidth) * TRX + spare_sun)
    for resource, trx in ((wire.ENERGY, energy), (wire.BANDWIDTH, bandwidth)):
        if trx:
            freeze = wire.FreezeBalanceV2Contract(owner_address=LENDER, frozen_balance=trx * TRX, resource=resource)
            stage.chain.send(KEY, freeze)
    configure(stage, KEY, permission_id, rivals)


def configure(stage, key, permission_id=0, rivals=False):
    stage.set_environment(STAKE_KEY=key.hex())
    wallet = f'[wallets.cold]\nkey_env = "STAKE_KEY"\npermission_id = {permission_id}\n'
    stage.configure(f'{wallet}[providers.stake]\nwallet = "cold"', sandbox_providers=rivals)


def run_at_its_price(stage, steps, strategy, staker=LENDER):
    """Under a cap of exactly what was predicted. Gives the plan's orders."""

    def burned_sun():
        return sum(sent.receipt.fee_sun for each in {WALLET, staker} for sent in stage.chain.transactions_from(each))

    before_sun = burned_sun()
    with stage.client() as client:
        plan = client.simulate(intent(*steps, resource_strategy=strategy)).simulation
        cap = trx_text(plan.total_cost_sun).removesuffix(" TRX")
        run = client.execute(intent(*steps, resource_strategy=strategy, max_cost_trx=cap))
    assert run.status == "all_steps_completed", run.message
    planned, placed = (
        [(order.provider, order.resource_type, order.step, order.cost_sun) for order in each.orders]
        for each in (plan, run.execution)
    )
    assert planned == placed
    rent_sun = sum(cost_sun for provider, *_, cost_sun in placed if provider != "stake")
    assert plan.total_cost_sun == run.execution.total_cost_sun == burned_sun() - before_sun + rent_sun
    assert stage.chain.post("/wallet/getdelegatedresourcev2", fromAddress=staker, toAddress=WALLET) == {}
    return plan.orders


@pytest.mark.parametrize(
    ("strategy", "staker"),
    [
        ("per_step", {}),
        ("per_step", {"permission_id": 2}),
        ("per_step", {"bandwidth": 750}),  # Four fit with room to spare: a node rounds what it says is used.
        ("batch_cheapest", {"permission_id": 2}),
        ("batch_cheapest", {"bandwidth": 300}),
    ],
    ids=str,
)
def test_delegations_and_returns_burn_what_was_predicted_as_the_stakers_bandwidth_runs_out(stage, strategy, staker):
    set_up(stage, **staker)
    orders = run_at_its_price(stage, PAYMENTS, strategy)
    assert {order.provider for order in orders} == {"stake"} and sum(order.cost_sun for order in orders) > 0


def test_stake_that_earlier_orders_have_taken_is_not_lent_again(stage):
    set_up(stage, energy=14_000, rivals=True)
    orders = run_at_its_price(stage, PAYMENTS, "per_step")
    assert [order.provider == "stake" for order in orders if order.resource_type == "energy"] == [True, False, False]


def test_a_staker_lends_only_while_it_can_pay_for_the_returns(stage):
    set_up(stage, spare_sun=300_000, rivals=True)
    orders = run_at_its_price(stage, PAYMENTS, "per_step")
    assert [order.provider == "stake" for order in orders if order.resource_type == "energy"] == [True, False, False]


def test_a_staker_with_no_trx_lends_once_the_plan_has_paid_it(stage):
    set_up(stage, spare_sun=0)
    with stage.client() as client:
        unpaid = client.simulate(intent(send_usdt(HOLDER, "1 USDT"))).simulation
    assert unpaid.orders == [] and any(f"{LENDER} has only 0 TRX" in warning for warning in unpaid.warnings)
    orders = run_at_its_price(stage, [PAYMENTS[0], send_trx(LENDER, "5 TRX"), PAYMENTS[1]], "per_step")
    assert [order.step for order in orders] == [3]


def test_a_staker_with_bandwidth_to_spare_lends_for_nothing(stage):
    configure(stage, account_key(STAKER))
    orders = run_at_its_price(stage, PAYMENTS, "per_step", account_address(STAKER))
    assert len(orders) > len(PAYMENTS) and {order.cost_sun for order in orders} == {0}


def test_a_step_takes_back_the_users_own_delegation_and_never_a_loan(stage):
    set_up(stage)
    stage.chain.send(KEY, delegate(LENDER, WALLET, "energy", 100 * TRX))

    def delegated():
        return stage.chain.post("/wallet/getdelegatedresourcev2", fromAddress=LENDER, toAddress=WALLET)

    def take_back(amount):
        document = intent(step("undelegate", to=WALLET, resource_type="energy", amount=amount), **{"from": "cold"})
        return client.execute(document)

    stage.sandbox.set_solid_lag(1_000)
    with stage.client() as client:
        paying = client.execute(intent(PAYMENTS[0]), wait=False)
        stage.chain.wait_until(lambda: stage.chain.token_balance(USDT, stranger(0)), "the step")
        stopped = take_back("all")
        assert paying.plan_id in stopped.message and "at most 100 TRX" in stopped.remedy
        assert take_back("100 TRX").status == "all_steps_completed" and delegated()
        stage.sandbox.set_solid_lag(1)
        stage.chain.wait_until(lambda: not delegated(), "the loan's return")


def test_the_sender_does_not_borrow_from_itself(stage):
    configure(stage, account_key(0))
    assert run_at_its_price(stage, PAYMENTS[:1], "per_step", WALLET) == []
