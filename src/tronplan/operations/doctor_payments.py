"""Whether the solidity node shows all that a monitor of incoming payments needs."""

from tronplan.errors import NodeUnavailable
from tronplan.node import payments
from tronplan.node.api import Node
from tronplan.operations.doctor_nodes import Finding
from tronplan.tron.text import counted

RANGES_SEARCHED = 5
BLOCKS_WITH_CALLS = 20


async def incoming_payments(node: Node, is_needed: bool) -> Finding:
    """No node tells its settings, so recent receipts are searched for a call that a contract made."""
    try:
        calls = await _calls_without_inner_ones(node)
    except NodeUnavailable as error:
        return "error" if is_needed else "unused", f"A monitor could not follow this node. {error.message}"
    if calls is None:
        return "ok", "tokens, and TRX paid directly or by contracts"
    if not (calls or is_needed):
        return "ok", "It gives solidified blocks. No recent call could show whether it lists TRX paid by contracts."
    evidence = f"Of {counted(calls, 'recent contract call')}, none lists" if calls else "No recent call could show"
    return "warning" if is_needed else "unused", (
        f"{evidence} an internal transaction. "
        "Unless the node has vm.saveInternalTx on, a monitor cannot see TRX paid by contracts."
    )


async def _calls_without_inner_ones(node: Node) -> int | None:
    """How many were looked at. None as soon as one lists an inner call."""
    head, read = await payments.newest(node), list[payments.SolidBlock]()
    size = head.alike_at_once
    for last in range(head.block.number, 0, -size)[:RANGES_SEARCHED]:
        first = max(1, last - size + 1)
        bodies = await payments.bodies(node, first, head, last - first + 1)
        for body in (body for body in reversed(bodies) if body.calls):
            read += await payments.with_receipts(node, [body])
            if read[-1].shows_inner_calls:
                return None
            if len(read) == BLOCKS_WITH_CALLS:
                return sum(len(each.calls) for each in read)
    return sum(len(each.calls) for each in read)
