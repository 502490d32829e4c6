"""A node that limits us, or fails. Times are only ever checked from below, which no load can upset."""

import time

import pytest

import tronplan
from tests.support.proxy import Reply, answer, lose_reply, rewrite
from tests.support.stage import HOLDER, intent, send_trx, send_usdt
from tronplan.node import jsonrpc, transport

TRANSFER = intent(send_usdt(HOLDER, "1 USDT"))
OVER_KEYS_RATE = {"Error": "The key exceeds the frequency limit(15), and the query server is suspended for 1s"}
OVER_FREE_RATE = {"Error": "request rate exceeded the allowed_rps(30), and the query server is suspended for 1 s"}


@pytest.fixture
def no_patience(monkeypatch):
    for module in (jsonrpc, transport):
        monkeypatch.setattr(module, "RETRY_DELAYS_SECONDS", (0.001,))


def test_requests_keep_to_the_configured_rate_though_the_first_are_slow_to_arrive(stage, simulate, proxy):
    proxy.on("", lambda request: time.sleep(0.4) or request.forward(), times=5)
    file = stage.home / "config.toml"
    file.write_text(file.read_text().replace("full_node =", "requests_per_second = 5\nfull_node ="))
    began = time.monotonic()
    simulate(intent(send_trx(HOLDER, "1 TRX")))
    assert len(proxy.requests) > 5
    assert all(request.at - began >= n // 5 + 0.4 * (n >= 5) for n, request in enumerate(proxy.requests))


@pytest.mark.parametrize(
    "refusal",
    [answer(OVER_KEYS_RATE, 403), answer(OVER_FREE_RATE, 429), answer("slow down", 429, {"Retry-After": "1"})],
    ids=["403", "429", "Retry-After"],
)
def test_a_suspension_is_sat_out(simulate, proxy, refusal):
    proxy.on("/jsonrpc", refusal, times=1)
    assert simulate(TRANSFER).status == "ready_to_execute"
    refused, again = proxy.seen("/jsonrpc")[:2]
    assert again.body == refused.body
    assert again.at - refused.at >= 1


def test_a_suspension_too_long_to_sit_out_is_an_error_at_once(simulate, proxy):
    proxy.on("/jsonrpc", answer({"Error": "request rate exceeded, the query server is suspended for 600 s"}, 403))
    with pytest.raises(tronplan.Error, match="keeps limiting") as raised:
        simulate(TRANSFER)
    assert raised.value.error == "NODE_UNAVAILABLE"
    assert len(proxy.seen("/jsonrpc")) == 1


def test_a_read_that_fails_once_is_asked_again(simulate, proxy):
    rules = [proxy.on("/jsonrpc", lose_reply, times=1), proxy.on("getaccount", answer("<html>", 502), times=1)]
    assert simulate(TRANSFER).status == "ready_to_execute"
    assert [rule.used for rule in rules] == [1, 1]


def test_a_batch_may_be_answered_in_any_order(simulate, proxy):
    expected = simulate(TRANSFER).simulation
    proxy.on("/jsonrpc", rewrite(lambda items: items[::-1]))
    assert simulate(TRANSFER).simulation.steps == expected.steps


def of_items(change):
    return rewrite(lambda reply: change(reply if isinstance(reply, list) else [reply]))


def with_last(**fields):
    return of_items(lambda items: [*items[:-1], {"id": items[-1]["id"], **fields}])


FAILED_READS = {
    "an item's error": ("/jsonrpc", with_last(error={"code": -32000, "message": "busy"})),
    "a null result": ("/jsonrpc", with_last(result=None)),
    "a result with no digits": ("/jsonrpc", with_last(result="0x")),
    "an item left out": ("/jsonrpc", of_items(lambda items: items[:-1])),
    "half a byte of code": ("/jsonrpc", of_items(lambda items: [item | {"result": "0x0"} for item in items])),
    "one error for a batch": ("/jsonrpc", answer({"id": None, "error": {"message": "batch too large"}})),
    "a bad key": ("/jsonrpc", answer({"Error": "ApiKey not exists"}, 403)),
    "an error with status 200": ("getaccount", answer({"Error": "class java.lang.NullPointerException : null"})),
    "an empty body": ("getaccount", lambda _: Reply(b"")),
    "another's account": ("getaccount", rewrite(lambda reply: reply | {"address": HOLDER.hex()})),
    "a gateway's page": ("getcontractinfo", answer("<html>Bad Gateway</html>", 502)),
    "a page with status 200": ("getaccountresource", answer("<html>Sign in</html>")),
    "no parameters": ("getchainparameters", answer({})),
    "no head": ("getblock", answer({})),
}


@pytest.mark.parametrize("name", FAILED_READS)
def test_a_failed_read_is_an_error_and_never_a_zero(simulate, proxy, no_patience, name):
    proxy.on(*FAILED_READS[name])
    with pytest.raises(tronplan.Error) as raised:
        simulate(TRANSFER)
    assert (raised.value.error, raised.value.retryable) == ("NODE_UNAVAILABLE", True)
