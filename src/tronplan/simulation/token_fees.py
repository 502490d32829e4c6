"""Swaps of a token that delivers less than is sent. The router's usual functions assume that none does: they revert
on a sale, and on a purchase they hold the minimum against what the pool sent."""

from tronplan.actions import swap
from tronplan.actions.view import StepFailed
from tronplan.model.intent import MILLION, Swap
from tronplan.model.plan import Route
from tronplan.simulation.executed import Executed
from tronplan.simulation.failures import frames
from tronplan.simulation.view import ForkView
from tronplan.tron import abi, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, ceil_div
from tronplan.tron.reverts import explain_revert

_TENTH_OF_A_PERCENT = MILLION // 1_000


def find(step: Swap, route: Route, executed: Executed) -> str | None:
    """The fee in words, if this execution through a usual function met one."""
    receipt, view = executed.applied.receipt, executed.before
    if receipt.succeeded:
        sent, arrived = int.from_bytes(receipt.return_data[-32:]), arrival(step, executed)
        return _in_words(view, step.to_asset, sent, arrived) if step.to_asset != TRX and arrived < sent else None
    if executed.applied.trace is None:  # A dry run, where a pool's complaint about its invariant is the only sign.
        is_short = receipt.vm_result == "REVERT" and ": K" in explain_revert(receipt.return_data)
        return "a token on the route keeps a fee on transfers" if is_short else None
    sent_to: dict[tuple[Address, Address], int] = {}  # By token and pool.
    for call in frames(executed.applied.trace):
        if call.to not in route.path or call.result != "SUCCESS":
            continue
        if call.data[:4] in (trc20.TRANSFER, trc20.TRANSFER_FROM):
            pool, amount = (abi.word_at(call.data[-64:], index) for index in (0, 1))
            sent_to[call.to, Address.from_word(pool)] = amount
        elif call.data == trc20.balance_of(call.caller) and (sent := sent_to.pop((call.to, call.caller), 0)):
            arrived = abi.word_at(call.output, 0) - (view.number(call.to, call.data) or 0)
            if arrived < sent:
                return _in_words(view, str(call.to), sent, arrived)
    return None


def arrival(step: Swap, executed: Executed) -> int:
    """What a swap that succeeded gave the sender. A dry run leaves no state, so its receipt must do."""
    before, applied = executed.before, executed.applied
    if applied.trace and step.to_asset == TRX:
        return sum(sun for _, target, sun in applied.transfers if target == before.sender)
    if applied.trace and (held := executed.after.balance(step.to_asset)) is not None:
        return max(0, held - (before.balance(step.to_asset) or 0))
    return swap.judge(step, before.sender, applied.receipt)[step.to_asset]


def below_minimum(step: Swap, route: Route, arrived: int, fee: str | None, view: ForkView) -> StepFailed:
    token, quoted = view.token(step.to_asset), swap.quote(step.router, route.path, route.amount_in, view)
    cause = fee or "a token on the route keeps a fee on transfers"
    message = f"Output {token.text(arrived)} below minimum {token.text(route.minimum_out)}: {cause}"
    lost = ceil_div(max(0, quoted - arrived) * MILLION, max(1, quoted))
    if lost <= step.slippage_millionths:
        return swap.slipped(f"{message}, and the price has moved")
    needed = ceil_div(lost + swap.DEFAULT_SLIPPAGE_MILLIONTHS, _TENTH_OF_A_PERCENT) * _TENTH_OF_A_PERCENT
    remedy = f"The fee counts as slippage. To accept it, set slippage to {needed * 100 / MILLION:g}."
    if needed > swap.MAX_SLIPPAGE_MILLIONTHS:
        remedy = "Do not trade this token: no slippage that is allowed covers so large a fee."
    return StepFailed("SLIPPAGE_EXCEEDED", message, remedy)


def unsupported(step: Swap, fee: str) -> StepFailed:
    message = f"{fee}, and the router {step.router} cannot make this swap with such a token"
    return StepFailed("NO_ROUTE", message, "It takes a router with the SupportingFeeOnTransferTokens functions.")


def _in_words(view: ForkView, asset: str, sent: int, arrived: int) -> str:
    token = view.token(asset)
    return f"{token.symbol} keeps a fee on transfers (of {token.number(sent)} sent, {token.number(arrived)} arrive)"
