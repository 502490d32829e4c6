"""Every payment in solidified blocks. An answer that could leave one out is a failure, and another node is asked."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from tronplan.errors import NodeUnavailable
from tronplan.node import decode
from tronplan.node.api import Node
from tronplan.tron import trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Block

MOST_BLOCKS_AT_ONCE = 100  # java-tron's limit.
TRANSACTIONS_AT_ONCE = 5_000  # About 5 MB.

_RUNS_CODE = ("TriggerSmartContract", "CreateSmartContract")
# A node may be set to list staking and delegation too, with amounts that are no payments.
_PAYING_NOTES = ("call", "create", "suicide")


class NoReceipts(NodeUnavailable):
    def __init__(self, number: int) -> None:
        super().__init__(
            f"The solidity node does not give the receipts of block {number:,}. "
            "It needs storage.transHistory.switch on, and must keep its history."
        )


@dataclass(frozen=True, slots=True)
class Origin:
    """A transaction in its block."""

    block: Block
    position: int
    txid: str
    owner: Address


@dataclass(frozen=True, slots=True)
class Transfer:
    origin: Origin
    number: int  # Of a token: its log's place in the receipt. Of TRX: 0 for the sender's own, then what contracts paid.
    token: Address | None  # The contract that logged it, which may be anyone's. None for TRX.
    source: Address
    target: Address
    amount: int

    @property
    def asset(self) -> str:
        return str(self.token) if self.token else TRX

    @property
    def id(self) -> str:
        """The same from every node."""
        return f"{self.origin.txid}-{'log' if self.token else 'trx'}{self.number}"


@dataclass(frozen=True)
class SolidBlock:
    block: Block
    transaction_count: int
    transfers: tuple[Transfer, ...]  # Those of calls only once its receipts are read.
    calls: Mapping[str, tuple[Origin, Transfer | None]]  # By txID, each with the TRX that it sends if it succeeds.
    shows_inner_calls: bool = False

    @property
    def alike_at_once(self) -> int:
        """How many blocks as full as this one to ask for together."""
        return max(1, min(MOST_BLOCKS_AT_ONCE, TRANSACTIONS_AT_ONCE // (self.transaction_count or 1)))


async def newest(node: Node) -> SolidBlock:
    return await node.ask("getblock", _body, {"detail": True}, solid=True)


async def bodies(node: Node, first: int, head: SolidBlock, most: int) -> list[SolidBlock]:
    """From `first` on, each the child of the one before, and none after `head`."""
    last = min(head.block.number, first + most - 1)
    tail = [head] if last == head.block.number else []
    numbers = list(range(first, last + 1 - len(tail)))

    def read(reply: decode.Json) -> list[SolidBlock]:
        found = sorted(map(_body, reply.get("block", ())), key=lambda each: each.block.number)
        if [each.block.number for each in found] != numbers:
            raise NodeUnavailable(f"The solidity node lacks some of the blocks {first:,} to {numbers[-1]:,}.")
        return found

    span = {"startNum": first, "endNum": first + len(numbers)}
    blocks = (await node.ask("getblockbylimitnext", read, span, solid=True) if numbers else []) + tail
    if any(child.block.parent_id != parent.block.id for parent, child in pairwise(blocks)):
        raise NodeUnavailable(f"The solidified blocks {first:,} to {last:,} do not make one chain.")
    return blocks


async def with_receipts(node: Node, blocks: list[SolidBlock]) -> list[SolidBlock]:
    """One request for each block in which a contract ran."""

    async def complete(body: SolidBlock) -> SolidBlock:
        def read(reply: list[decode.Json]) -> SolidBlock:
            receipts = {each["id"]: each for each in reply if each["blockNumber"] == body.block.number}
            if not body.calls.keys() <= receipts.keys():
                raise NoReceipts(body.block.number)
            made = [each for txid, call in body.calls.items() for each in _made_by(*call, receipts[txid])]
            transfers = sorted([*body.transfers, *made], key=lambda each: each.origin.position)
            is_shown = any(each.get("internal_transactions") for each in receipts.values())
            return replace(body, transfers=tuple(transfers), shows_inner_calls=is_shown)

        number = {"num": body.block.number}
        return await node.ask("gettransactioninfobyblocknum", read, number, solid=True) if body.calls else body

    outcomes = await asyncio.gather(*map(complete, blocks), return_exceptions=True)
    whole: list[SolidBlock] = []
    for outcome in outcomes:  # What comes before a failure is of use, and the failure is met again.
        if isinstance(outcome, BaseException):
            if whole and isinstance(outcome, NodeUnavailable):
                break
            raise outcome
        whole.append(outcome)
    return whole


def _address(text: str) -> Address:
    return Address.from_word(int(text, 16))


def _body(reply: decode.Json) -> SolidBlock:
    block, entries = decode.block(reply), reply.get("transactions", ())
    if not entries and int(reply["block_header"]["raw_data"].get("txTrieRoot") or "0", 16):
        raise NodeUnavailable(f"The solidity node gives block {block.number:,} without its transactions.")
    transfers, calls = [], {}
    for position, entry in enumerate(entries if block.number else ()):
        contract = entry["raw_data"]["contract"][0]
        if (kind := contract.get("type")) != "TransferContract" and kind not in _RUNS_CODE:
            continue
        fields = contract["parameter"]["value"]
        origin = Origin(block, position, bytes.fromhex(entry["txID"]).hex(), _address(fields["owner_address"]))
        target = fields.get("to_address") or fields.get("contract_address")
        sun = int(fields.get("amount") or fields.get("call_value") or 0)
        sent = Transfer(origin, 0, None, origin.owner, _address(target), sun) if target and sun > 0 else None
        if kind in _RUNS_CODE:
            calls[origin.txid] = origin, sent
        elif sent:
            transfers.append(sent)
    return SolidBlock(block, len(entries), tuple(transfers), calls)


def _made_by(origin: Origin, sent: Transfer | None, receipt: decode.Json) -> Iterator[Transfer]:
    if receipt["receipt"].get("result") != "SUCCESS" or receipt.get("result") == "FAILED":
        return
    if sent:
        yield sent
    for number, log in enumerate(decode.logs(receipt.get("log", ()))):
        for token, source, target, amount in trc20.events([log], trc20.TRANSFER_EVENT):
            if amount:
                yield Transfer(origin, number, token, source, target, amount)
    paid = (
        (inner, sun)
        for inner in receipt.get("internal_transactions", ())
        if not inner.get("rejected") and decode.message(inner.get("note", "")) in _PAYING_NOTES
        if (
            sun := sum(
                int(each.get("callValue", 0)) for each in inner.get("callValueInfo", ()) if "tokenId" not in each
            )
        )
    )
    for number, (inner, sun) in enumerate(paid, 1):
        source, target = _address(inner["caller_address"]), _address(inner.get("transferTo_address") or "0")
        yield Transfer(origin, number, None, source, target, sun)
