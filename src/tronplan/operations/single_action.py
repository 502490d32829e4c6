"""An operation for each action, made from its model. It becomes an intent, with the same policy and confirmation.

Two actions take their steps from the state of the chain, which their own run then changes. A retry of either is given
the steps of the first call, so that it is recognised as a repeat and not run as something new.
"""

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import create_model

from tronplan.errors import Error, InputError, Problem
from tronplan.intent import merx
from tronplan.intent.merx import Document
from tronplan.intent.parse import IntentRequest
from tronplan.model.intent import ACTIONS, Intent, Step
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.reads import NoActionNeeded
from tronplan.model.request import MAX_UNITS, Reading, Request, Spelt, integer, term
from tronplan.operations import reads
from tronplan.operations.arguments import fields_of
from tronplan.operations.operation import Caller, Lookup, Operation, operation
from tronplan.operations.plans import submit
from tronplan.operations.service import Service
from tronplan.planner.planner import Planner
from tronplan.plans import creation
from tronplan.plans.deficit import resource_deficit_steps
from tronplan.plans.duplicates import bound_run, steps_hash
from tronplan.plans.status import Report
from tronplan.runtime.runtime import Runtime
from tronplan.store.admission import conflict
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX

_NEXT = " Gives a plan_id for confirm_intent, or runs with auto_execute."
_level = integer(0, MAX_UNITS, "INVALID_AMOUNT")
_UNDESCRIBED = ("to", "reference", "label", "fee_limit_sun", "contract_address", "amount_base_units", *merx.OPTIONS)
_OPTION_FIELDS = fields_of(IntentRequest, "sender", "max_cost_sun", *merx.OPTIONS)


def action_request(action: str) -> type[Request]:
    """The action's parameters as its tool spells them, with the options of an intent."""
    fields = fields_of(ACTIONS[action].request) | fields_of(merx.tool_arguments(action)) | _OPTION_FIELDS
    return create_model(ACTIONS[action].request.__name__, __base__=Request, **fields)


def action_operation(action: str) -> Operation[Report]:
    async def act(service: Service, arguments: Mapping[str, Any], caller: Caller) -> Report:
        return await submit(service, await single_intent(service.runtime, action, arguments), caller)

    own = (action, action.replace("_", " ").capitalize(), sys.modules[ACTIONS[action].__module__].__doc__)
    act.__name__, title, use = ACTIONS[action].tool or own
    act.__doc__ = f"{use}{_NEXT}"
    traits = {"undescribed": _UNDESCRIBED, "is_listed": ACTIONS[action].tool is not None}
    return operation(title, "spending", "spends", document=action_request(action), **traits)(act)


GENERATED = [action_operation(action) for action in ACTIONS]


async def one_step(runtime: Runtime, action: str, arguments: Mapping[str, Any]) -> tuple[Document, Intent]:
    """Raises every mistake in `arguments` together."""
    (params, options), problems = merx.split(arguments), []
    params = merx.tidy_arguments(action, params)
    if bare := merx.bare_amount(action, params):
        problems.append(Problem("INVALID_AMOUNT", await _both_readings(runtime, bare), 1, bare.name))
        params = merx.without_bare_amount(action, params, bare)
    document = merx.one_step(action, params, options, problems)
    return document, await creation.parse(runtime, document, problems)


async def _both_readings(runtime: Runtime, bare: merx.BareAmount) -> str:
    written, symbol, as_base_units = bare.written, "TOKEN", None
    with suppress(Error):  # A wrong token is the parser's to report.
        asset = runtime.names.asset(bare.token)
        symbol = runtime.names.symbol(asset)
        if written.isdecimal() and (known := await reads.token_of(runtime, asset)).decimals is not None:
            as_base_units = f'"{known.text(int(written))}"'
    advice = f'{written} is ambiguous. Write "{written} {symbol}" for whole {symbol}'
    if not bare.exact_name:
        return f"{advice}, or {as_base_units} for base units" if as_base_units else advice
    other = f'"{written}" for base units' if written.isdecimal() else "a whole number of base units"
    return f"{advice}, or {bare.exact_name}: {other}{f', which is {as_base_units}' if as_base_units else ''}"


