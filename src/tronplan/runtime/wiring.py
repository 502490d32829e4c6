"""Builds the node client and the market that a configuration describes."""

from contextlib import AsyncExitStack

import httpx2
from pydantic import SecretStr

from tronplan.config.loading import Config, provider_variable
from tronplan.config.networks import EMBEDDED_URL, PRESETS
from tronplan.config.sandbox_accounts import PROVIDER_NAMES
from tronplan.config.tls import tls_context
from tronplan.errors import ConfigError
from tronplan.keys.keyring import Keyring
from tronplan.market import justlend
from tronplan.market.market import Market
from tronplan.market.provider import Provider
from tronplan.market.registry import build_provider, default_providers, yields_to_plugin
from tronplan.market.stake import StakeProvider
from tronplan.model.settings import ProviderSettings
from tronplan.node.api import Node

REQUEST_TIMEOUT = httpx2.Timeout(10, connect=5, pool=60)
SANDBOX_FILE = "sandbox.sqlite"


async def open_http(config: Config, stack: AsyncExitStack) -> httpx2.AsyncClient:
    mounts: dict[str, httpx2.AsyncBaseTransport] = {}
    if config.network.full_node == EMBEDDED_URL:
        from tronplan.sandbox.chain import Sandbox  # Only here, so that a real network never loads it.
        from tronplan.sandbox.http import SandboxTransport

        mounts[EMBEDDED_URL] = SandboxTransport(stack.enter_context(Sandbox(config.make_home() / SANDBOX_FILE)))
    return await stack.enter_async_context(
        httpx2.AsyncClient(mounts=mounts, timeout=REQUEST_TIMEOUT, verify=tls_context())
    )


def build_market(config: Config, http: httpx2.AsyncClient, node: Node, wallets: Keyring) -> Market:
    network = config.settings.network
    tables = {name: ProviderSettings() for name in default_providers(network)}
    if config.network.full_node == EMBEDDED_URL:
        tables = {n: ProviderSettings(kind="sandbox", base_url=f"{EMBEDDED_URL}/providers/{n}") for n in PROVIDER_NAMES}
    providers: list[Provider] = []
    for name, table in (tables | config.settings.providers).items():
        if not table.enabled or _is_for_another_network(name, table, network):
            continue
        if (table.kind or name) == "stake":
            if (wallet := wallets.by_name.get(table.wallet or "")) is None:
                raise ConfigError(f"[providers.{name}] needs `wallet`, the name of the wallet that holds the stake.")
            has_key = wallet.open_signer is not None
            providers.append(StakeProvider(name, node, wallet.address, has_key, wallet.key_id, wallet.permission_id))
            continue
        if _is_justlend(table.kind or name):
            providers.append(_justlend(name, table, node, providers))
            continue
        key, secret = (config.secret(provider_variable(name, suffix)) for suffix in ("KEY", "SECRET"))
        secrets = {"key": SecretStr(key) if key else None, "secret": SecretStr(secret) if secret else None}
        public_ip = config.secret(provider_variable(name, "PUBLIC_IP")) or table.public_ip
        table = table.model_copy(update={**secrets, "public_ip": public_ip})
        providers.append(build_provider(name, table, http, network, config.home / "cache"))
    return Market(providers)


def _is_justlend(kind: str) -> bool:
    return kind == justlend.KIND and not yields_to_plugin(kind)


def _justlend(name: str, table: ProviderSettings, node: Node, others: list[Provider]) -> Provider:
    if table.wallet or any(isinstance(other, justlend.JustLend) for other in others):
        raise ConfigError(f"[providers.{name}]: each wallet rents there for itself, so give one table and no `wallet`.")
    contracts = table.contract or justlend.CONTRACT, table.implementation or justlend.IMPLEMENTATION
    return justlend.JustLend(name, node, *contracts)


def _is_for_another_network(name: str, table: ProviderSettings, network: str) -> bool:
    """One file serves all the built-in networks, and a provider in it may not serve the one in use."""
    kind = table.kind or name
    if network not in PRESETS or kind == "stake":
        return False
    if _is_justlend(kind):
        return network not in justlend.NETWORKS
    if kind == "sandbox":
        return network != "sandbox"
    return table.base_url is None and kind in default_providers("mainnet") and kind not in default_providers(network)
