"""Whatever a node says to a broadcast, and whatever it hides afterwards, each step is paid once."""

import itertools

import pytest

import tronplan
from tests.faults.scenes import (
    amounts_paid,
    await_proofs,
    broadcast_ids,
    energy_burned_sun,
    expire,
    final_report,
    is_unknown,
    orders_placed,
    payments,
    pays,
    report_when,
)
from tests.support.faults import broadcast_reply, dissenting, lagging, swallow, transaction_of
from tests.support.proxy import Reply, answer, lose_reply, lose_request
from tests.support.stage import HOLDER, intent, send_usdt


def refusal(code, message):
    return lambda request: broadcast_reply(request, code, message)


REPLIES = [
    swallow,
    refusal("SIGERROR", "Validate signature error: sig error"),
    refusal("CONTRACT_VALIDATE_ERROR", "Contract validate error : balance is not sufficient."),
    refusal("CONTRACT_EXE_ERROR", "Contract execute error : no"),
    refusal("BANDWITH_ERROR", "Account resource insufficient error."),
    refusal("DUP_TRANSACTION_ERROR", "Dup transaction."),
    refusal("DUP_TRANSACTION_ERROR", "Transaction already exists."),
    refusal("TAPOS_ERROR", "Tapos check error."),
    refusal("TOO_BIG_TRANSACTION_ERROR", "Too big new account transaction"),
    refusal("TRANSACTION_EXPIRATION_ERROR", "Transaction expired"),
    refusal("SERVER_BUSY", "Server busy."),
    refusal("NO_CONNECTION", "No connection."),
    refusal("NOT_ENOUGH_EFFECTIVE_CONNECTION", "Effective connection:0 lt minEffectiveConnection:1"),
    refusal("NOT_ENOUGH_EFFECTIVE_CONNECTION", "P2P broadcast failed."),
    refusal("BLOCK_UNSOLIDIFIED", "Block unsolidified."),
    refusal("OTHER_ERROR", "Error: null"),
    refusal("A_CODE_OF_TOMORROW", ""),
    lose_request,
    answer({}),
    answer([]),
    answer({"result": True, "txid": "ab" * 32}),
    answer({"Error": "class java.lang.NullPointerException : null"}),
    answer({"Error": "request rate exceeded the allowed_rps(900), and the query server is suspended for 0 s"}, 403),
    answer({"Error": "ApiKey not exists"}, 403),
    answer("", 429),
    answer("<html>Bad Gateway</html>", 502),
    answer("<html>Checking your browser</html>"),
]


@pytest.mark.parametrize("admitted", [False, True], ids=["not admitted", "admitted all the same"])
def test_after_every_reply_only_the_same_bytes_are_sent_again(stage, proxy, client, admitted):
    def reply_with(hook):
        return lambda request: (admitted and request.forward(), hook(request))[1]

    rules = [proxy.on("broadcasthex", reply_with(hook), times=1, when=pays(n)) for n, hook in enumerate(REPLIES, 1)]
    run = client.execute(intent(*payments(len(REPLIES)), max_in_flight=3))
    assert run.status == "all_steps_completed" and all(rule.used for rule in rules)
    assert sorted(amounts_paid(stage)) == list(range(1, len(REPLIES) + 1))
    assert len({request.body for request in proxy.seen("broadcasthex")}) == len(REPLIES)
    final_report(stage, client, run.plan_id)


def test_a_payment_whose_every_reply_is_lost_is_found_by_its_receipt(stage, proxy, client):
    proxy.on("broadcasthex", lose_reply)
    run = client.execute(intent(*payments(2)))
    assert final_report(stage, client, run.plan_id).status == "all_steps_completed" and amounts_paid(stage) == [1, 2]


def test_a_transaction_dropped_from_the_pool_is_sent_again(stage, proxy, client):
    def admit_and_drop(request):
        stage.sandbox.miss_slots(10_000)
        reply = request.forward()
        stage.sandbox.drop_pending()
        stage.sandbox.miss_slots(0)
        return reply

    proxy.on("broadcasthex", admit_and_drop, times=2)
    assert client.execute(intent(*payments(1))).status == "all_steps_completed"
    assert len(proxy.seen("broadcasthex")) >= 3 and len(broadcast_ids(stage)) == 1 and amounts_paid(stage) == [1]


