"""Transfers that are in flight together, when only some of them go wrong."""

from tests.faults.scenes import (
    amounts_paid,
    broadcast_ids,
    expire,
    final_report,
    is_unknown,
    payments,
    pays,
    report_when,
)
from tests.support.faults import swallow
from tests.support.proxy import answer
from tests.support.stage import HOLDER, WALLET, WatchfulSigner, intent, send_usdt, stranger
from tronplan.config.sandbox_accounts import USDT, account_key


def statuses(run):
    return [step.status for step in run.execution.steps]


def test_of_a_group_only_the_transfer_that_is_proved_dead_is_signed_anew(stage, proxy, client):
    hidden = proxy.on("broadcasthex", swallow, when=pays(2))
    plan_id = client.execute(intent(*payments(7), max_in_flight=5), wait=False).plan_id
    run = report_when(stage, client, plan_id, lambda run: is_unknown(run) and run.execution.completed_steps == 4)
    assert statuses(run) == ["completed", "sent", *["completed"] * 3, "pending", "pending"]
    expire(stage)
    proxy.off(hidden)
    run = final_report(stage, client, plan_id)
    assert run.status == "all_steps_completed" and sorted(amounts_paid(stage)) == [*range(1, 8)]
    assert set(amounts_paid(stage)[4:]) == {2, 6, 7} and len(broadcast_ids(stage)) <= 8


def test_after_a_failure_its_group_is_settled_no_other_starts_and_a_resume_pays_only_the_rest(stage):
    def leave_enough_for_two():
        stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", HOLDER, 975 * 10**6)

    def balances():
        return [stage.chain.token_balance(USDT, payee) // 10**6 for payee in payees]

    payees = [stranger(number) for number in range(6)]
    steps = [send_usdt(payee, "10 USDT") for payee in payees]
    with stage.client(signer=WatchfulSigner(before_1=leave_enough_for_two)) as client:
        run = client.execute(intent(*steps, max_in_flight=4, resource_strategy="no_resources"))
        run = final_report(stage, client, run.plan_id, among_others=True)
        assert (run.status, run.error) == ("partial_execution", "EXECUTION_REVERT")
        assert sorted(statuses(run)) == ["completed", "completed", "failed", "failed", "skipped", "skipped"]
        assert balances() == [10 * (status == "completed") for status in statuses(run)]
        assert run.execution.failed_steps == [number for number in (1, 2, 3, 4) if not balances()[number - 1]]
        stage.chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 100 * 10**6)
        assert client.resume(run.plan_id).status == "all_steps_completed" and balances() == [10] * 6


def test_cancel_settles_the_whole_group_and_starts_no_other(stage, proxy, client):
    proxy.on("broadcasthex", swallow, when=pays(3))
    plan_id = client.execute(intent(*payments(6), max_in_flight=4), wait=False).plan_id
    report_when(stage, client, plan_id, lambda run: run.execution.completed_steps == 3)
    client.cancel(plan_id, wait=False)
    proxy.off()
    run = final_report(stage, client, plan_id)
    assert (run.status, statuses(run)) == ("cancelled", ["completed"] * 4 + ["skipped"] * 2)


def test_a_group_is_found_though_a_lagging_node_showed_its_block_as_empty(stage, proxy, client):
    empty = proxy.on("/wallet/gettransactioninfobyblocknum", answer([]))
    run = final_report(stage, client, client.execute(intent(*payments(6), max_in_flight=6)).plan_id)
    assert run.status == "all_steps_completed" and empty.used and len(broadcast_ids(stage)) == 6


def test_a_group_can_be_sent_in_half_its_expiry_time_at_the_nodes_rate(stage, proxy, monkeypatch):
    rate, expiry_seconds = 20, 1
    monkeypatch.setattr("tronplan.runtime.runtime.Runtime.expiry_ms", expiry_seconds * 1_000)
    config = stage.home / "config.toml"
    config.write_text(config.read_text().replace("full_node =", f"requests_per_second = {rate}\nfull_node ="))
    proxy.on("broadcasthex", swallow)
    with stage.client() as client:
        plan_id = client.execute(intent(*payments(30), max_in_flight=100), wait=False).plan_id
        run = report_when(stage, client, plan_id, lambda run: "sent" in statuses(run))
        client.cancel(plan_id)
    assert 1 < statuses(run).count("sent") <= rate * expiry_seconds / 2
