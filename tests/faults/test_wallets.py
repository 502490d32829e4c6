"""Named wallets, and keys that sign for an account under one of its active permissions."""

import json

import pytest

import tronplan
from tests.automation.helpers import EVERY_SECOND, order, working
from tests.faults.scenes import amounts_paid, broadcast_ids, final_report, payments
from tests.support.stage import HOLDER, WALLET, intent, send_usdt
from tronplan.config.sandbox_accounts import account_address, account_key
from tronplan.tron.crypto import recover
from tronplan.tvm.state import Permission

TREASURY, OPERATOR, PARTNER = map(account_address, (6, 8, 9))
ONLY_TRX = (1 << 1).to_bytes(32, "little")  # The bit of TransferContract.


def configure(stage, permission_id):
    stage.sandbox.set_permissions(
        TREASURY,
        [
            Permission(0, 1, {TREASURY: 1}),
            Permission(2, 1, {OPERATOR: 1}, ONLY_TRX),
            Permission(3, 2, {OPERATOR: 1, PARTNER: 1}, ONLY_TRX),
        ],
    )
    stage.set_environment(OPERATOR_KEY=account_key(8).hex())
    table = f'[wallets.treasury]\nkey_env = "OPERATOR_KEY"\naddress = "{TREASURY}"\npermission_id = {permission_id}'
    stage.configure(table, url=stage.proxy.url)


def test_from_picks_a_wallet_by_its_name_and_its_active_permission_signs(stage):
    configure(stage, 2)
    with stage.client() as client:
        plan = client.simulate(intent(*payments(3), **{"from": "treasury"}))
        run = final_report(stage, client, client.execute(plan.plan_id).plan_id)
        assert client.execute(intent(*payments(1, first=4))).from_ == str(WALLET)
        with pytest.raises(tronplan.Error, match="there is no wallet 'payroll'"):
            client.simulate(intent(*payments(1), **{"from": "payroll"}))
    assert [amounts_paid(stage, sender) for sender in (TREASURY, OPERATOR, WALLET)] == [[1, 2, 3], [], [4]]
    assert run.execution.total_cost_sun == plan.simulation.total_cost_sun > 0


@pytest.mark.parametrize(
    ("permission_id", "words"),
    [
        (0, "cannot sign alone"),
        (2, "does not allow a TriggerSmartContract"),
        (3, "cannot sign alone"),
        (4, "there is no permission 4"),
    ],
    ids=["not the owner", "operation not allowed", "two signatures needed", "no such permission"],
)
def test_a_key_that_the_node_would_refuse_is_told_by_the_simulation(stage, permission_id, words):
    configure(stage, permission_id)
    with stage.client() as client:
        plan = client.execute(intent(*payments(1), send_usdt(HOLDER, "1 USDT"), **{"from": "treasury"}))
    assert (plan.status, plan.error) == ("simulation_failed", "UNAUTHORIZED") and words in plan.message
    assert broadcast_ids(stage) == set() and stage.proxy.seen("/orders") == []


def test_a_key_that_loses_its_permission_after_the_simulation_sends_nothing_and_the_doctor_says_why(stage):
    configure(stage, 2)
    with stage.client() as client:
        plan = client.simulate(intent(*payments(1), **{"from": "treasury"}))
        stage.sandbox.set_permissions(TREASURY, [Permission(0, 1, {TREASURY: 1})])
        run = client.execute(plan.plan_id)
    assert (run.status, run.error, broadcast_ids(stage)) == ("failed", "UNAUTHORIZED", set())
    checks = {check["name"]: check for check in json.loads(stage.run("doctor", "--json").stdout)["checks"]}
    assert checks["wallet treasury"]["status"] == "error" and "no permission 2" in checks["wallet treasury"]["message"]


def signers(stage):
    sent = (each.transaction for each in stage.chain.transactions_from(TREASURY))
    return [(each.raw.contract[0].Permission_id, recover(each.txid, each.signatures[0])) for each in sent]


def test_of_two_names_on_one_account_each_selects_its_own_key_in_plans_resumes_and_rules(stage):
    configure(stage, 2)
    stage.use_account(6)  # The default wallet is the account's owner.
    limited = {"from": "treasury"}
    with stage.client() as client:
        client.execute(intent(*payments(1), **limited))
        client.execute(intent(*payments(1, first=2)))
        rule = client.create_standing_order(order(EVERY_SECOND, *payments(1, first=3), max_executions=1) | limited)
        plan = client.simulate(intent(*payments(1, first=4), **limited))
        stage.sandbox.set_permissions(TREASURY, [Permission(0, 1, {TREASURY: 1})])
        assert client.execute(plan.plan_id).status == "failed"
        configure(stage, 2)
        client.resume(plan.plan_id)
    with working():
        stage.chain.wait_until(lambda: len(signers(stage)) == 4, f"the firing of {rule.id}")
    by_owner, by_operator = (0, TREASURY), (2, OPERATOR)
    assert signers(stage) == [by_operator, by_owner, by_operator, by_operator]


def test_a_worker_with_only_the_owners_key_does_not_take_the_plan_of_another_key(stage):
    configure(stage, 2)
    with stage.client(run_engine=False) as client:
        stage.use_account(6)
        stage.configure(url=stage.proxy.url)
        with working(), pytest.raises(tronplan.Error, match="No engine with the key"):
            client.execute(intent(*payments(1), **{"from": "treasury"}))
    assert broadcast_ids(stage) == set()


def test_an_unreadable_key_file_stops_only_its_own_wallet(stage):
    (stage.home / "keys").mkdir()
    (stage.home / "keys" / "old.json").write_text("{")
    with stage.client() as client:
        assert client.execute(intent(*payments(1))).status == "all_steps_completed"
        with pytest.raises(tronplan.Error, match=r"old\.json is damaged"):
            client.simulate(intent(*payments(1), **{"from": "old"}))
