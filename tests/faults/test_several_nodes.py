"""A network with two URLs, `proxy` and then `second`, of which either may fail."""

import asyncio
import threading

import httpx2
import pytest

import tronplan
from tests.faults.scenes import amounts_paid, await_proofs, broadcast_ids, expire, final_report, payments, report_when
from tests.support.faults import broadcast_reply, dissenting, lagging, swallow
from tests.support.proxy import Proxy, Reply, answer, lose_request
from tests.support.stage import HOLDER, intent, send_usdt
from tronplan.node import failover, transport
from tronplan.runtime.nodes import build_node

TRANSFER = intent(send_usdt(HOLDER, "1 USDT"))


@pytest.fixture(autouse=True)
def second(stage, monkeypatch):
    monkeypatch.setattr(transport, "RETRY_DELAYS_SECONDS", (0.001,))
    monkeypatch.setattr(failover, "GRACE_SECONDS", 60)  # So that no load makes a node look slow,
    monkeypatch.setattr(failover, "BEHIND_BLOCKS", 100)  # or behind.
    with Proxy(stage.sandbox) as second:
        stage.set_network(full_node=[stage.proxy.url, second.url])
        yield second


def simulate(stage):
    with stage.client(run_engine=False) as client:
        return client.simulate(TRANSFER)


def reads_of_state(proxy):
    return proxy.seen("getaccount") + [each for each in proxy.seen("jsonrpc") if b"eth_getStorageAt" in each.body]


def on_another_chain(stage):
    own_id = stage.chain.post("/wallet/getblock", id_or_num="0")["blockID"][-8:]
    return lambda request: Reply(request.forward().body.replace(own_id.encode(), b"12345678"))


def test_the_first_is_used_while_it_is_sound_though_it_throttles(stage, proxy, second):
    throttled = proxy.on("getaccount", answer({"Error": "request rate exceeded, suspended for 0 s"}, 403), times=2)
    assert simulate(stage).status == "ready_to_execute"
    assert throttled.used == 2 and not reads_of_state(second)


def test_a_run_goes_on_when_the_first_goes_down_and_it_is_used_again_when_it_is_back(stage, proxy, second, client):
    plan_id = client.execute(intent(*payments(3)), wait=False).plan_id
    stage.chain.wait_until(lambda: proxy.seen("broadcasthex"), "the first payment")
    proxy.on("", lose_request)
    assert final_report(stage, client, plan_id).status == "all_steps_completed" and amounts_paid(stage) == [1, 2, 3]
    proxy.off()
    proxy.requests.clear()
    stage.chain.wait_until(lambda: client.simulate(TRANSFER) and proxy.seen("getaccount"), "the first to be used")


def test_one_that_is_behind_is_passed_over(stage, proxy, second, monkeypatch):
    monkeypatch.setattr(failover, "BEHIND_BLOCKS", 3)
    stage.sandbox.set_solid_lag(10_000)
    stage.chain.wait_blocks(5)
    proxy.on("", lagging(stage.sandbox))
    assert simulate(stage).status == "ready_to_execute"
    assert reads_of_state(second) and not reads_of_state(proxy)


def test_one_that_hangs_holds_nothing_up(stage, second, monkeypatch):
    monkeypatch.setattr(failover, "GRACE_SECONDS", 0.01)
    monkeypatch.setattr("tronplan.runtime.wiring.REQUEST_TIMEOUT", None)
    released = threading.Event()
    second.on("broadcasthex", lambda request: released.wait() and request.forward())
    second.on("jsonrpc", lambda request: released.wait() and request.forward())
    with stage.client() as client:
        assert client.execute(TRANSFER).status == "all_steps_completed"
    released.set()


