"""Named wallets, and keys that sign for an account under one of its active permissions."""

import pytest

import tronplan
from tests.faults.scenes import amounts_paid, broadcast_ids, final_report, payments
from tests.support.stage import HOLDER, WALLET, intent, send_usdt
from tronplan.sandbox.accounts import account_address, account_key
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
def test_a_key_that_the_node_would_refuse_buys_and_sends_nothing(stage, permission_id, words):
    configure(stage, permission_id)
    with stage.client() as client:
        run = client.execute(intent(*payments(1), send_usdt(HOLDER, "1 USDT"), **{"from": "treasury"}))
    assert (run.status, run.error) == ("failed", "UNAUTHORIZED") and words in run.message
    assert broadcast_ids(stage) == set() and stage.proxy.seen("/orders") == []
