"""Warnings: what would succeed, but is probably not what was meant."""

from collections.abc import Iterator, Mapping, Sequence

from tronplan.model.intent import Asset, Step, place
from tronplan.model.plan import INEXACT_MARGIN_PERCENT, Forecast, Token
from tronplan.node.fork import JSON_RPC_OFF, Fork
from tronplan.planner import stake_text
from tronplan.tron.address import ZERO_ADDRESS
from tronplan.tron.amounts import MAX_UINT256, trx_text
from tronplan.tron.chain import BLOCK_MS

FAILURES_NAMED = 5


def left_out(steps: Sequence[Step], forecasts: Sequence[Forecast]) -> Iterator[str]:
    failed = [(n, each.failure) for n, each in enumerate(forecasts, 1) if each.failure]
    for number, failure in failed[:FAILURES_NAMED]:
        yield f"{place(number, steps[number - 1])} fails, and will be left out: {failure.message.rstrip('.')}."
    if len(failed) > FAILURES_NAMED:
        yield f"In all, {len(failed):,} of the {len(steps):,} steps fail, and will be left out."


def plan_warnings(steps: Sequence[Step], forecasts: Sequence[Forecast], fork: Fork) -> Iterator[str]:
    if fork.json_rpc_off:
        yield f"Contract calls are estimates, because {JSON_RPC_OFF}."
    if inexact := [number for number, forecast in enumerate(forecasts, 1) if forecast.inexact]:
        yield (
            f"{len(inexact):,} of the steps, from step {inexact[0]} on, are not exact and have a margin of "
            f"{INEXACT_MARGIN_PERCENT} %: {forecasts[inexact[0] - 1].inexact}."
        )
    ends_ms = fork.head.time_ms + len(steps) * BLOCK_MS
    if fork.head.time_ms < fork.cycle_ends_ms <= ends_ms and any(forecast.energy for forecast in forecasts):
        yield "The network's maintenance may fall within this run, and energy factors can change then."
    for number, (step, forecast) in enumerate(zip(steps, forecasts, strict=False), 1):
        if forecast.missing_function and step.raw_call and step.raw_call.signature:
            yield f"{place(number, step)}: its contract's fallback takes the call, since {forecast.missing_function}."
        if forecast.stake:
            yield from (f"{place(number, step)}: {warning}." for warning in stake_text.warnings(forecast.stake))
        if step.payee == ZERO_ADDRESS:
            yield f"{place(number, step)}: {step.payee} is the zero address, from which nothing comes back."
        if step.grantee and forecast.amount == MAX_UINT256:
            yield f"{place(number, step)}: an unlimited approval lets {step.grantee} take all of this token."


def missed_routes(steps: Sequence[Step], forecasts: Sequence[Forecast], tokens: Mapping[Asset, Token]) -> Iterator[str]:
    for number, (step, forecast) in enumerate(zip(steps, forecasts, strict=False), 1):
        if not (step.output_asset and forecast.route and (way := forecast.route.missed)) or forecast.failure:
            continue
        sold, bought = tokens[step.asset], tokens[step.output_asset]
        price = f"give {bought.text(way.amount_out)}, against {bought.number(forecast.outputs[step.output_asset])}"
        if forecast.route.is_exact_output:
            price = f"take {sold.text(way.amount_in)}, against {sold.number(forecast.amount)}"
        fees = f"about {trx_text(abs(way.extra_cost_sun))} {'more' if way.extra_cost_sun > 0 else 'less'} in fees"
        amount = '"needed"' if forecast.route.is_exact_output else "just the amount that is swapped"
        reset = "0 and then " if way.approvals == 2 else ""
        yield (
            f"{place(number, step)}: {way.venue} through the router {way.router} would {price} here, for {fees}. "
            f'It lacks the allowance: before the swap, approve {reset}{amount}, with "router" as the spender.'
        )
