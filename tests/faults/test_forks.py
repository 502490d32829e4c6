"""Blocks that are replaced after their receipts were read."""

import pytest

from tests.faults.scenes import (
    LENDER,
    amounts_paid,
    broadcast_ids,
    energy_burned_sun,
    expire,
    final_report,
    is_unknown,
    lend_own_stake,
    payments,
    pays,
    report_when,
    stake_moves,
    undo_from,
)
from tests.support.faults import swallow, transaction_of
from tests.support.stage import HOLDER, WatchfulSigner, intent, send_usdt, stranger, swap
from tronplan.config.sandbox_accounts import USDT, account_key


@pytest.fixture(autouse=True)
def _nothing_solidifies(stage):
    stage.sandbox.set_solid_lag(10_000)


def solidify(stage):
    stage.sandbox.set_solid_lag(3)


def finished_elsewhere(stage, document):
    """By a process that is gone before the steps are final."""
    with stage.client() as client:
        run = client.execute(document)
    assert run.status == "all_steps_completed" and not run.execution.final
    assert not any(step.final for step in run.execution.steps)
    return run


def test_a_step_whose_block_is_replaced_in_mid_run_is_sent_again(stage, proxy, client):
    held = proxy.on("broadcasthex", swallow, when=pays(2))
    plan_id = client.execute(intent(*payments(3)), wait=False).plan_id
    first = report_when(stage, client, plan_id, lambda run: run.execution.steps[1].tx_hash).execution.steps[0]
    undo_from(stage, first.block)
    stage.chain.wait_until(lambda: amounts_paid(stage), "the first step to land again")
    proxy.off(held)
    solidify(stage)
    run = final_report(stage, client, plan_id)
    assert (run.status, amounts_paid(stage), len(broadcast_ids(stage))) == ("all_steps_completed", [1, 2, 3], 3)
    assert run.execution.steps[0].block > first.block and "a fork replaced its block" in run.execution.warnings[0]


@pytest.mark.parametrize("finder", ["status", "an engine that starts", "the next run"])
def test_a_finished_run_that_a_fork_undid_is_mended_by(stage, finder):
    run = finished_elsewhere(stage, intent(*payments(1)))
    undo_from(stage, run.execution.steps[0].block)
    assert amounts_paid(stage) == []
    with stage.client(run_engine=finder != "status") as client:
        if finder == "the next run":
            client.execute(intent(*payments(1, first=2)))
        look = (lambda: client.status(run.plan_id)) if finder == "status" else (lambda: True)
        stage.chain.wait_until(lambda: look() and 1 in amounts_paid(stage), "the payment to land again")
        solidify(stage)
        assert final_report(stage, client, run.plan_id, among_others=True).status == "all_steps_completed"
    assert sorted(amounts_paid(stage)) == ([1, 2] if finder == "the next run" else [1])


def test_a_fork_that_turns_a_success_into_a_failure_is_reported(stage):
    run = finished_elsewhere(stage, intent(swap("TRX", "USDT", "1000 TRX")))
    undo_from(stage, run.execution.steps[0].block)
    stage.chain.swap("TRX", USDT, 5_000_000 * 10**6)
    solidify(stage)
    with stage.client() as client:
        run = final_report(stage, client, run.plan_id)
        assert (run.status, run.error) == ("failed", "SLIPPAGE_EXCEEDED")
    assert "Before, it succeeded" in run.execution.warnings[0] and "now it failed" in run.execution.warnings[0]


def test_an_undone_payment_that_expires_is_reported_unpaid_and_a_resume_pays_it(stage, proxy, client):
    run = client.execute(intent(*payments(2)))
    proxy.on("broadcasthex", swallow)
    undo_from(stage, run.execution.steps[1].block)
    report_when(stage, client, run.plan_id, is_unknown)
    expire(stage)
    solidify(stage)
    run = final_report(stage, client, run.plan_id)
    assert (run.status, run.error, amounts_paid(stage)) == ("partial_execution", "TRANSACTION_EXPIRED", [1])
    proxy.off()
    expire(stage)  # For two expiries, an account that lacks the undone step passes for a node that lags.
    assert client.resume(run.plan_id).status == "all_steps_completed" and amounts_paid(stage) == [1, 2]


def test_a_failure_that_is_not_final_is_not_paid_another_way_since_a_fork_may_turn_it(stage):
    drained = []

    def drain():
        drained.append(stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", HOLDER, 1000 * 10**6))

    def table(*extra):
        return intent({**send_usdt(stranger(1), "5 USDT"), "row": 2}, *extra, resource_strategy="no_resources")

    with stage.client(signer=WatchfulSigner(before_1=drain)) as client:
        run = client.execute(table())
        assert (run.status, run.error) == ("failed", "EXECUTION_REVERT")
        assert client.simulate(table({**payments(1)[0], "row": 3})).error == "DUPLICATE_INTENT"
        undo_from(stage, drained[0].block_number)
        solidify(stage)
        assert (
            final_report(stage, client, run.plan_id).status
            == client.resume(run.plan_id).status
            == "all_steps_completed"
        )
    assert stage.chain.token_balance(USDT, stranger(1)) == 5 * 10**6


def test_lent_stake_stays_until_the_steps_are_final_so_that_one_sent_again_does_not_burn(stage):
    lend_own_stake(stage)
    with stage.client() as client:
        plan_id = client.execute(intent(send_usdt(HOLDER, "1 USDT")), wait=False).plan_id
        step = report_when(stage, client, plan_id, lambda run: run.execution.completed_steps).execution.steps[0]
        stage.chain.wait_blocks(10)
        assert len(stake_moves(stage)) == 1
        undo_from(stage, step.block)
        solidify(stage)
        assert final_report(stage, client, plan_id).status == "all_steps_completed"
    assert energy_burned_sun(stage) == 0 == sum(stake_moves(stage))


def test_a_delegation_that_a_fork_undid_for_good_is_reported_with_what_was_burned(stage, proxy):
    lend_own_stake(stage)
    with stage.client() as client:
        plan_id = client.execute(intent(send_usdt(HOLDER, "1 USDT")), wait=False).plan_id
        report_when(stage, client, plan_id, lambda run: run.execution.completed_steps)
        proxy.on("broadcasthex", swallow, when=lambda request: transaction_of(request).owner == LENDER)
        undo_from(stage, stage.sandbox.transactions(LENDER)[0].receipt.block_number)
        report_when(stage, client, plan_id, lambda run: run.execution.total_cost_sun > 10**6)
        expire(stage)
        solidify(stage)
        run = final_report(stage, client, plan_id)
    assert run.execution.total_cost_sun == energy_burned_sun(stage) == 57_055 * 100 and stake_moves(stage) == []
    assert any("A fork undid the delegation" in warning for warning in run.execution.warnings)
    assert any("more than its cap" in warning for warning in run.execution.warnings)
