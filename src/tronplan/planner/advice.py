"""Warnings: what would succeed, but is probably not what was meant."""

from collections.abc import Iterator, Sequence

from tronplan.model.intent import Step, place
from tronplan.model.plan import INEXACT_MARGIN_PERCENT, Forecast
from tronplan.node.fork import JSON_RPC_OFF, Fork
from tronplan.tron.address import ZERO_ADDRESS
from tronplan.tron.amounts import MAX_UINT256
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
        if step.payee == ZERO_ADDRESS:
            yield f"{place(number, step)}: {step.payee} is the zero address, from which nothing comes back."
        if step.grantee and forecast.amount == MAX_UINT256:
            yield f"{place(number, step)}: an unlimited approval lets {step.grantee} take all of this token."
