"""A 2-of-3 account none of whose keys is where its plans run."""

import pytest

from tests.automation.helpers import run
from tests.live.judge import compare, tables
from tests.live.network import TRX, USDT
from tests.support.stage import intent, send_trx, send_usdt
from tests.support.stake_cases import SIGNER_KEYS, SIGNERS
from tronplan import Client
from tronplan.config.loading import load_config
from tronplan.node.presence import are_absent
from tronplan.operations.service import Service
from tronplan.tron import portable
from tronplan.tron import wire_pb2 as wire

pytestmark = pytest.mark.live


@pytest.fixture
def treasury(network, chain, configure, _own_home):
    wallet = network.wallet()
    chain.require_signatures(wallet.key, 2, SIGNERS[:3], types=(wire.TransferContract, wire.TriggerSmartContract))
    table = {"address": str(wallet.address), "permission_id": 2, "signers": []}
    configure({"wallet": "treasury", "wallets": {"treasury": table}})
    return wallet.address


@pytest.fixture
def signed_offline(tronplan, tmp_path, monkeypatch):
    def sign(document, *flags):
        with Client() as client:
            plan = client.simulate(document)
            assert client.execute(plan.plan_id).status == "awaiting_signatures"
        file = tmp_path / "transactions.json"
        file.write_text(tronplan("signatures", "export", plan.plan_id, *flags).out)
        for name in ("SIGNER_0", "SIGNER_2"):
            with monkeypatch.context() as elsewhere:
                elsewhere.setenv("TRONPLAN_HOME", str(tmp_path / name))
                elsewhere.setenv("TRON_PRIVATE_KEY", SIGNER_KEYS[name])
                assert tronplan("signatures", "sign", file, "--yes").code == 0
        return plan, file

    return sign


def imported(tronplan, plan, file):
    outcome = tronplan("signatures", "import", plan.plan_id, file, "--json")
    assert (outcome.code, outcome.json["status"]) == (0, "all_steps_completed"), outcome
    with Client() as client:
        return client.status(plan.plan_id)


def send_early(chain, transaction):
    assert chain.broadcast(transaction)["result"]
    chain.wait_until(lambda: chain.receipt(transaction.txid), "its receipt")


@pytest.mark.parametrize("sent_early", [False, True])
def test_transfers_are_exported_signed_elsewhere_and_paid_once(
    network, chain, treasury, signed_offline, tronplan, newcomer, sent_early
):
    payee, before_sun = newcomer(), chain.trx_balance(treasury)
    plan, file = signed_offline(intent(send_trx(payee, "3 TRX"), send_usdt(payee, "7 USDT")))
    if sent_early:
        send_early(chain, portable.read(file.read_text())[0])

    report = imported(tronplan, plan, file)

    rows = [
        (step.action, step.bandwidth_required, step.burn_sun, chain.receipt(done.tx_hash).fee_sun)
        for step, done in zip(plan.simulation.steps, report.execution.steps, strict=True)
    ]
    tables["2 of 3, signed offline"] = [("Step", "Bytes", "Predicted sun", "Billed sun"), *rows]
    compare(chain, plan, report)
    assert (chain.trx_balance(payee), chain.token_balance(network.usdt, payee)) == (3 * TRX, 7 * USDT)
    assert before_sun - chain.trx_balance(treasury) == 3 * TRX + plan.simulation.total_cost_sun


def test_of_an_export_that_expires_only_what_nobody_sent_is_resumed(network, chain, treasury, signed_offline, newcomer):
    payee = newcomer()
    plan, file = signed_offline(intent(send_trx(payee, "3 TRX"), send_trx(payee, "4 TRX")), "--valid-seconds", 45)
    unsent, sent = portable.read(file.read_text())
    witness = chain.pay(network.bank.key, treasury, 1).txid
    send_early(chain, sent)
    chain.wait_until(lambda: chain.head("walletsolidity").time_ms >= unsent.raw.expiration, "its expiry")
    assert chain.broadcast(unsent)["code"] == "TRANSACTION_EXPIRATION_ERROR"

    async def absent(transaction):  # Were this never true, every block would be read instead, with the same report.
        async with Service(load_config(), engine="off") as service:
            return await are_absent(service.runtime.node, [transaction.txid], witness, chain.head("walletsolidity"))

    assert [run(absent(each)) for each in (unsent, sent)] == [True, False]
    with Client() as client:
        chain.wait_until(lambda: client.status(plan.plan_id).execution.final, "finality")
        rest = client.resume(plan.plan_id, dry_run=True)
    assert [step.amount for step in rest.simulation.steps] == ["3"]
    assert chain.trx_balance(payee) == 4 * TRX
