"""Warnings: what would succeed, but is probably not what was meant."""

import time
from collections.abc import Iterator, Sequence

from tronplan.intent.actions import swap
from tronplan.model.intent import MILLION, Approve, Asset, Step, Swap, TransferTrc20, TransferTrx
from tronplan.model.plan import INEXACT_MARGIN_PERCENT, Forecast
from tronplan.node.fork import JSON_RPC_OFF, Fork
from tronplan.planner.view import ForkView
from tronplan.tron import abi, trc20
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.amounts import MAX_UINT256, TRX, trx_text
from tronplan.tron.chain import BLOCK_MS

HIGH_IMPACT_MILLIONTHS = 20_000
OLD_HEAD_SECONDS = 120
PRICED_STEPS = 20  # Pricing a token costs several requests, which a long payout does not spend on a warning.
MAX_OF_A_KIND = 20


def place(number: int, step: Step) -> str:
    return f"Row {step.row}" if step.row else f"Step {number}"


def recipient_warnings(steps: Sequence[Step], view: ForkView) -> list[str]:
    warnings = []
    for number, step in enumerate(steps, 1):
        if isinstance(step, TransferTrx) and step.to == ZERO_ADDRESS:
            warnings.append(f"{place(number, step)}: {step.to} is the zero address, from which nothing comes back.")
        if not isinstance(step, TransferTrc20):
            continue
        token, symbol = Address.parse(step.asset), view.token(step.asset).symbol
        code = view.fork.code(step.to)
        if step.to in (token, *view.names.tokens.values()) or (trc20.BALANCE_OF in code and trc20.TRANSFER in code):
            warnings.append(
                f"{place(number, step)}: {step.to} is a token contract; tokens sent there are usually lost."
            )
        contract = view.fork.contract(token)
        has_blacklist = contract and trc20.IS_BLACKLISTED in contract.code
        if has_blacklist and view.number(token, trc20.IS_BLACKLISTED + abi.words(step.to.word)) == 1:
            warnings.append(f"{place(number, step)}: {step.to} is blacklisted by {symbol}; what it gets is frozen.")
    return warnings


def plan_warnings(steps: Sequence[Step], forecasts: Sequence[Forecast], fork: Fork) -> Iterator[str]:
    if (age_seconds := int(time.time()) - fork.head.time_ms // 1000) > OLD_HEAD_SECONDS:
        yield f"The node's newest block is {age_seconds:,} s old, so these figures may be out of date."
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
        if forecast.route and forecast.route.impact_millionths >= HIGH_IMPACT_MILLIONTHS:
            percent = forecast.route.impact_millionths * 100 / MILLION
            yield f"{place(number, step)}: high price impact of {percent:.1f} %; the pool is small for this swap."
        if isinstance(step, Approve) and forecast.amount == MAX_UINT256:
            yield f"{place(number, step)}: an unlimited approval lets {step.spender} take all of this token."


def fee_warnings(
    steps: Sequence[Step], forecasts: Sequence[Forecast], costs_sun: Sequence[int], view: ForkView
) -> list[str]:
    warnings = []
    values: dict[tuple[Asset, int], int | None] = {}
    for number, (step, forecast, cost_sun) in enumerate(zip(steps, forecasts, costs_sun, strict=False), 1):
        if not isinstance(step, TransferTrx | TransferTrc20 | Swap) or forecast.failure or not cost_sun:
            continue
        key = (step.asset, forecast.amount)
        if key not in values:
            values[key] = _value_sun(step.asset, forecast, cost_sun, view, priced=len(steps) <= PRICED_STEPS)
        if (value_sun := values[key]) is not None and cost_sun > value_sun:
            moved = view.token(step.asset).text(forecast.amount)
            warnings.append(f"{place(number, step)}: its fees of {trx_text(cost_sun)} exceed the value moved, {moved}.")
    more = len(warnings) - MAX_OF_A_KIND
    return warnings[:MAX_OF_A_KIND] + ([f"Fees exceed the value moved in {more:,} more steps."] if more > 0 else [])


def _value_sun(asset: Asset, forecast: Forecast, cost_sun: int, view: ForkView, *, priced: bool) -> int | None:
    if asset == TRX:
        return forecast.amount
    if TRX in forecast.outputs:
        return forecast.outputs[TRX]
    router, decimals = view.names.router, view.token(asset).decimals
    if not priced or router is None or decimals is None:
        return None
    # More whole tokens than the fee has TRX is taken as worth it, which spares the usual transfer those requests.
    if forecast.amount * MILLION > cost_sun * 10**decimals or (wrapped := swap.wrapped_trx(router, view)) is None:
        return None
    if str(wrapped) == asset:
        return forecast.amount
    unit_sun = swap.quote(router, (Address.parse(asset), wrapped), 10**decimals, view)
    return int(unit_sun * forecast.amount // 10**decimals) if unit_sun else None