def test_an_unknown_outcome_bars_every_way_to_repeat_it_until_it_is_proved_dead(stage, proxy, client):
    hidden = proxy.on("broadcasthex", swallow, when=lambda request: len(broadcast_ids(stage)) == 1)
    document = intent(*payments(2))
    plan_id = client.execute(document, wait=False).plan_id
    run = report_when(stage, client, plan_id, is_unknown)
    assert (run.error, run.retryable) == ("OUTCOME_UNKNOWN", False) and "Do not retry" in run.remedy
    assert [step.status for step in run.execution.steps] == ["sent", "pending"] and hidden.used > 1
    for repeat, code in ((client.execute, "DUPLICATE_INTENT"), (lambda _: client.resume(plan_id), "OUTCOME_UNKNOWN")):
        with pytest.raises(tronplan.Error) as raised:
            repeat(document)
        assert raised.value.error == code
    stage.sandbox.set_solid_lag(10_000)
    expire(stage)
    stage.chain.wait_blocks(10)
    assert is_unknown(client.status(plan_id)) and len(broadcast_ids(stage)) == 1  # The head alone proves nothing.
    stage.sandbox.set_solid_lag(3)
    run = final_report(stage, client, plan_id)
    assert run.status == "all_steps_completed" and amounts_paid(stage) == [1, 2]
    assert "provably expired, so it was signed anew" in run.execution.warnings[0]


def test_a_proof_of_death_is_not_pieced_together_from_nodes_that_disagree(stage, proxy, client):
    """One node has another block, without the payment, in the place of the one that holds it."""
    proxy.on("", dissenting)
    plan_id = client.execute(intent(*payments(1)), wait=False).plan_id
    (entry,) = stage.chain.wait_until(stage.sandbox.transactions, "the payment")
    expire(stage)
    await_proofs(stage, proxy, entry)
    assert len(broadcast_ids(stage)) == 1
    proxy.off()
    assert final_report(stage, client, plan_id).status == "all_steps_completed" and amounts_paid(stage) == [1]


def test_a_transaction_that_lands_past_its_expiration_is_not_signed_anew(stage, proxy, client):
    """Behind this load balancer the heads are new, while receipts and the one block that matters are not found."""

    def admit_and_miss_slots(request):
        stage.sandbox.miss_slots(10_000)
        reply = request.forward()
        expire(stage)
        return reply

    def hide_transactions(request):
        reply = request.forward()
        return Reply.of({}) if "transactions" in reply.json else reply

    proxy.on("broadcasthex", admit_and_miss_slots, times=1)
    no_receipt, no_block = proxy.on("gettransactioninfobyid", answer({})), proxy.on("getblock", hide_transactions)
    plan_id = client.execute(intent(*payments(1)), wait=False).plan_id
    (entry,) = stage.chain.wait_until(stage.sandbox.transactions, "the payment")
    assert entry.receipt.block_time_ms > entry.transaction.raw.expiration

    def reads_of_its_block():
        number = str(entry.receipt.block_number)
        return sum(request.json.get("id_or_num") == number for request in proxy.seen("solidity/getblock"))

    stage.chain.wait_until(lambda: reads_of_its_block() >= 3, "attempts at the proof")
    proxy.off(no_block)
    stage.chain.wait_until(lambda: len(proxy.seen("solidity/gettransactioninfobyid")) >= 2, "look-ups")
    assert is_unknown(client.status(plan_id))
    proxy.off(no_receipt)
    assert final_report(stage, client, plan_id).status == "all_steps_completed"
    assert amounts_paid(stage) == [1] and len(broadcast_ids(stage)) == 1


