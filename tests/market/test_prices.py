import asyncio
import time
from fractions import Fraction

import pytest

from tests.support.providers import SERVERS
from tests.support.providers.orders import need
from tronplan.market.market import Market, price_rows
from tronplan.market.provider import ProviderError, Quote
from tronplan.market.registry import build_provider

pytestmark = pytest.mark.anyio


class Scripted:
    def __init__(self, name, before_quote):
        self.name = name
        self._before_quote = before_quote

    async def quote(self, need):
        return await self._before_quote() or Quote(price_sun=Fraction(30), duration_seconds=3_600)

    async def balance_sun(self):
        return None


async def rows_of(providers, wanted, **options):
    return price_rows(wanted, await Market(providers, **options).quote(wanted))


async def test_with_no_key_every_public_price_is_listed_cheapest_first(start):
    prices = {"catfee": 20, "tenergy": 25.2, "tronsave": 60.5, "tronzap": 30, "merx": 28}
    providers = [start(kind, settings={"key": None}, price_sun=price)[1] for kind, price in prices.items()]

    rows = await rows_of(providers, need(receiver=None))

    assert [(row.provider, row.via, row.status, row.price_sun, row.total_sun) for row in rows] == [
        ("feee", "merx", "ok", 5, 650_000),
        ("tenergy", None, "ok", 25.2, 3_276_000),
        ("sohu", "merx", "ok", 28, 3_640_000),
        ("tronzap", None, "ok", 38, 4_940_000),
        ("tronsave", None, "ok", 60.5, 7_865_000),
        ("netts", "merx", "ok", 90, 11_700_000),
        ("catfee", None, "no_key", None, None),
    ]
    assert not any(row.can_buy or row.made_up for row in rows)
    assert rows[1].note == "no key: set TRONPLAN_TENERGY_KEY and TRONPLAN_TENERGY_SECRET"


async def test_only_the_seller_that_merx_would_pick_can_be_bought(start):
    rows = await rows_of([start("merx")[1]], need())
    assert [(row.provider, row.can_buy) for row in rows] == [("feee", False), ("sohu", True), ("netts", False)]
    assert all(20 <= row.age_seconds < 60 for row in rows)


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({}, None),
        ({"balance_sun": 3_899_999}, "the balance there is only 3.899999 TRX"),
        ({"stock": 100_000}, "it has only 100,000 in stock"),
        ({"settings": {"key": "wrong"}}, "the balance could not be read: it answered HTTP 401"),
    ],
)
@pytest.mark.parametrize("kind", ["tenergy", "tronsave"])
async def test_a_row_says_why_it_cannot_be_bought(start, kind, options, note):
    (row,) = await rows_of([start(kind, **options)[1]], need())
    assert (row.status, row.total_sun, row.can_buy) == ("ok", 3_900_000, note is None)
    assert row.note is None if note is None else row.note.startswith(note)


@pytest.mark.parametrize("kind", SERVERS)
@pytest.mark.parametrize("outage", ["500", "garbage", "drop"])
async def test_a_broken_provider_is_listed_as_such(start, kind, outage):
    (row,) = await rows_of([start(kind, outage=outage)[1]], need())
    assert (row.provider, row.status, row.total_sun) == (kind, "error", None)


async def test_a_term_or_resource_that_a_provider_lacks_is_not_offered(start):
    providers = {kind: start(kind)[1] for kind in SERVERS}
    rows = await rows_of(list(providers.values()), need(duration_seconds=7_200))
    assert [row.provider for row in rows if row.status != "not_offered"] == ["tronsave"]
    (row,) = await rows_of([providers["catfee"]], need(5_000, "bandwidth"))
    assert row.status == "not_offered"


async def test_packages_are_priced_as_they_would_be_bought(start):
    provider = start("tronbid", settings={"key": None})[1]
    rows = [(await rows_of([provider], need(amount)))[0] for amount in (130_000, 530_000, 2_100_000)]
    assert [(row.amount, row.total_sun) for row in rows] == [
        (units, units * 30) for units in (131_000, 589_000, 2_161_000)
    ]
    assert rows[2].note == "no key: set TRONPLAN_TRONBID_KEY; in 3 packages"


async def test_netts_is_asked_for_its_prices_once_a_minute_by_all_who_share_a_data_folder(start, http, tmp_path):
    server, elsewhere = start("netts")
    first, second = (build_provider("netts", server.settings(), http, "local", tmp_path) for _ in range(2))

    async def price_sun(provider, after_seconds=0):
        provider.prices.now_seconds = lambda: time.time() + after_seconds
        return (await provider.quote(need())).price_sun

    assert await asyncio.gather(price_sun(first), price_sun(first)) == [30, 30]
    server.price_sun = 40
    assert (await price_sun(second), len(server.calls)) == (30, 1)

    for _ in range(2):
        with pytest.raises(ProviderError, match="HTTP 429"):
            await price_sun(elsewhere)
    assert len(server.calls) == 2

    # The server's minute is not over, as if another machine had taken the turn.
    assert (await price_sun(second, 61), len(server.calls)) == (30, 3)
    with pytest.raises(ProviderError, match="HTTP 429"):
        await price_sun(second, 181)
    server.priced_at = 0
    assert (await price_sun(second, 242), await price_sun(first, 243), len(server.calls)) == (40, 40, 5)


async def test_providers_are_asked_at_once():
    together = asyncio.Barrier(3)

    async def meet():
        await together.wait()

    rows = await rows_of([Scripted(name, meet) for name in "abc"], need())
    assert [row.status for row in rows] == ["ok"] * 3


async def test_a_slow_or_misbehaving_adapter_holds_up_no_other(start):
    released = asyncio.Event()

    async def deaf_to_cancellation():
        try:
            await released.wait()
        except asyncio.CancelledError:
            await released.wait()

    def raising(error):
        async def fail():
            raise error

        return fail

    async def nonsense():
        return {"price": 1}

    providers = [
        start("tenergy", outage="hang")[1],
        Scripted("deaf", deaf_to_cancellation),
        Scripted("raises", raising(KeyError("a-secret"))),
        Scripted("exits", raising(SystemExit())),
        Scripted("cancels", raising(asyncio.CancelledError())),
        Scripted("nonsense", nonsense),
        Scripted("good", lambda: asyncio.sleep(0)),
    ]
    rows = await rows_of(providers, need(), deadline_seconds=0.3)
    released.set()

    assert [row.status for row in rows] == ["ok", "slow", "slow", "error", "error", "error", "error"]
    assert rows[0].provider == "good"
    assert "a-secret" not in repr(rows)
