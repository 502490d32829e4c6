"""What one action would give and cost. It is simulated as a plan would be, and nothing is stored."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from tronplan.actions.fields import Fields, one_of
from tronplan.actions.swap import best_route
from tronplan.actions.view import StepFailed
from tronplan.errors import Error, InputError, Problem
from tronplan.model.intent import MILLION, Intent, Step, Swap
from tronplan.model.plan import Failure, Plan
from tronplan.model.reads import CostEstimate, SwapQuote
from tronplan.node.cache import NodeCache
from tronplan.node.fork import Fork
from tronplan.operations.reads import heading
from tronplan.operations.single_action import single_intent
from tronplan.operations.spelling import one_step
from tronplan.planner.planner import Planner
from tronplan.planner.report import label
from tronplan.plans import creation
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.resolve import resolve_amounts
from tronplan.simulation.simulator import contracts_of
from tronplan.simulation.view import ForkView
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.amounts import trx_number
from tronplan.tron.crypto import keccak

NEWCOMER = Address.from_word(int.from_bytes(keccak(b"tronplan: an address that nobody has paid")))

_ACTIONS = {
    "transfer_trx": "transfer_trx",
    "transfer_trc20": "transfer_trc20",
    "approve": "approve",
    "call_contract": "call_contract",
    "swap": "swap",
    # MERX's names.
    "trx_transfer": "transfer_trx",
    "trc20_transfer": "transfer_trc20",
    "trc20_approve": "approve",
    "custom": "call_contract",
    "contract_call": "call_contract",
}
_OTHER_SPELLINGS = {
    "transfer_trx": {},
    "transfer_trc20": {"token_address": "token", "contract": "token"},
    "approve": {"to_address": "spender", "to": "spender", "contract_address": "token", "contract": "token"},
    "call_contract": {"function": "function_selector"},
    "swap": {},
}


async def swap_quote(runtime: Runtime, arguments: Mapping[str, Any], *, with_cost: bool) -> SwapQuote:
    """`with_cost` also simulates it for the sender, with any approval that it needs."""
    _, intent = await one_step(runtime, "swap", arguments if with_cost else {**arguments, "from": str(ZERO_ADDRESS)})
    with _planner_for(runtime, intent.steps) as planner:
        fork = await Fork.open(runtime.node, planner.cache, None, contracts_of(intent.steps))
        quote = await fork.evaluate(lambda: _quote(runtime, fork, intent))
    if isinstance(quote, Error):
        raise quote
    if not with_cost:
        return quote
    plan = await _plan(runtime, await creation.parse(runtime, await single_intent(runtime, "swap", arguments)))
    if plan.failure:
        return quote.model_copy(update={"warnings": [f"{intent.sender} could not make it: {plan.failure.message}"]})
    energy = sum(forecast.energy for forecast in plan.forecasts)
    return quote.model_copy(update={"energy_required": energy, "total_cost_trx": trx_number(plan.cost_sun)})


def _quote(runtime: Runtime, fork: Fork, intent: Intent) -> SwapQuote | Error:
    """An error is returned, since in an early pass it rests on guesses."""
    view = ForkView(fork, fork, fork.head, intent.sender, runtime.names)
    (swap,), problems = resolve_amounts(enumerate(intent.steps, 1), view)
    assert isinstance(swap, Swap)
    amount = swap.amount if isinstance(swap.amount, int) else view.balance(swap.asset) or 0
    source, target = view.token(swap.asset), view.token(swap.to_asset)
    if swap.amount == "all" and intent.sender == ZERO_ADDRESS:
        problems.append(Problem("INVALID_AMOUNT", '"all" needs `from`', field="amount"))
    try:
        route, output = best_route(swap, amount, view)
    except StepFailed as failed:
        return InputError.of(problems) if problems else _as_error(failed.failure)
    if problems:
        return InputError.of(problems)
    return SwapQuote(
        **heading(runtime),
        input_amount=source.text(amount),
        output_amount=target.text(output),
        minimum_received=target.text(route.minimum_out),
        output_base_units=str(output),
        price_impact_percent=round(route.impact_millionths * 100 / MILLION, 3),
        route=[str(address) for address in route.path],
        warnings=[],
    )


async def cost_estimate(runtime: Runtime, arguments: Mapping[str, Any], *, with_advice: bool) -> CostEstimate:
    """`with_advice` adds the plan's warnings, which can tell of the operator's deposits."""
    action, params, warnings = _estimated_action(arguments)
    plan = await _plan(runtime, await creation.parse(runtime, await single_intent(runtime, action, params)))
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
        warnings=[*warnings, *(plan.all_warnings if with_advice and not warnings else ())],
    )


def _estimated_action(arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any], list[str]]:
    """Whatever an estimate leaves out is filled in with the dearest ordinary case."""
    problems: list[Problem] = []
    operation = Fields(arguments, problems).required(one_of(*_ACTIONS), "operation", "transaction_type")
    if problems or operation is None:
        raise InputError.of(problems)
    action, warnings = _ACTIONS[operation], []
    params = {name: value for name, value in arguments.items() if name not in ("operation", "transaction_type")}
    for other, name in _OTHER_SPELLINGS[action].items():
        if other in params and name not in params:
            params[name] = params.pop(other)
    given = {name for name, value in params.items() if value is not None}
    if action.startswith("transfer") and not given & {"to", "to_address"}:
        params["to"] = str(NEWCOMER)
        warnings.append("No recipient was given, so this is for one that has never been paid, which costs most.")
    if action == "approve" and "spender" not in given:
        params["spender"] = str(NEWCOMER)
    if action not in ("swap", "call_contract") and not any(name.startswith("amount") for name in given):
        params["amount_sun" if action == "transfer_trx" else "amount_base_units"] = 1
    return action, params, warnings


async def _plan(runtime: Runtime, intent: Intent) -> Plan:
    with _planner_for(runtime, intent.steps) as planner:
        return (await planner.plan(intent, permission_id=runtime.wallets.permission_id(intent))).plan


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
