"""Builds the node client that a network describes: which key goes to which URL, and at what rate."""

from collections import Counter
from collections.abc import Sequence

import httpx2

from tronplan.config.loading import Config
from tronplan.config.networks import CHAIN_IDS, TRONGRID_RATE_WITH_KEY, TRONGRID_RATE_WITHOUT_KEY
from tronplan.errors import ConfigError
from tronplan.model.settings import NodeUrl
from tronplan.node.api import Node
from tronplan.node.endpoint import Endpoint, joined
from tronplan.node.transport import Transport

TRONGRID_VARIABLE, TRONGRID_HEADER = "TRONGRID_API_KEY", "tron-pro-api-key"


def build_node(config: Config, http: httpx2.AsyncClient) -> Node:
    network, transports = config.network, dict[tuple[str, int], Transport]()

    def endpoints(entries: Sequence[NodeUrl]) -> list[Endpoint]:
        """A node's three services share a rate, though they have three ports. Two nodes in one list never do."""
        built, seen = [], Counter[str]()
        for entry in entries:
            host, headers = httpx2.URL(entry.url).host, _headers(config, entry)
            seen[host] += 1
            if (host, seen[host]) not in transports:
                rate = entry.requests_per_second or network.requests_per_second
                if rate is None and is_trongrid(entry.url):
                    rate = TRONGRID_RATE_WITH_KEY if TRONGRID_HEADER in headers else TRONGRID_RATE_WITHOUT_KEY
                transports[host, seen[host]] = Transport(http, rate)
            built.append(Endpoint(entry.url, headers, transports[host, seen[host]], config.home / "cache"))
        return built

    full = network.urls("full_node")
    beside = [entry.model_copy(update={"url": joined(entry.url, "jsonrpc")}) for entry in full]
    return Node(
        endpoints(full),
        endpoints(network.urls("solidity_node") or full),
        endpoints(network.urls("json_rpc") or beside),
        CHAIN_IDS.get(config.settings.network),
    )


def is_trongrid(url: str) -> bool:
    return httpx2.URL(url).host.endswith(".trongrid.io")


def _headers(config: Config, entry: NodeUrl) -> dict[str, str]:
    """An error does not name the variable, since a key may have been pasted in its place."""
    headers = {}
    if is_trongrid(entry.url) and (key := _value(config, TRONGRID_VARIABLE, TRONGRID_VARIABLE)):
        headers[TRONGRID_HEADER] = key
    for header, variable in (config.network.headers_env if entry.headers_env is None else entry.headers_env).items():
        what = f"The variable that headers_env of [networks.{config.settings.network}] names for {header}"
        if not (value := _value(config, variable, what)):
            raise ConfigError(f"{what} is not set.", remedy="Put the key in that variable, and its name in the file.")
        headers[header.lower()] = value
    return headers


def _value(config: Config, variable: str, what: str) -> str:
    value = (config.secret(variable) or "").strip()
    if not (value.isascii() and value.isprintable()):
        raise ConfigError(f"{what} has characters that cannot go in a header.")
    return value
