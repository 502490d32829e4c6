"""Every adapter against its provider's server: an order is placed, refused or unknown, and never bought twice."""

import logging

import pytest

from tests.support.providers import KEY, SECRET, SERVERS
from tests.support.providers.orders import RECEIVER, need, prepared, request_for, size_at
from tronplan.market.provider import NoKey, ProviderError
from tronplan.market.registry import build_provider

pytestmark = pytest.mark.anyio
every_kind = pytest.mark.parametrize("kind", SERVERS)
RESENDING = ["catfee", "tenergy", "merx", "tronbid"]
WITH_STATES = [kind for kind in SERVERS if kind != "netts"]  # Netts answers once, when it has delegated.


@every_kind
@pytest.mark.parametrize("price_sun", [30, 60.5])
async def test_an_order_costs_what_was_quoted_and_reports_its_delivery(start, kind, price_sun):
    server, provider = start(kind, price_sun=price_sun, balance_sun=50_000_001)
    request = await prepared(provider, need(129_001))

    reply = await provider.check(request, await provider.place(request))

    (order,) = server.orders
    assert (order.amount, order.receiver, order.seconds) == (size_at(kind), str(RECEIVER), 3_600)
    assert request.purchase.total_sun == reply.cost_sun == order.total_sun == order.amount * price_sun
    assert (reply.state, reply.provider_order_id, reply.filled_amount) == ("placed", order.id, order.amount)
    assert reply.delegation_txids == (() if kind == "tronbid" else (order.txid,))
    assert await provider.balance_sun() == 50_000_001 - order.total_sun


@pytest.mark.parametrize(
    ("kind", "minimum"),
    [
        ("catfee", 65_000),
        ("tenergy", 32_000),
        ("tronsave", 65_000),
        ("tronzap", 50_000),
        ("merx", 65_000),
        ("tronbid", 65_000),
        ("netts", 61_000),
    ],
)
async def test_a_small_need_is_raised_to_the_minimum(start, kind, minimum):
    server, provider = start(kind)
    await provider.place(await prepared(provider, need(9_000)))
    assert [order.amount for order in server.orders] == [minimum]


@pytest.mark.parametrize("kind", ["tenergy", "tronsave", "tronzap", "merx"])
async def test_bandwidth_is_rented_at_its_own_price(start, kind):
    server, provider = start(kind, bandwidth_price_sun=410)
    request = await prepared(provider, need(34_500, "bandwidth"))
    await provider.place(request)
    assert [(order.resource, order.amount, order.total_sun) for order in server.orders] == [
        ("bandwidth", 35_000, request.purchase.total_sun)
    ]
    assert request.purchase.total_sun == 35_000 * 410


@every_kind
@pytest.mark.parametrize("ending", ["", "/", "{prefix}", "{prefix}/"])
async def test_a_base_url_may_end_in_the_prefix_or_a_slash(start, http, kind, ending):
    server, _ = start(kind, balance_sun=7_000_000)
    settings = server.settings(base_url=server.url + ending.format(prefix=server.prefix))
    assert await build_provider(kind, settings, http, "local").balance_sun() == 7_000_000


@every_kind
@pytest.mark.parametrize("switch", [{"refuse": True}, {"balance_sun": 1}])
async def test_a_listed_error_is_a_refusal(start, kind, switch):
    server, provider = start(kind, **switch)
    reply = await provider.place(request_for(provider))
    assert (reply.state, server.orders) == ("refused", [])
    assert ("stock" if "refuse" in switch else "funds") in reply.message or "CANNOT_FULFILLED" in reply.message


@every_kind
async def test_a_wrong_key_is_a_refusal_and_a_missing_one_sends_nothing(start, kind):
    server, provider = start(kind, settings={"key": "wrong"})
    assert (await provider.place(request_for(provider))).state == "refused"
    with pytest.raises(ProviderError, match="HTTP 401"):
        await provider.balance_sun()

    server, provider = start(kind, settings={"key": None})
    assert (await provider.place(request_for(provider))).state == "refused"
    with pytest.raises(NoKey, match=f"TRONPLAN_{kind.upper()}_KEY"):
        await provider.balance_sun()
    assert server.calls == []


@every_kind
async def test_an_order_that_could_not_connect_is_refused_but_settling_it_proves_nothing(http, kind):
    with SERVERS[kind]() as server:
        provider = build_provider(kind, server.settings(), http, "local")
    assert (await provider.place(request_for(provider))).state == "refused"
    assert (await provider.settle(request_for(provider), None)).state == "unknown"


