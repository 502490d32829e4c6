"""Hands a waiting run's transactions to their signers, and takes the signatures back."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tronplan.engine import exporting, parking
from tronplan.engine.progress import Progress
from tronplan.engine.settling import reconcile
from tronplan.engine.wave import reread
from tronplan.errors import InputError, NodeUnavailable, Refused
from tronplan.model.run import Fate
from tronplan.model.settings import MAX_VALID_SECONDS
from tronplan.plans.admission import require_engine
from tronplan.plans.status import RECONCILE_SECONDS, reconciled
from tronplan.runtime.runtime import Runtime
from tronplan.store.runs import Overtaken
from tronplan.tron.transaction import Transaction


async def export(runtime: Runtime, plan_id: str, valid_seconds: int | None) -> list[Transaction]:
    """Always the same bytes, and with no signature: the keys here sign only as each step is sent."""
    while True:
        progress = await _waiting(runtime, plan_id)
        run, key = progress.run, progress.plan.intent.key
        if run.cancelled or run.phase == "ended" or (progress.valid_until_ms and not progress.held):
            raise _nothing_to_sign(progress)
        if progress.valid_until_ms:
            return [Transaction(Transaction.decode(attempt.signed).raw_bytes) for attempt in progress.held]
        table = runtime.config.settings.wallets.get(key.wallet if key else "")
        seconds = valid_seconds or (table.valid_seconds if table else MAX_VALID_SECONDS)
        with suppress(Overtaken):
            await exporting.export(runtime, progress, seconds * 1000)


async def collect(runtime: Runtime, plan_id: str, signed: Sequence[Transaction]) -> Progress:
    """Keeps all the signatures or none. With enough, a run that had stopped is tried again, with the same bytes."""
    while True:
        progress = await _waiting(runtime, plan_id)
        changed = await asyncio.to_thread(_with_signatures, progress, signed)
        if progress.run.cancelled:
            raise _nothing_to_sign(progress)
        if progress.run.phase != "parked":
            if progress.run.phase == "ended" and not progress.is_complete:
                raise _nothing_to_sign(progress)
            return progress
        key_ids = await _key_ids_today(runtime, progress)
        again = Progress(progress.plan, replace(progress.run, stop=None, left_out={}, key_ids=key_ids))
        again = again.with_fates(changed)
        if goes_on := not (again.is_over or again.unsigned):
            await require_engine(runtime, key_ids)
        with suppress(Overtaken):
            if key_ids != progress.run.key_ids:
                await runtime.store.lines.set_key_ids(progress.run, key_ids)
                continue
            progress = await parking.store_fates(runtime, progress, changed)
            if goes_on:
                await runtime.store.lines.unpark(progress.run, progress.plan, retry=True)
            return (await reread(runtime, [progress]))[0]


async def watch(runtime: Runtime) -> None:
    """One look at each parked run. A long proof is stored as it goes, and the next look carries it on."""
    store = runtime.store
    with suppress(NodeUnavailable):
        for run_id in await store.lines.parked(await runtime.chain_id()) if await store.lines.parked() else ():
            plan, run = (await store.plans.get(run_id)).plan, await store.runs.get(run_id)
            assert run is not None
            with suppress(TimeoutError, NodeUnavailable):
                async with asyncio.timeout(RECONCILE_SECONDS):
                    await reconcile(runtime, [Progress(plan, run)])


async def _waiting(runtime: Runtime, plan_id: str) -> Progress:
    stored, run = await runtime.store.plans.get(plan_id), await runtime.store.runs.get(plan_id)
    if stored.plan.quorum is None:
        raise InputError(f"{plan_id} needs no signatures from elsewhere.", remedy="Nothing was done.")
    if run is None:
        first = "approve" if stored.status == "needs_approval" else "execute"
        remedy = f"It must pass the policy first: `tronplan {first} {plan_id}`."
        raise Refused(f"{plan_id} has not been executed.", code="INVALID_STATE", remedy=remedy, plan_id=plan_id)
    if stored.plan.chain_id != await runtime.chain_id():
        message = f"{plan_id} was made on {stored.plan.network}, and this node is on another chain."
        raise Refused(message, code="PLAN_EXPIRED", remedy="Nothing was done.")
    return Progress(stored.plan, run if run.settled else await reconciled(runtime, stored.plan, run))


async def _key_ids_today(runtime: Runtime, progress: Progress) -> frozenset[str]:
    """Exported bytes cannot be planned anew, so the run takes the `signers` here, unless a worker still has its own."""
    key_ids, stored, wallet = progress.run.key_ids, progress.joint_key_id, runtime.wallets.of(progress.plan.intent)
    if wallet is None or wallet.key_id == stored or await runtime.store.workers.holding(key_ids, runtime.network_name):
        return key_ids
    return key_ids - {stored} | {wallet.key_id}


def _with_signatures(progress: Progress, signed: Sequence[Transaction]) -> dict[bytes, Fate]:
    """The fates of all that are held. Their earlier sendings are forgotten, so that each gets its tries anew."""
    plan, attempts = progress.plan, progress.run.attempts
    assert plan.quorum is not None
    found = {attempt.txid: dict(attempt.collected.signatures) for attempt in progress.held}
    if not any(transaction.signatures for transaction in signed):
        raise _unusable("It holds no signature.", "Add one with `tronplan signatures sign FILE`.")
    for transaction in signed:
        if (attempt := attempts.get(transaction.txid)) is None or attempt.purpose != "step":
            message = f"Transaction {transaction.txid.hex()} is not one that {plan.id} exported."
            raise _unusable(message, "Sign the exported transactions as they are: any change gives another id.")
        for key, signature in zip(transaction.signers, transaction.signatures, strict=True):
            if key is None or str(key) not in plan.quorum.weights:
                fault = (
                    f"is by {key}, which is not a key of this permission, or is for other bytes" if key else "is broken"
                )
                remedy = f"Export again, and have that file signed. The keys are {', '.join(plan.quorum.weights)}."
                raise _unusable(f"A signature of step {attempt.number} {fault}.", remedy)
            found.get(attempt.txid, {}).setdefault(str(key), signature)
    anew = {"release": None, "rentals_before": max((rental.number for rental in progress.run.rentals), default=0)}
    return {txid: attempts[txid].with_collected(signatures=each, **anew) for txid, each in found.items()}


def _unusable(message: str, remedy: str) -> InputError:
    return InputError(message, code="INVALID_SIGNATURE", remedy=f"No signature was kept. {remedy}")


def _nothing_to_sign(progress: Progress) -> Refused:
    run = progress.run
    state = "was cancelled" if run.cancelled else "has ended" if run.phase == "ended" else "has sent its transactions"
    remedy = f"Ask for the status of {run.id}."
    return Refused(f"{run.id} {state}, so it takes no signatures.", code="INVALID_STATE", remedy=remedy, plan_id=run.id)
