"""From the quote to the chain: what is bought arrives as a real delegation on the sandbox."""

import pytest

from tests.support.providers import SERVERS
from tests.support.providers.orders import RECEIVER, need, prepared, size_at
from tests.support.sandbox import SteppedChain
from tronplan.config.sandbox_accounts import PROVIDER_NAMES, account_address
from tronplan.market.market import Market, price_rows
from tronplan.market.registry import build_provider
from tronplan.model.settings import ProviderSettings

pytestmark = pytest.mark.anyio
WALLET = account_address(2)


@pytest.fixture
def chain(tmp_path):
    with SteppedChain(tmp_path / "sandbox.db") as chain:
        yield chain


def own_provider(chain, http, name="sandbox-cheap"):
    return build_provider(
        name, ProviderSettings(kind="sandbox", base_url=f"{chain.url}/providers/{name}"), http, "local"
    )


@pytest.mark.parametrize(
    "kind", [kind for kind in SERVERS if kind != "netts"]
)  # It would activate, and has no look-up.
async def test_an_order_whose_reply_was_lost_arrives_once_and_can_be_taken_back(start, chain, kind):
    server, provider = start(kind, chain.url)
    assert (await provider.place(await prepared(provider, order_id="never-activated"))).state == "refused"
    request = await prepared(provider, need(receiver=WALLET))
    server.fail_orders("drop", accepted=True)

    reply = await provider.settle(request, await provider.place(request))
    chain.mine()

    assert reply.state == "placed"
    assert [chain.receipt(txid).succeeded for txid in reply.delegation_txids] == [True] * server.names_transactions
    assert size_at(kind) <= chain.energy(WALLET) < size_at(kind) + 100
    server.take_back()
    chain.mine()
    assert chain.energy(WALLET) == 0


@pytest.mark.parametrize(("switch", "energy"), [({"delivered_share": 0.5}, 65_000), ({"delivery": "claimed"}, 0)])
async def test_a_provider_may_report_more_than_the_chain_shows(start, chain, switch, energy):
    _, provider = start("catfee", chain.url, **switch)
    reply = await provider.place(await prepared(provider, need(receiver=WALLET)))
    chain.mine()
    assert reply.filled_amount == 130_000
    assert energy <= chain.energy(WALLET) < energy + 100


async def test_the_sandboxs_prices_are_labelled_as_made_up_and_billed_by_the_started_hour(chain, http):
    wanted = need(duration_seconds=3_601)
    rows = price_rows(wanted, await Market([own_provider(chain, http, name) for name in PROVIDER_NAMES]).quote(wanted))
    assert len(rows) == len(PROVIDER_NAMES)
    assert all(row.made_up and row.can_buy and row.duration_seconds == 7_200 for row in rows)
    assert (rows[0].provider, rows[0].total_sun) == ("sandbox-cheap", 130_000 * 30 * 2)


async def test_the_sandboxs_provider_delivers_once_however_often_it_is_settled(chain, http):
    provider = own_provider(chain, http)
    request = await prepared(provider, need(receiver=WALLET))

    first, second = [await provider.settle(request, None) for _ in range(2)]
    assert first == second
    assert (first.state, first.filled_amount) == ("placed", None)

    chain.mine(2)
    delivered = await provider.check(request, first)
    assert (delivered.filled_amount, delivered.cost_sun) == (130_000, request.purchase.total_sun)
    assert chain.receipt(delivered.delegation_txids[0]).succeeded
    assert 130_000 <= chain.energy(WALLET) < 130_100


async def test_the_sandboxs_provider_says_why_it_refuses(chain, http):
    provider = own_provider(chain, http)
    reply = await provider.place(await prepared(provider))
    assert reply.state == "refused"
    assert f"{RECEIVER} has no account" in reply.message
