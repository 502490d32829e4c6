"""What a client can put before a model without a call: the wallets, the tokens and the policy."""

import asyncio
from typing import Any

from tronplan.keys.wallet import Wallet
from tronplan.model.request import Request
from tronplan.operations import reads
from tronplan.operations.operation import Caller, operation
from tronplan.operations.service import Service
from tronplan.runtime.runtime import Runtime

Json = dict[str, Any]


@operation("The wallets, with their balances, energy and bandwidth.", "operator")
async def wallet(service: Service, request: Request, caller: Caller) -> Json:
    runtime = service.runtime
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


@operation("The tokens that can be named by symbol, and the swap router.", "anyone")
async def tokens(service: Service, request: Request, caller: Caller) -> Json:
    runtime = service.runtime
    addresses, router = [str(address) for address in runtime.names.tokens.values()], runtime.names.router
    tokens = await asyncio.gather(*(reads.token_of(runtime, address) for address in addresses))
    return {
        "tokens": [
            {"address": address, **token.model_dump()} for address, token in zip(addresses, tokens, strict=True)
        ],
        "router": str(router) if router else None,
    }


@operation("The operator's limits, and what counts against the daily ones.", "operator")
async def policy(service: Service, request: Request, caller: Caller) -> Json:
    runtime = service.runtime
    settings, spent = runtime.policy.settings, await runtime.store.runs.spent_today(await runtime.chain_id())
    tokens = await asyncio.gather(*(reads.token_of(runtime, asset) for asset in spent))
    return {
        "policy": settings.model_dump(mode="json", exclude_none=True) if settings else None,
        "spent_last_24_hours": [token.text(amount) for token, amount in zip(tokens, spent.values(), strict=True)],
        "message": "Only the operator can change the policy. On mainnet with none, every plan needs approval.",
    }


RESOURCES = {f"tronplan://{each.name}": each for each in (wallet, tokens, policy)}
