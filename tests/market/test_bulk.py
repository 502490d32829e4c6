"""Orders for many receivers, at every provider's server."""

from fractions import Fraction

import pytest

from tests.support.providers import SERVERS
from tests.support.providers.orders import RECEIVER, requests_for
from tests.support.sandbox import SteppedChain
from tronplan.config.sandbox_accounts import account_address
from tronplan.market import bulk
from tronplan.market.bulk import ask_all, batches, place_all, prepare_all, receivers_per_second
from tronplan.market.provider import ProviderError
from tronplan.market.registry import build_provider
from tronplan.model.market import OrderReply
from tronplan.model.settings import ProviderSettings

pytestmark = pytest.mark.anyio
BATCHING = ["tenergy", "tronzap"]


@pytest.fixture
def start(start):
    """With no waits between calls."""

    def unhurried(*arguments, **switches):
        server, provider = start(*arguments, **switches)
        provider.check_interval_seconds, provider.calls_per_second = 0, Fraction(1_000)
        return server, provider

    return unhurried


async def asked(provider, batch, replies=None, may_resend=True):
    rows = list(zip(batch, replies or [None] * len(batch), strict=True))
    return await ask_all(provider, rows, may_resend=may_resend)


def states(replies):
    return [reply.state for reply in replies]


@pytest.mark.parametrize("kind", SERVERS)
async def test_every_provider_serves_each_receiver_once(start, kind):
    server, provider = start(kind)
    requests, stored, replies = requests_for(205 if kind in BATCHING else 4), [], []

    for batch in batches(provider, requests):
        stored += (batch := await prepare_all(provider, batch))
        replies += await place_all(provider, batch)
    replies = await asked(provider, stored[::-1], replies[::-1])

    assert {(reply.state, reply.filled_amount, reply.cost_sun) for reply in replies} == {("placed", 65_000, 1_950_000)}
    assert sorted(order.receiver for order in server.orders) == sorted(str(r.purchase.receiver) for r in requests)
    assert len(server.order_calls) == {"tenergy": 3, "tronzap": 1}.get(kind, 4)
    calls = len(server.calls)
    assert await asked(provider, stored[::-1], replies) == replies
    assert len(server.calls) == calls


async def test_a_batch_has_one_resource_no_receiver_twice_and_a_size_that_the_provider_takes(http):
    def sizes(kind, requests):
        provider = build_provider(kind, ProviderSettings(), http, "mainnet")
        return [len(batch) for batch in batches(provider, requests)], receivers_per_second(provider)

    assert sizes("tronzap", requests_for(12, resource="bandwidth") + requests_for(1_001)) == ([10, 2, 1_000, 1], 2_500)
    assert sizes("tenergy", requests_for([RECEIVER, RECEIVER])) == ([1, 1], 1_500)
    assert sizes("tronsave", requests_for(2)) == ([1, 1], 1)
    assert sizes("merx", requests_for(2)) == ([1, 1], Fraction(4, 60))
    with pytest.raises(ProviderError, match="one batch"):
        await prepare_all(build_provider("tronsave", ProviderSettings(), http, "mainnet"), requests_for(2))


@pytest.mark.parametrize("accepted", [True, False])
@pytest.mark.parametrize("kind", BATCHING)
async def test_a_batch_whose_answer_was_lost_is_bought_once(start, kind, accepted):
    server, provider = start(kind, lookups_fail=True)
    batch = await prepare_all(provider, requests_for(3))
    server.fail_orders("drop", accepted=accepted)
    lost = await place_all(provider, batch)

    assert states(lost) == states(await asked(provider, batch, lost, may_resend=False)) == ["unknown"] * 3
    assert states(await asked(provider, batch[:2])) == ["unknown"] * 2  # A part would be another batch.
    assert (await provider.settle(batch[0], None)).state == "unknown"  # And a row alone another order.
    assert len(server.order_calls) == 1
    assert states(await asked(provider, batch[::-1])) == ["placed"] * 3
    assert len(server.orders) == 3


@pytest.mark.parametrize("kind", BATCHING)
async def test_a_batch_is_not_resent_once_it_is_old_or_any_row_was_refused(start, kind):
    server, provider = start(kind)
    old = await prepare_all(provider, requests_for(2, age_seconds=24 * 3_600))
    batch = await prepare_all(provider, requests_for(3))

    assert states(await asked(provider, old)) == ["unknown"] * 2
    assert states(await asked(provider, batch, [OrderReply(state="refused"), None, None]))[1:] == ["unknown"] * 2
    assert not server.order_calls


