"""SunSwap V2, by the better of the direct pair and one hop.

Its router's usual functions assume that no token delivers less than is sent. With one that does, they revert on a
sale, and on a purchase they hold the minimum against what the pool sent.
"""

from tronplan.actions.diagnosis import StepFailed, frames, slipped
from tronplan.actions.exchanges.exchange import DEFAULT_SLIPPAGE_MILLIONTHS, MAX_SLIPPAGE_MILLIONTHS, Rerun, SwapTrial
from tronplan.model.intent import MILLION, Asset, Trade
from tronplan.model.plan import Route
from tronplan.model.view import View
from tronplan.tron import abi, transaction, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_UINT256, TRX, ceil_div
from tronplan.tron.chain import Receipt
from tronplan.tron.reverts import explain_revert
from tronplan.tron.transaction import Operation

VENUE = "sunswap_v2"
SLIPPAGE_REVERT = "INSUFFICIENT_OUTPUT_AMOUNT"
SWAP_EVENT = trc20.event_id("Swap(address,uint256,uint256,uint256,uint256,address)")
DEADLINE_SECONDS = 300  # Well past the transaction's own expiration, so that it never lands only to revert.

_TENTH_OF_A_PERCENT = MILLION // 1_000
_SOME_FEE = "a token on the route keeps a fee on transfers"


def wrapped_trx(router: Address, view: View) -> Address | None:
    word = view.number(router, abi.selector("WETH()"))
    return Address.from_word(word) if word else None


def quote(router: Address, path: tuple[Address, ...], amount: int, view: View) -> int:
    """Zero where there is no pool."""
    data = abi.selector("getAmountsOut(uint256,address[])") + abi.words(min(amount, MAX_UINT256), 64) + _array(path)
    return int.from_bytes((view.call(router, data) or b"")[-32:])


def price_sun(router: Address, asset: Asset, amount: int, view: View) -> int:
    if (wrapped := wrapped_trx(router, view)) is None:
        return 0
    return amount if str(wrapped) == asset else quote(router, (Address.parse(asset), wrapped), amount, view)


