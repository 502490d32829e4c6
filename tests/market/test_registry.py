import httpx2
import pytest

from tests.support.providers import KEY
from tests.support.providers.orders import need, request_for, requests_for
from tronplan.config.loading import load_config
from tronplan.errors import ConfigError
from tronplan.market import bulk
from tronplan.market.market import Market
from tronplan.market.registry import build_provider, default_providers
from tronplan.model.market import OrderReply
from tronplan.model.settings import ProviderSettings
from tronplan.runtime.wiring import build_market

pytestmark = pytest.mark.anyio

PLUGIN = """
from tronplan.market.provider import Quote

class Acme:
    check_interval_seconds = 2
    one_order_at_a_time = False

    def __init__(self, name, settings, http, network):
        self.key = settings.key.get_secret_value()

    async def balance_sun(self):
        return 5

    async def quote(self, need):
        if need.resource == "bandwidth":
            await self.place()
        return Quote(price_sun=30, duration_seconds=3_600, note=f"for\\n{self.key}")

    async def place(self, *_):
        raise RuntimeError(f"{self.key} was not accepted")

    async def prepare(self, request):
        return {"batch": request.order_id}

    settle = check = place
"""


def test_only_mainnet_and_nile_have_providers_by_default():
    assert default_providers("mainnet") == ("catfee", "tenergy", "tronsave", "tronzap", "merx", "tronbid", "netts")
    assert default_providers("nile") == ("catfee", "tenergy", "tronsave")
    assert default_providers("shasta") == default_providers("sandbox") == ()


@pytest.mark.parametrize(
    ("kind", "network", "url"),
    [
        ("catfee", "mainnet", "https://api.catfee.io/v1/account"),
        ("catfee", "nile", "https://nile.catfee.io/v1/account"),
        ("tenergy", "mainnet", "https://api.tenergy.me/v1/balance"),
        ("tenergy", "nile", "https://api-nile.tenergy.me/v1/balance"),
        ("tronsave", "mainnet", "https://api.tronsave.io/v2/user-info"),
        ("tronsave", "nile", "https://api-dev.tronsave.io/v2/user-info"),
        ("tronzap", "mainnet", "https://api.tronzap.com/v1/balance"),
        ("tronbid", "mainnet", "https://tronbid.com/api/v2/quick-rent/balance"),
        ("tronbid", "mainnet", "https://tronbid.com/api/public/quick-rent/skus?resource_type=energy"),
        ("netts", "mainnet", "https://netts.io/apiv2/userinfo"),
        ("merx", "mainnet", "https://merx.exchange/api/v1/balance"),
    ],
)
async def test_each_network_has_its_own_address(kind, network, url):
    seen = []
    # This transport opens no connection: it only notes where the request was meant to go.
    transport = httpx2.MockTransport(lambda request: seen.append(str(request.url)) or httpx2.Response(500))
    provider = build_provider(
        kind,
        ProviderSettings(key="k", secret="s", public_ip="192.0.2.7"),
        httpx2.AsyncClient(transport=transport),
        network,
    )
    await Market([provider]).quote(need())
    assert url in seen


@pytest.mark.parametrize(
    ("name", "fields", "network", "message"),
    [
        ("catfee", {}, "shasta", "does not serve the network shasta"),
        ("merx", {}, "nile", "does not serve the network nile"),
        ("mine", {"kind": "sandbox"}, "mainnet", "does not serve the network mainnet"),
        ("catfe", {}, "mainnet", "no provider of the kind 'catfe'; there are catfee, justlend, merx"),
        ("catfee", {"base_url": "127.0.0.1:9001"}, "local", "base_url must look like"),
        ("netts", {"base_url": "http://127.0.0.1:1", "public_ip": "mine"}, "local", "not an IPv4 or IPv6 address"),
        ("catfee", {"base_url": ""}, "mainnet", "base_url must look like"),
        ("catfee", {"base_url": "http://127.0.0.1:port"}, "local", "base_url must look like"),
        ("merx", {"base_url": "http://127.0.0.1:1", "key": f"“{KEY}”"}, "local", "TRONPLAN_MERX_KEY has a character"),
    ],
)
async def test_a_table_that_cannot_work_is_a_configuration_error(http, name, fields, network, message):
    with pytest.raises(ConfigError, match=message) as raised:
        build_provider(name, ProviderSettings(**fields), http, network)
    assert KEY not in raised.value.message


async def test_a_key_pasted_with_its_newline_works(start):
    _, provider = start("tronsave", settings={"key": f" {KEY}\n"}, balance_sun=12)
    assert await provider.balance_sun() == 12


async def test_an_installed_adapter_is_found_and_held_to_the_protocol(http, tmp_path, monkeypatch):
    (tmp_path / "acme_energy.py").write_text(PLUGIN)
    (package := tmp_path / "acme_energy-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: acme-energy\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[tronplan.providers]\n" + "".join(f"{name} = acme_energy:Acme\n" for name in ("acme", "netts", "justlend"))
    )
    monkeypatch.syspath_prepend(tmp_path)
    settings = ProviderSettings(kind="acme", key=KEY)

    provider = build_provider("mine", settings, http, "mainnet")

    assert (provider.name, provider.check_interval_seconds, await provider.balance_sun()) == ("mine", 2, 5)
    message = "its adapter failed (RuntimeError: [hidden] was not accepted)"
    assert (await provider.quote(need())).note == "for [hidden]"
    assert (await Market([provider]).quote(need(resource="bandwidth")))[0].note == message
    assert await provider.place(request_for(provider)) == OrderReply(state="unknown", message=message)
    assert (await provider.check(request_for(provider), OrderReply(state="placed"))).state == "placed"
    batch = await bulk.prepare_all(provider, requests_for(2))
    assert [request.memo for request in batch] == [{"batch": request.order_id} for request in batch]
    lost = await bulk.place_all(provider, batch)
    assert lost == [OrderReply(state="unknown", message=message)] * 2
    assert (await bulk.ask_all(provider, [(batch[0], None)], may_resend=False))[0].message != message
    assert await bulk.ask_all(provider, [(batch[1], None)], may_resend=True) == lost[1:]
    with pytest.raises(ConfigError, match="needs a base_url"):
        build_provider("mine", settings, http, "shasta")
    with pytest.raises(ConfigError, match="could not be set up"):
        build_provider("acme", ProviderSettings(), http, "mainnet")

    # A name that was free in the first release stays the plug-in's, and is used only with its table.
    assert await build_provider("netts", ProviderSettings(key=KEY), http, "nile").balance_sun() == 5
    assert "netts" not in default_providers("mainnet")
    (tmp_path / "config.toml").write_text('network = "nile"\n[providers.justlend]\n')
    monkeypatch.setenv("TRONPLAN_HOME", str(tmp_path))
    monkeypatch.setenv("TRONPLAN_JUSTLEND_KEY", KEY)
    assert await build_market(load_config(), http, None, None).providers["justlend"].balance_sun() == 5
