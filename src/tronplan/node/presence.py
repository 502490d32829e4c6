"""Asks one node, in one request, whether it has a block and whether it knows some transactions.

Two requests may reach two nodes, so "not found" by itself proves nothing. Beside a block, from the same node, it does.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tronplan.errors import NodeUnavailable
from tronplan.node import jsonrpc
from tronplan.node.api import Node
from tronplan.node.endpoint import Endpoint
from tronplan.tron.chain import Block

_BY_ID = "eth_getTransactionByHash"


async def are_absent(node: Node, txids: Sequence[bytes], witness: bytes, newest: Block) -> bool:
    """True only if none is in any block from that of the transaction `witness` up to `newest`.

    A node that has dropped its history, or lags, or is on a fork, gives no such answer.
    """
    anchors = [("eth_getBlockByNumber", [hex(newest.number), False]), (_BY_ID, [f"0x{witness.hex()}"])]

    async def ask(endpoint: Endpoint, retry: bool) -> bool:
        if (room := jsonrpc.batch_size(endpoint) - len(anchors)) < 1:
            return False
        for start in range(0, len(txids), room):
            calls = [*anchors, *((_BY_ID, [f"0x{txid.hex()}"]) for txid in txids[start : start + room])]
            body = [{"jsonrpc": "2.0", "id": n, "method": name, "params": p} for n, (name, p) in enumerate(calls)]
            if not _shows_absence(await endpoint.post("", body, retry=retry), len(calls), witness, newest):
                return False
        return True

    with suppress(NodeUnavailable):
        return await node.json_rpc.ask(ask)
    return False


def _shows_absence(reply: Any, count: int, witness: bytes, newest: Block) -> bool:
    try:
        by_id = {item["id"]: item["result"] for item in reply if "error" not in item}
        block, known, *sought = (by_id[n] for n in range(count))
        is_anchored = (block["hash"], known["hash"]) == (f"0x{newest.id.hex()}", f"0x{witness.hex()}")
    except (KeyError, TypeError):
        return False
    return is_anchored and all(each is None for each in sought)