@pytest.mark.parametrize(
    ("hook", "signed", "error", "words"),
    [
        (swallow, 3, "TRANSACTION_EXPIRED", "in no block"),
        (refusal("SIGERROR", b"not contained of permission".hex()), 1, "TRANSACTION_REJECTED", "not contained of"),
    ],
    ids=["never in a block", "refused"],
)
def test_a_step_that_cannot_land_fails_once_that_is_proved_and_can_be_resumed(
    stage, proxy, client, hook, signed, error, words
):
    expired = set()

    def reply_and_expire(request):
        if request.body not in expired:
            expired.add(request.body)
            expire(stage)
        return hook(request)

    proxy.on("broadcasthex", reply_and_expire, when=pays(2))
    run = final_report(stage, client, client.execute(intent(*payments(3))).plan_id)
    assert (run.status, run.error, run.execution.failed_step) == ("partial_execution", error, 2)
    assert words in run.message and "nothing was spent" in run.message
    assert len(expired) == signed and amounts_paid(stage) == [1]
    proxy.off()
    assert client.resume(run.plan_id).status == "all_steps_completed" and amounts_paid(stage) == [1, 2, 3]


def test_cancel_never_abandons_what_was_sent(stage, proxy, client):
    proxy.on("broadcasthex", lose_request)
    plan_id = client.execute(intent(*payments(2)), wait=False).plan_id
    report_when(stage, client, plan_id, is_unknown)
    assert is_unknown(client.cancel(plan_id, wait=False))
    proxy.off()
    run = final_report(stage, client, plan_id)
    assert (run.status, [step.status for step in run.execution.steps]) == ("cancelled", ["completed", "skipped"])


def test_a_node_that_goes_down_after_a_broadcast_leaves_the_outcome_unknown_until_it_is_back(stage, proxy, client):
    def admit_and_go_down(request):
        proxy.on("", answer("<html>Service Unavailable</html>", 503))
        return request.forward()

    proxy.on("broadcasthex", admit_and_go_down, times=1)
    plan_id = client.execute(intent(*payments(2)), wait=False).plan_id
    run = report_when(stage, client, plan_id, lambda run: is_unknown(run) and run.execution.warnings)
    assert "503" in run.execution.warnings[0]
    proxy.off()
    run = final_report(stage, client, plan_id)
    assert (run.status, run.execution.warnings, amounts_paid(stage)) == ("all_steps_completed", [], [1, 2])


def test_a_run_whose_receipts_are_in_ends_though_finality_cannot_be_asked_about(stage, proxy, client):
    proxy.on("solidity/getblock", lose_request, when=lambda _: proxy.seen("broadcasthex"))
    run = client.execute(intent(*payments(1)))
    assert (run.status, run.execution.final) == ("all_steps_completed", False)


@pytest.mark.parametrize(
    "ending", ["", "/wallet/getaccount", "/wallet/getaccountresource"], ids=["all", "account", "resources"]
)
def test_a_lagging_node_makes_a_run_neither_buy_twice_nor_burn(stage, proxy, client, ending):
    plan = client.simulate(intent(*[send_usdt(HOLDER, "1 USDT")] * 3, resource_strategy="per_step"))
    stage.sandbox.set_solid_lag(6)
    turns = itertools.count()
    rule = proxy.on(ending, lagging(stage.sandbox), when=lambda _: ending or next(turns) % 3 == 0)
    run = final_report(stage, client, client.execute(plan.plan_id).plan_id)
    assert run.status == "all_steps_completed" and rule.used
    assert orders_placed(stage) == [order.amount for order in plan.simulation.orders] and energy_burned_sun(stage) == 0


def test_each_transaction_is_built_here_on_a_solidified_block_and_expires_by_the_chains_clock(stage, proxy, client):
    stage.sandbox.skip(3_000)
    stage.chain.wait_blocks(1)
    stage.sandbox.set_solid_lag(10_000)
    solid = stage.chain.head("walletsolidity")
    assert client.execute(intent(send_usdt(HOLDER, "1 USDT"))).status == "all_steps_completed"
    raw = transaction_of(proxy.seen("broadcasthex")[0]).raw
    assert (raw.ref_block_bytes, raw.ref_block_hash) == (solid.number.to_bytes(8)[6:], solid.id[8:16])
    for builder in ("createtransaction", "triggersmartcontract", "getsignweight", "estimateenergy"):
        assert proxy.seen(builder) == []
