"""A default cap does not count on what may be gone when the plan starts."""

import pytest

from tests.automation.helpers import run
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, step
from tronplan.config.sandbox_accounts import STAKER, account_key
from tronplan.plans import admission

PAYMENT = send_usdt(NON_HOLDER, "1 USDT")


def rent(client, amount=130_000, resource="energy"):
    assert client.execute(intent(step("buy_resource", resource_type=resource, amount=amount))).error is None


def test_a_plan_that_is_approved_after_the_leftover_has_gone_still_runs(stage, start_engine):
    stage.configure('[policy]\napproval_above = ["1000 TRX", "0.5 USDT"]')
    service = start_engine()
    with stage.client(run_engine=False) as client:
        without = client.simulate(intent(PAYMENT)).simulation
        rent(client)
        plan = client.simulate(intent(send_usdt(NON_HOLDER, "2 USDT")))
        shown = plan.simulation
        assert (plan.status, shown.total_cost_sun, shown.max_cost_sun) == ("needs_approval", 0, without.max_cost_sun)
        assert shown.worst_case_cost_trx == without.worst_case_cost_trx
        assert f"Without it the plan costs about {without.total_cost_trx} TRX" in shown.warnings[-1]
        stage.sandbox.take_back(WALLET)
        stage.chain.wait_until(lambda: stage.chain.energy(WALLET) == 0, "the rental's end")
        service.runtime.clock.ahead_seconds += 120
        run(admission.admit(service.runtime, run(service.runtime.store.plans.get(plan.plan_id)), approved=True))
        report = client.status(plan.plan_id, wait=True)
    assert (report.status, report.execution.total_cost_sun) == ("all_steps_completed", without.total_cost_sun)


def test_the_policy_holds_for_what_the_run_really_costs_and_so_does_the_users_cap(stage):
    with stage.client() as client:
        rent(client)
    stage.configure('[policy]\nmax_per_plan = ["2 TRX", "5 USDT"]')
    with stage.client() as client:
        plans = [client.simulate(intent(PAYMENT, **cap)) for cap in ({}, {"max_cost_trx": 1})]
        assert [plan.status for plan in plans] == ["ready_to_execute"] * 2
        assert plans[1].simulation.max_cost_sun == 10**6
        stage.sandbox.take_back(WALLET)
        stage.chain.wait_until(lambda: stage.chain.energy(WALLET) == 0, "the rental's end")
        assert [client.execute(plan.plan_id, again=True).error for plan in plans] == ["POLICY_DENIED", "COST_EXCEEDED"]
    assert stage.chain.transactions_from(WALLET) == []


@pytest.mark.parametrize("strategy", ["batch_cheapest", "per_step", "no_resources"])
def test_the_default_cap_is_the_same_with_rented_energy_and_bandwidth(client, strategy):
    steps = [PAYMENT, *(send_trx(HOLDER, f"{n} TRX") for n in range(1, 12))]
    before = client.simulate(intent(*steps, resource_strategy=strategy)).simulation
    rent(client)
    rent(client, 10_000, "bandwidth")
    after = client.simulate(intent(*steps, resource_strategy=strategy)).simulation
    assert (after.total_cost_sun, after.max_cost_sun) == (0, before.max_cost_sun)


def test_the_default_cap_does_not_count_on_stake_that_another_run_may_borrow(stage, client):
    bought = client.simulate(intent(PAYMENT)).simulation
    stage.set_environment(STAKE_KEY=account_key(STAKER).hex())
    stage.configure('[wallets.cold]\nkey_env = "STAKE_KEY"\n[providers.stake]\nwallet = "cold"')
    with stage.client() as lending:
        lent = lending.simulate(intent(PAYMENT)).simulation
    assert (lent.total_cost_sun, lent.max_cost_sun) == (0, bought.max_cost_sun)