def best_route(trade: Trade, amount: int, view: View) -> tuple[Route, int]:
    if (wrapped := wrapped_trx(trade.router, view)) is None:
        raise StepFailed("CONFIG_ERROR", f"{trade.router} does not answer as a SunSwap V2 router", "Check `router`.")
    first, last = (wrapped if asset == TRX else Address.parse(asset) for asset in (trade.asset, trade.to_asset))
    if first == last:
        remedy = f"Call deposit() or withdraw(uint256) on {wrapped}."
        raise StepFailed("NO_ROUTE", "no pool trades TRX for wrapped TRX, which is exchanged one for one", remedy)
    paths = [(first, last), *((first, hub, last) for hub in (wrapped, *view.hubs) if hub not in (first, last))]
    output, path = max(((quote(trade.router, path, amount, view), path) for path in paths), key=lambda pair: pair[0])
    if output == 0:
        wanted = f"{view.token(trade.asset).text(amount)} for {view.token(trade.to_asset).symbol}"
        raise StepFailed("NO_ROUTE", f"no pool gives anything when swapping {wanted}", "Check the tokens and amount.")
    # In a constant-product pool, how far short of double a doubled trade falls tells this trade's own impact.
    doubled = quote(trade.router, path, 2 * amount, view)
    impact = max(0, 2 * output * MILLION // doubled - MILLION) if doubled else 0
    minimum = max(1, output * (MILLION - trade.slippage_millionths) // MILLION)
    return Route(venue=VENUE, path=path, amount_in=amount, minimum_out=minimum, impact_millionths=impact), output


def build_call(trade: Trade, route: Route, view: View) -> Operation:
    least = route.minimum_out + route.fee_margin
    ending = abi.words(view.sender.word, view.time_ms // 1000 + DEADLINE_SECONDS) + _array(route.path)
    variant = "SupportingFeeOnTransferTokens" if route.has_token_fee else ""
    if trade.asset == TRX:
        name = f"swapExactETHForTokens{variant}(uint256,address[],address,uint256)"
        data = abi.selector(name) + abi.words(least, 4 * 32) + ending
        return transaction.call(view.sender, trade.router, data, route.amount_in)
    bought = "ETH" if trade.to_asset == TRX else "Tokens"
    name = f"swapExactTokensFor{bought}{variant}(uint256,uint256,address[],address,uint256)"
    data = abi.selector(name) + abi.words(route.amount_in, least, 5 * 32) + ending
    return transaction.call(view.sender, trade.router, data)


def reported_output(receipt: Receipt) -> int:
    """What the router returns, or else what the last pool sent."""
    trades = [log.data for log in receipt.logs if log.topics[:1] == (SWAP_EVENT,)]
    sent = abi.word_at(trades[-1], 2) + abi.word_at(trades[-1], 3) if trades else 0
    return int.from_bytes(receipt.return_data[-32:]) or sent


def pools(receipt: Receipt) -> list[Address]:
    return [log.address for log in receipt.logs if log.topics[:1] == (SWAP_EVENT,)]


def fit_route(trade: Trade, route: Route, trial: SwapTrial, rerun: Rerun, view: View) -> None:
    fee = None if route.has_token_fee else _find_token_fee(trade, route, trial, view)
    if fee and not trial.applied.receipt.succeeded:
        trial = rerun(route := route.model_copy(update={"has_token_fee": True}))
    elif fee and trial.arrival >= route.minimum_out:
        # Best if the router checks what arrives. Any router can be told to send enough more to cover the fee.
        margin = int.from_bytes(trial.applied.receipt.return_data[-32:]) - trial.arrival
        trial = rerun(route.model_copy(update={"has_token_fee": True, "fee_margin": 0}))
        if not trial.applied.receipt.succeeded:
            trial = rerun(route.model_copy(update={"fee_margin": margin}))
    if trial.applied.receipt.succeeded and trial.arrival < route.minimum_out:
        raise _below_minimum(trade, route, trial.arrival, fee, view)
    if route.has_token_fee and trial.applied.receipt.vm_result == "REVERT":
        at_any_price = rerun(route.model_copy(update={"minimum_out": 0}), keep=False)
        if at_any_price.applied.receipt.succeeded:
            raise _below_minimum(trade, route, at_any_price.arrival, fee, view)
        if fee:
            message = f"{fee}, and the router {trade.router} cannot make this swap with such a token"
            raise StepFailed("NO_ROUTE", message, "It takes a router with the SupportingFeeOnTransferTokens functions.")


def _find_token_fee(trade: Trade, route: Route, trial: SwapTrial, view: View) -> str | None:
    """The fee in words, if this execution through a usual function met one."""
    applied, receipt = trial.applied, trial.applied.receipt
    if receipt.succeeded:
        sent, arrived = int.from_bytes(receipt.return_data[-32:]), trial.arrival
        return _in_words(view, trade.to_asset, sent, arrived) if trade.to_asset != TRX and arrived < sent else None
    if applied.trace is None:  # A dry run, where a pool's complaint about its invariant is the only sign.
        is_short = receipt.vm_result == "REVERT" and ": K" in explain_revert(receipt.return_data)
        return _SOME_FEE if is_short else None
    sent_to: dict[tuple[Address, Address], int] = {}  # By token and pool.
    for call in frames(applied.trace):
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


def _below_minimum(trade: Trade, route: Route, arrived: int, fee: str | None, view: View) -> StepFailed:
    token, quoted = view.token(trade.to_asset), quote(trade.router, route.path, route.amount_in, view)
    message = f"Output {token.text(arrived)} below minimum {token.text(route.minimum_out)}: {fee or _SOME_FEE}"
    lost = ceil_div(max(0, quoted - arrived) * MILLION, max(1, quoted))
    if lost <= trade.slippage_millionths:
        return slipped(f"{message}, and the price has moved")
    needed = ceil_div(lost + DEFAULT_SLIPPAGE_MILLIONTHS, _TENTH_OF_A_PERCENT) * _TENTH_OF_A_PERCENT
    remedy = f"The fee counts as slippage. To accept it, set slippage to {needed * 100 / MILLION:g}."
    if needed > MAX_SLIPPAGE_MILLIONTHS:
        remedy = "Do not trade this token: no slippage that is allowed covers so large a fee."
    return StepFailed("SLIPPAGE_EXCEEDED", message, remedy)


def _in_words(view: View, asset: str, sent: int, arrived: int) -> str:
    token = view.token(asset)
    return f"{token.symbol} keeps a fee on transfers (of {token.number(sent)} sent, {token.number(arrived)} arrive)"


def _array(path: tuple[Address, ...]) -> bytes:
    return abi.words(len(path), *(address.word for address in path))
