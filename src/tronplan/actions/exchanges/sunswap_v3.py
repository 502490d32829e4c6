"""SunSwap V3: for each pair, a pool of concentrated liquidity at each of several fees.

Its pools ignore the outcome of a USDT transfer, so a swap can succeed and pay nothing. What is bought therefore goes to
the router first, which holds the minimum against its own balance and then hands it on.
"""

from itertools import zip_longest

from tronplan.actions.exchanges.exchange import Path, Rerun, SwapTrial, deadline_seconds, path_of
from tronplan.actions.exchanges.minimum import require_minimum
from tronplan.model.intent import Trade
from tronplan.model.plan import Route
from tronplan.model.view import View
from tronplan.tron import abi, transaction, trc20
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Receipt
from tronplan.tron.transaction import Operation

VENUE = "sunswap_v3"
SLIPPAGE_REVERTS: tuple[str, ...] = ("Too little received", "Too much requested", "Insufficient ")
UNPAID_REVERTS: tuple[str, ...] = ("STF",)
UNIVERSAL_COMMANDS = (0x00, 0x01)
MAY_FILL_IN_PART = True
SWAP_EVENT = trc20.event_id("Swap(address,address,int256,int256,uint160,uint128,int24)")
FEES_MILLIONTHS = (100, 500, 3_000, 10_000)

_THE_ROUTER = ZERO_ADDRESS  # As a recipient.


def wrapped_trx(view: View) -> Address | None:
    router = view.names.routers.v3_router
    word = view.number(router, abi.selector("WETH9()")) if router else None
    return Address.from_word(word) if word else None


def routers(view: View, *, exact_output: bool) -> list[Address]:
    return [router] if (router := view.names.routers.v3_router) else []


def fee_tiers(sold: Address, bought: Address, view: View) -> list[int]:
    """A quote from a pool with no liquidity at its price walks through the whole range of prices, so none is asked."""
    if (factory := view.names.routers.v3_factory) is None:
        return []
    question = abi.selector("getPool(address,address,uint24)") + abi.words(*sorted((sold.word, bought.word)))
    return [
        fee
        for fee in FEES_MILLIONTHS
        if (pool := view.number(factory, question + abi.words(fee)))
        and view.number(Address.from_word(pool), abi.selector("liquidity()"))
    ]


def quote(path: Path, amount: int, view: View, *, exact_output: bool = False) -> int:
    if (quoter := view.names.routers.v3_quoter) is None or amount >= 2**255:
        return 0
    name = f"quoteExact{'Output' if exact_output else 'Input'}(bytes,uint256)"
    return view.number(quoter, abi.call(name, _packed(path, backwards=exact_output), amount)) or 0


def build_call(trade: Trade, route: Route, view: View) -> Operation:
    assert route.router
    sender, least, path = view.sender, route.minimum_out, _packed(path_of(route), backwards=route.is_exact_output)
    name, amounts = (
        ("exactOutput", (least, route.most_in)) if route.is_exact_output else ("exactInput", (route.amount_in, least))
    )
    swap = (path, _THE_ROUTER, deadline_seconds(view), *amounts)
    calls = [abi.call(f"{name}((bytes,address,uint256,uint256,uint256))", swap)]
    if trade.to_asset == TRX:
        calls.append(abi.call("unwrapWETH9(uint256,address)", least, sender))
    else:
        calls.append(_sweep(route.path[-1], least, sender))
    if not route.is_exact_output:
        calls += [_sweep(token, 0, sender) for token in route.path[1:-1]]
    if trade.asset == TRX:
        calls.append(abi.selector("refundETH()"))
    value_sun = route.most_in if trade.asset == TRX else 0
    return transaction.call(sender, route.router, abi.call("multicall(bytes[])", calls), value_sun)


def universal_path(route: Route) -> tuple[str, object]:
    return "bytes", _packed(path_of(route), backwards=route.is_exact_output)


def fit_route(trade: Trade, route: Route, trial: SwapTrial, rerun: Rerun, view: View) -> None:
    if not trial.applied.receipt.succeeded or trial.arrival < route.minimum_out:
        require_minimum(trade, route, trial, rerun, quote(path_of(route), route.amount_in, view), view)


def reported_output(receipt: Receipt) -> int:
    """What the last pool paid, which its event gives as a negative amount."""
    trades = [log.data for log in receipt.logs if log.topics[:1] == (SWAP_EVENT,)]
    return -min(int.from_bytes(trades[-1][at : at + 32], signed=True) for at in (0, 32)) if trades else 0


def pools(receipt: Receipt) -> list[Address]:
    return [log.address for log in receipt.logs if log.topics[:1] == (SWAP_EVENT,)]


def _sweep(token: Address, least: int, to: Address) -> bytes:
    return abi.call("sweepToken(address,uint256,address)", token, least, to)


def _packed(path: Path, *, backwards: bool) -> bytes:
    tokens, fees = (path.tokens[::-1], path.fees[::-1]) if backwards else path
    return b"".join(token[1:] + (fee.to_bytes(3) if fee else b"") for token, fee in zip_longest(tokens, fees))
