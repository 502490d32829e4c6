"""Nodes that take smaller batches than java-tron's default, or none."""

import pytest

import tronplan
from tests.support.proxy import answer, rewrite
from tests.support.stage import intent, send_usdt, stranger
from tronplan.model.clock import DAY_MS, now_ms
from tronplan.node import jsonrpc, transport

PAYOUT = intent(*(send_usdt(stranger(n), "1 USDT") for n in range(25)))
TOO_LARGE = {"jsonrpc": "2.0", "id": None, "error": {"code": -32005, "message": "too many"}}

# The limit, the size that is found, and the refusal.
LIMITS = {
    "java-tron's": (20, 20, answer([TOO_LARGE])),
    "one error": (7, 5, answer(TOO_LARGE)),
    "413": (10, 10, answer("<html>Too Large</html>", 413)),
    "the rest left out": (20, 20, rewrite(lambda items: items[:20])),
    "403 for any batch": (0, 1, answer("Forbidden", 403)),
}


@pytest.fixture(autouse=True)
def _no_patience(monkeypatch):
    for module in (jsonrpc, transport):
        monkeypatch.setattr(module, "RETRY_DELAYS_SECONDS", (0.001,))


def above(limit):
    return lambda request: isinstance(request.json, list) and len(request.json) > limit


def largest(proxy):
    return max(len(request.json) if isinstance(request.json, list) else 1 for request in proxy.seen("/jsonrpc"))


@pytest.mark.parametrize("name", LIMITS)
def test_the_size_that_works_is_found_and_remembered_for_a_day(simulate, proxy, monkeypatch, name):
    limit, size, refusal = LIMITS[name]
    expected = simulate(PAYOUT).simulation.steps
    rule = proxy.on("/jsonrpc", refusal, when=above(limit))
    assert simulate(PAYOUT).simulation.steps == expected
    refusals = rule.used
    assert simulate(PAYOUT).simulation.steps == expected
    assert rule.used == refusals > 0 and largest(proxy) == size
    proxy.off()
    monkeypatch.setattr("tronplan.node.endpoint.now_ms", lambda: now_ms() + DAY_MS)
    assert simulate(PAYOUT) and largest(proxy) > 25


def test_a_bad_key_is_not_remembered_as_a_limit(simulate, proxy):
    proxy.on("/jsonrpc", answer({"Error": "ApiKey not exists"}, 403))
    with pytest.raises(tronplan.Error, match="ApiKey not exists"):
        simulate(PAYOUT)
    proxy.off()
    assert simulate(PAYOUT) and largest(proxy) > 25


@pytest.mark.parametrize("limit", [0, 2])
def test_a_run_of_two_steps_needs_no_large_batch(stage, proxy, limit):
    """Its second step must be read from a node that has the first one's block."""
    proxy.on("/jsonrpc", answer("Forbidden", 403), when=above(limit))
    with stage.client() as client:
        run = client.execute(intent(*PAYOUT["steps"][:2]))
    assert run.status == "all_steps_completed"
    assert any(b"eth_blockNumber" in request.body for request in proxy.seen("/jsonrpc"))
