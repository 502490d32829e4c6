"""An account that takes several signatures, with enough of its keys here."""

import pytest

from tests.support.stage import HOLDER, WatchfulSigner, intent, send_trx, send_usdt, stranger
from tests.support.treasury import ALICE, BOB, CAROL, TREASURY, make_treasury
from tronplan.config.loading import load_config
from tronplan.config.sandbox_accounts import account_address
from tronplan.errors import ConfigError
from tronplan.keys.keyring import Keyring
from tronplan.model.quorum import fewest, signature_count
from tronplan.tron.crypto import recover

A, B, C = map(stranger, range(3))


def test_the_heaviest_keys_sign_and_unknown_signers_are_billed_as_the_lightest():
    weights = {A: 2, B: 1, C: 1}
    assert fewest(weights, 2, [C, B, A]) == [A] and fewest(weights, 3, [B, stranger(9), A]) == [A, B]
    assert fewest(weights, 2, [B, B, stranger(9)]) is None
    assert [signature_count(weights, 2, here) for here in (None, [A], [B, C], [B], [])] == [1, 1, 2, 2, 2]


def test_two_of_three_sign_and_the_bill_is_as_simulated(stage):
    make_treasury(stage, signers=["default", "outsider", "bob", "carol"], top='wallet = "default"')
    steps = send_trx(stranger(1), "5 TRX"), send_trx(HOLDER, "1 TRX"), send_usdt(HOLDER, "7 USDT")
    with stage.client(signer=WatchfulSigner(ALICE)) as client:
        plan = client.simulate(intent(*steps, **{"from": str(TREASURY)}))
        report = client.execute(plan.plan_id)
    sent = stage.chain.transactions_from(TREASURY)[-3:]
    assert report.status == "all_steps_completed" and plan.simulation.steps[2].bandwidth_required == 414
    billed = [(each.transaction.billed_bytes, each.receipt.fee_sun) for each in sent]
    assert [(step.bandwidth_required, step.burn_sun) for step in plan.simulation.steps] == billed
    assert all(fee_sun >= 10**6 for _, fee_sun in billed)
    for each in sent:
        signed_by = {recover(each.transaction.txid, signature) for signature in each.transaction.signatures}
        assert len(signed_by) == 2 and signed_by < set(map(account_address, (ALICE, BOB, CAROL)))


def test_a_sponsor_gives_a_joint_sender_the_fee_for_its_signatures(stage):
    make_treasury(stage, signers=["alice", "bob"], top="")
    stage.use_account(0)
    with stage.client() as client:
        assert client.execute(intent(send_trx(HOLDER, "all"), **{"from": "treasury"})).status == "all_steps_completed"
        plan = client.simulate(intent({"from": "treasury", **send_usdt(HOLDER, "7 USDT")}))
        report = client.execute(plan.plan_id)
    assert (report.status, report.execution.total_cost_sun) == ("all_steps_completed", plan.simulation.total_cost_sun)
    assert stage.chain.transactions_from(TREASURY)[-1].receipt.fee_sun >= 10**6


@pytest.mark.parametrize(
    ("wallets", "cause"),
    [
        ({"t": {"signers": []}}, "give the `address`"),
        ({"t": {"address": str(A), "signers": ["nobody"]}}, "entry 1 of `signers`"),
        ({"t": {"address": str(A), "signers": ["t"]}}, "entry 1 of `signers`"),
        ({"t": {"address": str(A), "signers": []}, "u": {"address": str(A)}}, "same account and permission"),
    ],
)
def test_mistaken_signers_are_refused(wallets, cause):
    with pytest.raises(ConfigError, match=cause):
        Keyring(load_config({"wallets": wallets}))
