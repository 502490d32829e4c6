"""What a client can put before a model without a call: the wallets, the tokens and the policy."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from tronplan.keys.wallet import Wallet
from tronplan.operations import reads
from tronplan.runtime.runtime import Runtime

Json = dict[str, Any]


@dataclass(frozen=True)
class Resource:
    name: str
    description: str
    is_public: bool
    read: Callable[[Runtime], Awaitable[Json]]


async def _wallets(runtime: Runtime) -> Json:
    wallets = await asyncio.gather(*(_wallet(runtime, *named) for named in runtime.wallets.by_name.items()))
    return {"read_only": runtime.read_only, "wallets": wallets}


async def _wallet(runtime: Runtime, name: str, wallet: Wallet) -> Json:
    held, tokens = await asyncio.gather(
        reads.resources(runtime, wallet.address),
        asyncio.gather(*(reads.token_balance(runtime, wallet.address, str(a)) for a in runtime.names.tokens.values())),
    )
    return {
        "name": name,
        "is_default": wallet is runtime.wallets.default,
        **held.model_dump(mode="json", exclude={"network", "note"}),
        "tokens": [token.model_dump(mode="json", exclude={"network", "note", "address"}) for token in tokens],
    }


async def _tokens(runtime: Runtime) -> Json:
    addresses, router = [str(address) for address in runtime.names.tokens.values()], runtime.names.router
    tokens = await asyncio.gather(*(reads.token_of(runtime, address) for address in addresses))
    return {
        "tokens": [
            {"address": address, **token.model_dump()} for address, token in zip(addresses, tokens, strict=True)
        ],
        "router": str(router) if router else None,
    }


async def _policy(runtime: Runtime) -> Json:
    settings, spent = runtime.policy.settings, await runtime.store.runs.spent_today(await runtime.chain_id())
    tokens = await asyncio.gather(*(reads.token_of(runtime, asset) for asset in spent))
    return {
        "policy": settings.model_dump(mode="json", exclude_none=True) if settings else None,
        "spent_last_24_hours": [token.text(amount) for token, amount in zip(tokens, spent.values(), strict=True)],
        "message": "Only the operator can change the policy. On mainnet with none, every plan needs approval.",
    }


RESOURCES = {
    f"tronplan://{resource.name}": resource
    for resource in (
        Resource("wallet", "The wallets, with their balances, energy and bandwidth.", False, _wallets),
        Resource("tokens", "The tokens that can be named by symbol, and the swap router.", True, _tokens),
        Resource("policy", "The operator's limits, and what counts against the daily ones.", False, _policy),
    )
}
