"""The one place where transactions are signed. They are stored here, and sent only once they have been read back."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from tronplan.engine import release
from tronplan.engine.checks import require_loans_kept, require_not_stale
from tronplan.engine.progress import Progress, succeeded
from tronplan.engine.wave import trace_of
from tronplan.keys.joint import JointWallet
from tronplan.keys.wallet import Wallet
from tronplan.model.plan import Forecast
from tronplan.model.run import Attempt, Fate, Purpose, Signing
from tronplan.node import decode
from tronplan.runtime.runtime import Runtime
from tronplan.store.runs import Finding
from tronplan.tron.transaction import Operation, Transaction

_last_timestamp_ms = 0


@dataclass(frozen=True)
class Draft:
    progress: Progress
    purpose: Purpose
    number: int
    operation: Operation
    memo: str | None = None
    forecast: Forecast | None = None
    energy_by_node: int | None = None
    wallet: Wallet | None = None  # If it is not that of the others.


async def post(runtime: Runtime, wallet: Wallet, drafts: Sequence[Draft]) -> None:
    if drafts[0].purpose == "step" and drafts[0].progress.plan.quorum:
        await _release(runtime, wallet, drafts)
        return
    earlier = [draft.progress.latest(draft.number, draft.purpose) for draft in drafts]
    if any(attempt and not _may_be_repeated(attempt) for attempt in earlier):
        raise AssertionError("a step is signed anew only when its last transaction is proved dead")
    for draft in (each for each in drafts if each.purpose == "step"):
        await require_loans_kept(runtime, draft.progress, draft.number, draft.operation)
    node, wave = runtime.node, list(dict.fromkeys(draft.progress for draft in drafts))
    # No fork can take a solidified block away, so that is the one to refer to.
    head, solid = await asyncio.gather(node.head(at_least=trace_of(wave).block), node.head(solid=True))
    node.observe_pace(solid, head)
    expires_ms = head.time_ms + runtime.expiry_ms
    unsigned = [
        Transaction.build(
            draft.operation,
            reference_block_id=solid.id,
            expiration_ms=expires_ms,
            timestamp_ms=unique_timestamp_ms(runtime.clock.now_ms()),
            fee_limit_sun=draft.forecast.fee_limit_sun if draft.forecast else 0,
            memo=(draft.memo or "").encode(),
            permission_id=(draft.wallet or wallet).permission_id,
        )
        for draft in drafts
    ]
    signed: list[Transaction] = []
    for signer, own in groupby(zip(drafts, unsigned, strict=True), lambda pair: pair[0].wallet or wallet):
        reply = await node.account(signer.address) if isinstance(signer, JointWallet) else {}
        signed += await signer.sign([transaction for _, transaction in own], decode.account(reply, head.time_ms))
    attempts = [
        Attempt(
            txid=transaction.txid,
            purpose=draft.purpose,
            number=draft.number,
            attempt=last.attempt + 1 if last else 1,
            signed=transaction.encode(),
            signing=Signing(
                reference_block=solid.number,
                head_block=head.number,
                head_ms=head.time_ms,
                expires_ms=expires_ms,
                forecast=draft.forecast or Forecast(),
                energy_by_node=draft.energy_by_node,
            ),
            fate=Fate(refusal=last.fate.refusal, refusal_message=last.fate.refusal_message) if last else Fate(),
        )
        for draft, last, transaction in zip(drafts, earlier, signed, strict=True)
    ]
    require_not_stale(runtime, wave)  # The process may have slept since it simulated.
    await runtime.store.runs.add_attempts([(d.progress.run, a) for d, a in zip(drafts, attempts, strict=True)])


async def _release(runtime: Runtime, wallet: Wallet, drafts: Sequence[Draft]) -> None:
    """These were built when they were exported."""
    assert isinstance(wallet, JointWallet)
    progress = drafts[0].progress
    head = await runtime.node.head(at_least=progress.trace.block)
    fates = await release.completed(runtime, wallet, drafts, head)
    require_not_stale(runtime, [progress])
    await runtime.store.runs.set_fates([Finding(progress.run, fates, progress.run.status)])


def _may_be_repeated(attempt: Attempt) -> bool:
    """A sender that has been activated may then turn out to need TRX."""
    if attempt.fate.state == "dead" or (attempt.purpose == "fund" and succeeded(attempt)):
        return True
    return attempt.purpose == "undelegate" and attempt.fate.state == "final" and not succeeded(attempt)


def unique_timestamp_ms(now_ms: int) -> int:
    """There is no nonce, so this is all that gives two equal payments two ids. The store refuses a repeated id."""
    global _last_timestamp_ms
    _last_timestamp_ms = max(now_ms, _last_timestamp_ms + 1)
    return _last_timestamp_ms
