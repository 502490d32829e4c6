"""The java-tron endpoints that tronplan uses. None means that the node said "not found"; a failed read raises."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal, TypeVar

from tronplan.errors import NodeUnavailable
from tronplan.model.settings import Network
from tronplan.node import decode
from tronplan.node.transport import RETRY_DELAYS_SECONDS, EndpointMissing, Transport
from tronplan.tron.address import Address
from tronplan.tron.chain import BLOCK_MS, Block, Log, Receipt
from tronplan.tron.text import clean
from tronplan.tron.transaction import Resource, Transaction

MAX_BATCH = 100
CATCH_UP_DELAYS_SECONDS = (0.05, 0.1, 0.2, 0.3, 0.5, 1, 1, 2, 3)

T = TypeVar("T")
RpcCall = tuple[str, list[str]]


class JsonRpcOff(NodeUnavailable):
    """The node serves no JSON-RPC, which is the only way to read a contract's storage."""


@dataclass(frozen=True)
class Call:
    caller: Address
    contract: Address
    data: bytes
    value_sun: int = 0


@dataclass(frozen=True)
class DryRun:
    """The node's own run of one call on its latest state."""

    outcome: Literal["success", "revert", "failed", "unsupported"]
    message: str = ""
    energy: int = 0
    output: bytes = b""
    logs: tuple[Log, ...] = ()
    parties: frozenset[Address] = frozenset()  # Every address that it is seen to have reached.
    transfers: tuple[tuple[Address, Address, int], ...] = ()


@dataclass(frozen=True)
class Broadcast:
    """`refused` is about this one request to one node. It does not prove that the transaction cannot land."""

    outcome: Literal["accepted", "refused", "unknown"]
    code: str = ""
    message: str = ""


