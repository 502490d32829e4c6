"""The java-tron endpoints that tronplan uses. None means that the node said "not found"; a failed read raises."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import Any, Literal, TypeVar

from tronplan.errors import NodeUnavailable
from tronplan.ledger.accounts import Delegation
from tronplan.node import decode, jsonrpc
from tronplan.node.endpoint import Endpoint
from tronplan.node.failover import Behind, Failover, Survey
from tronplan.node.jsonrpc import CHAIN_ID, HEIGHT, RpcCall
from tronplan.node.transport import EndpointMissing, Transport
from tronplan.tron.address import Address
from tronplan.tron.chain import BLOCK_MS, Block, Log, Receipt
from tronplan.tron.text import clean
from tronplan.tron.transaction import Resource, Transaction

CATCH_UP_DELAYS_SECONDS = (0.05, 0.1, 0.2, 0.3, 0.5, 1, 1, 2, 3)

# These refusals are about the node's own state, and say nothing of the transaction.
BUSY_CODES = ("SERVER_BUSY", "NO_CONNECTION", "NOT_ENOUGH_EFFECTIVE_CONNECTION", "BLOCK_UNSOLIDIFIED")

T = TypeVar("T")
_Probe = Callable[[Endpoint], Awaitable[int]]
_RightChain = Callable[[], Awaitable[int | None]]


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
    def __init__(
        self, full: Sequence[Endpoint], solid: Sequence[Endpoint], rpc: Sequence[Endpoint], chain_id: int | None = None
    ) -> None:
        """`chain_id` is the one that the network is known to have. It matters only in choosing among several."""
        self.block_ms = BLOCK_MS  # The quickest pace seen: test networks may be faster.
        self.url, self._known_chain_id = full[0].url, chain_id
        self._disputes: dict[int, dict[Endpoint, bytes]] = {}  # By height: the block that each node last had there.

        def service(endpoints: Sequence[Endpoint], right: _RightChain, of_chain: _Probe, of_height: _Probe) -> Failover:
            return Failover(endpoints, Survey(of_chain, of_height, right, lambda: self.block_ms / 1000))

        number, as_full = partial(jsonrpc.number, retry=True), self._full_nodes_chain_id
        self.full = service(full, self._first_chain_id, _chain_id, _height)
        self.solid = service(solid, as_full, partial(_chain_id, solid=True), partial(_height, solid=True))
        self.json_rpc = service(rpc, as_full, partial(number, call=CHAIN_ID), partial(number, call=HEIGHT))

    @property
    def transport(self) -> Transport:
        """That of the full node in use, whose rate paces the work."""
        return self.full.preferred.transport

    async def _first_chain_id(self) -> int | None:
        """The first node's word is kept on disk, so that a stray second one cannot stand in while it is down."""
        first, *others = self.full.endpoints
        noted = first.recall("chain_id", math.inf)
        if first.chain_id is not None and first.chain_id != noted:
            first.note("chain_id", first.chain_id)
        ids = (self._known_chain_id, first.chain_id, noted, *(each.chain_id for each in others if first.fault))
        return next((each for each in ids if each is not None), None)

    async def _full_nodes_chain_id(self) -> int | None:
        first, *others = self.full.endpoints
        if not others:
            first.chain_id = first.chain_id or await _chain_id(first)
        elif all(each.chain_id is None for each in self.full.endpoints) or await self._first_chain_id() is None:
            await self.full.sound()
        return await self._first_chain_id()

    async def ask(
        self, method: str, read: Callable[[Any], T], body: dict[str, Any] | None = None, *, solid: bool = False
    ) -> T:
        """If `read` cannot make sense of a reply, that is the node's failure."""
        service = self.solid if solid else self.full
        return await service.ask(lambda endpoint, retry: _ask_at(endpoint, method, read, body, solid, retry))

    async def head(self, *, solid: bool = False, at_least: int = 0) -> Block:
        def read(reply: decode.Json) -> Block:
            if (head := decode.block(reply)).number < at_least:
                raise Behind(at_least)
            return head

        return await _once_caught_up(lambda: self.ask("getblock", read, solid=solid))

    async def server_time_ms(self) -> int | None:
        """The time at the node's server, by the Date of a reply. None if it gives none."""
        try:
            response = await self.full.preferred.send("wallet/getblock", b"{}")
            date = parsedate_tz(response.headers.get("Date", ""))
            return mktime_tz(date) * 1000 if date else None
        except (NodeUnavailable, ValueError, OverflowError):
            return None

    def observe_pace(self, earlier: Block, later: Block) -> None:
        if later.number > earlier.number > 0:
            pace_ms = (later.time_ms - earlier.time_ms) // (later.number - earlier.number)
            self.block_ms = min(self.block_ms, max(100, pace_ms))

    async def block(self, number: int, *, solid: bool = False) -> Block | None:
        return await self.ask("getblock", _or_none(decode.block), {"id_or_num": str(number)}, solid=solid)

    async def genesis_id(self) -> bytes:
        return (await self.ask("getblock", decode.block, {"id_or_num": "0"})).id

    async def block_contents(self, number: int, *, solid: bool = False) -> tuple[Block, frozenset[bytes]] | None:
        """A block and the ids of its transactions. None is a block that this node lacks, not an empty one."""

        def read(reply: decode.Json) -> tuple[Block, frozenset[bytes]]:
            block = decode.block(reply)
            if block.number != number:
                raise ValueError
            return block, frozenset(bytes.fromhex(entry["txID"]) for entry in reply.get("transactions", ()))

        return await self.ask("getblock", _or_none(read), {"id_or_num": str(number), "detail": True}, solid=solid)

    async def is_undisputed(self, block: Block) -> bool:
        """Whether every solidity node that has a block at its height has this one, bar those on another chain.

        In a dispute a node's word stands while it is silent, or its first outage would settle the matter against it.
        """
        if len(self.solid.endpoints) == 1:
            return True
        sound, read, body = await self.solid.sound(), _or_none(decode.block), {"id_or_num": str(block.number)}

        async def twin_at(endpoint: Endpoint) -> Block | None:
            with suppress(NodeUnavailable):
                return await _ask_at(endpoint, "getblock", read, body, True, endpoint in sound)
            return None

        asked = [each for each in self.solid.endpoints if each.chain_id in (None, sound[0].chain_id)]
        twins = await asyncio.gather(*map(twin_at, asked))
        ids = self._disputes.pop(block.number, {}) | {e: twin.id for e, twin in zip(asked, twins, strict=True) if twin}
        if {ids[each] for each in asked if each in ids} == {block.id}:
            return True
        self._disputes[block.number] = ids
        return False

    async def parameters(self) -> dict[str, int]:
        def read(reply: decode.Json) -> dict[str, int]:
            parameters = decode.parameters(reply)
            if parameters["getEnergyFee"] <= 0:
                raise ValueError
            return parameters

        return await self.ask("getchainparameters", read)

    async def next_maintenance_ms(self) -> int:
        return await self.ask("getnextmaintenancetime", lambda reply: int(reply["num"]))

    async def account(self, address: Address) -> decode.Json:
        """The node's own record, `{}` for no account; `decode.account` reads it once the head's time is known."""

        def read(reply: decode.Json) -> decode.Json:
            if reply and Address.from_hex(reply["address"]) != address:
                raise ValueError
            decode.account(reply, 0)
            return reply

        return await self.ask("getaccount", read, {"address": address.hex()})

    async def resources(self, address: Address) -> decode.Json:
        def read(reply: decode.Json) -> decode.Json:
            _or_none(decode.pools)(reply)
            return reply

        return await self.ask("getaccountresource", read, {"address": address.hex()})

    async def contract(self, address: Address) -> decode.Json:
        def read(reply: decode.Json) -> decode.Json:
            decode.contract(reply)
            return reply

        return await self.ask("getcontractinfo", read, {"value": address.hex()})

    async def delegatable_sun(self, owner: Address, resource: Resource) -> int:
        body = {"owner_address": owner.hex(), "type": int(resource == "energy")}
        return await self.ask("getcandelegatedmaxsize", lambda reply: int(reply.get("max_size", 0)), body)

    async def delegations(self, owner: Address, receiver: Address) -> dict[Resource, Delegation]:
        body = {"fromAddress": owner.hex(), "toAddress": receiver.hex()}
        return await self.ask("getdelegatedresourcev2", decode.delegations, body)

    async def reward_sun(self, address: Address) -> int:
        return await self.ask("getReward", lambda reply: int(reply["reward"]), {"address": address.hex()})

    async def receipt(self, txid: bytes, *, solid: bool = False) -> Receipt | None:
        def read(reply: decode.Json) -> Receipt:
            receipt = decode.receipt(reply)
            if receipt.txid != txid:
                raise ValueError
            return receipt

        return await self.ask("gettransactioninfobyid", _or_none(read), {"value": txid.hex()}, solid=solid)

    async def receipts_in(self, number: int, txids: Sequence[bytes], *, solid: bool = False) -> list[Receipt]:
        """Those of `txids` that are in the block. None found proves nothing: an unknown block reads as empty."""
        wanted = {txid.hex() for txid in txids}

        def read(reply: list[decode.Json]) -> list[Receipt]:
            return [decode.receipt(entry) for entry in reply if entry["id"] in wanted]

        return await self.ask("gettransactioninfobyblocknum", read, {"num": number}, solid=solid)

    async def transaction(self, txid: bytes) -> decode.Json:
        """Finds pending transactions too, so it is no proof of inclusion."""
        return await self.ask("gettransactionbyid", dict, {"value": txid.hex(), "visible": True})

    async def dry_run(self, call: Call) -> DryRun:
        body = {
            "owner_address": call.caller.hex(),
            "contract_address": call.contract.hex(),
            "data": call.data.hex(),
            "call_value": call.value_sun,
        }
        try:
            return await self.ask("triggerconstantcontract", _dry_run, body)
        except EndpointMissing:
            await self.head()  # Tells a node that is down from one that has the endpoint switched off.
            return DryRun("unsupported", "the endpoint is switched off")

    async def broadcast(self, transaction: Transaction) -> Broadcast:
        """To every sound node. A reason for refusing is given only once, so it comes before any doubt."""
        try:
            replies = await self.full.ask_all(partial(_broadcast, transaction), lambda r: r.outcome == "accepted")
        except NodeUnavailable as error:
            return Broadcast("unknown", error.error, error.message)
        return min(replies, key=lambda r: (r.outcome != "accepted", r.code in BUSY_CODES, r.outcome != "refused"))

    async def rpc(self, calls: Sequence[RpcCall], *, at_least: int = 0) -> list[str]:
        """Results in order. With `at_least`, they are from a node that has reached that block."""

        def work(endpoint: Endpoint, retry: bool) -> Awaitable[list[str]]:
            return jsonrpc.read(endpoint, calls, at_least, retry)

        try:
            return await _once_caught_up(lambda: self.json_rpc.ask(work)) if calls else []
        except EndpointMissing as error:
            await self.head()  # Tells a node that is down from one that has JSON-RPC switched off.
            raise JsonRpcOff(error.message) from None