@pytest.mark.parametrize("kind", BATCHING)
async def test_only_rows_that_were_not_charged_are_refused(start, kind):
    server, provider = start(kind, balance_sun=4_000_000)
    requests = requests_for(4)
    requests[0] = requests_for(1, amount=1_000)[0]
    batch = await prepare_all(provider, requests)

    replies = await asked(provider, batch, await place_all(provider, batch))

    assert states(replies) == ["refused", "placed", "placed", "refused"]
    assert [order.receiver for order in server.orders] == [str(row.purchase.receiver) for row in batch[1:3]]


@pytest.mark.parametrize("kind", BATCHING)
async def test_a_price_above_the_cap_buys_nothing(start, kind):
    server, provider = start(kind)
    batch = await prepare_all(provider, requests_for(2))
    server.price_sun = 32

    assert states(await asked(provider, batch, await place_all(provider, batch))) == ["refused"] * 2
    assert not server.orders
    if kind == "tronzap":
        with pytest.raises(ProviderError, match=r"now 4\.16 TRX, above 4\.03 TRX"):
            await prepare_all(provider, requests_for(2))


@pytest.mark.parametrize("outage", ["500", "garbage", "echo", "drop"])
@pytest.mark.parametrize("kind", BATCHING)
async def test_a_placed_batch_that_cannot_be_read_stays_as_it_was(start, kind, outage):
    server, provider = start(kind)
    batch = await prepare_all(provider, requests_for(2))
    placed = await place_all(provider, batch)
    server.outage = outage

    assert [new is last for new, last in zip(await asked(provider, batch, placed), placed, strict=True)] == [True] * 2
    assert len(server.order_calls) == 1


async def test_single_orders_are_spaced_and_the_open_ones_asked_about_in_turn(start, monkeypatch):
    server, provider = start("catfee", delivery="never")
    provider.calls_per_second, now = Fraction(1), [0.0]

    async def sleep(seconds):
        now[0] += max(0, seconds)

    monkeypatch.setattr(bulk, "monotonic", lambda: now[0])
    monkeypatch.setattr(bulk, "sleep", sleep)
    stored, replies = [], []
    for batch in batches(provider, requests_for(4)):
        stored += (batch := await prepare_all(provider, batch))
        replies += await place_all(provider, batch)

    assert now[0] == pytest.approx(3.3)
    assert [call.path for call in server.calls].count("/v1/estimate") == 2
    del server.calls[:]
    for _ in range(4):
        await asked(provider, stored, replies)
    assert sorted(call.path for call in server.calls) == [f"/v1/order/{order.id}" for order in server.orders]


async def test_without_leave_to_resend_a_single_order_is_only_looked_for(start):
    server, provider = start("catfee")
    batch = await prepare_all(provider, requests_for(2))
    await place_all(provider, batch[:1])

    assert states(await asked(provider, batch, may_resend=False)) == ["placed", "unknown"]
    assert states(await asked(provider, batch)) == ["placed", "placed"]
    assert len(server.orders) == 2


async def test_batches_arrive_on_the_chain_and_a_receiver_with_no_account_is_refused_alone(start, http, tmp_path):
    wallets = [account_address(2), RECEIVER, account_address(1)]
    with SteppedChain(tmp_path / "sandbox.db") as chain:
        settings = ProviderSettings(kind="sandbox", base_url=f"{chain.url}/providers/sandbox-cheap")
        own = build_provider("sandbox-cheap", settings, http, "local")
        for count, provider in enumerate([own, *(start(kind, chain.url)[1] for kind in BATCHING)], 1):
            provider.check_interval_seconds = 0
            batch = await prepare_all(provider, requests_for(wallets))
            await asked(provider, batch)  # As after a crash before it was sent,
            chain.mine()
            replies = await asked(provider, batch)  # and after another before the answer was stored.

            assert [(reply.state, reply.filled_amount) for reply in replies] == [
                ("placed", 65_000),
                ("refused", None),
                ("placed", 65_000),
            ]
            assert [chain.energy(wallet) // 65_000 for wallet in wallets[::2]] == [count] * 2
