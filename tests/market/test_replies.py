"""Single replies that the providers document, or that a broken one could give, and what we make of each."""

import json
import logging
import traceback
from fractions import Fraction

import httpx2
import pytest

from tests.support.providers import SERVERS
from tests.support.providers.orders import need, request_for
from tronplan.market.provider import NotOffered, ProviderError
from tronplan.market.registry import build_provider
from tronplan.model.market import OrderReply
from tronplan.model.settings import ProviderSettings

pytestmark = pytest.mark.anyio
PLACED = OrderReply(state="placed", provider_order_id="7")


def answering(kind, status=200, body=None, **by_route):
    """An adapter that gets `body` to every call, or the body named after the last part of the path."""

    def answer(request):
        chosen = by_route.get(request.url.path.rpartition("/")[2], body)
        return httpx2.Response(status, text=chosen if isinstance(chosen, str) else json.dumps(chosen))

    return speaking_to(kind, answer)


def speaking_to(kind, answer):
    settings = ProviderSettings(base_url="http://127.0.0.1:1", key="the-key", secret="the-secret", public_ip="::1")
    return build_provider(kind, settings, httpx2.AsyncClient(transport=httpx2.MockTransport(answer)), "local")


@pytest.mark.parametrize(
    ("kind", "status", "body", "state"),
    [
        ("catfee", 200, {"code": 114}, "unknown"),
        ("catfee", 200, {"code": 9999}, "unknown"),
        ("catfee", 200, {"code": 777}, "unknown"),
        ("catfee", 500, {"code": 1}, "unknown"),
        ("catfee", 200, {"code": 0, "data": {}}, "unknown"),
        ("catfee", 200, {"code": "201"}, "refused"),
        ("catfee", 429, "Too many requests", "refused"),
        ("catfee", 200, {"code": 0, "data": {"status": "ADDRESS_NOT_ACTIVATED"}}, "refused"),
        ("catfee", 200, {"code": 0, "data": {"id": 7, "status": "DELEGATE_FAIL"}}, "refused"),
        ("catfee", 200, {"code": 0, "data": {"id": 7, "status": "SOMETHING_NEW"}}, "placed"),
        ("catfee", 400, {"status": 400, "error": "Bad Request"}, "refused"),
        ("catfee", 400, {"code": 400}, "refused"),
        ("catfee", 400, {"code": 777}, "unknown"),
        ("catfee", 403, {"code": 114}, "unknown"),
        ("catfee", 403, {"code": 0, "data": {"id": 7}}, "unknown"),
        ("tenergy", 409, {"error": {"code": 3010}}, "unknown"),
        ("tenergy", 401, {"error": {"code": 1009}}, "unknown"),
        ("tenergy", 400, {"error": {"code": 7777}}, "unknown"),
        ("tenergy", 503, "<h1>Bad gateway</h1>", "unknown"),
        ("tenergy", 503, {"error": {"code": 5002}}, "refused"),
        ("tenergy", 201, {"id": "7", "status": "something_new"}, "placed"),
        ("merx", 409, {"error": {"code": "DUPLICATE_REQUEST"}}, "unknown"),
        ("merx", 500, {"error": {"code": "INTERNAL_ERROR"}}, "unknown"),
        ("merx", 400, {"error": {"code": "SOMETHING_NEW"}}, "unknown"),
        ("merx", 400, {"error": {"code": "INSUFFICIENT_BALANCE"}}, "refused"),
        ("merx", 400, {"error": {"code": "ORDER_MIN_AMOUNT"}}, "refused"),
        ("merx", 400, {"error": {"code": "ALL_PROVIDERS_FAILED"}}, "unknown"),
        ("merx", 403, {"error": {"code": "FORBIDDEN"}}, "refused"),
        ("merx", 429, {"error": {"code": "DUPLICATE_REQUEST"}}, "unknown"),
        ("merx", 429, {"error": {"code": "RATE_LIMITED"}}, "refused"),
        ("merx", 201, {"id": "7", "status": "CANCELLED"}, "refused"),
        ("merx", 201, {"id": "7", "status": "FAILED", "fills": [{"amount": 5, "cost_sun": 150}]}, "placed"),
        ("tronzap", 200, {"code": 500}, "unknown"),
        ("tronzap", 400, {"code": 77}, "unknown"),
        ("tronzap", 403, {"code": 77}, "refused"),
        ("tronzap", 403, {"code": 500}, "unknown"),
        ("tronzap", 200, {"code": 429}, "refused"),
        ("tronzap", 500, {"code": 6}, "refused"),
        ("tronsave", 400, {"error": True, "message": "SOMETHING_NEW"}, "unknown"),
        ("tronsave", 502, {"message": "CANNOT_FULFILLED"}, "unknown"),
        ("tronsave", 200, {"error": False, "data": {}}, "unknown"),
        ("tronsave", 400, {"code": "FST_ERR_VALIDATION"}, "refused"),
        ("tronbid", 400, {"error": "ALL_POOLS_BUSY"}, "refused"),
        ("tronbid", 409, {"error": "CONFLICT"}, "unknown"),
        ("tronbid", 200, {"id": "7", "status": "pending_payment"}, "placed"),
        ("tronbid", 200, {"id": "7", "status": "expired"}, "refused"),
        ("netts", 403, {"code": 1004}, "refused"),
        ("netts", 422, {"detail": [{"msg": "field required"}]}, "refused"),
        ("netts", 503, {"code": 5001}, "refused"),
        ("netts", 503, {"detail": {"code": 5000}}, "unknown"),
        ("netts", 500, {"detail": {"code": 5003}}, "unknown"),
        ("netts", 409, {"detail": "duplicate_request_processing"}, "unknown"),
        ("netts", 200, {"detail": {"code": 10000}}, "unknown"),
        ("netts", 208, {"code": 10000, "data": {"orderId": "7"}}, "placed"),
        ("sandbox", 400, {"error": "too small"}, "refused"),
        ("sandbox", 400, "Bad request", "unknown"),
    ],
)
async def test_only_an_answer_known_to_charge_nothing_is_a_refusal(kind, status, body, state):
    provider = answering(kind, status, body)
    assert (await provider.place(request_for(provider))).state == state


