"""Stake, votes and rewards as steps of a plan, judged by the chain."""

import time

import pytest

import tronplan
from tests.support.stage import HOLDER, NON_HOLDER, UNACTIVATED, WALLET, intent, send_trx, send_usdt, step
from tronplan.config.sandbox_accounts import PRODUCERS, STAKER, USDT, account_address, account_key
from tronplan.node import decode
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer
from tronplan.tron import wire_pb2 as wire

TRX = 1_000_000
FIRST, SECOND, _ = map(str, PRODUCERS)


def stake(amount, resource="energy", action="stake", **params):
    return step(action, amount=amount, resource_type=resource, **params)


def unstake(amount, resource="energy"):
    return stake(amount, resource, "unstake")


def delegate(to, amount=None, resource="energy", action="delegate", **params):
    return stake(amount, resource, action, to=to, **params)


def undelegate(to, amount=None, **params):
    return delegate(to, amount, action="undelegate", **params)


def vote(votes):
    return step("vote", votes=votes)


def account(chain, address=WALLET):
    return decode.account(chain.post("/wallet/getaccount", address=address), chain.head().time_ms)


def run_as_planned(client, chain, document):
    plan, before_sun = client.simulate(document), chain.trx_balance(WALLET)
    assert plan.status == "ready_to_execute", plan.message
    run = client.execute(plan.plan_id)
    assert run.status == "all_steps_completed", run.message
    planned = plan.simulation
    assert [each.bandwidth_used for each in run.execution.steps] == [each.bandwidth_required for each in planned.steps]
    assert run.execution.total_cost_sun == planned.total_cost_sun
    own = (int(c.delta) for c in planned.balance_changes if (c.address, c.token) == (str(WALLET), "TRX"))
    assert chain.trx_balance(WALLET) - before_sun == sum(own) - sum(each.burn_sun for each in planned.steps)
    return plan, run


def test_rewards_are_claimed_staked_and_voted_in_one_plan_and_only_the_reward_is_a_payment(stage, client):
    steps = step("claim_rewards"), stake("use_previous_output"), vote({FIRST: "60%", SECOND: 100})
    plan, run = run_as_planned(client, stage.chain, intent(*steps))

    held = account(stage.chain)
    assert (held.energy.staked_sun, dict(held.votes)) == (250 * TRX, {PRODUCERS[0]: 150, PRODUCERS[1]: 100})
    assert (plan.simulation.steps[0].estimated_output, run.execution.steps[0].output_amount) == ("250 TRX", "250")
    assert f"{FIRST} then has 150 votes of the wallet's" in plan.simulation.steps[2].stake_effects
    history = client.history()
    assert [(each.direction, each.amount, each.summary) for each in history.payments[1:]] == [
        ("out", "0", "stake 250 TRX for energy"),
        ("in", "250000000", "claim the voting rewards"),
    ]
    assert list(history.totals.in_words()) == [("In", "250 TRX")]
    again = client.simulate(intent(step("claim_rewards")))
    assert (again.error, "once in 24 hours" in again.message) == ("NOT_DUE", True)


def test_stake_is_delegated_taken_back_unstaked_and_staked_again(stage, client):
    steps = (
        stake("1000 TRX"),
        vote({FIRST: "100%"}),
        delegate(HOLDER, units=3_000),
        delegate(HOLDER, "100 TRX", lock_hours=1),
        undelegate(HOLDER, "all"),
        unstake("all"),
    )
    plan, _ = run_as_planned(client, stage.chain, intent(*steps))

    held = account(stage.chain)
    assert [each.amount for each in plan.simulation.steps] == ["1000", None, "301", "100", "301", "900"]
    assert (held.energy.delegated_out_sun, held.unstaking[0].amount_sun) == (100 * TRX, 900 * TRX)
    assert held.votes == ((PRODUCERS[0], 100),)
    assert any("trims them from 1,000 to 100" in warning for warning in plan.simulation.warnings)
    assert "100 TRX that is locked until" in client.simulate(intent(undelegate(HOLDER, "1 TRX"))).message
    assert "for 900 TRX, ends only at" in client.simulate(intent(step("withdraw_unstaked"))).message
    assert "and 100 TRX delegated" in client.simulate(intent(unstake("1 TRX"))).message
    longer = client.simulate(intent(step("cancel_unstake"), delegate(HOLDER, "all", lock_hours=2)))
    assert "also holds the 100 TRX" in longer.simulation.warnings[0]
    assert client.execute(longer.plan_id).status == "all_steps_completed"
    assert account(stage.chain, HOLDER).energy.delegated_in_sun == 1_000 * TRX


def test_what_has_finished_unstaking_is_an_output_and_no_income(stage, tmp_path):
    behind_seconds = [15 * 86_400]
    sandbox = Sandbox(tmp_path / "old.sqlite", block_time_seconds=0.1, clock=lambda: time.time() - behind_seconds[0])
    with sandbox, SandboxServer(sandbox) as server, type(stage.chain)(server.url) as chain:
        chain.send(account_key(0), wire.FreezeBalanceV2Contract(owner_address=WALLET, frozen_balance=70 * TRX))
        chain.send(account_key(0), wire.UnfreezeBalanceV2Contract(owner_address=WALLET, unfreeze_balance=70 * TRX))
        behind_seconds[0] = 0
        stage.configure(url=server.url)
        with stage.client() as client:
            assert client.get_portfolio().withdrawable_sun == 70 * TRX
            half = send_trx(HOLDER, {"from_step": 1, "percent": 50})
            run_as_planned(client, chain, intent(step("withdraw_unstaked"), half))
            history = client.history()
    assert list(history.totals.in_words()) == [("Out", "35 TRX")]
    assert history.payments[1].summary.endswith("70 TRX came back to the balance")


