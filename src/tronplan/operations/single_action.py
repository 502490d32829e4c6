"""One action, as its tool spells it, turned into the intent that carries it out.

Two actions take their steps from the state of the chain, which their own run then changes. A retry of either is given
the steps of the first call, so that it is recognised as a repeat and not run as something new.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

from tronplan.actions.amounts import in_range
from tronplan.actions.buy_resource import MAX_UNITS
from tronplan.actions.fields import integer
from tronplan.errors import InputError, Problem
from tronplan.model.intent import Intent, Swap, Whole
from tronplan.model.reads import NoActionNeeded
from tronplan.node.api import Call
from tronplan.operations import reads
from tronplan.operations.arguments import read_term_seconds, reading
from tronplan.operations.spelling import Document, one_step, split
from tronplan.plans import creation
from tronplan.plans.deficit import resource_deficit_steps
from tronplan.plans.duplicates import bound_run, steps_hash
from tronplan.runtime.runtime import Runtime
from tronplan.store.admission import conflict
from tronplan.tron import trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, to_base_units

Steps = list[dict[str, Any]]


async def single_intent(runtime: Runtime, action: str, arguments: Mapping[str, Any]) -> Document:
    document, intent = await one_step(runtime, action, arguments)
    swap = intent.steps[0]
    if not isinstance(swap, Swap) or swap.asset == TRX:
        return document
    swap = await _in_base_units(runtime, swap)
    longest = document | {"steps": [_approval(swap, 0), _approval(swap, swap.amount), *document["steps"]]}
    count = await _approvals_of_first_call(runtime, longest, swap)
    if count is None:
        count = await _approvals_needed(runtime, intent.sender, swap)
    return longest | {"steps": longest["steps"][2 - count :]}


async def _in_base_units(runtime: Runtime, swap: Swap) -> Swap:
    if not isinstance(swap.amount, Whole):
        return swap
    decimals = (await reads.token_of(runtime, swap.asset)).decimals
    try:
        if decimals is None:
            raise InputError(f"the decimals of {swap.asset} cannot be read", code="INVALID_AMOUNT")
        amount = in_range(to_base_units(swap.amount.text, decimals), swap.asset, zero=False)
    except InputError as error:
        raise InputError.of([Problem(error.error, error.message, 1, "amount")]) from None
    return swap.model_copy(update={"amount": amount})


def _approval(swap: Swap, amount: object) -> dict[str, Any]:
    return {"action": "approve", "params": {"token_address": swap.asset, "spender": "router", "amount": str(amount)}}


async def _approvals_of_first_call(runtime: Runtime, longest: Document, swap: Swap) -> int | None:
    intent = await creation.parse(runtime, longest)
    steps = [*intent.steps[:2], swap]
    digests = [steps_hash(intent.sender, steps[2 - count :]) for count in range(3)]
    if bound := await bound_run(runtime, intent):
        return digests.index(bound[1]) if bound[1] in digests else None
    if not intent.idempotency_key and not intent.again:
        for count, digest in enumerate(digests):
            if await runtime.store.admission.twin(await runtime.chain_id(), digest):
                return count
    return None


async def _approvals_needed(runtime: Runtime, sender: Address, swap: Swap) -> int:
    """Two for a token that changes an allowance only from zero."""
    token = Address.parse(swap.asset)
    allowed, held = await asyncio.gather(
        reads.number(runtime, token, trc20.allowance(sender, swap.router)),
        reads.number(runtime, token, trc20.balance_of(sender)),
    )
    amount = swap.amount if isinstance(swap.amount, int) else held or 0
    if allowed is None or allowed >= amount:
        return 0
    if not allowed:
        return 1
    trial = await reads.dry_run(runtime, Call(sender, token, trc20.approve(swap.router, amount)))
    return 1 if trial.outcome == "success" else 2


async def ensuring_intent(runtime: Runtime, arguments: Mapping[str, Any]) -> Document | NoActionNeeded:
    params, options = split(arguments)
    problems: list[Problem] = []
    try:
        with reading(params) as fields:
            target = fields.optional(Address.parse, "target_address", "address")
            energy, bandwidth = (
                fields.optional(integer(0, MAX_UNITS, "INVALID_AMOUNT"), f"{name}_minimum", f"{name}_needed", name) or 0
                for name in ("energy", "bandwidth")
            )
            seconds = read_term_seconds(fields)
            if fields.sound and not energy and not bandwidth:
                fields.note("energy_minimum", "is required, or else bandwidth_minimum")
    except InputError as error:
        problems += error.problems
    stand_in = {"action": "buy_energy", "params": {"amount": 1}}  # The options are checked as part of an intent.
    intent = await creation.parse(runtime, {"steps": [stand_in], **options}, problems)
    target = target or intent.sender
    request = f"ensure {energy} energy and {bandwidth} bandwidth at {target} for {seconds} s"
    steps = await _steps_of_first_call(runtime, intent, request)
    if steps is None:
        steps = await resource_deficit_steps(
            runtime, target, energy=energy, bandwidth=bandwidth, duration_seconds=seconds
        )
    if not steps:
        return NoActionNeeded(**dict(await reads.resources(runtime, target)), status="no_action_needed")
    return {"steps": [step | {"params": step["params"] | {"reference": request}} for step in steps], **options}


async def _steps_of_first_call(runtime: Runtime, intent: Intent, request: str) -> Steps | None:
    run_ids: list[str] = []
    if bound := await bound_run(runtime, intent):
        run_ids = [bound[0]]
    elif not intent.idempotency_key and not intent.again:
        run_ids = await runtime.store.runs.unended(await runtime.chain_id(), str(intent.sender))
    for run_id in run_ids:
        if all(step.reference == request for step in (await runtime.store.plans.get(run_id)).plan.intent.steps):
            return list((await runtime.store.plans.document(run_id))["steps"])
    if bound and intent.idempotency_key:
        raise conflict(intent.idempotency_key, bound[0])
    return None