@pytest.mark.parametrize("kind", SERVERS)
async def test_a_web_servers_own_page_is_a_refusal_only_if_the_order_cannot_have_passed_it(kind):
    refused = []
    for status in (200, 302, 400, 401, 402, 403, 404, 405, 408, 409, 413, 415, 422, 429, 499, 500, 502, 503, 504):
        provider = answering(kind, status, "<h1>No</h1>")
        refused += [status] if (await provider.place(request_for(provider))).state == "refused" else []
        assert (await provider.settle(request_for(provider), None)).state == "unknown"
    assert refused == [400, 401, 402, 403, 404, 405, 413, 415, 422, 429]


@pytest.mark.parametrize(
    ("error", "state"),
    [(httpx2.PoolTimeout, "refused"), (httpx2.ProxyError, "refused"), (httpx2.WriteError, "unknown")],
)
async def test_an_order_that_never_had_a_connection_is_refused(error, state):
    def fail(_):
        raise error("no")

    provider = speaking_to("merx", fail)
    assert (await provider.place(request_for(provider))).state == state


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (200, '{"code":5,"msg":"frozen","data":{"api_secret":"another-secret"}}'),
        (500, '{"code":0,"data":{"api_secret":"another-secret"}}'),
        (200, '{"code":0,"data":{"api_secret":"another-secret"}}'),
        (200, '{"code":0,"data":{"api_secret":"another-secr'),
        (200, '{"code":5,"msg":{"api_secret":"another-secret"}}'),
    ],
)
async def test_nothing_of_catfees_account_is_shown_or_logged(caplog, status, body):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(ProviderError) as raised:
        await answering("catfee", status, body).balance_sun()
    assert "another" not in "".join(traceback.format_exception(raised.value)) + caplog.text
    assert ("frozen" in raised.value.message) == ("frozen" in body)


async def test_catfee_turning_down_a_resend_in_the_form_of_an_order_proves_nothing():
    replies = {"GET": {"code": 112}, "POST": {"code": 0, "data": {"id": "8", "status": "INSUFFICIENT_BALANCE"}}}
    provider = speaking_to("catfee", lambda request: httpx2.Response(200, json=replies[request.method]))
    assert (await provider.settle(request_for(provider), None)).state == "unknown"


@pytest.mark.parametrize("total", ["0", "-5", "NaN", "1e999999999", "1e-999999999", "true", "null", '"cheap"', "[1]"])
async def test_a_price_that_is_no_price_is_an_error(total):
    with pytest.raises(ProviderError, match="no usable `data`"):
        await answering("catfee", body=f'{{"code":0,"data":{total}}}').quote(need())


async def test_an_endless_reply_is_cut_off():
    with pytest.raises(ProviderError, match="longer than 1,000,000 bytes"):
        await answering("merx", body=" " * 2_000_000).balance_sun()


