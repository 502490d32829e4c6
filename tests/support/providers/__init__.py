"""A local server for each provider, which holds a client to that provider's published rules.

with CatFeeServer(node_url) as server:      # With no node, orders are delivered only on paper.
    provider = build_provider("catfee", server.settings(), http, "local")
    server.fail_orders("drop", accepted=True)
    ...
    assert len(server.orders) == 1
"""

from tests.support.providers.base import KEY, SECRET, ProviderServer
from tests.support.providers.catfee import CatFeeServer
from tests.support.providers.merx import MerxServer
from tests.support.providers.netts import NettsServer
from tests.support.providers.tenergy import TEnergyServer
from tests.support.providers.tronbid import TronBidServer
from tests.support.providers.tronsave import TronSaveServer
from tests.support.providers.tronzap import TronZapServer

SERVERS = {
    server.kind: server
    for server in (CatFeeServer, TEnergyServer, TronSaveServer, TronZapServer, MerxServer, TronBidServer, NettsServer)
}

__all__ = [
    "KEY",
    "SECRET",
    "SERVERS",
    "CatFeeServer",
    "MerxServer",
    "NettsServer",
    "ProviderServer",
    "TEnergyServer",
    "TronBidServer",
    "TronSaveServer",
    "TronZapServer",
]