@pytest.mark.parametrize("kind", ["tenergy", "tronsave", "merx"])
async def test_a_price_that_rose_past_the_cap_buys_nothing(start, kind):
    server, provider = start(kind, price_sun=30.5)
    request = await prepared(provider)
    server.price_sun = 30.501
    assert ((await provider.place(request)).state, server.orders) == ("refused", [])


@pytest.mark.parametrize("kind", ["catfee", "tronzap", "tronbid", "netts"])
async def test_with_no_cap_on_the_order_the_price_is_read_again_before_it(start, kind):
    _, provider = start(kind, price_sun=31)
    with pytest.raises(ProviderError, match=r"now 4\.0(3|61) TRX, above 4 TRX"):
        await provider.prepare(request_for(provider))


@every_kind
@pytest.mark.parametrize("how", ["drop", "hang", "500", "garbage", "redirect"])
async def test_an_accepted_order_whose_reply_is_lost_is_found_and_not_bought_again(start, kind, how):
    server, provider = start(kind)
    request = await prepared(provider)
    server.fail_orders(how, accepted=True)
    if how == "hang":
        provider.timeout_seconds = 1

    lost = await provider.place(request)
    assert server.accepted.wait(10)
    assert (lost.state, len(server.order_calls)) == ("unknown", 1)

    provider.timeout_seconds = 10
    settled = await provider.settle(request, lost)
    (order,) = server.orders
    if kind == "netts":  # Only the chain can show it.
        assert (settled.state, len(server.order_calls)) == ("unknown", 1)
        return
    assert (settled.state, settled.provider_order_id, settled.cost_sun) == ("placed", order.id, order.total_sun)


@every_kind
async def test_an_order_that_never_arrived_is_resent_only_where_that_is_safe(start, kind):
    server, provider = start(kind)
    request = await prepared(provider)

    replies = [await provider.settle(request, None) for _ in range(2)]

    assert {reply.state for reply in replies} == {"placed" if kind in RESENDING else "unknown"}
    assert len(server.orders) == (kind in RESENDING)
    assert bool(server.order_calls) == (kind in RESENDING)


@pytest.mark.parametrize("kind", RESENDING)
async def test_a_resend_settles_an_order_that_cannot_be_looked_up(start, kind):
    server, provider = start(kind, lookups_fail=True)
    request = await prepared(provider)
    await provider.place(request)
    reply = await provider.settle(request, None)
    assert (reply.state, len(server.order_calls), len(server.orders)) == ("placed", 2, 1)


@pytest.mark.parametrize("kind", RESENDING)
async def test_a_refused_resend_leaves_the_order_unknown(start, kind):
    server, provider = start(kind, refuse=True)
    assert (await provider.settle(request_for(provider), None)).state == "unknown"
    assert len(server.order_calls) == 1


@pytest.mark.parametrize("kind", RESENDING)
@pytest.mark.parametrize("lookups_fail", [False, True])
async def test_once_the_provider_may_have_forgotten_the_id_it_is_only_looked_up(start, kind, lookups_fail):
    server, provider = start(kind, lookups_fail=lookups_fail)
    request = request_for(provider, age_seconds=25 * 3_600)
    await provider.place(request)
    server.orders[0].created = request.attempted_at_ms / 1000 + 1

    reply = await provider.settle(request, None)

    assert (reply.state, len(server.order_calls)) == ("unknown" if lookups_fail or kind == "tronbid" else "placed", 1)


async def test_merx_does_not_take_an_older_twin_in_its_list_for_our_order(start):
    server, provider = start("merx")
    request = request_for(provider, age_seconds=25 * 3_600)
    server.accept("another", "energy", 130_000, str(RECEIVER)).created = request.attempted_at_ms / 1000 - 600
    assert (await provider.settle(request, None)).state == "unknown"


async def test_tronsave_tells_our_order_from_an_earlier_twin_and_from_later_orders(start):
    server, provider = start("tronsave")
    server.accept(None, "energy", 130_000, str(RECEIVER))
    request = await prepared(provider)
    assert (await provider.settle(request, None)).state == "unknown"

    ours = await provider.place(request)
    for _ in range(12):
        server.accept(None, "energy", 70_000, str(RECEIVER))

    assert (await provider.settle(request, None)).provider_order_id == ours.provider_order_id
    assert (await provider.settle(request.model_copy(update={"memo": {}}), None)).state == "unknown"


async def test_tronsave_bills_and_caps_a_long_term_by_the_day(start):
    server, provider = start("tronsave", price_sun=50)
    request = await prepared(provider, need(duration_seconds=3 * 86_400))
    assert request.purchase.total_sun == 130_000 * 150
    server.price_sun = 51
    assert (await provider.place(request)).state == "refused"
    server.price_sun = 50
    assert (await provider.place(request)).state == "placed"


