"""What a report says of a run whose transactions others sign."""

from tronplan.engine.progress import Progress
from tronplan.model.clock import expiry_text, moment
from tronplan.model.plan import Failure
from tronplan.model.results import RunStatus, Signatures, SigningKeyResult


def signatures(progress: Progress) -> Signatures | None:
    if (quorum := progress.plan.quorum) is None:
        return None
    exported = [attempt for attempt in progress.run.attempts.values() if attempt.purpose == "step"]
    counted, here = progress.held or exported, set(map(str, progress.keys_here))
    weights = (quorum.weight_of(progress.keys_for(attempt)) for attempt in counted)
    keys = [
        SigningKeyResult(
            address=key, weight=weight, is_here=key in here, signed=sum(key in a.collected.signatures for a in counted)
        )
        for key, weight in quorum.weights.items()
    ]
    return Signatures(
        threshold=quorum.threshold,
        weight=min(weights, default=sum(key.weight for key in keys if key.is_here)),
        transaction_count=len(counted),
        valid_until=moment(progress.valid_until_ms + 999) if exported else None,
        keys=keys,
    )


def reason(progress: Progress, status: RunStatus) -> Failure | None:
    """For a run that stands outside the line."""
    run, summary = progress.run, signatures(progress)
    if summary is None or run.phase != "parked" or not (progress.held or status == "awaiting_signatures"):
        return None
    until = expiry_text(progress.valid_until_ms) if progress.valid_until_ms else None
    if any(attempt.collected.absent_through for attempt in progress.held):  # Without JSON-RPC this can take hours.
        message = f"Its exported transactions expired at {until}. Blocks are being read, to prove that none was sent."
        remedy = f"Do not pay in another way yet. A worker, or each look at the status of {run.id}, reads on."
        return Failure(error="OUTCOME_UNKNOWN", message=message, remedy=remedy)
    if status == "awaiting_signatures":
        message = f"Its signatures weigh {summary.weight} of the {summary.threshold} that it needs."
        bring = f"`tronplan signatures import {run.id} FILE`"
        if until is None:
            message += " Nothing is bought yet."
            export = f"`tronplan signatures export {run.id} > FILE`"
            steps = f"runs {export}, has the keys' holders run `tronplan signatures sign FILE`, and then runs {bring}"
        else:
            message += f" Its transactions are exported, and valid until {until}."
            steps = f"has more of the keys' holders run `tronplan signatures sign FILE`, and then runs {bring}"
        remedy = f"Do not send its steps in another way. It goes on once the operator {steps}."
        return Failure(error="SIGNATURES_REQUIRED", message=message, remedy=remedy)
    valid = f"Its exported transactions stay valid until {until}: whoever holds them can still complete and send them."
    remedy = f"Do not pay in another way until they have expired; then resume {run.id} to do what is left."
    if (cause := run.stop or next(iter(progress.failures.values()), None)) is None:
        return Failure(error="STILL_VALID", message=f"We will send no more. {valid}", remedy=remedy)
    if not run.cancelled and (cause == run.stop or cause.step in run.left_out):
        remedy += " To try the same transactions again before that, mend the cause and import a signed file once more."
    message = f"{cause.message.rstrip('.')} ({cause.error}). {valid}"
    return Failure(error="OUTCOME_UNKNOWN", message=message, remedy=remedy, step=cause.step)
