"""SunSwap V2: one constant-product pool for each pair.

Its router's usual functions assume that no token delivers less than is sent. With one that does, they revert on a
sale, and on a purchase they hold the minimum against what the pool sent.
"""

from tronplan.actions.diagnosis import StepFailed, frames
from tronplan.actions.exchanges.exchange import Path, Rerun, SwapTrial, deadline_seconds, path_of
from tronplan.actions.exchanges.minimum import SOME_FEE, below_minimum, require_minimum
from tronplan.model.intent import Trade
from tronplan.model.plan import Route
from tronplan.model.view import View
from tronplan.tron import abi, transaction, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_UINT256, TRX
from tronplan.tron.chain import Receipt
from tronplan.tron.reverts import explain_revert
from tronplan.tron.transaction import Operation

VENUE = "sunswap_v2"
SLIPPAGE_REVERTS: tuple[str, ...] = ("INSUFFICIENT_OUTPUT_AMOUNT", "EXCESSIVE_INPUT_AMOUNT")
UNPAID_REVERTS: tuple[str, ...] = ()
UNIVERSAL_COMMANDS = (0x08, 0x09)
MAY_FILL_IN_PART = False
SWAP_EVENT = trc20.event_id("Swap(address,uint256,uint256,uint256,uint256,address)")
FEE_MILLIONTHS = 3_000

_AMOUNTS_OUT = abi.selector("getAmountsOut(uint256,address[])")
_AMOUNTS_IN = abi.selector("getAmountsIn(uint256,address[])")


def wrapped_trx(view: View) -> Address | None:
    word = view.number(view.names.require_router(), abi.selector("WETH()"))
    return Address.from_word(word) if word else None


def routers(view: View, *, exact_output: bool) -> list[Address]:
    own = list(dict.fromkeys([view.names.require_router(), *view.names.routers.other_routers]))
    needed = _AMOUNTS_IN if exact_output else _AMOUNTS_OUT
    # A proxy's functions are not in its own code.
    return [router for router in own if view.has_function(router, needed)] or own[:1]


def fee_tiers(sold: Address, bought: Address, view: View) -> list[int]:
    return [FEE_MILLIONTHS]


def quote(path: Path, amount: int, view: View, *, exact_output: bool = False) -> int:
    arguments = abi.words(min(amount, MAX_UINT256), 64) + _array(path.tokens)
    if exact_output:
        return abi.word_at(view.call(routers(view, exact_output=True)[0], _AMOUNTS_IN + arguments) or b"", 2)
    return int.from_bytes((view.call(view.names.require_router(), _AMOUNTS_OUT + arguments) or b"")[-32:])


def build_call(trade: Trade, route: Route, view: View) -> Operation:
    sold, bought = ("ETH" if asset == TRX else "Tokens" for asset in (trade.asset, trade.to_asset))
    if route.is_exact_output:
        name, amounts = f"swap{sold}ForExact{bought}", [route.minimum_out, route.most_in]
    else:
        name = f"swapExact{sold}For{bought}{'SupportingFeeOnTransferTokens' if route.has_token_fee else ''}"
        amounts = [route.amount_in, route.minimum_out + route.fee_margin]
    if trade.asset == TRX:  # The input is the call's value, and what is not used of it is sent back.
        del amounts[1 if route.is_exact_output else 0]
    selector = abi.selector(f"{name}({'uint256,' * len(amounts)}address[],address,uint256)")
    head = abi.words(*amounts, 32 * (len(amounts) + 3), view.sender.word, deadline_seconds(view))
    value_sun = route.most_in if trade.asset == TRX else 0
    return transaction.call(view.sender, route.router or trade.router, selector + head + _array(route.path), value_sun)


def universal_path(route: Route) -> tuple[str, object]:
    return "address[]", list(route.path)


def reported_output(receipt: Receipt) -> int:
    """What the router returns, or else what the last pool sent."""
    trades = [log.data for log in receipt.logs if log.topics[:1] == (SWAP_EVENT,)]
    sent = abi.word_at(trades[-1], 2) + abi.word_at(trades[-1], 3) if trades else 0
    return int.from_bytes(receipt.return_data[-32:]) or sent


def pools(receipt: Receipt) -> list[Address]:
    return [log.address for log in receipt.logs if log.topics[:1] == (SWAP_EVENT,)]


def fit_route(trade: Trade, route: Route, trial: SwapTrial, rerun: Rerun, view: View) -> None:
    quoted = quote(path_of(route), route.amount_in, view)
    if route.is_universal or route.is_exact_output:
        require_minimum(trade, route, trial, rerun, quoted, view)
        return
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
        raise below_minimum(trade, route, trial.arrival, quoted, fee or SOME_FEE, view)
    if route.has_token_fee and trial.applied.receipt.vm_result == "REVERT":
        at_any_price = rerun(route.model_copy(update={"minimum_out": 0}), keep=False)
        if at_any_price.applied.receipt.succeeded:
            raise below_minimum(trade, route, at_any_price.arrival, quoted, fee or SOME_FEE, view)
        if fee:
            message = f"{fee}, and the router {route.router or trade.router} cannot make this swap with such a token"
            raise StepFailed("NO_ROUTE", message, "It takes a router with the SupportingFeeOnTransferTokens functions.")


def _find_token_fee(trade: Trade, route: Route, trial: SwapTrial, view: View) -> str | None:
    """The fee in words, if this execution through a usual function met one."""
    applied, receipt = trial.applied, trial.applied.receipt
    if receipt.succeeded:
        sent, arrived = int.from_bytes(receipt.return_data[-32:]), trial.arrival
        return _in_words(view, trade.to_asset, sent, arrived) if trade.to_asset != TRX and arrived < sent else None
    if applied.trace is None:  # A dry run, where a pool's complaint about its invariant is the only sign.
        is_short = receipt.vm_result == "REVERT" and ": K" in explain_revert(receipt.return_data)
        return SOME_FEE if is_short else None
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


def _in_words(view: View, asset: str, sent: int, arrived: int) -> str:
    token = view.token(asset)
    return f"{token.symbol} keeps a fee on transfers (of {token.number(sent)} sent, {token.number(arrived)} arrive)"


def _array(path: tuple[Address, ...]) -> bytes:
    return abi.words(len(path), *(address.word for address in path))