def test_with_all_down_requests_share_one_survey(stage, proxy, second):
    async def heads():
        async with httpx2.AsyncClient(trust_env=False) as http:
            node = build_node(stage.config(), http)
            return await asyncio.gather(*(node.head() for _ in range(50)), return_exceptions=True)

    for each in (proxy, second):
        each.on("", lose_request)
    assert {error.error for error in asyncio.run(heads())} == {"NODE_UNAVAILABLE"}
    assert len(proxy.requests) == len(second.requests) == 2  # The probe, and its retry.


def test_one_on_another_chain_never_stands_in(stage, proxy, second):
    second.on("", on_another_chain(stage))
    assert simulate(stage).status == "ready_to_execute"
    proxy.on("", lose_request)
    with pytest.raises(tronplan.Error, match=r"No reply from .* is on another chain") as raised:
        simulate(stage)
    assert raised.value.error == "NODE_UNAVAILABLE" and not reads_of_state(second)


@pytest.mark.parametrize("hook", [swallow, lambda request: broadcast_reply(request, "SERVER_BUSY")])
def test_a_payment_that_the_first_does_not_pass_on_lands_through_the_second(stage, proxy, second, client, hook):
    proxy.on("broadcasthex", hook)
    run = client.execute(intent(*payments(2)))
    assert (run.status, run.execution.warnings, amounts_paid(stage)) == ("all_steps_completed", [], [1, 2])
    assert len(broadcast_ids(stage)) == 2 and not second.seen("getaccount")


def test_a_reason_for_refusing_is_kept_and_is_no_outage(stage, proxy, second, client):
    proxy.on("broadcasthex", lambda request: broadcast_reply(request, "SIGERROR", "no such key"))
    second.on("broadcasthex", lose_request)
    plan_id = client.execute(intent(*payments(1)), wait=False).plan_id
    report_when(stage, client, plan_id, lambda run: "no such key" in " ".join(run.execution.warnings))
    assert client.simulate(TRANSFER).status == "ready_to_execute" and not second.seen("getaccount")
    proxy.off()
    assert final_report(stage, client, plan_id).status == "all_steps_completed"


def test_the_last_block_of_a_proof_of_death_must_be_the_other_nodes_too(stage, proxy, second, client):
    """The payment lands in the first block past its expiration. The first node has an empty one there."""

    def admit_and_miss_slots(request):
        stage.sandbox.miss_slots(10_000)
        reply = request.forward()
        expire(stage)
        return reply

    def on_a_fork(request):
        block, landed = dissenting(request).json, stage.sandbox.transactions()
        if landed and block and block["block_header"]["raw_data"].get("number") == landed[0].receipt.block_number:
            block["blockID"] = block["blockID"][:16] + "ab" * 24
        return Reply.of(block)

    second.on("broadcasthex", swallow)
    proxy.on("broadcasthex", admit_and_miss_slots, times=1)
    proxy.on("solidity/getblock", on_a_fork)
    proxy.on("", dissenting)
    plan_id = client.execute(intent(*payments(1)), wait=False).plan_id
    (entry,) = stage.chain.wait_until(stage.sandbox.transactions, "the payment")
    assert entry.receipt.block_time_ms > entry.transaction.raw.expiration
    await_proofs(stage, proxy, entry)
    assert len(broadcast_ids(stage)) == 1
    proxy.off()
    assert final_report(stage, client, plan_id).status == "all_steps_completed" and amounts_paid(stage) == [1]


def test_a_lost_payment_is_proved_dead_though_the_first_is_down_for_good(stage, proxy, second, client):
    proxy.on("broadcasthex", lose_request)
    second.on("broadcasthex", swallow)
    plan_id = client.execute(intent(*payments(1)), wait=False).plan_id
    stage.chain.wait_until(lambda: second.seen("broadcasthex"), "the payment")
    proxy.on("", lose_request)
    expire(stage)
    stage.chain.wait_blocks(1)
    second.off()
    run = final_report(stage, client, plan_id)
    assert (run.status, amounts_paid(stage)) == ("all_steps_completed", [1])
    assert "provably expired" in run.execution.warnings[0]
