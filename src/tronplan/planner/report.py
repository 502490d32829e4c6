"""A Plan, as the result that users see."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from tronplan.model.clock import moment
from tronplan.model.intent import MILLION, Asset, OutputShare, Step, place
from tronplan.model.market import Purchase
from tronplan.model.plan import (
    INEXACT_MARGIN_PERCENT,
    Change,
    Failure,
    Forecast,
    Funding,
    Grant,
    Plan,
    PlanStatus,
    Route,
    Token,
)
from tronplan.model.results import (
    Approval,
    BalanceChange,
    NextBest,
    Preparation,
    RentalResult,
    ResourcePurchase,
    SimulatedStep,
    Simulation,
    SimulationResult,
    TraceFrame,
)
from tronplan.planner import costs, stake_text
from tronplan.tron.amounts import MAX_UINT256, trx_number


def simulation_result(
    plan: Plan,
    status: PlanStatus,
    reason: Failure | None,
    expires_at_ms: int,
    traces: Mapping[int, TraceFrame] | None = None,
) -> SimulationResult:
    """`reason` says why it failed, is refused or needs approval."""
    forecasts = plan.forecasts
    step_costs_sun = costs.step_costs_sun(plan.intent, forecasts, plan.orders, plan.fundings)
    steps = [
        _step(plan, number, forecast, cost_sun, (traces or {}).get(number))
        for number, (forecast, cost_sun) in enumerate(zip(forecasts, step_costs_sun, strict=True), 1)
    ]
    totals: Counter[tuple[Any, str]] = Counter()
    for change in (change for forecast in forecasts for change in forecast.changes):
        totals[change.holder, change.asset] += change.delta
    energy = [order.purchase for order in plan.orders if order.purchase.resource == "energy"]
    simulation = Simulation(
        steps=steps,
        step_count=len(plan.intent.steps),
        resource_strategy=plan.intent.resource_strategy,
        total_energy=sum(forecast.energy for forecast in forecasts),
        total_bandwidth=sum(forecast.bandwidth for forecast in forecasts),
        total_cost_trx=trx_number(plan.cost_sun),
        total_cost_sun=plan.cost_sun,
        burn_only_cost_trx=trx_number(plan.burn_only_sun),
        burn_only_cost_sun=plan.burn_only_sun,
        max_cost_trx=trx_number(plan.max_cost_sun),
        max_cost_sun=plan.max_cost_sun,
        worst_case_cost_trx=trx_number(costs.worst_case_sun(plan)),
        resource_purchase=_energy_purchase(energy) if energy else None,
        orders=[order_line(order.purchase, order.step, status="planned") for order in plan.orders],
        preparations=_preparations(plan),
        balance_changes=_changes(plan, (Change(holder=h, asset=a, delta=d) for (h, a), d in totals.items() if d)),
        approvals=[_approval(plan, grant) for forecast in forecasts for grant in forecast.grants],
        warnings=plan.all_warnings,
        hazards=list(plan.hazards),
        failed_step=plan.failure.step if plan.failure else None,
    )
    return SimulationResult(
        **heading(plan, reason),
        status=status,
        expires_at=moment(expires_at_ms),
        simulation=simulation,
    )


def heading(plan: Plan, reason: Failure | None) -> dict[str, Any]:
    fields = {
        "plan_id": plan.id,
        "network": plan.network,
        "note": plan.note,
        "from_": str(plan.intent.sender),
        "resumes": plan.resumes,
        "left_out": list(plan.unswept) or None,
    }
    if reason is None:
        return fields
    message = reason.message
    if reason.step:
        step = plan.intent.steps[reason.step - 1]
        message = f"{place(reason.step, step)} ({step.action}): {message}"
    remedy = reason.remedy or "Correct the cause, and simulate again."
    return fields | {"error": reason.error, "message": message, "remedy": remedy, "retryable": False}


def label(plan: Plan, number: int, amount: int | None, received: int | None = None) -> dict[str, Any]:
    """What names a step in a simulation and in a run alike. `amount` is None while a derived one is not known."""
    step = plan.intent.steps[number - 1]
    fields: dict[str, Any] = {
        "step": number,
        "action": step.action,
        "reference": step.reference,
        "label": step.label,
        "row": step.row,
        "resumed_step": plan.resumed_steps[number - 1] if plan.resumed_steps else None,
    }
    if step.sender:
        fields |= {"from_": str(step.sender), "from_name": step.key.wallet if step.key else None}
    to = step.named_recipient or step.grantee or (step.raw_call.contract if step.raw_call else None)
    fields["to_name"] = name = plan.contact_names.get(str(to))

    def described(amount_text: str) -> str:
        summary = step.describe(amount_text, plan.tokens)
        summary = summary.replace(str(to), f"{to} ({name})") if name else summary
        return f"from {step.key.wallet if step.key else step.sender}, {summary}" if step.sender else summary

    if step.amount == 0 and not (step.spends_amount or step.grantee):  # It has no amount.
        return fields | {"summary": described(""), "to": str(to) if to else None}
    token = plan.tokens[step.asset]
    if step.is_empty:
        summary = f"{described(f'all {token.symbol}')}: there is none, so nothing is sent"
        return fields | {"summary": summary, "to": str(to), "token": step.asset, "symbol": token.symbol, "amount": "0"}
    amount = step.amount if isinstance(step.amount, int) else amount
    if step.grantee and amount == MAX_UINT256:
        text, number_text = f"unlimited {token.symbol}", "unlimited"
    elif amount is not None:
        text, number_text = token.text(amount), token.number(amount)
    else:
        text, number_text = _derived_text(step, token.symbol), None
    summary = described(text)
    if received is not None and received != amount:
        summary += f", who receives {token.text(received)}"
        fields["amount_received"] = token.number(received)
    return fields | {
        "summary": summary,
        "to": str(to) if to else None,
        "token": step.asset,
        "symbol": token.symbol,
        "amount": number_text,
        "memo": step.memo,
    }


def swap_terms(step: Step, route: Route, tokens: Mapping[Asset, Token]) -> dict[str, Any]:
    """What a plan and a quote both show of a route."""
    assert step.trade
    sold, bought = tokens[step.asset], tokens[step.trade.to_asset]
    terms: dict[str, Any] = {
        "minimum_output": bought.text(route.minimum_out),
        "route": [str(address) for address in route.path],
        "price_impact_percent": round(route.impact_millionths * 100 / MILLION, 3),
        "venue": route.venue,
        "router": str(route.router or step.trade.router),
        "pool_fees_percent": [fee * 100 / MILLION for fee in route.fees] or None,
    }
    if route.is_exact_output:
        terms |= {"estimated_input": sold.text(route.amount_in), "maximum_input": sold.text(route.most_in)}
    if other := route.next_best:
        terms["next_best"] = NextBest(
            venue=other.venue,
            router=str(other.router),
            route=[str(address) for address in other.path],
            estimated_input=sold.text(other.amount_in),
            estimated_output=bought.text(other.amount_out),
            extra_cost_trx=trx_number(other.extra_cost_sun),
        )
    return terms


def order_line(purchase: Purchase, step: int, cost_sun: int | None = None, **fields: Any) -> RentalResult:
    cost_sun = purchase.total_sun if cost_sun is None else cost_sun
    return RentalResult(
        provider=purchase.provider,
        filled_by=fields.pop("filled_by", None) or purchase.filled_by,
        resource_type=purchase.resource,
        amount=purchase.amount,
        duration_seconds=purchase.duration_seconds,
        target_address=str(purchase.receiver),
        price=trx_number(cost_sun),
        cost_sun=cost_sun,
        step=step,
        deposit_sun=fields.pop("deposit_sun", purchase.deposit.sun if purchase.deposit else None),
        **fields,
    )


def funding_line(funding: Funding, tx_hash: str | None = None) -> Preparation:
    return Preparation(
        step=funding.step,
        address=str(funding.receiver),
        kind="activation" if funding.activates else "trx",
        amount=funding.amount_sun,
        cost_sun=funding.fee_sun,
        tx_hash=tx_hash,
    )


def rental_line(purchase: Purchase, step: int, cost_sun: int) -> Preparation:
    terms: dict[str, Any] = {"kind": purchase.resource, "provider": purchase.provider, "amount": purchase.amount}
    return Preparation(step=step, address=str(purchase.receiver), cost_sun=cost_sun, **terms)


def _preparations(plan: Plan) -> list[Preparation]:
    if not plan.intent.is_sponsored:
        return []
    rented = (rental_line(order.purchase, order.step, order.purchase.total_sun) for order in plan.orders)
    return sorted([*map(funding_line, plan.fundings), *rented], key=lambda line: line.step)


def _derived_text(step: Step, symbol: str) -> str:
    if isinstance(step.amount, OutputShare):
        return step.amount.text_for(symbol)
    return f"the {symbol} that is needed" if step.amount == "needed" else f"all {symbol}"


def _step(plan: Plan, number: int, forecast: Forecast, cost_sun: int, trace: TraceFrame | None) -> SimulatedStep:
    step, failure = plan.intent.steps[number - 1], forecast.failure
    details: dict[str, Any] = {}
    if step.output_asset and forecast.route:
        details = swap_terms(step, forecast.route, plan.tokens)
    if step.output_asset and not failure:
        details["estimated_output"] = plan.tokens[step.output_asset].text(forecast.outputs[step.output_asset])
    if forecast.stake:
        details["stake_effects"] = list(stake_text.effects(forecast.stake)) or None
    if forecast.vm_result:
        details["vm_result"] = forecast.vm_result
        details["return_data"] = forecast.return_data.hex() if step.raw_call or failure else None
    sender = plan.intent.sender_of(step)
    received = forecast.received(step, sender) if step.is_token_transfer and not failure else None
    return SimulatedStep(
        **label(plan, number, forecast.amount or None, received),
        **details,
        simulated_success=failure is None,
        error=failure.error if failure else None,
        message=failure.message if failure else None,
        exact=forecast.inexact is None,
        inexact_reason=forecast.inexact,
        margin_percent=INEXACT_MARGIN_PERCENT if forecast.inexact else None,
        energy_required=forecast.energy,
        energy_paid_by_contract=forecast.energy_from_contract,
        bandwidth_required=forecast.bandwidth,
        burn_sun=forecast.burn_sun,
        fee_limit_sun=forecast.fee_limit_sun,
        estimated_cost_trx=trx_number(cost_sun),
        balance_changes=_changes(plan, forecast.changes),
        approvals=[_approval(plan, grant) for grant in forecast.grants] or None,
        trace=trace,
    )


def _changes(plan: Plan, changes: Iterable[Change]) -> list[BalanceChange]:
    return [
        BalanceChange(
            address=str(change.holder),
            token=change.asset,
            symbol=plan.tokens[change.asset].symbol,
            delta=str(change.delta),
            delta_text=("+" if change.delta > 0 else "") + plan.tokens[change.asset].text(change.delta),
        )
        for change in changes
    ]


def _approval(plan: Plan, grant: Grant) -> Approval:
    token, unlimited = plan.tokens[grant.asset], grant.amount == MAX_UINT256
    return Approval(
        token=grant.asset,
        symbol=token.symbol,
        spender=str(grant.spender),
        spender_name=plan.contact_names.get(str(grant.spender)),
        amount="unlimited" if unlimited else str(grant.amount),
        amount_text=f"unlimited {token.symbol}" if unlimited else token.text(grant.amount),
        owner=str(grant.owner) if grant.owner else None,
        through=str(grant.through) if grant.through else None,
    )


def _energy_purchase(purchases: list[Purchase]) -> ResourcePurchase:
    return ResourcePurchase(
        energy=sum(purchase.amount for purchase in purchases),
        price=trx_number(sum(purchase.total_sun for purchase in purchases)),
        provider=", ".join(dict.fromkeys(purchase.provider for purchase in purchases)),
    )
