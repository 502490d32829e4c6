"""Swap one asset for another, on the exchange that gives most."""

from collections.abc import Mapping
from typing import Annotated, Self

from tronplan.actions import exchanges
from tronplan.actions.amounts import AMOUNT_SCHEMA, UNKNOWN_ASSET, StepReading, parse_amount
from tronplan.actions.common import FeeLimit, Label, Memo, Reference
from tronplan.actions.diagnosis import require_allowance, slipped
from tronplan.actions.exchanges.exchange import DEFAULT_SLIPPAGE_MILLIONTHS, MAX_SLIPPAGE_MILLIONTHS
from tronplan.model.intent import MILLION, Amount, Asset, Step, Trade
from tronplan.model.names import Names
from tronplan.model.plan import Failure, Route, Token
from tronplan.model.request import ReadWith, Request, Spelt, scaled
from tronplan.model.view import Prepared, View
from tronplan.tron import trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, ceil_div
from tronplan.tron.chain import Receipt


def _read_asset(value: object, reading: StepReading) -> Asset:
    if (asset := reading.context.names.asset(value)) == reading.earlier.get("asset"):
        reading.note("to_token", "is the same as from_token")
    return asset


def _read_amount(value: object, reading: StepReading) -> Amount:
    return parse_amount(value, reading, reading.earlier["asset"], bare=True)


class SwapRequest(Request):
    asset: Annotated[Asset, Spelt("from_token"), ReadWith(_read_asset), "TRX, a listed symbol or an address"]
    to_asset: Annotated[Asset, Spelt("to_token"), ReadWith(_read_asset)]
    amount: Annotated[Amount, ReadWith(_read_amount, AMOUNT_SCHEMA), "As a token transfer's"]
    slippage_millionths: Annotated[
        int, Spelt("slippage"), scaled(MILLION // 100, 0, MAX_SLIPPAGE_MILLIONTHS), "Percent; default 0.5"
    ] = DEFAULT_SLIPPAGE_MILLIONTHS
    reference: Reference = None
    label: Label = None
    memo: Memo = None
    fee_limit_sun: FeeLimit = None

    def check(self, reading: StepReading) -> None:
        reading.context.outputs[reading.step] = self.to_asset or UNKNOWN_ASSET
        if reading.context.names.router is None:
            reading.note("action", "a swap needs a `router` in this network's configuration")
            reading.is_whole = False


class Swap(Step):
    request = SwapRequest
    tool = (
        "execute_swap",
        "Swap on SunSwap V2",
        "Use for one swap, when you must see its result before deciding more. Adds the exact approval that it needs.",
    )

    action: str = "swap"
    router: Address
    to_asset: Asset
    slippage_millionths: int
    fee_limit_sun: int | None = None

    @classmethod
    def from_request(cls, request: SwapRequest, names: Names, row: int | None) -> Self:
        return cls(**vars(request), router=names.require_router(), row=row)

    @property
    def trade(self) -> Trade:
        return Trade(self.router, self.asset, self.to_asset, self.slippage_millionths)

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return f"swap {amount} for {tokens[self.to_asset].symbol}"

    def prepare(self, amount: int, route: Route | None, view: View) -> Prepared:
        """A route that the plan has fixed is kept, with its minimum scaled to the amount."""
        if route is None:
            route, _ = exchanges.best_route(self.trade, amount, view)
        elif amount != route.amount_in:
            minimum = max(1, route.minimum_out * amount // route.amount_in)
            margin = ceil_div(route.fee_margin * amount, route.amount_in)
            route = route.model_copy(update={"amount_in": amount, "minimum_out": minimum, "fee_margin": margin})
        return Prepared(exchanges.of(route).build_call(self.trade, route, view), route)

    def diagnose(self, amount: int, route: Route | None, view: View) -> None:
        if self.asset != TRX:
            require_allowance(view, self.asset, self.router, amount, spender_name="router")
        if route is None:
            return
        least = route.minimum_out + route.fee_margin
        if (output := exchanges.of(route).quote(self.router, route.path, amount, view)) < least:
            token, output = view.token(self.to_asset), output * route.minimum_out // least
            raise slipped(f"Output {token.text(output)} below minimum {token.text(route.minimum_out)}")

    def judge(self, sender: Address, route: Route | None, receipt: Receipt) -> dict[Asset, int]:
        """By the token's events. Where there are none, as for TRX, by what the exchange reports."""
        assert route is not None
        delivered = trc20.received(receipt.logs, sender).get(self.to_asset)
        return {self.to_asset: delivered or exchanges.of(route).reported_output(receipt)}

    def explain_revert(self, reason: str, route: Route | None, tokens: Mapping[Asset, Token]) -> Failure | None:
        if route is None or exchanges.of(route).SLIPPAGE_REVERT not in reason:
            return None
        minimum = tokens[self.to_asset].text(route.minimum_out)
        return slipped(f"Output below minimum {minimum}: the price moved after signing").failure


__all__ = ["slipped"]
