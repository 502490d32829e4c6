"""The hazards that only the configuration and the wallet's other plans can show."""

import asyncio
from collections.abc import Iterable, Iterator

from tronplan.model.clock import DAY_MS
from tronplan.model.intent import Approve, BuyResource, Step, place
from tronplan.model.plan import Failure, Hazard, Plan
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.hazards import hazard
from tronplan.store.store import Store
from tronplan.tron.crypto import sha256
from tronplan.tron.lookalike import lookalikes

_REPEATS = ("REPEATED_PLAN", "REPEATED_REFERENCE")
_ONLY_WAITS = "The same steps wait for approval"


async def with_lookalikes(runtime: Runtime, plan: Plan) -> Plan:
    named = await asyncio.to_thread(list, _recipients(plan))
    addresses = dict.fromkeys(address for _, _, address in named)
    configured = {str(plan.intent.sender), *_configured(runtime)}
    paid = await runtime.store.payees.ending_like(plan, addresses)
    twins = await asyncio.to_thread(lookalikes, addresses, [*configured, *paid])

    def warning(address: str) -> str:
        twin = twins[address]
        where = "the configuration" if twin in configured else "this wallet's payments" if twin in paid else "this plan"
        return f"{address} looks like {twin} of {where}, but is another address. Compare every character with the payee"

    found = [hazard("LOOKALIKE_ADDRESS", n, step, warning(address)) for n, step, address in named if address in twins]
    return plan.model_copy(update={"hazards": (*found, *plan.hazards)})


def _recipients(plan: Plan) -> Iterator[tuple[int, Step, str]]:
    for number, step, recipients in plan.payments():
        yield from ((number, step, str(address)) for address in sorted(recipients))
    for number, step in enumerate(plan.intent.steps, 1):
        if isinstance(step, Approve) and step.amount != 0:
            yield number, step, str(step.spender)
        elif isinstance(step, BuyResource) and step.target != plan.intent.sender:
            yield number, step, str(step.target)


def _configured(runtime: Runtime) -> Iterable[str]:
    names, policy = runtime.names, runtime.policy.settings
    allowed = [*(policy.allowed_recipients or ()), *(policy.allowed_contracts or ())] if policy else []
    return map(str, filter(None, [*names.accounts, *names.tokens.values(), names.router, *allowed]))


async def with_repeats(
    store: Store, plan: Plan, steps_hash: str, *, again: bool = False, has_key: bool = False
) -> Plan:
    """As things stand now: other plans may have been made, run or withdrawn since this one was."""
    hazards = [each for each in plan.hazards if each.code not in _REPEATS]
    if not (again or plan.intent.again or plan.resumes):  # A rule's firing has `again`.
        if not (has_key or plan.intent.idempotency_key):
            hazards += await _repeated_plan(store, plan, steps_hash)
        hazards += await _repeated_references(store, plan)
    return plan.model_copy(update={"hazards": tuple(hazards)})


def repeats_digest(hazards: Iterable[Hazard]) -> str:
    """Stands for the payments that a plan was shown to repeat. Empty if there were none."""
    messages = [each.message for each in hazards if each.code in _REPEATS and not each.message.startswith(_ONLY_WAITS)]
    return sha256("\n".join(messages).encode()).hex()[:16] if messages else ""


def unseen_repeat(as_made: Plan, as_now: Plan, digest_seen: str | None) -> Failure | None:
    """An approval does not cover a repeat that came about after the person looked."""
    if repeats_digest(as_now.hazards) in ("", digest_seen, repeats_digest(as_made.hazards)):
        return None
    repeats = [each for each in as_now.hazards if each.code in _REPEATS]
    repeat = next((each for each in repeats if each not in as_made.hazards), repeats[0])
    message = f"The plan has changed since it was shown. {repeat.message}"
    return Failure(
        error="APPROVAL_REQUIRED",
        message=message,
        remedy="Look at it again, and approve it only if it should be paid again.",
    )


async def _repeated_plan(store: Store, plan: Plan, steps_hash: str) -> list[Hazard]:
    if twin := await store.admission.twin(plan.chain_id, steps_hash, DAY_MS):
        message = f"The same steps ran in the last 24 hours, or are running, as {twin}. To repeat them, set `again`."
    elif twin := await store.plans.waiting_twin(plan, steps_hash):
        message = f"{_ONLY_WAITS} as {twin}. If both are approved, both are paid."
    else:
        return []
    return [Hazard(code="REPEATED_PLAN", message=message)]


async def _repeated_references(store: Store, plan: Plan) -> list[Hazard]:
    if not any(step.reference for step in plan.intent.steps):
        return []
    payments = [(number, step, (step.reference or "").strip().casefold()) for number, step, _ in plan.payments()]
    paid = await store.payees.paid(plan, {reference for _, _, reference in payments if reference})
    found, first = [], dict[str, str]()
    for number, step, reference in payments:
        if reference in paid or reference in first:
            how = (
                f"was paid, or is being paid, by {paid[reference]}"
                if reference in paid
                else f"stands in {first[reference]} too"
            )
            found.append(hazard("REPEATED_REFERENCE", number, step, f"its reference {step.reference!r:.80} {how}"))
        elif reference:
            first[reference] = place(number, step).lower()
    return found
