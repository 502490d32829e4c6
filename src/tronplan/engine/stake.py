"""Orders filled from the user's own stake: a delegation through the outbox, and its return when the run is over."""

from collections.abc import Sequence

from tronplan.engine import outbox
from tronplan.engine.outbox import Draft
from tronplan.engine.progress import Progress, succeeded
from tronplan.ledger.accounts import Pool
from tronplan.model.market import OrderReply, Purchase
from tronplan.model.run import Rental
from tronplan.node import decode
from tronplan.node.api import Node
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.lending import Loan, stake_to_lend
from tronplan.tron import transaction, wire_pb2
from tronplan.tron.transaction import Transaction


async def _pool(node: Node, purchase: Purchase) -> Pool:
    reply = await node.resources(purchase.receiver)
    return decode.pools(reply)[purchase.resource] if reply else Pool(1, 1)


async def units_for(node: Node, purchase: Purchase, stake_trx: int) -> int:
    pool = await _pool(node, purchase)
    return stake_trx * pool.limit // max(1, pool.weight_trx)


async def delegate_missing(runtime: Runtime, progress: Progress, orders: Sequence[Rental]) -> bool:
    """Sign the delegation of an order that has none yet. True if there was one."""
    for order in orders:
        if order.staker and not progress.latest(order.number, "delegate") and not _is_unwanted(progress):
            purchase, wallet = order.request.purchase, runtime.wallet(order.staker_key_id)
            free_sun = await runtime.node.delegatable_sun(wallet.address, purchase.resource)
            stake_sun = stake_to_lend(purchase.amount, await _pool(runtime.node, purchase), free_sun)
            operation = transaction.delegate(wallet.address, purchase.receiver, purchase.resource, stake_sun)
            await outbox.post(runtime, progress, wallet, [Draft("delegate", order.number, operation)])
            return True
    return False


def outcome(progress: Progress, order: Rental) -> Rental:
    """Called only while nothing is in flight, so the delegation has landed, is dead, or was never signed."""
    attempt = progress.latest(order.number, "delegate")
    if attempt and attempt.fate.outcome and succeeded(attempt):
        amount, block = order.request.purchase.amount, attempt.fate.outcome.block
        return order.model_copy(update={"state": "delivered", "delivered": amount, "closed_block": block})
    cause = (attempt.fate.refusal_message if attempt else None) or "the delegation was not made"
    return order.model_copy(update={"state": "refused", "reply": OrderReply(state="refused", message=cause)})


def loan(progress: Progress, order: Rental) -> Loan:
    """As its delegation was signed."""
    attempt, purchase = progress.latest(order.number, "delegate"), order.request.purchase
    assert attempt is not None
    sent = Transaction.decode(attempt.signed)
    assert isinstance(sent.operation, wire_pb2.DelegateResourceContract)
    permission_id = sent.raw.contract[0].Permission_id
    return Loan(sent.owner, permission_id, purchase.receiver, purchase.resource, sent.operation.balance)


async def take_back(runtime: Runtime, progress: Progress) -> None:
    order = progress.stake_out[0]
    lent, wallet = loan(progress, order), runtime.wallet(order.staker_key_id)
    operation = transaction.undelegate(lent.staker, lent.receiver, lent.resource, lent.stake_sun)
    await outbox.post(runtime, progress, wallet, [Draft("undelegate", order.number, operation)])


def _is_unwanted(progress: Progress) -> bool:
    return bool(progress.run.stop or progress.run.cancelled)
