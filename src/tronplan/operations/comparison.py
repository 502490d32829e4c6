"""Our TVM against a node's, on calls that others have just made. It needs no key, and sends nothing.

Both run each call now, as a dry run. Its receipt is of no use, since no node gives the state that it met.
"""

import asyncio
import tempfile
from collections import Counter
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

from tronplan.errors import InputError, NodeUnavailable
from tronplan.ledger.constant import call_constant
from tronplan.ledger.outcome import Applied, Rejected
from tronplan.model.results import Result
from tronplan.node import decode
from tronplan.node.api import Call, DryRun, Node
from tronplan.node.cache import NodeCache
from tronplan.node.fork import Fork, ReadLimit
from tronplan.tron.address import Address
from tronplan.tron.chain import Log
from tronplan.tvm.faults import OpcodeLimit, Unsupported

FEWEST_BLOCKS, MOST_BLOCKS = 5, 200
LOOKS = 4
MAX_OPCODES, MAX_READS = 5_000_000, 2_000

_NODES_OWN_LIMITS = ("OutOfTime", "OutOfEnergy", "CPU timeout", "Not enough energy")

Aspect = Literal["result", "energy", "output", "logs"]


class Difference(Result):
    tx_hash: str  # Of the transaction that the call was taken from.
    contract: str
    differs_in: Aspect  # The first of these that does.
    ours: str
    node: str


class Comparison(Result):
    compared: int
    equal: int
    reverted: int  # Of those that are equal. Such a call has run only a part of its code.
    differences: list[Difference]
    skipped: dict[str, int]  # How many for each reason.


class _Seen(NamedTuple):
    result: str
    energy: int = 0
    output: bytes = b""
    logs: tuple[Log, ...] = ()


class _Skip(Exception):
    """The two cannot be compared, for this reason."""


async def compare(node: Node, count: int) -> Comparison:
    results, differences, skipped = Counter[str](), [], Counter[str]()
    with tempfile.TemporaryDirectory() as folder:  # So that strangers' contracts do not crowd the user's cache.
        cache = NodeCache(Path(folder), node.url)
        for txid, call in await _recent_calls(node, count):
            try:
                ours, difference = await _settled(node, cache, txid, call)
            except _Skip as skip:
                skipped[str(skip)] += 1
                continue
            except (InputError, NodeUnavailable) as error:
                skipped[error.message] += 1
                await node.head()  # If the node is gone, so is the rest.
                continue
            if difference:
                differences.append(difference)
            else:
                results[ours.result] += 1
    equal = results.total()
    return Comparison(
        compared=equal + len(differences),
        equal=equal,
        reverted=results["revert"],
        differences=differences,
        skipped=skipped,
    )


async def _recent_calls(node: Node, count: int) -> list[tuple[str, Call]]:
    """One of each function in turn, since most of a block is transfers of USDT."""
    head, kinds = await node.head(), dict[tuple[Address, bytes], list[tuple[str, Call]]]()
    for depth in range(min(MOST_BLOCKS, head.number)):
        if depth >= FEWEST_BLOCKS and sum(map(len, kinds.values())) >= count:
            break
        for txid, call in await node.ask("getblock", _calls, {"id_or_num": str(head.number - depth), "detail": True}):
            kinds.setdefault((call.contract, call.data[:4]), []).append((txid, call))
    return [each for each in chain.from_iterable(zip_longest(*kinds.values())) if each][:count]


def _calls(block: decode.Json) -> list[tuple[str, Call]]:
    calls = []
    for transaction in block.get("transactions", ()):
        operation = transaction["raw_data"]["contract"][0]
        fields = operation["parameter"].get("value", {})
        if operation.get("type") == "TriggerSmartContract" and not fields.get("call_token_value"):
            caller, contract = (Address.from_hex(fields[name]) for name in ("owner_address", "contract_address"))
            call = Call(caller, contract, bytes.fromhex(fields.get("data", "")), int(fields.get("call_value", 0)))
            calls.append((bytes.fromhex(transaction["txID"]).hex(), call))
    return calls


async def _settled(node: Node, cache: NodeCache, txid: str, call: Call) -> tuple[_Seen, Difference | None]:
    """The state moves between our reads and the node's run, so only a difference that shows twice alike is one."""
    earlier: list[Difference] = []
    for _ in range(LOOKS):
        fork = await Fork.open(node, cache, None, [call.contract], fresh=bool(earlier))
        applied, dry_run = await _run_on_both(node, fork, call)
        ours, theirs = _seen_by_us(applied), _seen_by_node(dry_run)
        if ours.result == theirs.result == "failed":
            raise _Skip("it now fails on both, and for that a node gives no figures")
        if ours == theirs:
            return ours, None
        if applied and applied.inexact:
            raise _Skip(applied.inexact[0])
        if (difference := _difference(txid, call, ours, theirs)) in earlier:
            return ours, difference
        earlier.append(difference)
    raise _Skip(f"it differed in another way at each of {LOOKS} looks, as when its state keeps moving")


async def _run_on_both(node: Node, fork: Fork, call: Call) -> tuple[Applied | None, DryRun]:
    """None if a node would refuse the call. What ours reads is read again together with the node's run."""
    keys = set()

    def run() -> Applied | _Skip | None:
        with fork.recording(MAX_READS) as reads:
            try:
                terms = call.caller, call.contract, call.data, fork.head, fork.chain
                return call_constant(fork, *terms, value_sun=call.value_sun, max_opcodes=MAX_OPCODES)
            except Rejected:
                return None
            except (OpcodeLimit, ReadLimit):
                return _Skip("it is too long to simulate")
            except Unsupported as error:
                return _Skip(f"we do not simulate it: {error}")
            finally:
                keys.update(reads)

    await fork.evaluate(run)
    dry_run, _, _ = await asyncio.gather(node.dry_run(call), fork.has_moved(keys), fork.advance_head())
    if isinstance(applied := await fork.evaluate(run), _Skip):
        raise applied
    return applied, dry_run


def _seen_by_us(applied: Applied | None) -> _Seen:
    if applied is None or (receipt := applied.receipt).vm_result not in ("SUCCESS", "REVERT"):
        return _Seen("failed")
    return _Seen("success" if receipt.succeeded else "revert", receipt.energy_total, receipt.return_data, receipt.logs)


def _seen_by_node(dry_run: DryRun) -> _Seen:
    if dry_run.outcome == "unsupported":
        raise _Skip("the node makes no dry runs")
    if dry_run.outcome == "failed" and any(words in dry_run.message for words in _NODES_OWN_LIMITS):
        raise _Skip("the node's dry run ran out of its time or energy")
    return _Seen(dry_run.outcome, dry_run.energy, dry_run.output, dry_run.logs)


def _difference(txid: str, call: Call, ours: _Seen, theirs: _Seen) -> Difference:
    aspects: tuple[Aspect, ...] = ("result", "energy", "output", "logs")
    aspect, *values = next(row for row in zip(aspects, ours, theirs, strict=True) if row[1] != row[2])
    shown = [_text(value) for value in values]
    return Difference(tx_hash=txid, contract=str(call.contract), differs_in=aspect, ours=shown[0], node=shown[1])


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return "; ".join(" ".join([str(log.address), *map(hex, log.topics), log.data.hex()]) for log in value)
    return value.hex() if isinstance(value, bytes) else str(value)