class Node:
    def __init__(self, network: Network, transport: Transport) -> None:
        self.url = network.full_node.rstrip("/")
        self.transport = transport
        self.block_ms = BLOCK_MS  # The quickest pace seen: test networks may be faster.
        self._solid_url = (network.solidity_node or self.url).rstrip("/")
        self._rpc_url = network.json_rpc or f"{self.url}/jsonrpc"
        for url in (self.url, self._solid_url, self._rpc_url):
            transport.hide_keys_in(url)

    async def _ask(
        self, endpoint: str, read: Callable[[Any], T], body: dict[str, Any] | None = None, *, solid: bool = False
    ) -> T:
        url = f"{self._solid_url}/walletsolidity/{endpoint}" if solid else f"{self.url}/wallet/{endpoint}"
        reply = await self.transport.post(url, body or {})
        try:
            if not isinstance(reply, dict) and endpoint != "gettransactioninfobyblocknum":
                raise TypeError
            return read(reply)
        except (KeyError, IndexError, TypeError, ValueError, AttributeError):
            excerpt = self.transport.excerpt(str(reply), 120)
            raise NodeUnavailable(f"The node's reply to {endpoint} is malformed: {excerpt}") from None

    async def head(self, *, solid: bool = False, at_least: int = 0) -> Block:
        """Behind a load balancer some nodes lag, so a head below `at_least` is asked for again."""
        for delay in CATCH_UP_DELAYS_SECONDS:
            head = await self._ask("getblock", decode.block, solid=solid)
            if head.number >= at_least:
                return head
            await asyncio.sleep(delay)
        raise _behind(at_least)

    async def server_time_ms(self) -> int | None:
        """The time at the node's server, by the Date of a reply. None if it gives none."""
        try:
            response = await self.transport.send(f"{self.url}/wallet/getblock", b"{}")
            date = parsedate_tz(response.headers.get("Date", ""))
            return mktime_tz(date) * 1000 if date else None
        except (NodeUnavailable, ValueError, OverflowError):
            return None

    def observe_pace(self, earlier: Block, later: Block) -> None:
        if later.number > earlier.number > 0:
            pace_ms = (later.time_ms - earlier.time_ms) // (later.number - earlier.number)
            self.block_ms = min(self.block_ms, max(100, pace_ms))

    async def block(self, number: int, *, solid: bool = False) -> Block | None:
        return await self._ask("getblock", _or_none(decode.block), {"id_or_num": str(number)}, solid=solid)

    async def genesis_id(self) -> bytes:
        return (await self._ask("getblock", decode.block, {"id_or_num": "0"})).id

    async def block_contents(self, number: int, *, solid: bool = False) -> tuple[Block, frozenset[bytes]] | None:
        """A block and the ids of its transactions. None is a block that this node lacks, not an empty one."""

        def read(reply: decode.Json) -> tuple[Block, frozenset[bytes]]:
            block = decode.block(reply)
            if block.number != number:
                raise ValueError
            return block, frozenset(bytes.fromhex(entry["txID"]) for entry in reply.get("transactions", ()))

        return await self._ask("getblock", _or_none(read), {"id_or_num": str(number), "detail": True}, solid=solid)

    async def parameters(self) -> dict[str, int]:
        def read(reply: decode.Json) -> dict[str, int]:
            parameters = decode.parameters(reply)
            if parameters["getEnergyFee"] <= 0:
                raise ValueError
            return parameters

        return await self._ask("getchainparameters", read)

    async def next_maintenance_ms(self) -> int:
        return await self._ask("getnextmaintenancetime", lambda reply: int(reply["num"]))

    async def account(self, address: Address) -> decode.Json:
        """The node's own record, `{}` for no account; `decode.account` reads it once the head's time is known."""

        def read(reply: decode.Json) -> decode.Json:
            if reply and Address.from_hex(reply["address"]) != address:
                raise ValueError
            decode.account(reply, 0)
            return reply

        return await self._ask("getaccount", read, {"address": address.hex()})

    async def resources(self, address: Address) -> decode.Json:
        def read(reply: decode.Json) -> decode.Json:
            _or_none(decode.pools)(reply)
            return reply

        return await self._ask("getaccountresource", read, {"address": address.hex()})

    async def contract(self, address: Address) -> decode.Json:
        def read(reply: decode.Json) -> decode.Json:
            decode.contract(reply)
            return reply

        return await self._ask("getcontractinfo", read, {"value": address.hex()})

    async def delegatable_sun(self, owner: Address, resource: Resource) -> int:
        body = {"owner_address": owner.hex(), "type": int(resource == "energy")}
        return await self._ask("getcandelegatedmaxsize", lambda reply: int(reply.get("max_size", 0)), body)

    async def receipt(self, txid: bytes, *, solid: bool = False) -> Receipt | None:
        def read(reply: decode.Json) -> Receipt:
            receipt = decode.receipt(reply)
            if receipt.txid != txid:
                raise ValueError
            return receipt

        return await self._ask("gettransactioninfobyid", _or_none(read), {"value": txid.hex()}, solid=solid)

    async def receipts_in(self, number: int, txids: Sequence[bytes], *, solid: bool = False) -> list[Receipt]:
        """Those of `txids` that are in the block. None found proves nothing: an unknown block reads as empty."""
        wanted = {txid.hex() for txid in txids}

        def read(reply: list[decode.Json]) -> list[Receipt]:
            return [decode.receipt(entry) for entry in reply if entry["id"] in wanted]

        return await self._ask("gettransactioninfobyblocknum", read, {"num": number}, solid=solid)

    async def transaction(self, txid: bytes) -> decode.Json:
        """Finds pending transactions too, so it is no proof of inclusion."""
        return await self._ask("gettransactionbyid", dict, {"value": txid.hex(), "visible": True})

    async def dry_run(self, call: Call) -> DryRun:
        body = {
            "owner_address": call.caller.hex(),
            "contract_address": call.contract.hex(),
            "data": call.data.hex(),
            "call_value": call.value_sun,
        }
        try:
            return await self._ask("triggerconstantcontract", _dry_run, body)
        except EndpointMissing:
            await self.head()  # Tells a node that is down from one that has the endpoint switched off.
            return DryRun("unsupported", "the endpoint is switched off")

    async def broadcast(self, transaction: Transaction) -> Broadcast:
        body = {"transaction": transaction.encode().hex()}
        try:
            reply = await self.transport.post(f"{self.url}/wallet/broadcasthex", body, retry=False)
        except NodeUnavailable as error:
            return Broadcast("unknown", error.error, error.message)
        if not isinstance(reply, dict) or reply.get("txid", transaction.txid.hex()) != transaction.txid.hex():
            return Broadcast("unknown", "OTHER_ERROR", "The node's reply is not about this transaction.")
        code, message = clean(str(reply.get("code", "OTHER_ERROR")), 40), decode.message(str(reply.get("message", "")))
        if reply.get("result") is True or (code == "DUP_TRANSACTION_ERROR" and "already exists" not in message):
            return Broadcast("accepted")
        may_be_pooled = code in ("OTHER_ERROR", "DUP_TRANSACTION_ERROR") or "P2P broadcast failed" in message
        return Broadcast("unknown" if may_be_pooled else "refused", code, self.transport.excerpt(message, 200))

    async def rpc(self, calls: Sequence[RpcCall], *, at_least: int = 0) -> list[str]:
        """Results in order. With `at_least`, each batch also proves that its node has reached that block."""
        size = MAX_BATCH - bool(at_least)
        batches = await asyncio.gather(
            *(self._batch(calls[start : start + size], at_least) for start in range(0, len(calls), size))
        )
        return [result for batch in batches for result in batch]

    async def _batch(self, calls: Sequence[RpcCall], at_least: int) -> list[str]:
        if not at_least:
            return await self._results(calls)
        for delay in CATCH_UP_DELAYS_SECONDS:
            height, *results = await self._results([("eth_blockNumber", []), *calls])
            if int(height, 16) >= at_least:
                return results
            await asyncio.sleep(delay)
        raise _behind(at_least)

    async def _results(self, calls: Sequence[RpcCall]) -> list[str]:
        body = [{"jsonrpc": "2.0", "id": n, "method": name, "params": params} for n, (name, params) in enumerate(calls)]
        for delay in (*RETRY_DELAYS_SECONDS, None):
            try:
                reply = await self.transport.post(self._rpc_url, body)
            except EndpointMissing as error:
                await self.head()  # Tells a node that is down from one that has JSON-RPC switched off.
                raise JsonRpcOff(error.message) from None
            items = [item for item in (reply if isinstance(reply, list) else [reply]) if isinstance(item, dict)]
            by_id = {item["id"]: item.get("result") for item in items if isinstance(item.get("id"), int)}
            results = [result for n in range(len(calls)) if _is_hex(result := by_id.get(n), calls[n][0])]
            if len(results) == len(calls):
                return [str(result) for result in results]
            if delay:
                await asyncio.sleep(delay)
        cause = next((item["error"] for item in items if "error" in item), "some results are missing")
        raise NodeUnavailable(f"A JSON-RPC read failed: {self.transport.excerpt(str(cause))}")


