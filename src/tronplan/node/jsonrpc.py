"""JSON-RPC at one URL, in batches of a size that it takes.

Each vendor words the refusal of a batch in its own way, so the words are not read: the sizes are tried.
"""

import asyncio
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from tronplan.model.clock import DAY_MS
from tronplan.node.endpoint import Endpoint
from tronplan.node.failover import Behind
from tronplan.node.transport import RETRY_DELAYS_SECONDS, Declined

MAX_BATCH = 100  # java-tron's default.
SIZES = (1, 2, 5, 10, 20, 50, MAX_BATCH)  # A size of 1 is a call that is in no batch at all.

RpcCall = tuple[str, list[Any]]

HEIGHT: RpcCall = ("eth_blockNumber", [])
CHAIN_ID: RpcCall = ("eth_chainId", [])
_TRIAL: RpcCall = ("eth_getStorageAt", [f"0x{0:040x}", f"0x{0:064x}", "latest"])  # No simulation asks more.


def batch_size(endpoint: Endpoint) -> int:
    size = endpoint.recall("batch_size", DAY_MS)
    return size if size and size in SIZES else MAX_BATCH


async def read(endpoint: Endpoint, calls: Sequence[RpcCall], at_least: int, retry: bool) -> list[str]:
    """Results in order. With `at_least`, each batch also proves that its node has reached that block."""
    size, proof = batch_size(endpoint), [HEIGHT] if at_least else []
    if proof and size == 1:
        if await number(endpoint, HEIGHT, retry=retry) < at_least:
            raise Behind(at_least)
        proof = []

    async def batch(part: Sequence[RpcCall]) -> list[str]:
        try:
            results = await _results(endpoint, [*proof, *part], size, retry)
        except Declined:
            async with endpoint.sizing:
                if size > 1 and batch_size(endpoint) == size:
                    await find_size(endpoint, len(proof) + len(part), retry=retry)
            if batch_size(endpoint) >= size:
                raise
            return await read(endpoint, part, at_least, retry)
        if proof and int(results[0], 16) < at_least:
            raise Behind(at_least)
        return results[len(proof) :]

    step = size - len(proof)
    batches = await asyncio.gather(*(batch(calls[start : start + step]) for start in range(0, len(calls), step)))
    return [result for results in batches for result in results]


async def number(endpoint: Endpoint, call: RpcCall, *, retry: bool) -> int:
    return int((await _results(endpoint, [call], 1, retry))[0], 16)


async def find_size(endpoint: Endpoint, wanted: int, *, retry: bool = True) -> None:
    """From a single call upwards, so that a bad key or an outage is an error, and is not taken for a limit."""
    await number(endpoint, _TRIAL, retry=retry)
    for smaller, size in pairwise(SIZES):
        try:
            await _results(endpoint, [_TRIAL] * min(size, wanted), size, retry=True)
        except Declined:
            endpoint.note("batch_size", smaller)
            return
        if size >= wanted:
            break
    if wanted == MAX_BATCH:
        endpoint.note("batch_size", MAX_BATCH)


async def _results(endpoint: Endpoint, calls: Sequence[RpcCall], size: int, retry: bool) -> list[str]:
    body = [{"jsonrpc": "2.0", "id": n, "method": name, "params": params} for n, (name, params) in enumerate(calls)]
    for delay in (*(RETRY_DELAYS_SECONDS if retry else ()), None):
        reply = await endpoint.post("", body if size > 1 else body[0], retry=retry)
        items = [item for item in (reply if isinstance(reply, list) else [reply]) if isinstance(item, dict)]
        by_id = {item["id"]: item.get("result") for item in items if isinstance(item.get("id"), int)}
        results = [result for n in range(len(calls)) if _is_hex(result := by_id.get(n), calls[n][0])]
        if len(results) == len(calls):
            return [str(result) for result in results]
        if delay:
            await asyncio.sleep(delay)
    cause = next((item["error"] for item in items if "error" in item), "some results are missing")
    raise Declined(f"A JSON-RPC read at {endpoint.host} failed: {endpoint.transport.excerpt(str(cause))}")


def _is_hex(result: object, method: str) -> bool:
    if not isinstance(result, str) or not result.startswith("0x") or result[2:].strip("0123456789abcdefABCDEF"):
        return False
    return len(result) % 2 == 0 if method == "eth_getCode" else len(result) > 2
