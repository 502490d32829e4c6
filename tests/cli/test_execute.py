"""execute, approve, cancel and status, judged by the chain."""

import json
import re
import signal
import threading

import pytest

from tests.support.proxy import Proxy
from tests.support.stage import HOLDER, WALLET, intent, send_trx, send_usdt, stranger, swap
from tronplan.config.sandbox_accounts import USDT

PAYEE = stranger("payee")
PAYMENT = intent(send_trx(PAYEE, "5 TRX"))
THREE_PAYMENTS = intent(*(send_trx(PAYEE, f"{amount} TRX") for amount in (1, 2, 4)))
STRICT = '[policy]\napproval_above = ["2 TRX"]'


def paid_trx(stage):
    return stage.chain.trx_balance(PAYEE) // 10**6


@pytest.mark.parametrize("document", [PAYMENT, PAYMENT | {"auto_execute": True}])
def test_with_no_terminal_and_no_yes_nothing_is_spent(stage, tronplan, document):
    outcome = tronplan("execute", stage.file(document), "--json", stdin=b"yes\n")
    assert (outcome.code, outcome.json["error"]) == (2, "CONFIRMATION_REQUIRED")
    assert tronplan("status", outcome.json["plan_id"], "--json").json["status"] == "ready_to_execute"
    assert stage.chain.transactions_from(WALLET) == []


def test_at_a_terminal_the_plan_is_shown_and_only_yes_runs_it(stage, tronplan):
    for answer in ("\n", "no\n", "\x04"):
        declined = tronplan("execute", stage.file(PAYMENT), "--json", typed=answer)
        assert (declined.code, declined.json["error"]) == (1, "DECLINED")
    assert str(PAYEE) in declined.err.partition("[y/N]")[0] and paid_trx(stage) == 0
    agreed = tronplan("execute", declined.json["plan_id"], typed="y\n")
    (sent,) = stage.chain.transactions_from(WALLET)
    assert (agreed.code, paid_trx(stage)) == (0, 5)
    assert f"step 1 in block {sent.receipt.block_number:,}" in agreed.out and sent.receipt.txid.hex() in agreed.out


def test_a_dry_run_wins_over_yes(stage, tronplan):
    outcome = tronplan("execute", stage.file(PAYMENT | {"dry_run": True}), "--yes", "--json")
    assert (outcome.code, outcome.json["status"], paid_trx(stage)) == (0, "ready_to_execute", 0)


def test_only_again_repeats_a_payment(stage, tronplan):
    file = stage.file(PAYMENT)
    first = tronplan("execute", file, "--yes", "--json").json
    by_id = tronplan("execute", first["plan_id"], "--again", "--json")
    twin = tronplan("execute", file, "--yes", "--json")
    assert (by_id.code, by_id.json["status"]) == (0, "all_steps_completed")
    assert (twin.code, twin.json["error"], twin.json["plan_id"]) == (1, "DUPLICATE_INTENT", first["plan_id"])
    assert "is not run again" in tronplan("execute", first["plan_id"]).out
    assert "nothing was cancelled" in tronplan("cancel", first["plan_id"]).err
    assert paid_trx(stage) == 5
    assert tronplan("execute", file, "--yes", "--again").code == 0 and paid_trx(stage) == 10


def test_a_repeat_that_could_no_longer_be_afforded_is_still_called_a_repeat(stage, tronplan):
    file = stage.file(intent(send_usdt(PAYEE, "600 USDT"), resource_strategy="no_resources"))
    assert tronplan("execute", file, "--yes").code == 0
    assert tronplan("execute", file, "--yes", "--json").json["error"] == "DUPLICATE_INTENT"
    assert tronplan("execute", file, "--yes", "--again", "--json").json["error"] == "INSUFFICIENT_BALANCE"


def test_an_idempotency_key_reports_its_run_and_refuses_other_steps(stage, tronplan):
    flags = ("--yes", "--json", "--idempotency-key", "invoice 7")
    first, second = (tronplan("execute", stage.file(PAYMENT), *flags) for _ in range(2))
    other = tronplan("execute", stage.file(THREE_PAYMENTS), *flags)
    two_keys = tronplan("execute", stage.file(PAYMENT | {"idempotency_key": "invoice 8"}), *flags)
    assert (second.code, second.json["plan_id"]) == (0, first.json["plan_id"])
    assert (other.code, other.json["error"], two_keys.code) == (1, "IDEMPOTENCY_CONFLICT", 2)
    assert paid_trx(stage) == 5


def test_only_a_person_at_a_terminal_approves(stage, tronplan):
    stage.configure(STRICT)
    held = tronplan("execute", stage.file(PAYMENT), "--yes", "--json")
    plan_id = held.json["plan_id"]
    assert (held.code, held.json["status"]) == (1, "needs_approval")
    assert tronplan("execute", plan_id, "--json", typed="yes\n").json["status"] == "needs_approval"
    assert tronplan("approve", plan_id, stdin=b"yes\n").code == 2
    assert tronplan("approve", plan_id, typed="n\n").code == 1
    assert stage.chain.transactions_from(WALLET) == []
    approved = tronplan("approve", plan_id, typed="yes\n")
    question = approved.err.partition("[y/N]")[0]
    assert (approved.code, paid_trx(stage)) == (0, 5)
    assert str(PAYEE) in question and "above approval_above" in question


