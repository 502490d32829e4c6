"""From a `[providers.NAME]` table to its adapter."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path

import httpx2

from tronplan.errors import ConfigError
from tronplan.market.adapter import Adapter
from tronplan.market.catfee import CatFee
from tronplan.market.merx import Merx
from tronplan.market.netts import Netts
from tronplan.market.plugin import load_plugin
from tronplan.market.provider import Provider
from tronplan.market.sandbox import SandboxProvider
from tronplan.market.tenergy import TEnergy
from tronplan.market.tronbid import TronBid
from tronplan.market.tronsave import TronSave
from tronplan.market.tronzap import TronZap
from tronplan.model.settings import ProviderSettings

ENTRY_POINT_GROUP = "tronplan.providers"

_BUILT_IN: Mapping[str, type[Adapter]] = {
    "catfee": CatFee,
    "tenergy": TEnergy,
    "tronsave": TronSave,
    "tronzap": TronZap,
    "merx": Merx,
    "tronbid": TronBid,
    "netts": Netts,
    "sandbox": SandboxProvider,
}
# The first release left these names free, so a plug-in that has one keeps it.
_YIELDING = ("tronbid", "netts", "justlend")


def build_provider(
    name: str, settings: ProviderSettings, http: httpx2.AsyncClient, network: str, cache: Path | None = None
) -> Provider:
    """A provider's own address is used only on a network that it serves, so a test never buys real energy."""
    kind = settings.kind or name
    if _is_built_in(kind):
        return _BUILT_IN[kind](name, settings, http, network, cache)
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if kind not in installed.names:
        known = ", ".join(sorted({*_BUILT_IN, "stake", "justlend", *installed.names}))
        raise ConfigError(f"[providers.{name}]: there is no provider of the kind {kind!r}; there are {known}")
    if settings.base_url is None and network not in ("mainnet", "nile"):
        raise ConfigError(f"[providers.{name}] needs a base_url on the network {network}")
    return load_plugin(installed[kind], name, settings, http, network)


def default_providers(network: str) -> tuple[str, ...]:
    return tuple(kind for kind, adapter in _BUILT_IN.items() if network in adapter.urls and _is_built_in(kind))


def yields_to_plugin(kind: str) -> bool:
    return kind in _YIELDING and kind in entry_points(group=ENTRY_POINT_GROUP).names


def _is_built_in(kind: str) -> bool:
    return kind in _BUILT_IN and not yields_to_plugin(kind)
