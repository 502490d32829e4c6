"""What one action would give and cost. It is simulated as a plan would be, and nothing is stored."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, create_model

from tronplan.actions.call_contract import CalldataRequest
from tronplan.actions.common import TokenName
from tronplan.actions.diagnosis import StepFailed
from tronplan.actions.exchanges import search
from tronplan.errors import Error, InputError, Problem
from tronplan.intent import merx
from tronplan.model.intent import Asset, Intent, Step
from tronplan.model.plan import Failure, Plan, Route, Token
from tronplan.model.reads import CostEstimate, SwapQuote
from tronplan.model.request import READ_IF_ABSENT, Request, Spelt, one_of
from tronplan.node.cache import NodeCache
from tronplan.node.fork import Fork
from tronplan.operations.arguments import Account, fields_of
from tronplan.operations.operation import Caller, Lookup, operation
from tronplan.operations.reads import heading
from tronplan.operations.service import Service
from tronplan.operations.single_action import action_request, one_step, single_intent
from tronplan.planner.planner import Planner
from tronplan.planner.report import label, swap_terms
from tronplan.plans import creation
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.resolve import resolve_amounts
from tronplan.simulation.simulator import contracts_of
from tronplan.simulation.view import ForkView
from tronplan.tron.address import ZERO_ADDRESS
from tronplan.tron.amounts import trx_number

_AS_IN_CALL = ("contract_address", "function_selector", "data", "parameters")
_SENDER = ("from", "from_address")


class _SenderRequest(Request):
    model_config = ConfigDict(extra="allow")

    sender: Annotated[Account, Spelt(*_SENDER)] = READ_IF_ABSENT


class _EstimateRequest(Request):
    operation: Annotated[str, one_of(*merx.ESTIMATED)]
    to: Annotated[str | None, "The recipient or spender"] = None
    token: Annotated[TokenName, "Default: USDT"] = "USDT"
    amount: Annotated[str | None, 'With its symbol: "100 USDT"'] = None
    call_value: Annotated[str | None, 'With its unit: "1.5 TRX"'] = None
    call_value_trx: float | None = None


_SWAP_FIELDS = fields_of(
    action_request("swap"), "asset", "to_asset", "amount", "amount_out", "venue", "slippage_millionths"
)
_CALL_FIELDS = fields_of(CalldataRequest, optional=True)
SwapQuoteRequest = create_model("SwapQuoteRequest", __base__=Request, **_SWAP_FIELDS | fields_of(_SenderRequest))
EstimateRequest = create_model("EstimateRequest", __base__=_EstimateRequest, **fields_of(_SenderRequest) | _CALL_FIELDS)


def _with_sender(service: Service, arguments: Mapping[str, Any], caller: Caller) -> dict[str, Any]:
    """With `from` as an address, so that no later step looks up a wallet's name for a stranger."""
    request = _SenderRequest.parse(arguments, Lookup.of(service, caller))
    return {**(request.model_extra or {}), "from": str(request.sender)}


@operation("Quote a swap", "anyone", document=SwapQuoteRequest, lane="simulation")
async def get_swap_quote(service: Service, arguments: Mapping[str, Any], caller: Caller) -> SwapQuote:
    """Use to see what a swap on SunSwap would give now, with its route and price impact. With a sender that can
    make it, also its energy and cost."""
    runtime = service.runtime.for_caller(caller.is_operator)
    arguments = _SenderRequest.respelt(arguments)
    names_sender = any(arguments.get(name) is not None for name in _SENDER)
    has_sender = names_sender or (caller.is_operator and runtime.wallets.default)
    arguments = _with_sender(service, arguments if has_sender else {**arguments, "from": str(ZERO_ADDRESS)}, caller)
    _, intent = await one_step(runtime, "swap", arguments)
    with _planner_for(runtime, intent.steps) as planner:
        fork = await Fork.open(runtime.node, planner.cache, None, contracts_of(intent.steps))
        quote = await fork.evaluate(lambda: _quote(runtime, fork, intent))
    if isinstance(quote, Error):
        raise quote
    if not has_sender:
        return quote
    plan = await _plan(runtime, "swap", arguments)
    if plan.failure:
        return quote.model_copy(update={"warnings": [f"{intent.sender} could not make it: {plan.failure.message}"]})
    swap, forecast = plan.intent.steps[-1], plan.forecasts[-1]
    assert forecast.route
    (output,) = forecast.outputs.values()  # Less than the pool gives, if the token keeps a fee.
    costs = {
        "energy_required": sum(each.energy for each in plan.forecasts),
        "total_cost_trx": trx_number(plan.cost_sun),
    }
    return _shown(runtime, swap, forecast.route, output, plan.tokens).model_copy(update=costs)