def _is_hex(result: object, method: str) -> bool:
    if not isinstance(result, str) or not result.startswith("0x") or result[2:].strip("0123456789abcdefABCDEF"):
        return False
    return len(result) % 2 == 0 if method == "eth_getCode" else len(result) > 2


def _or_none(read: Callable[[decode.Json], T]) -> Callable[[decode.Json], T | None]:
    return lambda reply: read(reply) if reply else None


def _behind(number: int) -> NodeUnavailable:
    return NodeUnavailable(f"The node has not reached block {number}, which we have already seen.")


def _dry_run(reply: decode.Json) -> DryRun:
    result = reply["result"]
    message = decode.message(result.get("message", ""))
    if not result.get("result"):
        return DryRun("unsupported" if "does not support constant" in message else "failed", message)
    # A revert still says `result: true`.
    reverted = bool(message) or reply.get("transaction", {}).get("ret", [{}])[0].get("ret") == "FAILED"
    logs = decode.logs(reply.get("logs", ()))
    inner = [
        (
            Address.from_hex(entry["caller_address"]),
            Address.from_hex(entry["transferTo_address"]),
            sum(info.get("callValue", 0) for info in entry.get("callValueInfo", ()) if "tokenId" not in info),
        )
        for entry in reply.get("internal_transactions", ())
        if entry.get("transferTo_address") and not entry.get("rejected") and decode.message(entry["note"]) == "call"
    ]
    return DryRun(
        "revert" if reverted else "success",
        message,
        energy=reply.get("energy_used", 0),
        output=bytes.fromhex("".join(reply.get("constant_result", ()))),
        logs=logs,
        parties=frozenset([log.address for log in logs] + [target for _, target, _ in inner]),
        transfers=tuple(transfer for transfer in inner if transfer[2]),
    )