def test_whoever_approves_sees_every_step(stage, tronplan):
    stage.configure(STRICT)
    payees = [stranger(number) for number in range(40)]
    held = tronplan("simulate", stage.file(intent(*(send_trx(to, "1 TRX") for to in payees))), "--json").json
    question = tronplan("approve", held["plan_id"], typed="n\n").err
    assert all(f"to {payee}" in question for payee in payees)


def test_approve_takes_a_standing_order(stage, tronplan):
    stage.configure(STRICT)
    order = {
        "trigger": {"type": "schedule", "cron": "0 9 1 1 *"},
        "action": {"type": "execute_intent", "params": PAYMENT},
        "constraints": {"max_total_spend": ["100 TRX"]},
    }
    created = tronplan("orders", "create", stage.file(order), "--json").json
    assert created["status"] == "needs_approval"
    declined = tronplan("approve", created["id"], typed="n\n")
    assert declined.code == 1 and str(PAYEE) in declined.err and "100 TRX" in declined.err
    assert tronplan("orders", "show", created["id"], "--json").json["status"] == "needs_approval"
    assert tronplan("approve", created["id"], "--json", typed="y\n").json["status"] == "active"


def test_a_cancelled_plan_never_runs(stage, tronplan):
    plan_id = tronplan("simulate", stage.file(PAYMENT), "--json").json["plan_id"]
    assert tronplan("cancel", plan_id).code == 0
    outcome = tronplan("execute", plan_id, "--yes", "--json")
    assert (outcome.code, outcome.json["status"], paid_trx(stage)) == (1, "cancelled", 0)
    assert re.search(f"{plan_id} .* cancelled\n  send 5 TRX to {PAYEE}", tronplan("status").out)


def test_resume_changes_one_step_and_skips_another(stage, tronplan):
    steps = [swap("TRX", "USDT", "1000 TRX"), send_usdt(HOLDER, "1 USDT"), send_usdt(PAYEE, "2 USDT")]
    plan_id = tronplan("simulate", stage.file(intent(*steps)), "--json").json["plan_id"]
    stage.chain.swap("TRX", USDT, 5_000_000 * 10**6)
    stopped = tronplan("execute", plan_id, "--yes")
    assert stopped.code == 1 and "SLIPPAGE_EXCEEDED" in stopped.out and f"tronplan resume {plan_id}" in stopped.out
    for mistake in (["--skip", "4"], ["--skip", "row:2"], ["--change", "slippage=1"], ["--change", "1.slipage=1"], []):
        assert tronplan("resume", plan_id, *mistake).code == 2
    changes = ["--change", "1.slippage=2", "--change", '3.amount={"from_step": 1, "percent": 50}']
    resumed = tronplan("resume", plan_id, "--skip", "2", *changes, "--yes", "--json")
    received = stage.chain.token_balance(USDT, PAYEE)
    assert (resumed.code, resumed.json["resumes"]) == (0, plan_id)
    assert received > 100 * 10**6 and stage.chain.token_balance(USDT, WALLET) - received - 10**9 in (0, 1)
    assert stage.chain.token_balance(USDT, HOLDER) == 500 * 10**6


@pytest.fixture
def first_broadcast(stage):
    """The node takes the first transaction, and the reply waits until the test lets it go."""
    arrived, released = threading.Event(), threading.Event()

    def hold(request):
        reply = request.forward()
        arrived.set()
        released.wait(60)
        return reply

    with Proxy(stage.sandbox) as proxy:
        proxy.on("broadcasthex", hold, times=1)
        stage.configure(url=proxy.url)
        yield arrived, released
        released.set()


def test_ctrl_c_stops_a_run_between_steps_and_reports_what_was_sent(stage, tronplan, spawn, first_broadcast):
    arrived, released = first_broadcast
    process = spawn("execute", stage.file(THREE_PAYMENTS | {"confirmation": "solidified"}), "--yes", "--json")
    assert arrived.wait(60)
    process.send_signal(signal.SIGINT)
    assert any(b"Stopping" in line for line in process.stderr)
    released.set()
    run = json.loads(process.stdout.read())
    assert (process.wait(), run["status"], run["execution"]["completed_steps"]) == (1, "cancelled", 1)
    assert tronplan("status", run["plan_id"], "--wait").code == 1 and paid_trx(stage) == 1


def test_status_wait_finishes_a_run_whose_process_was_killed(stage, tronplan, spawn, first_broadcast):
    plan_id = tronplan("simulate", stage.file(THREE_PAYMENTS), "--json").json["plan_id"]
    process = spawn("execute", plan_id, "--yes")
    assert first_broadcast[0].wait(60)
    process.kill()
    process.wait()
    assert tronplan("status", plan_id).code == 3
    unpaid = tronplan("status", plan_id, "--csv", "--unpaid")
    assert (unpaid.code, unpaid.rows) == (3, []) and "that may be paid" in unpaid.err
    assert tronplan("execute", stage.file(PAYMENT)).code == 2 and paid_trx(stage) <= 1
    assert tronplan("status", plan_id, "--wait").code == 0
    assert paid_trx(stage) == 7 and len(stage.chain.transactions_from(WALLET)) == 3


def test_a_reader_that_goes_away_does_not_stop_the_run(stage, spawn):
    process = spawn("execute", stage.file(THREE_PAYMENTS), "--yes")
    process.stdout.close()
    assert (process.stderr.read(), process.wait(), paid_trx(stage)) == (b"", 0, 7)
