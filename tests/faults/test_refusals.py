"""A node gives its reason once. Whatever it says afterwards, the report has that reason."""

import pytest

from tests.faults.scenes import amounts_paid, broadcast_ids, expire, final_report, is_unknown, payments, report_when
from tests.support.faults import broadcast_reply, swallow
from tests.support.stage import HOLDER, WALLET, intent, send_trx
from tronplan.config.sandbox_accounts import account_key

REASON = "the first reason"
LATER = [
    ("DUP_TRANSACTION_ERROR", "Dup transaction."),
    ("SERVER_BUSY", "Server busy."),
    ("SUCCESS", ""),
    ("BANDWITH_ERROR", "Another reason."),
    ("TRANSACTION_EXPIRATION_ERROR", "Transaction expired"),
]


def says(proxy, code, message):
    return proxy.on("broadcasthex", lambda request: broadcast_reply(request, code, message), times=1)


@pytest.mark.parametrize("before", [[], ["SERVER_BUSY"], ["SUCCESS"]], ids=["at once", "after busy", "after a drop"])
def test_the_first_refusal_outlasts_later_answers(stage, proxy, client, before):
    script = [*((code, "") for code in before), ("CONTRACT_VALIDATE_ERROR", REASON), *LATER]
    rules = [says(proxy, *answer) for answer in script]
    proxy.on("broadcasthex", swallow)
    plan_id = client.execute(intent(*payments(1)), wait=False).plan_id
    stage.chain.wait_until(lambda: rules[-1].used, "every answer")
    expire(stage)
    run = final_report(stage, client, plan_id)
    assert (run.status, run.error) == ("failed", "TRANSACTION_REJECTED") and REASON in run.message
    assert len(broadcast_ids(stage)) == 1


def test_it_outlasts_a_restart_and_later_attempts(stage, proxy):
    says(proxy, "TAPOS_ERROR", REASON)
    swallowed = proxy.on("broadcasthex", swallow)
    first = stage.client().__enter__()
    plan_id = first.execute(intent(*payments(1)), wait=False).plan_id
    report_when(stage, first, plan_id, is_unknown)
    first.__exit__(Exception)
    expired = set()

    def swallow_and_expire(request):
        if request.body not in expired:
            expired.add(request.body)
            expire(stage)
        return swallow(request)

    proxy.on("broadcasthex", swallow_and_expire)
    proxy.off(swallowed)
    with stage.client() as client:
        run = final_report(stage, client, client.status(plan_id, wait=True).plan_id)
    assert run.error == "TRANSACTION_REJECTED" and REASON in run.message
    assert len(broadcast_ids(stage)) == 3 and amounts_paid(stage) == []


def test_it_outlasts_a_second_attempt_that_is_not_made(stage, proxy, client):
    says(proxy, "CONTRACT_EXE_ERROR", REASON)
    proxy.on("broadcasthex", swallow)
    plan_id = client.execute(intent(*payments(1)), wait=False).plan_id
    report_when(stage, client, plan_id, is_unknown)
    rest_sun = stage.chain.trx_balance(WALLET) - 5 * 10**5
    stage.chain.pay(account_key(0), HOLDER, rest_sun)
    expire(stage)
    run = final_report(stage, client, plan_id, among_others=True)
    assert run.status == "failed" and run.error != "TRANSACTION_REJECTED" and REASON in run.message


def test_a_refused_transaction_that_lands_is_a_payment(stage, proxy, client):
    says(proxy, "CONTRACT_VALIDATE_ERROR", REASON)
    run = final_report(stage, client, client.execute(intent(send_trx(HOLDER, "1 TRX"))).plan_id)
    assert (run.status, run.error, amounts_paid(stage)) == ("all_steps_completed", None, [1])