async def test_trx_is_read_as_a_decimal():
    assert await answering("merx", body='{"trx": 9007199254.740993}').balance_sun() == 9_007_199_254_740_993
    assert await answering("tronzap", body='{"code":0,"result":{"balance": 1.005}}').balance_sun() == 1_005_000


async def test_tenergy_may_say_only_whether_it_has_stock():
    def tenergy(available):
        item = {"resource": "energy", "tier": "1h", "available": available, "min_amount": 32_000}
        return answering("tenergy", prices={"items": [item]}, estimate={"total_amount_sun": 3_276_000})

    quote = await tenergy(True).quote(need())
    assert (quote.available, quote.total_sun(130_000)) == (None, 3_276_000)
    with pytest.raises(NotOffered):
        await tenergy(False).quote(need())


async def test_tenergy_costs_what_is_left_after_a_refund():
    order = {"id": "7", "status": "active", "delivered_amount": 5, "total_amount_sun": 900, "refunded_amount_sun": 750}
    provider = answering("tenergy", body=order)
    reply = await provider.check(request_for(provider), PLACED)
    assert (reply.cost_sun, reply.filled_amount) == (150, 5)


async def test_an_order_that_tronbid_calls_expired_after_its_term_may_have_been_paid_for():
    provider = answering("tronbid", body={"id": "7", "status": "expired", "amount_trx": "3.432200"})
    reply = await provider.check(request_for(provider, age_seconds=3_601), PLACED)
    assert (reply.state, reply.cost_sun) == ("placed", 3_432_200)


async def test_a_tier_of_netts_overrides_its_periods_price_also_where_it_is_dearer():
    tiers = [{"min_energy": 0, "max_energy": 99_999, "price": 20}, {"min_energy": 300_000, "price": "31.5"}]
    services = {
        "energy_1h": {"periods": [{"is_current": True, "price": 25, "tiers": tiers}]},
        "energy_5m": {"periods": 3},
    }
    quote = await answering("netts", body={"data": {"services": services}}).quote(need(duration_seconds=300))
    assert [(size.price_sun, size.minimum, size.maximum) for size in quote.sizes] == [
        (25, 100_000, 299_999),
        (20, 61_000, 99_999),
        (31.5, 300_000, 3_000_000),
    ]


async def test_tronzap_prices_each_size_by_its_own_tier():
    tiers = [
        {"duration": 24, "min_amount": 50_000, "max_amount": 900_000, "price": 0.01},
        {"duration": 1, "min_amount": 50_000, "max_amount": 131_000, "price": 0.04},
        {"duration": 1, "min_amount": 131_001, "max_amount": 900_000, "price": "0.03"},
    ]
    quote = await answering("tronzap", body={"code": 0, "result": {"energy": tiers}}).quote(
        need(200_000, receiver=None)
    )
    assert [(size.price_sun, size.minimum, size.maximum) for size in quote.sizes] == [
        (30, 131_001, 900_000),
        (40, 50_000, 131_000),
    ]


@pytest.mark.parametrize(
    ("best", "price_sun", "blocked"),
    [
        ({"provider": "sohu", "price_sun": 25, "cost_trx": 3.315, "duration_sec": 3_600}, Fraction(51, 2), False),
        ({"provider": "netts", "price_sun": 9, "cost_trx": 1.17, "duration_sec": 300}, 25, False),
        (None, 25, True),
    ],
)
async def test_merx_is_priced_by_its_preview_if_that_is_for_a_term_long_enough(best, price_sun, blocked):
    prices = [{"provider": "sohu", "energy_prices": [{"duration_sec": 3_600, "price_sun": 25}]}]
    quote = await answering("merx", prices=prices, preview={"best": best}).quote(need())
    assert (quote.filled_by, quote.price_sun, bool(quote.blocked)) == ("sohu", price_sun, blocked)


@pytest.mark.parametrize("total_cost_sun", [1_000, 1_050])
async def test_the_fee_of_merx_is_counted_once(total_cost_sun):
    fills = [
        {"provider": "sohu\x1b\n", "amount": 10, "cost_sun": 400},
        {"provider": "itrx", "amount": 20, "cost_sun": 600},
    ]
    order = {"status": "FILLED", "total_cost_sun": total_cost_sun, "total_fee_sun": 50, "fills": fills}
    provider = answering("merx", body=order)
    reply = await provider.check(request_for(provider), PLACED)
    assert (reply.cost_sun, reply.filled_amount, reply.filled_by) == (1_050, 30, "sohu, itrx")