@pytest.mark.parametrize("kind", WITH_STATES)
async def test_an_undelivered_order_stays_placed_and_a_failed_check_changes_nothing(start, kind):
    server, provider = start(kind, delivery="never")
    request = await prepared(provider)
    pending = await provider.check(request, await provider.place(request))
    assert (pending.state, pending.filled_amount, pending.delegation_txids) == ("placed", None, ())

    server.deliver(server.orders[0])
    server.lookups_fail = True
    assert await provider.check(request, pending) == pending
    server.lookups_fail = False
    assert (await provider.check(request, pending)).filled_amount == size_at(kind)


@pytest.mark.parametrize("kind", ["catfee", "tenergy", "tronzap", "merx", "tronbid"])
async def test_an_order_that_failed_after_it_was_taken_is_refused(start, kind):
    _, provider = start(kind, delivery="fail")
    request = await prepared(provider)
    placed = await provider.place(request)
    assert placed.state == "placed"
    assert (await provider.check(request, placed)).state == "refused"
    assert (await provider.settle(request, None)).state == "refused"


async def test_tronbid_is_asked_for_stock_before_an_order(start):
    _, provider = start("tronbid", stock=100_000)
    with pytest.raises(ProviderError, match="out of stock"):
        await provider.prepare(request_for(provider))


@pytest.mark.parametrize(
    ("kind", "asked_seconds", "amount", "seconds", "price_sun"),
    [
        ("tronbid", 900, 131_000, 900, 29),
        ("tronbid", 901, 131_000, 3_600, 30),
        ("netts", 300, 650_000, 300, 20),
        ("netts", 301, 650_000, 3_600, 30),
    ],
)
async def test_a_short_term_is_bought_only_for_a_need_that_it_outlasts(
    start, kind, asked_seconds, amount, seconds, price_sun
):
    server, provider = start(kind, **({"short_price_sun": 20} if kind == "netts" else {}))
    request = await prepared(provider, need(amount, duration_seconds=asked_seconds))
    await provider.place(request)
    assert [(order.amount, order.seconds, order.total_sun) for order in server.orders] == [
        (amount, seconds, amount * price_sun)
    ]
    assert (request.purchase.duration_seconds, request.purchase.total_sun) == (seconds, amount * price_sun)


async def test_netts_needs_the_callers_address_and_keys_an_order_by_our_id(start):
    server, provider = start("netts", settings={"public_ip": None})
    with pytest.raises(NoKey, match="TRONPLAN_NETTS_PUBLIC_IP"):
        await provider.quote(need())
    assert ((await provider.place(request_for(provider))).state, server.calls) == ("refused", [])

    server, provider = start("netts")
    await provider.place(await prepared(provider, need(duration_seconds=300)))
    assert [(order.client_id, order.seconds) for order in server.orders] == [
        ("d129262c7772059f5d77659a30bdff984a9736bc6c2bda56965af740bb423e41", 3_600)
    ]


@pytest.mark.parametrize("kind", ["tenergy", "merx"])
async def test_a_short_delivery_is_reported(start, kind):
    _, provider = start(kind, delivered_share=0.5)
    request = await prepared(provider)
    assert (await provider.check(request, await provider.place(request))).filled_amount == 65_000


@pytest.mark.parametrize(("kind", "switch"), [("merx", {"wrapped": False}), ("tronzap", {"money_as_text": True})])
async def test_a_providers_other_spelling_reads_the_same(start, kind, switch):
    replies = []
    for switches in ({}, switch):
        _, provider = start(kind, price_sun=37.7, **switches)
        request = await prepared(provider)
        replies.append((request.purchase, await provider.check(request, await provider.place(request))))
    assert replies[0] == replies[1]
    assert replies[0][1].cost_sun == 4_901_000


async def test_merx_names_the_seller_that_filled(start):
    server, provider = start("merx")
    request = await prepared(provider)
    server.seller = "catfee"
    assert request.purchase.filled_by == "sohu"
    assert (await provider.check(request, await provider.place(request))).filled_by == "catfee"


@every_kind
async def test_an_echoed_key_reaches_no_message_and_no_log(start, caplog, kind):
    caplog.set_level(logging.DEBUG)
    _, provider = start(kind, outage="echo")
    with pytest.raises(ProviderError) as raised:
        await provider.balance_sun()
    reply = await provider.place(request_for(provider))

    for text in (raised.value.message, reply.message):
        assert "bad key [hidden]" in text
        assert text.isprintable()
        assert len(text) < 300
    shown = caplog.text + repr(raised.value) + repr(reply) + repr(vars(provider))
    assert KEY not in shown
    assert SECRET not in shown
