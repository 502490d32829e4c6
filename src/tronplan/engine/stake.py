"""Rentals filled from the user's own stake: a delegation through the outbox, and its return when the run is over."""

from tronplan.engine import outbox
from tronplan.engine.credit import closed
from tronplan.engine.delegations import read_limit
from tronplan.engine.outbox import Draft
from tronplan.engine.progress import Progress, succeeded
from tronplan.model.market import OrderReply
from tronplan.model.run import Rental
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.lending import Loan, stake_to_lend
from tronplan.tron import transaction, wire_pb2
from tronplan.tron.transaction import Transaction


async def lend(runtime: Runtime, progress: Progress, rental: Rental, *, is_wanted: bool) -> None:
    """Sign its delegation, or else close it. Nothing is in flight, so one that was signed has landed or is dead."""
    attempt, purchase = progress.latest(rental.number, "delegate"), rental.purchase
    if attempt is None and is_wanted:
        wallet = runtime.wallet(rental.staker_key_id)
        free_sun = await runtime.node.delegatable_sun(wallet.address, purchase.resource)
        _, pool = await read_limit(runtime.node, purchase.receiver, purchase.resource)
        stake_sun = stake_to_lend(purchase.amount, pool, free_sun)
        operation = transaction.delegate(wallet.address, purchase.receiver, purchase.resource, stake_sun)
        await outbox.post(runtime, wallet, [Draft(progress, "delegate", rental.number, operation)])
        return
    if attempt and attempt.fate.outcome and succeeded(attempt):
        rental = closed(rental, {attempt.txid.hex(): purchase.amount}, attempt.fate.outcome.block)
    else:
        cause = (attempt.fate.refusal_message if attempt else None) or "the delegation was not made"
        rental = rental.model_copy(update={"state": "refused", "reply": OrderReply(state="refused", message=cause)})
    await runtime.store.rentals.update(progress.run, progress.plan.chain_id, rental)


def loan(progress: Progress, rental: Rental) -> Loan:
    """As its delegation was signed."""
    attempt, purchase = progress.latest(rental.number, "delegate"), rental.purchase
    assert attempt is not None
    sent = Transaction.decode(attempt.signed)
    assert isinstance(sent.operation, wire_pb2.DelegateResourceContract)
    permission_id = sent.raw.contract[0].Permission_id
    return Loan(sent.owner, permission_id, purchase.receiver, purchase.resource, sent.operation.balance)


async def take_back(runtime: Runtime, progress: Progress) -> None:
    rental = progress.stake_out[0]
    lent, wallet = loan(progress, rental), runtime.wallet(rental.staker_key_id)
    operation = transaction.undelegate(lent.staker, lent.receiver, lent.resource, lent.stake_sun)
    await outbox.post(runtime, wallet, [Draft(progress, "undelegate", rental.number, operation)])
