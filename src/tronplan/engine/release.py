"""Sends an exported transaction in its step's turn. Its bytes are fixed: only signatures are added."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from tronplan.engine import parking, watching
from tronplan.engine.checks import Stop
from tronplan.engine.progress import LASTING_REFUSALS, MAX_ATTEMPTS, Progress
from tronplan.keys.joint import JointWallet
from tronplan.ledger.accounts import Account
from tronplan.model.plan import Failure
from tronplan.model.quorum import fewest
from tronplan.model.run import Attempt, Fate, Release
from tronplan.node import decode
from tronplan.runtime.runtime import Runtime
from tronplan.tron.chain import Block
from tronplan.tron.transaction import Transaction

if TYPE_CHECKING:
    from tronplan.engine.outbox import Draft

LAST_BLOCKS = 5  # With fewer than these left, nothing is rented or sent.


async def has_news(runtime: Runtime, progress: Progress) -> bool:
    """Before anything is simulated or rented: True if others have sent a coming step. Raises Stop if we cannot."""
    to_do = (attempt for attempt in progress.held if progress.is_to_do(attempt.number))
    coming = list(islice(to_do, progress.plan.intent.max_in_flight if progress.run.opening else None))
    if found := await watching.search(runtime.node, progress, coming):
        await parking.store_fates(runtime, progress, found)
        return True
    head = await runtime.node.head()
    account = await _account(runtime, progress, head)
    for attempt in coming:
        if failure := _obstacle(runtime, progress, attempt, head, account):
            raise Stop(failure.model_copy(update={"step": attempt.number}), progress)
    return False


def _obstacle(
    runtime: Runtime, progress: Progress, attempt: Attempt, head: Block, account: Account | None
) -> Failure | None:
    intent, fate, release = progress.plan.intent, attempt.fate, attempt.collected.release
    if head.time_ms + LAST_BLOCKS * runtime.node.block_ms > progress.valid_until_ms:
        return Failure(error="TRANSACTION_EXPIRED", message="it expired before it could be sent")
    if release and (release.count >= MAX_ATTEMPTS or fate.refusal in LASTING_REFUSALS):
        if fate.refusal:
            return Failure(error="TRANSACTION_REJECTED", message="it was sent, and is in no block")
        return Failure(error="NODE_UNAVAILABLE", message=f"it was sent {release.count} times, and is in no block")
    permission = account.permission(intent.sender, runtime.wallets.permission_id(intent)) if account else None
    if not (permission and fewest(permission.weights, permission.threshold, progress.keys_for(attempt))):
        message = f"the permissions of {intent.sender} have changed, and its signatures are no longer enough"
        return Failure(error="UNAUTHORIZED", message=message)
    return None


async def _account(runtime: Runtime, progress: Progress, head: Block) -> Account | None:
    return decode.account(await runtime.node.account(progress.plan.intent.sender), head.time_ms)


async def completed(runtime: Runtime, wallet: JointWallet, drafts: Sequence["Draft"], head: Block) -> dict[bytes, Fate]:
    """Their fates, each with the bytes to send. We send them for as long as an ordinary transaction would live."""
    progress, fates = drafts[0].progress, {}
    held = {attempt.number: attempt for attempt in progress.held}
    attempts = [held[draft.number] for draft in drafts]
    unsigned = [Transaction.decode(attempt.signed) for attempt in attempts]
    collected = {attempt.txid: attempt.collected.by_key for attempt in attempts}
    signed = await wallet.sign(unsigned, await _account(runtime, progress, head), collected)
    for draft, attempt, transaction in zip(drafts, attempts, signed, strict=True):
        assert draft.forecast is not None
        assert (transaction.operation, transaction.raw.fee_limit) == (draft.operation, draft.forecast.fee_limit_sun)
        now = {
            "head_block": head.number,
            "head_ms": head.time_ms,
            "expires_ms": min(progress.valid_until_ms, head.time_ms + runtime.expiry_ms),
            "forecast": draft.forecast,
            "energy_by_node": draft.energy_by_node,
        }
        count = earlier.count + 1 if (earlier := attempt.collected.release) else 1
        release = Release(signed=transaction.encode(), signing=attempt.signing.model_copy(update=now), count=count)
        fates[attempt.txid] = attempt.with_collected(release=release).model_copy(update={"state": "pending"})
    return fates
