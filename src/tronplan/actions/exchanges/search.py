"""Finds a trade's routes by asking the pools: on each exchange, the best direct pool and the best way through a hub."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tronplan.actions.diagnosis import StepFailed
from tronplan.actions.exchanges import EXCHANGES, of, universal_router
from tronplan.actions.exchanges.exchange import Exchange, Path, path_of
from tronplan.model.intent import MILLION, Asset, Trade
from tronplan.model.plan import Route
from tronplan.model.view import View
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_SUN, MAX_UINT256, TRX


class Quote(NamedTuple):
    route: Route
    amount_out: int

    @property
    def rate(self) -> float:
        """Only for ranking."""
        return self.amount_out / self.route.amount_in


def quotes(trade: Trade, amount: int, view: View) -> list[Quote]:
    """The best first, with no router yet. With `amount_out`, `amount` is ignored. Raises StepFailed for none."""
    exchanges = [EXCHANGES[trade.venue]] if trade.venue else EXCHANGES.values()
    present = [(exchange, wrapped) for exchange in exchanges if (wrapped := exchange.wrapped_trx(view))]
    if not present and trade.venue not in (None, Route.model_fields["venue"].default):
        raise StepFailed("NO_ROUTE", f"this network has no {trade.venue}", "Leave `venue` out.")
    if not present:
        raise StepFailed("CONFIG_ERROR", f"{trade.router} does not answer as a SunSwap V2 router", "Check `router`.")
    found = [quote for exchange, wrapped in present for quote in _on_exchange(exchange, wrapped, trade, amount, view)]
    if found:
        return sorted(found, key=lambda quote: -quote.rate)
    sold, bought, where = (
        view.token(trade.asset),
        view.token(trade.to_asset),
        f" on {trade.venue}" if trade.venue else "",
    )
    message = f"no pool{where} can take all of {sold.text(amount)} and give any {bought.symbol} for it"
    remedy = f"Check the tokens and amount{', or leave `venue` out' * bool(where)}."
    if trade.amount_out:
        message = f"no pool{where} can give exactly {bought.text(trade.amount_out)} for {sold.symbol}"
        remedy += " With a router that has no exact output, as on an older sandbox, give `amount`."
    raise StepFailed("NO_ROUTE", message, remedy)


def with_routers(route: Route, trade: Trade, view: View) -> Iterator[Route]:
    """The route as each router would take it, the exchange's own first. For TRX, one of those will do."""
    own = of(route).routers(view, exact_output=route.is_exact_output)
    for router in own[:1] if trade.asset == TRX else own:
        yield route.model_copy(update={"router": router, "spender": None if trade.asset == TRX else router})
    if universal := universal_router.route_through(route, trade, view):
        yield universal


def requoted(route: Route, trade: Trade, amount: int, view: View) -> Route:
    """An exact input's route for another amount, with the minimum that its price gives now."""
    output = of(route).quote(path_of(route), amount, view)
    others = {
        name: way.model_copy(update={"amount_in": amount, "amount_out": way.amount_out * amount // way.amount_in})
        for name, way in (("next_best", route.next_best), ("missed", route.missed))
        if way
    }
    return route.model_copy(update={"amount_in": amount, "minimum_out": _minimum(trade, output), **others})


def value_sun(asset: Asset, amount: int, view: View) -> int:
    """What so much sells for on the first exchange that has a pool of it with TRX, or zero."""
    if asset == TRX:
        return amount
    for exchange in EXCHANGES.values():
        if (wrapped := exchange.wrapped_trx(view)) is None:
            continue
        if str(wrapped) == asset:
            return amount
        if best := _best_path(exchange, (Address.parse(asset), wrapped), amount, view, exact_output=False):
            return best[1]
    return 0


def _on_exchange(exchange: Exchange, wrapped: Address, trade: Trade, amount: int, view: View) -> Iterator[Quote]:
    first, last = (wrapped if asset == TRX else Address.parse(asset) for asset in (trade.asset, trade.to_asset))
    if first == last:
        remedy = f"Call deposit() or withdraw(uint256) on {wrapped}."
        raise StepFailed("NO_ROUTE", "no pool trades TRX for wrapped TRX, which is exchanged one for one", remedy)
    best_rate = 0.0
    hubs = (hub for hub in dict.fromkeys((wrapped, *view.hubs)) if hub not in (first, last))
    for tokens in ((first, last), *((first, hub, last) for hub in hubs)):
        if best := _best_path(exchange, tokens, trade.amount_out or amount, view, exact_output=bool(trade.amount_out)):
            path, other = best
            amount_in, amount_out = (other, trade.amount_out) if trade.amount_out else (amount, other)
            if amount_out / amount_in > best_rate:  # A hop takes more energy, so it must give more.
                best_rate = amount_out / amount_in
                yield Quote(_route(exchange, path, trade, amount_in, amount_out, view), amount_out)


def _best_path(
    exchange: Exchange, tokens: tuple[Address, ...], amount: int, view: View, *, exact_output: bool
) -> tuple[Path, int] | None:
    """With its quote. More in gives more out, so the best pool of each leg makes the best path."""
    order, fees = -1 if exact_output else 1, []
    legs = [(pair, exchange.fee_tiers(*pair, view)) for pair in pairwise(tokens)]
    for pair, tiers in legs[::order]:
        asked = [(exchange.quote(Path(pair, (fee,)), amount, view, exact_output=exact_output), fee) for fee in tiers]
        answers = (answer for answer in sorted(asked, reverse=not exact_output) if answer[0])
        whole = (a for a in answers if exact_output or not _runs_dry(exchange, Path(pair, a[1:]), amount, a[0], view))
        if (best := next(whole, None)) is None:
            return None
        amount, fee = best
        fees.append(fee)
    return Path(tokens, tuple(fees[::order])), amount


def _runs_dry(exchange: Exchange, path: Path, amount: int, output: int, view: View) -> bool:
    """The quote does not say so, but a little more then buys no more."""
    return (
        exchange.MAY_FILL_IN_PART
        and exchange.quote(path, amount + amount // 100 + 4 * amount // output + 1, view) == output
    )


def _route(exchange: Exchange, path: Path, trade: Trade, amount_in: int, amount_out: int, view: View) -> Route:
    # How much better half of the trade does tells the trade's own impact, exactly so in a constant-product pool.
    half_in = amount_in // 2
    half_out = exchange.quote(path, half_in, view) if half_in else 0
    whole_out = exchange.quote(path, amount_in, view) if trade.amount_out else amount_out
    impact = 2 * MILLION - 2 * MILLION * (whole_out + 1) * half_in // (half_out * amount_in) if half_out else 0
    most_in = amount_in + amount_in * trade.slippage_millionths // MILLION
    return Route(
        venue=exchange.VENUE,
        path=path.tokens,
        fees=path.fees,
        amount_in=amount_in,
        maximum_in=min(most_in, MAX_SUN if trade.asset == TRX else MAX_UINT256) if trade.amount_out else None,
        minimum_out=trade.amount_out or _minimum(trade, amount_out),
        impact_millionths=min(max(0, impact), MILLION),
    )


def _minimum(trade: Trade, output: int) -> int:
    return max(1, output * (MILLION - trade.slippage_millionths) // MILLION)