def _quote(runtime: Runtime, fork: Fork, intent: Intent) -> SwapQuote | Error:
    """An error is returned, not raised: the fork runs this again until all the state that it reads is fetched."""
    view = ForkView(fork, fork, fork.head, intent.sender, runtime.names)
    (swap,), problems = resolve_amounts(enumerate(intent.steps, 1), view)
    assert swap.trade
    amount = swap.amount if isinstance(swap.amount, int) else view.balance(swap.asset) or 0
    tokens = {asset: view.token(asset) for asset in swap.assets}
    if swap.amount == "all" and intent.sender == ZERO_ADDRESS:
        problems.append(Problem("INVALID_AMOUNT", '"all" needs `from`', field="amount"))
    try:
        route, output = search.quotes(swap.trade, amount, view)[0]
    except StepFailed as failed:
        return InputError.of(problems) if problems else _as_error(failed.failure)
    if problems:
        return InputError.of(problems)
    return _shown(runtime, swap, route, output, tokens).model_copy(update={"router": None})


def _shown(runtime: Runtime, swap: Step, route: Route, output: int, tokens: Mapping[Asset, Token]) -> SwapQuote:
    terms, (sold, bought) = swap_terms(swap, route, tokens), (tokens[asset] for asset in swap.assets)
    return SwapQuote(
        **heading(runtime),
        input_amount=sold.text(route.amount_in),
        output_amount=bought.text(output),
        minimum_received=terms.pop("minimum_output"),
        output_base_units=str(output),
        warnings=[],
        **terms,
    )


@operation(
    "Estimate one transaction's cost", "anyone", document=EstimateRequest, lane="simulation", undescribed=_AS_IN_CALL
)
async def estimate_transaction_cost(service: Service, arguments: Mapping[str, Any], caller: Caller) -> CostEstimate:
    """Use to see the energy, bandwidth and TRX that one operation costs a sender, with rented energy and with burning.
    Takes the arguments of that operation's own tool; recipient, amount and token (USDT) may be left out. For several
    steps use simulate_intent."""
    runtime = service.runtime.for_caller(caller.is_operator)
    action, params, warnings = merx.estimated_action(_with_sender(service, arguments, caller))
    plan = await _plan(runtime, action, params)
    if plan.failure:
        raise _as_error(plan.failure)
    saved_sun, forecasts = plan.burn_only_sun - plan.cost_sun, plan.forecasts
    return CostEstimate(
        **heading(runtime),
        from_=str(plan.intent.sender),
        summary=label(plan, len(forecasts), forecasts[-1].amount)["summary"],
        exact=not any(forecast.inexact for forecast in forecasts),
        energy_required=sum(forecast.energy for forecast in forecasts),
        bandwidth_required=sum(forecast.bandwidth for forecast in forecasts),
        total_cost_trx=trx_number(plan.cost_sun),
        total_cost_sun=plan.cost_sun,
        burn_only_cost_trx=trx_number(plan.burn_only_sun),
        burn_only_cost_sun=plan.burn_only_sun,
        savings_percent=round(100 * saved_sun / plan.burn_only_sun, 1) if plan.burn_only_sun else 0,
        warnings=warnings or (plan.all_warnings if caller.is_operator else []),  # They can tell of deposits.
    )


async def _plan(runtime: Runtime, action: str, arguments: Mapping[str, Any]) -> Plan:
    _, intent = await one_step(runtime, action, arguments)
    with _planner_for(runtime, intent.steps) as planner:
        intent = await creation.parse(runtime, await single_intent(runtime, action, arguments, planner))
        return (await planner.plan(intent, runtime.wallets.permission_id(intent))).plan


@contextmanager
def _planner_for(runtime: Runtime, steps: Sequence[Step]) -> Iterator[Planner]:
    """Anyone may ask, about any contract, so only the configured ones may take up room in the lasting cache."""
    if set(contracts_of(steps)) <= {runtime.names.router, *runtime.names.tokens.values()}:
        yield runtime.planner
        return
    with tempfile.TemporaryDirectory(prefix="tronplan-", ignore_cleanup_errors=True) as folder:
        yield replace(runtime.planner, cache=NodeCache(Path(folder), runtime.node.url))


def _as_error(failure: Failure) -> Error:
    return Error(failure.message, code=failure.error, remedy=failure.remedy or "Correct the cause, and ask again.")