async def single_intent(
    runtime: Runtime, action: str, arguments: Mapping[str, Any], planner: Planner | None = None
) -> Document:
    """A swap of a token is preceded by the approvals that it needs."""
    document, intent = await one_step(runtime, action, arguments)
    swap, planner = intent.steps[0], planner or runtime.planner
    if not swap.trade or swap.asset == TRX:
        return document
    (swap,), problems = await planner.resolve({1: swap})
    if problems:
        raise InputError.of(problems)
    longest = document | {"steps": [_approval(swap, 0), _approval(swap, swap.amount), *document["steps"]]}
    count = await _approvals_of_first_call(runtime, longest, swap)
    if count is None:
        count = await planner.approvals_for(intent, runtime.wallets.permission_id(intent))
    return longest | {"steps": longest["steps"][2 - count :]}


def _approval(swap: Step, amount: object) -> dict[str, Any]:
    return {"action": "approve", "params": {"token_address": swap.asset, "spender": "router", "amount": str(amount)}}


async def _approvals_of_first_call(runtime: Runtime, longest: Document, swap: Step) -> int | None:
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


class EnsureRequest(Request):
    refused = dict.fromkeys(
        ("account", "owner", "owner_address", "wallet", "wallet_address"),
        "could be who pays or who gets it; use from or target_address",
    )

    target: Annotated[Address | None, Spelt("target_address", "address"), "Default: the sender"] = None
    energy: Annotated[int, Spelt("energy_minimum", "energy_needed", "energy"), _level] = 0
    bandwidth: Annotated[int, Spelt("bandwidth_minimum", "bandwidth_needed", "bandwidth"), _level] = 0
    seconds: Annotated[int, term(), "Default 1"] = HOUR_SECONDS

    def check(self, reading: Reading[Any]) -> None:
        if reading.is_sound and not self.energy and not self.bandwidth:
            reading.note("energy_minimum", "is required, or else bandwidth_minimum")


_EnsureWithOptions = create_model("EnsureRequest", __base__=EnsureRequest, **_OPTION_FIELDS)


@operation("Top up energy or bandwidth", "spending", "spends", document=_EnsureWithOptions, undescribed=_UNDESCRIBED)
async def ensure_resources(service: Service, arguments: Mapping[str, Any], caller: Caller) -> Report | NoActionNeeded:
    """Use to bring an address up to a level: it rents only what is lacking, or answers no_action_needed. Gives a
    plan_id for confirm_intent, or runs with auto_execute."""
    runtime, (params, options), problems = service.runtime, merx.split(arguments), list[Problem]()
    wanted = EnsureRequest.read(params, Lookup.of(service, caller), problems)
    intent = await creation.parse_options(runtime, options, problems)
    assert wanted is not None
    target, energy, bandwidth, seconds = wanted.target or intent.sender, wanted.energy, wanted.bandwidth, wanted.seconds
    request = f"ensure {energy} energy and {bandwidth} bandwidth at {target} for {seconds} s"
    steps = await _steps_of_first_call(runtime, intent, request)
    if steps is None:
        steps = await resource_deficit_steps(
            runtime, target, energy=energy, bandwidth=bandwidth, duration_seconds=seconds
        )
    if not steps:
        return NoActionNeeded(**dict(await reads.resources(runtime, target)), status="no_action_needed")
    steps = [step | {"params": step["params"] | {"reference": request}} for step in steps]
    return await submit(service, {"steps": steps, **options}, caller)


async def _steps_of_first_call(runtime: Runtime, intent: Intent, request: str) -> list[Document] | None:
    run_ids: list[str] = []
    if bound := await bound_run(runtime, intent):
        run_ids = [bound[0]]
    elif not intent.idempotency_key and not intent.again:
        run_ids = await runtime.store.lines.unended(await runtime.chain_id(), str(intent.sender))
    for run_id in run_ids:
        if all(step.reference == request for step in (await runtime.store.plans.get(run_id)).plan.intent.steps):
            return list((await runtime.store.plans.document(run_id))["steps"])
    if bound and intent.idempotency_key:
        raise conflict(intent.idempotency_key, bound[0])
    return None