def test_a_plan_rents_for_the_energy_that_its_own_stake_leaves(stage, client):
    def rented(*steps):
        return [order.amount for order in client.simulate(intent(*steps)).simulation.orders]

    pay = send_usdt(HOLDER, "1 USDT")
    assert rented(pay) == rented(pay, stake("10000 TRX")) == [65_000]
    plan, _ = run_as_planned(client, stage.chain, intent(stake("10000 TRX"), pay))
    assert (plan.simulation.orders, plan.simulation.burn_only_cost_sun) == ([], 0)

    # What it used outlasts the stake, and a rental must cover that first.
    plan, run = run_as_planned(client, stage.chain, intent(unstake("all"), send_usdt(HOLDER, "2 USDT")))
    assert sum(order.amount for order in plan.simulation.orders) > 100_000
    assert stage.chain.receipt(run.execution.steps[1].tx_hash).energy_fee_sun == 0

    stage.use_account(STAKER)
    with stage.client(run_engine=False) as client:
        assert rented(pay) == []
        assert rented(delegate(HOLDER, "all"), pay) == [65_000]


def test_all_trx_can_be_staked_from_a_small_balance(stage):
    stage.chain.pay(account_key(0), UNACTIVATED, 30 * TRX)
    stage.use_account(3)
    with stage.client(run_engine=False) as client:
        assert client.simulate(intent(stake("all"))).simulation.steps[0].amount == "30"
        short = client.simulate(intent(stake("31 TRX")))
    assert (short.error, short.remedy) == ("INSUFFICIENT_BALANCE", "Add 1 TRX to the wallet.")


def test_each_failure_names_its_cause(stage):
    stage.sandbox.set_reward(WALLET, TRX - 1)
    staked = stake("100 TRX")
    with stage.client(run_engine=False) as client:
        for steps, error, cause in (
            ([stake("0.5 TRX")], "VALIDATION_ERROR", "no less than 1 TRX"),
            ([step("claim_rewards"), stake("use_previous_output")], "NOT_DUE", "comes to 0.999999 TRX"),
            ([step("cancel_unstake")], "NOT_DUE", "nothing is unstaking"),
            ([staked, unstake("all", "bandwidth")], "INSUFFICIENT_STAKE", "has 0 TRX staked for bandwidth"),
            ([staked, delegate(HOLDER, "101 TRX")], "INSUFFICIENT_STAKE", "can delegate 100 TRX"),
            ([staked, delegate(UNACTIVATED, "1 TRX")], "ACCOUNT_NOT_ACTIVATED", "never been activated"),
            ([staked, delegate(USDT, "1 TRX")], "INVALID_ADDRESS", "is a contract"),
            ([staked, delegate(HOLDER, "1 TRX", lock_hours=721)], "VALIDATION_ERROR", "at most 720 hours"),
            ([staked, vote({FIRST: 101})], "INSUFFICIENT_STAKE", "casts 101 votes, and the wallet has 100"),
            ([vote({FIRST: "100%"})], "INSUFFICIENT_STAKE", "come to no vote"),
            ([staked, vote({str(HOLDER): 1})], "INVALID_ADDRESS", "is no producer"),
        ):
            plan = client.simulate(intent(*steps))
            assert (plan.error, plan.simulation.failed_step) == (error, len(steps)) and cause in plan.message
        for wrong, cause in (
            (stake("100"), "ambiguous"),
            (step("stake", amount="5 TRX"), "resource_type: is required"),
            (delegate(HOLDER), "either the amount of stake"),
            (delegate(HOLDER, "5 TRX", units=50), "either the amount of stake"),
            (delegate(WALLET, "5 TRX"), "is the sender itself"),
            (vote({}), "must map 1 to 30"),
            (vote({FIRST: "60%", SECOND: "41%"}), "more than 100 %"),
            (vote({FIRST: 1, f" {FIRST}": 2}), "one producer twice"),
            (vote({FIRST: 0.5}), "neither a count nor a share"),
        ):
            with pytest.raises(tronplan.Error, match=cause):
                client.simulate(intent(wrong))


def test_the_policy_counts_stake_and_holds_back_locks_unstakes_and_votes(stage):
    staker = account_address(STAKER)
    unstaking = wire.UnfreezeBalanceV2Contract(owner_address=staker, unfreeze_balance=600 * TRX)
    stage.chain.send(account_key(STAKER), unstaking)
    stage.use_account(STAKER)
    limits = f'max_per_plan = ["500 TRX"]\nmax_per_day = ["700 TRX"]\nallowed_recipients = ["{HOLDER}"]'
    stage.configure(f'[policy]\n{limits}\n[contacts]\nours = "{FIRST}"')
    with stage.client() as client:
        for each, status, cause in (
            (stake("501 TRX"), "refused", "max_per_plan"),
            (delegate(HOLDER, units=5_100), "refused", "max_per_plan"),
            (step("cancel_unstake"), "refused", "puts 600 TRX at stake"),
            (delegate(NON_HOLDER, "1 TRX"), "refused", "not in allowed_recipients"),
            (delegate(HOLDER, "1 TRX", lock_hours=1), "needs_approval", "locks a delegation for 1 hour"),
            (unstake("9000 TRX"), "needs_approval", "unstakes TRX"),
            (vote({"ours": 1}), "needs_approval", "replaces the wallet's votes"),
        ):
            plan = client.simulate(intent(each))
            assert plan.status == status and cause in plan.message
        allowed = intent(step("claim_rewards"), delegate(HOLDER, "400 TRX"), undelegate(HOLDER, "400 TRX"))
        assert client.execute(client.simulate(allowed).plan_id).status == "all_steps_completed"
        assert "after 400 TRX in the last 24 hours" in client.simulate(intent(stake("301 TRX"))).message
