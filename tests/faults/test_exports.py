"""Transactions that others sign, and that others can then send: any of them, in any order, at any time."""

import pytest

from tests.faults.scenes import broadcast_ids, expire, payments, report_when, undo_from
from tests.support.clock import later
from tests.support.faults import swallow
from tests.support.providers import SERVERS
from tests.support.proxy import rewrite
from tests.support.stage import HOLDER, intent, send_trx, send_usdt, swap
from tests.support.treasury import ALICE, BOB, CAROL, OUTSIDER, TREASURY, configure_treasury, make_treasury, signed_by
from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.engine.watching import CHUNK_BLOCKS
from tronplan.errors import ConfigError, InputError, Refused
from tronplan.tron import portable
from tronplan.tron.transaction import transfer

DAY_SECONDS = 86_400


@pytest.fixture
def treasurer(stage, request):
    options = {"signers": [], "url": stage.proxy.url} | getattr(request, "param", {})
    make_treasury(stage, **options)
    client = stage.client().__enter__()
    yield client
    client.__exit__(Exception)


def exported(client, *steps, valid_seconds=None, **options):
    report = client.execute(intent(*steps, **options))
    assert (report.status, report.execution.orders) == ("awaiting_signatures", [])
    return report.plan_id, client.export_signatures(report.plan_id, valid_seconds=valid_seconds)


def bring(client, plan_id, transactions, **options):
    return client.import_signatures(plan_id, portable.write(transactions), **options)


def send_early(stage, transaction):
    assert stage.chain.broadcast(transaction)["result"]
    return stage.chain.wait_until(lambda: stage.chain.receipt(transaction.txid), "its receipt")


