"""Why less than a swap's minimum would arrive, when the pools' own quote is enough."""

from tronplan.actions.diagnosis import StepFailed, slipped
from tronplan.actions.exchanges.exchange import DEFAULT_SLIPPAGE_MILLIONTHS, MAX_SLIPPAGE_MILLIONTHS, Rerun, SwapTrial
from tronplan.model.intent import MILLION, Trade
from tronplan.model.plan import Route
from tronplan.model.view import View
from tronplan.tron.amounts import ceil_div

SOME_FEE = "a token on the route keeps a fee on transfers"

_TENTH_OF_A_PERCENT = MILLION // 1_000


def require_minimum(trade: Trade, route: Route, trial: SwapTrial, rerun: Rerun, quoted: int, view: View) -> None:
    """`quoted` is what the pools say that the route's input buys."""
    if trial.applied.receipt.vm_result == "REVERT" and not route.is_exact_output and quoted >= route.minimum_out:
        trial = rerun(route.model_copy(update={"minimum_out": 0}), keep=False)
    if trial.applied.receipt.succeeded and trial.arrival < route.minimum_out:
        raise below_minimum(trade, route, trial.arrival, quoted, SOME_FEE, view)


def below_minimum(trade: Trade, route: Route, arrived: int, quoted: int, cause: str, view: View) -> StepFailed:
    token = view.token(trade.to_asset)
    if not arrived:
        message = f"the pool would take the payment and deliver no {token.symbol}"
        return StepFailed("NO_ROUTE", message, "The token may be paused, or may have blocked the pool.")
    message = f"Output {token.text(arrived)} below minimum {token.text(route.minimum_out)}: {cause}"
    if route.is_exact_output:
        return StepFailed("NO_ROUTE", message, "Such a token cannot be bought in an exact amount. Give `amount`.")
    lost = ceil_div(max(0, quoted - arrived) * MILLION, max(1, quoted))
    if lost <= trade.slippage_millionths:
        return slipped(f"{message}, and the price has moved")
    needed = ceil_div(lost + DEFAULT_SLIPPAGE_MILLIONTHS, _TENTH_OF_A_PERCENT) * _TENTH_OF_A_PERCENT
    remedy = f"The fee counts as slippage. To accept it, set slippage to {needed * 100 / MILLION:g}."
    if needed > MAX_SLIPPAGE_MILLIONTHS:
        remedy = "Do not trade this token: no slippage that is allowed covers so large a fee."
    return StepFailed("SLIPPAGE_EXCEEDED", message, remedy)