async def _ask_at(
    endpoint: Endpoint, method: str, read: Callable[[Any], T], body: dict[str, Any] | None, solid: bool, retry: bool
) -> T:
    reply = await endpoint.post(f"{'walletsolidity' if solid else 'wallet'}/{method}", body or {}, retry=retry)
    try:
        if not isinstance(reply, dict) and method != "gettransactioninfobyblocknum":
            raise TypeError
        return read(reply)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        excerpt = endpoint.transport.excerpt(str(reply), 120)
        raise NodeUnavailable(f"The node's reply to {method} is malformed: {excerpt}") from None


async def _chain_id(endpoint: Endpoint, solid: bool = False) -> int:
    return int.from_bytes((await _ask_at(endpoint, "getblock", decode.block, {"id_or_num": "0"}, solid, True)).id[-4:])


async def _height(endpoint: Endpoint, solid: bool = False) -> int:
    return (await _ask_at(endpoint, "getblock", decode.block, None, solid, True)).number


async def _once_caught_up(ask: Callable[[], Awaitable[T]]) -> T:
    """Behind a load balancer some nodes lag, so an answer from too early a block is asked for again."""
    for delay in CATCH_UP_DELAYS_SECONDS:
        with suppress(Behind):
            return await ask()
        await asyncio.sleep(delay)
    return await ask()


async def _broadcast(transaction: Transaction, endpoint: Endpoint) -> Broadcast:
    try:
        reply = await endpoint.post("wallet/broadcasthex", {"transaction": transaction.encode().hex()}, retry=False)
    except NodeUnavailable as error:
        Failover.blame(endpoint, error)
        return Broadcast("unknown", error.error, error.message)
    if not isinstance(reply, dict) or reply.get("txid", transaction.txid.hex()) != transaction.txid.hex():
        return Broadcast("unknown", "OTHER_ERROR", "The node's reply is not about this transaction.")
    code, message = clean(str(reply.get("code", "OTHER_ERROR")), 40), decode.message(str(reply.get("message", "")))
    if reply.get("result") is True or (code == "DUP_TRANSACTION_ERROR" and "already exists" not in message):
        return Broadcast("accepted")
    may_be_pooled = code in ("OTHER_ERROR", "DUP_TRANSACTION_ERROR") or "P2P broadcast failed" in message
    return Broadcast("unknown" if may_be_pooled else "refused", code, endpoint.transport.excerpt(message, 200))


def _or_none(read: Callable[[decode.Json], T]) -> Callable[[decode.Json], T | None]:
    return lambda reply: read(reply) if reply else None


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