def paid(stage):
    """In whole TRX, in the chain's order. The account's first transaction set its permissions."""
    return [entry.transaction.operation.amount // 10**6 for entry in stage.sandbox.transactions(TREASURY)[1:]]


def settled(stage, client, plan_id):
    return report_when(stage, client, plan_id, lambda report: report.execution.final)


@pytest.mark.parametrize("treasurer", [{"signers": ["alice"]}], indirect=True)
def test_nothing_is_rented_until_the_signatures_are_in_and_the_bill_is_as_simulated(stage, treasurer):
    steps = send_usdt(HOLDER, "7 USDT"), swap("TRX", "USDT", "50 TRX"), send_trx(HOLDER, "1 TRX", memo="Rent")
    plan = treasurer.simulate(intent(*steps))
    with pytest.raises(Refused, match="has not been executed"):
        treasurer.export_signatures(plan.plan_id)
    assert treasurer.execute(plan.plan_id).status == "awaiting_signatures"
    file = treasurer.export_signatures(plan.plan_id)
    assert file == treasurer.export_signatures(plan.plan_id) and "signature" not in file["transactions"][0]
    with pytest.raises(InputError, match=f"is by {account_address(OUTSIDER)}"):
        bring(treasurer, plan.plan_id, signed_by(file, BOB, OUTSIDER))
    partly = bring(treasurer, plan.plan_id, signed_by(file, BOB)[:2])
    assert (partly.status, [key.signed for key in partly.signatures.keys]) == ("awaiting_signatures", [0, 2, 0])
    assert not stage.proxy.seen("/orders") and not broadcast_ids(stage)

    stage.sandbox.skip(500)  # Past the deadline that a swap usually has.
    report = bring(treasurer, plan.plan_id, signed_by(file, BOB, CAROL))
    sent = stage.sandbox.transactions(TREASURY)[1:]
    assert report.status == "all_steps_completed" and report.execution.orders
    assert [each.transaction.txid.hex() for each in sent] == [each["txID"] for each in file["transactions"]]
    assert [
        (len(each.transaction.signatures), each.transaction.billed_bytes, each.receipt.fee_sun) for each in sent
    ] == [(2, step.bandwidth_required, step.burn_sun) for step in plan.simulation.steps]


def test_a_waiting_plan_holds_up_no_other_and_what_others_sent_is_not_sent_again(stage, treasurer):
    first, file = exported(treasurer, *payments(3))
    second, other_file = exported(treasurer, *payments(1, first=9))
    assert bring(treasurer, second, signed_by(other_file, ALICE, BOB)).status == "all_steps_completed"
    with pytest.raises(InputError, match="not one that"):
        bring(treasurer, first, signed_by(other_file, ALICE, BOB))

    last = signed_by(file, ALICE, BOB, CAROL)[2]
    receipt = send_early(stage, last)
    steps = treasurer.status(first).execution.steps
    assert [step.status for step in steps] == ["pending", "pending", "completed"]
    assert (steps[2].bandwidth_used, steps[2].burn_sun) == (last.billed_bytes, receipt.fee_sun)
    with pytest.raises(Refused, match="still running"):
        treasurer.execute(intent(*payments(3)))
    assert bring(treasurer, first, signed_by(file, ALICE, CAROL)[:2]).status == "all_steps_completed"
    assert paid(stage) == [9, 3, 1, 2] and last.txid.hex() not in broadcast_ids(stage)


@pytest.mark.parametrize("treasurer", [{"tables": '[policy]\nmax_per_day = ["20 TRX"]'}], indirect=True)
def test_a_cancelled_export_counts_until_it_has_expired_and_only_the_rest_is_resumed(stage, treasurer):
    plan_id, file = exported(treasurer, *payments(2, first=5))
    cancelled = treasurer.cancel(plan_id)
    assert (cancelled.status, cancelled.execution.final) == ("cancelled", False)
    assert f"{cancelled.signatures.valid_until:%Y-%m-%d %H:%M:%S}" in cancelled.message
    for refused in (lambda: treasurer.resume(plan_id), lambda: bring(treasurer, plan_id, signed_by(file, ALICE, BOB))):
        with pytest.raises(Refused):
            refused()
    with pytest.raises(Refused, match="still running"):
        treasurer.execute(intent(*payments(2, first=5)))
    assert treasurer.simulate(intent(*payments(1, first=10))).status == "refused"

    stage.chain.pay(account_key(0), HOLDER, 1)
    send_early(stage, signed_by(file, ALICE, BOB)[1])
    stage.sandbox.skip(DAY_SECONDS)
    report = settled(stage, treasurer, plan_id)
    assert (report.status, [step.status for step in report.execution.steps]) == ("cancelled", ["skipped", "completed"])
    assert [(each.amount, each.final) for each in treasurer.history().payments] == [("6000000", True)]
    assert [treasurer.simulate(intent(*payments(1, first=n))).status for n in (10, 13)] == [
        "ready_to_execute",
        "refused",
    ]
    rest = treasurer.resume(plan_id)
    assert (rest.status, [step.amount for step in rest.execution.steps]) == ("awaiting_signatures", ["5"])


def test_a_step_that_would_now_fail_is_not_sent_and_can_be_tried_again_with_the_same_bytes(stage, treasurer):
    plan_id, file = exported(treasurer, send_usdt(HOLDER, f"{stage.chain.token_balance(USDT, TREASURY)}"))
    drain_id, drain = exported(treasurer, send_usdt(HOLDER, "1 USDT"), resource_strategy="no_resources")
    send_early(stage, signed_by(drain, ALICE, BOB)[0])
    report = bring(treasurer, plan_id, signed_by(file, ALICE, BOB))
    assert report.status == "outcome_unknown" and "INSUFFICIENT_BALANCE" in report.message
    assert not broadcast_ids(stage) and not report.execution.orders
    assert treasurer.status(drain_id).status == "all_steps_completed"
    stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", TREASURY, 10**6)
    assert bring(treasurer, plan_id, signed_by(file, ALICE)).status == "all_steps_completed"
    assert stage.chain.token_balance(USDT, TREASURY) == 0


def test_energy_that_comes_late_is_used_after_a_new_import_and_not_rented_again(stage):
    with SERVERS["catfee"](stage.url, delivery="never", price_sun=10, bandwidth_price_sun=2_000) as seller:
        stage.set_environment(**seller.environment())
        top, tables = (
            'wallet = "treasury"\ndelivery_timeout_seconds = 1',
            f'[providers.catfee]\nbase_url = "{seller.url}"',
        )
        make_treasury(stage, signers=[], top=top, tables=tables)
        with stage.client() as client:
            plan_id, file = exported(client, send_usdt(HOLDER, "7 USDT"))
            signed = signed_by(file, ALICE, BOB)
            assert "DELEGATION_TIMEOUT" in bring(client, plan_id, signed).message
            assert "COST_EXCEEDED" in bring(client, plan_id, signed).message  # The lost rent counts against its cap.
            seller.deliver(seller.orders[0])
            report = bring(client, plan_id, signed)
    assert (report.status, len(report.execution.orders)) == ("all_steps_completed", 1)
    assert stage.sandbox.transactions(TREASURY)[-1].receipt.energy_fee_sun == 0


@pytest.mark.parametrize(("before", "after", "missing"), [([], ["alice"], ()), (["alice"], [], (CAROL,))])
def test_a_waiting_run_goes_on_with_the_signers_that_are_configured_by_then(stage, before, after, missing):
    make_treasury(stage, signers=before)
    with stage.client() as client:
        plan_id, file = exported(client, *payments(1))
        stopped = client.cancel(client.execute(intent(*payments(1, first=5))).plan_id).plan_id
    configure_treasury(stage, signers=after)
    with stage.client() as client:
        report = bring(client, plan_id, signed_by(file, BOB))
        assert [key.is_here for key in report.signatures.keys] == [bool(after), False, False]
        if missing:
            assert (report.status, report.signatures.weight) == ("awaiting_signatures", 1)
            report = bring(client, plan_id, signed_by(file, *missing))
        assert report.status == "all_steps_completed" and paid(stage) == [1]
        assert client.resume(stopped).status == "awaiting_signatures"


def test_what_others_sent_is_followed_until_it_is_solidified_if_the_plan_asks_for_that(stage, treasurer):
    plan_id, file = exported(treasurer, *payments(1), confirmation="solidified")
    stage.sandbox.set_solid_lag(1_000)
    stage.chain.wait_blocks(2)
    send_early(stage, signed_by(file, ALICE, BOB)[0])
    assert treasurer.status(plan_id).status == "running"
    stage.sandbox.set_solid_lag(6)
    assert treasurer.status(plan_id, wait=True).status == "all_steps_completed"


def test_one_that_no_node_includes_frees_the_line_and_is_never_built_anew(stage, treasurer):
    plan_id, file = exported(treasurer, *payments(2))
    stage.proxy.on("broadcasthex", swallow)
    bring(treasurer, plan_id, signed_by(file, ALICE, BOB), wait=False)
    for _ in range(3):
        report_when(stage, treasurer, plan_id, lambda report: report.execution.steps[0].status == "sent")
        sent = len(stage.proxy.seen("broadcasthex"))
        stage.chain.wait_until(lambda sent=sent: len(stage.proxy.seen("broadcasthex")) > sent, "a sending")
        expire(stage)
        stage.chain.wait_blocks(8)
    report = report_when(stage, treasurer, plan_id, lambda report: "stay valid" in (report.message or ""))
    assert report.status == "outcome_unknown" and broadcast_ids(stage) == {file["transactions"][0]["txID"]}
    for transaction in reversed(signed_by(file, BOB, CAROL)):
        send_early(stage, transaction)
    assert settled(stage, treasurer, plan_id).status == "all_steps_completed" and paid(stage) == [2, 1]


def test_one_that_a_fork_takes_back_is_awaited_again(stage, treasurer):
    plan_id, file = exported(treasurer, *payments(1))
    stage.sandbox.set_solid_lag(1_000)
    stage.chain.wait_blocks(2)
    receipt = send_early(stage, signed_by(file, ALICE, BOB)[0])
    assert treasurer.status(plan_id).status == "all_steps_completed"
    undo_from(stage, receipt.block_number)
    report_when(stage, treasurer, plan_id, lambda report: report.status == "awaiting_signatures")
    stage.sandbox.skip(300)  # Until then, a node that lacks the step is taken to lag.
    assert bring(treasurer, plan_id, signed_by(file, BOB, CAROL)).status == "all_steps_completed" and paid(stage) == [1]


def without_witness(reply):
    return [item | {"result": None} if item["id"] == 1 else item for item in reply]


@pytest.mark.parametrize("node", ["sound", "without history", "lagging"])
def test_its_death_takes_few_requests_unless_the_node_cannot_vouch_for_all_the_blocks(stage, treasurer, node):
    plan_id, _ = exported(treasurer, *payments(1), valid_seconds=DAY_SECONDS)
    stage.chain.pay(account_key(0), HOLDER, 1)
    stage.sandbox.skip(10)
    stage.chain.wait_blocks(20)
    stage.sandbox.skip(DAY_SECONDS)
    if node != "sound":
        lie = without_witness if node == "without history" else lambda reply: [reply[0] | {"result": None}, *reply[1:]]
        stage.proxy.on("/jsonrpc", rewrite(lie))
    report = settled(stage, treasurer, plan_id)
    blocks_read = sum(bool(request.json.get("detail")) for request in stage.proxy.seen("solidity/getblock"))
    assert (report.status, report.error) == ("failed", "TRANSACTION_EXPIRED")
    assert blocks_read <= 16 if node == "sound" else blocks_read > 20


def test_one_whose_receipt_no_node_shows_is_never_taken_for_dead(stage, treasurer):
    plan_id, file = exported(treasurer, *payments(1))
    stage.chain.pay(account_key(0), HOLDER, 1)
    stage.chain.wait_blocks(CHUNK_BLOCKS)
    send_early(stage, signed_by(file, ALICE, BOB)[0])
    stage.sandbox.skip(DAY_SECONDS)
    stage.chain.wait_blocks(6)
    stage.proxy.on("gettransactioninfobyid", rewrite(lambda reply: {}))
    report = treasurer.status(plan_id)
    assert not report.execution.final and "expired at" in report.message and stage.proxy.seen("/jsonrpc")
    stage.proxy.off()
    assert settled(stage, treasurer, plan_id).status == "all_steps_completed"


def test_what_cannot_be_signed_ahead_or_has_changed_is_not_exported(stage, treasurer, monkeypatch):
    report = treasurer.execute(intent(swap("TRX", "USDT", "50 TRX"), send_usdt(HOLDER, "use_previous_output")))
    assert (report.status, report.error) == ("refused", "CANNOT_SIGN_AHEAD") and "before step 2" in report.remedy

    balance_sun = stage.chain.trx_balance(TREASURY)
    plan_id = treasurer.execute(intent(send_trx(HOLDER, f"{balance_sun // 10**6 - 5} TRX"))).plan_id
    stage.chain.send([account_key(ALICE), account_key(BOB)], transfer(TREASURY, HOLDER, 9 * 10**6))
    with pytest.raises(Refused, match="Step 1") as caught:
        treasurer.export_signatures(plan_id)
    assert caught.value.error == "INSUFFICIENT_BALANCE"
    later(monkeypatch, 20)
    with pytest.raises(Refused, match="waits for signatures"):
        treasurer.resume(plan_id)
    later(monkeypatch, 24 * 60 + 1)
    report = treasurer.status(plan_id)
    assert (report.status, report.error, report.execution.final) == ("failed", "PLAN_EXPIRED", True)


def test_a_treasury_with_no_signers_setting_is_told_to_add_it(stage):
    make_treasury(stage, signers=[])
    stage.configure(f'[wallets.treasury]\naddress = "{TREASURY}"\npermission_id = 2')
    document = intent(send_trx(HOLDER, "3 TRX"))
    with stage.client() as client, pytest.raises(ConfigError) as refusal:
        client.execute(document)
    assert "put `signers = []` under [wallets.treasury]" in refusal.value.remedy
    configure_treasury(stage, signers=[])
    with stage.client() as client:
        assert client.execute(document).status == "awaiting_signatures"
