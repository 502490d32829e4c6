"""Collects a token from a range of deposit addresses."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import create_model

from tronplan.errors import InputError, Problem
from tronplan.intent import merx
from tronplan.intent.parse import IntentRequest
from tronplan.model.intent import Asset
from tronplan.model.plan import Unswept
from tronplan.model.request import Reading, ReadWith, Request, Spelt, text
from tronplan.model.results import NetworkResult
from tronplan.model.rule import Sweep
from tronplan.model.spelling import same_word
from tronplan.operations.arguments import fields_of
from tronplan.operations.operation import Caller, Lookup, operation
from tronplan.operations.paging import MAX_PAGE_STEPS
from tronplan.operations.plans import answer, may_be_retry
from tronplan.operations.reads import heading
from tronplan.operations.service import Service
from tronplan.plans import creation
from tronplan.plans import sweep as sweeping
from tronplan.plans.duplicates import bound_run
from tronplan.plans.status import Report, job_status
from tronplan.store.admission import conflict
from tronplan.tron.address import Address

_OPTIONS = ("resource_strategy", "max_cost_sun", "auto_execute", "dry_run", "idempotency_key")


class NothingToSweep(NetworkResult):
    status: Literal["no_action_needed"] = "no_action_needed"
    message: str
    left_out: list[Unswept]
    warnings: list[str]


def _range_name(value: object, reading: Reading[Lookup]) -> str:
    return sweeping.range_of(reading.context.service.runtime, text(200)(value)).name


def _collector(value: object, reading: Reading[Lookup]) -> Address:
    wallets = reading.context.service.runtime.wallets
    if isinstance(value, str) and (wallet := wallets.named(value)):
        return wallet.address
    try:
        return reading.context.names.address(value)
    except InputError as error:
        known = ", ".join(wallets.listed) or "none"
        raise InputError(f"{error.message}; nor is it a wallet ({known})", code=error.error) from None


class SweepRequest(Request):
    wallet: Annotated[str, Spelt("wallet", "wallets"), ReadWith(_range_name), "One with a count, such as deposits"]
    asset: Annotated[Asset, Spelt("token"), ReadWith(lambda value, reading: reading.context.names.asset(value))]
    to: Annotated[Address, ReadWith(_collector), "An address, or a wallet's name"]
    minimum: Annotated[str | None, text(200), 'Leave an address that holds less: "5 USDT"'] = None
    sponsor: Annotated[str | None, text(200), "The wallet that pays the fees. Default: the configured one"] = None


_SweepWithOptions = create_model("SweepRequest", __base__=SweepRequest, **fields_of(IntentRequest, *_OPTIONS))


@operation("Sweep deposit addresses", "spending", "spends", document=_SweepWithOptions, undescribed=merx.OPTIONS)
async def sweep(
    service: Service, arguments: Mapping[str, Any], caller: Caller, start: bool | None = None
) -> Report | NothingToSweep:
    """Use to collect a token from all the addresses of a wallet that has many. Each sends its whole balance, and the
    sponsor supplies activation, energy and bandwidth. Those that are blacklisted or hold too little are in left_out.
    Gives a plan_id for confirm_intent, or runs with auto_execute."""
    runtime, (params, options), problems = service.runtime, merx.split(arguments), list[Problem]()
    if "from" in options and not any(same_word(name, ["sponsor"]) for name in params):
        params["sponsor"] = options["from"]
    request = SweepRequest.read(params, Lookup.of(service, caller), problems)
    options["from"] = request and request.sponsor
    try:
        intent = await creation.parse_options(runtime, options, problems)
    except InputError as error:  # An intent's `from` is called `sponsor` here.
        named = [replace(each, field="sponsor") if each.field == "from" else each for each in error.problems]
        raise (InputError.of(named) if named else error) from None
    assert request is not None
    asked = Sweep(wallet=request.wallet, asset=request.asset, to=request.to, minimum=request.minimum)
    if bound := await bound_run(runtime, intent):  # The first call's run has changed the balances since.
        first, addresses = (
            (await runtime.store.plans.get(bound[0])).plan.intent,
            sweeping.range_of(runtime, asked.wallet),
        )
        index = await asyncio.to_thread(addresses.index_of, first.sender_of(first.steps[0]))
        if index is None or any((step.payee, step.asset) != (asked.to, asked.asset) for step in first.steps):
            raise conflict(intent.idempotency_key or "", bound[0])
        return await answer(service, await job_status(runtime, bound[0]), caller)
    found = await sweeping.trial(runtime, asked, options)
    if found.plan is None:
        message = f"No address of {asked.wallet} has {found.token.symbol} to sweep, so nothing was spent."
        left_out = found.unswept if caller.is_local else found.unswept[:MAX_PAGE_STEPS]
        return NothingToSweep(**heading(runtime), message=message, left_out=left_out, warnings=found.warnings)
    starts = (intent.auto_execute if start is None else start) and not intent.dry_run
    is_retry = may_be_retry(intent, caller, starts=starts)
    report = await creation.keep(runtime, found.document, found.plan, {}, found.warnings, may_be_retry=is_retry)
    return await answer(service, report, caller, starts=starts)
