"""Swap on SunSwap V2, by the better of the direct pair and one hop."""

import json
from collections.abc import Mapping

from tronplan.actions import common
from tronplan.actions.amounts import Context, read_amount
from tronplan.actions.fields import Fields, scaled
from tronplan.actions.view import Prepared, StepFailed, View, require_balance
from tronplan.model.intent import MILLION, Asset, Swap
from tronplan.model.plan import Route, Token
from tronplan.tron import abi, transaction, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_UINT256, TRX, ceil_div
from tronplan.tron.chain import Receipt

SWAP_EVENT = trc20.event_id("Swap(address,uint256,uint256,uint256,uint256,address)")
DEFAULT_SLIPPAGE_MILLIONTHS = 5_000
MAX_SLIPPAGE_MILLIONTHS = 500_000
DEADLINE_SECONDS = 300  # Well past the transaction's own expiration, so that it never lands only to revert.

REQUIRED = ("from_token", "to_token", "amount")
PARAMS = {
    "from_token": {"type": "string", "description": "TRX, a listed symbol or an address"},
    "to_token": {"type": "string"},
    "amount": common.AMOUNT,
    "slippage": {"type": "number", "description": "Percent; default 0.5"},
    **common.CALL,
}


def parse(fields: Fields, context: Context) -> Swap | None:
    asset = fields.required(context.names.asset, "from_token")
    to_asset = fields.required(context.names.asset, "to_token")
    if asset and asset == to_asset:
        fields.note("to_token", "is the same as from_token")
    amount = read_amount(fields, context, asset)
    slippage = fields.optional(scaled(MILLION // 100, 0, MAX_SLIPPAGE_MILLIONTHS), "slippage")
    options = common.call_options(fields)
    if to_asset and fields.step:
        context.outputs[fields.step] = to_asset
    if (router := context.names.router) is None:
        fields.note("action", "a swap needs a `router` in this network's configuration")
    if not (asset and to_asset and amount and router):
        return None
    slippage = DEFAULT_SLIPPAGE_MILLIONTHS if slippage is None else slippage
    return Swap(router=router, asset=asset, to_asset=to_asset, amount=amount, slippage_millionths=slippage, **options)


def describe(step: Swap, amount: str, tokens: Mapping[Asset, Token]) -> str:
    return f"swap {amount} for {tokens[step.to_asset].symbol}"


def wrapped_trx(router: Address, view: View) -> Address | None:
    word = view.number(router, abi.selector("WETH()"))
    return Address.from_word(word) if word else None


def quote(router: Address, path: tuple[Address, ...], amount: int, view: View) -> int:
    """Zero where there is no pool."""
    data = abi.selector("getAmountsOut(uint256,address[])") + abi.words(min(amount, MAX_UINT256), 64) + _array(path)
    return int.from_bytes((view.call(router, data) or b"")[-32:])


def best_route(step: Swap, amount: int, view: View) -> tuple[Route, int]:
    """The route that gives most, and what it gives."""
    if (wrapped := wrapped_trx(step.router, view)) is None:
        raise StepFailed("CONFIG_ERROR", f"{step.router} does not answer as a SunSwap V2 router", "Check `router`.")
    first, last = (wrapped if asset == TRX else Address.parse(asset) for asset in (step.asset, step.to_asset))
    if first == last:
        remedy = f"Call deposit() or withdraw(uint256) on {wrapped}."
        raise StepFailed("NO_ROUTE", "no pool trades TRX for wrapped TRX, which is exchanged one for one", remedy)
    paths = [(first, last), *((first, hub, last) for hub in (wrapped, *view.hubs) if hub not in (first, last))]
    output, path = max(((quote(step.router, path, amount, view), path) for path in paths), key=lambda pair: pair[0])
    if output == 0:
        wanted = f"{view.token(step.asset).text(amount)} for {view.token(step.to_asset).symbol}"
        raise StepFailed("NO_ROUTE", f"no pool gives anything when swapping {wanted}", "Check the tokens and amount.")
    # In a constant-product pool, how far short of double a doubled trade falls tells this trade's own impact.
    doubled = quote(step.router, path, 2 * amount, view)
    impact = max(0, 2 * output * MILLION // doubled - MILLION) if doubled else 0
    minimum = max(1, output * (MILLION - step.slippage_millionths) // MILLION)
    return Route(path=path, amount_in=amount, minimum_out=minimum, impact_millionths=impact), output


def prepare(step: Swap, amount: int, route: Route | None, view: View) -> Prepared:
    """A route that the plan has fixed is kept, with its minimum scaled to the amount."""
    if route is None:
        route, _ = best_route(step, amount, view)
    elif amount != route.amount_in:
        minimum = max(1, route.minimum_out * amount // route.amount_in)
        margin = ceil_div(route.fee_margin * amount, route.amount_in)
        route = route.model_copy(update={"amount_in": amount, "minimum_out": minimum, "fee_margin": margin})
    least = route.minimum_out + route.fee_margin
    ending = abi.words(view.sender.word, view.time_ms // 1000 + DEADLINE_SECONDS) + _array(route.path)
    variant = "SupportingFeeOnTransferTokens" if route.has_token_fee else ""
    if step.asset == TRX:
        name = f"swapExactETHForTokens{variant}(uint256,address[],address,uint256)"
        data = abi.selector(name) + abi.words(least, 4 * 32) + ending
        return Prepared(transaction.call(view.sender, step.router, data, amount), route)
    bought = "ETH" if step.to_asset == TRX else "Tokens"
    name = f"swapExactTokensFor{bought}{variant}(uint256,uint256,address[],address,uint256)"
    data = abi.selector(name) + abi.words(amount, least, 5 * 32) + ending
    return Prepared(transaction.call(view.sender, step.router, data), route)


def diagnose(step: Swap, amount: int, route: Route | None, view: View) -> None:
    require_balance(view, step.asset, amount)
    if step.asset != TRX:
        require_allowance(view, step.asset, step.router, amount, spender_name="router")
    if route and (output := quote(step.router, route.path, amount, view)) < route.minimum_out + route.fee_margin:
        token, output = view.token(step.to_asset), output * route.minimum_out // (route.minimum_out + route.fee_margin)
        raise slipped(f"Output {token.text(output)} below minimum {token.text(route.minimum_out)}")


def slipped(message: str) -> StepFailed:
    return StepFailed("SLIPPAGE_EXCEEDED", message, "The price moved. Resume, or simulate again, at the new price.")


def require_allowance(view: View, asset: Asset, spender: Address, amount: int, spender_name: str) -> None:
    allowed = view.number(Address.parse(asset), trc20.allowance(view.sender, spender))
    if allowed is not None and allowed < amount:
        token = view.token(asset)
        written = token.text(amount) if token.decimals is not None else str(amount)
        params = {"token_address": token.symbol, "spender": spender_name, "amount": written}
        advice = f"Add this step before it: {json.dumps({'action': 'approve', 'params': params})}"
        who = "the router" if spender_name == "router" else spender_name
        message = f"{who} may spend {token.text(allowed)} and needs {token.text(amount)}. {advice}"
        raise StepFailed("INSUFFICIENT_ALLOWANCE", message, advice)


def judge(step: Swap, sender: Address, receipt: Receipt) -> dict[Asset, int]:
    """By the token's events. Where there are none, as for TRX, by what the router returns or the last pool sent."""
    delivered = trc20.received(receipt.logs, sender).get(step.to_asset)
    trades = [log.data for log in receipt.logs if log.topics[:1] == (SWAP_EVENT,)]
    sent = abi.word_at(trades[-1], 2) + abi.word_at(trades[-1], 3) if trades else 0
    return {step.to_asset: delivered or int.from_bytes(receipt.return_data[-32:]) or sent}


def _array(path: tuple[Address, ...]) -> bytes:
    return abi.words(len(path), *(address.word for address in path))
