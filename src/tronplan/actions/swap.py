"""Swap one asset for another, by the route that the simulation chose."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Self

from pydantic import Field

from tronplan.actions import exchanges
from tronplan.actions.amounts import AMOUNT_SCHEMA, UNKNOWN_ASSET, StepReading, parse_amount
from tronplan.actions.common import FeeLimit, Label, Memo, Reference
from tronplan.actions.diagnosis import StepFailed, require_allowance, slipped
from tronplan.actions.exchanges import universal_router
from tronplan.actions.exchanges.exchange import DEFAULT_SLIPPAGE_MILLIONTHS, MAX_SLIPPAGE_MILLIONTHS, path_of
from tronplan.errors import InputError
from tronplan.model.intent import MILLION, Amount, Asset, Step, Trade, Whole
from tronplan.model.names import Names
from tronplan.model.plan import Failure, Route, Token
from tronplan.model.request import READ_IF_ABSENT, ReadWith, Request, Spelt, one_of, scaled
from tronplan.model.spelling import same_word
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
    if value is not None:
        return parse_amount(value, reading, reading.earlier["asset"], bare=True)
    if not reading.has("amount_out"):
        raise InputError("is required")
    return "needed"


def _read_amount_out(value: object, reading: StepReading) -> Amount:
    if reading.has("amount"):
        raise InputError("give only one of amount and amount_out")
    if isinstance(value, Mapping) or same_word(value, ("all", "use_previous_output")):
        raise InputError('is a fixed amount of the token that is bought, such as "100 USDT"', code="INVALID_AMOUNT")
    return parse_amount(value, reading, reading.earlier["to_asset"], bare=True)


class SwapRequest(Request):
    asset: Annotated[Asset, Spelt("from_token"), ReadWith(_read_asset), "TRX, a listed symbol or an address"]
    to_asset: Annotated[Asset, Spelt("to_token"), ReadWith(_read_asset)]
    amount: Annotated[Amount, ReadWith(_read_amount, AMOUNT_SCHEMA), "As a token transfer's"] = READ_IF_ABSENT
    amount_out: Annotated[
        int | Whole | None, ReadWith(_read_amount_out), 'In place of amount: receive exactly this, as "100 USDT"'
    ] = None
    venue: Annotated[str | None, one_of(*exchanges.EXCHANGES), "Default: the best"] = None
    slippage_millionths: Annotated[
        int, Spelt("slippage"), scaled(MILLION // 100, 0, MAX_SLIPPAGE_MILLIONTHS), "Percent; default 0.5"
    ] = DEFAULT_SLIPPAGE_MILLIONTHS
    reference: Reference = None
    label: Label = None
    memo: Memo = None
    fee_limit_sun: FeeLimit = None

    def check(self, reading: StepReading) -> None:
        reading.context.outputs[reading.step] = self.to_asset or UNKNOWN_ASSET
        reading.is_whole &= self.amount is not None  # It has been noted as wrong.
        if reading.context.names.router is None:
            reading.note("action", "a swap needs a `router` in this network's configuration")
            reading.is_whole = False


class Swap(Step):
    request = SwapRequest
    tool = (
        "execute_swap",
        "Swap on SunSwap, at the best price",
        "Use for one swap, when you must see its result before deciding more. Adds the exact approval that it needs.",
    )

    action: str = "swap"
    router: Address
    to_asset: Asset
    slippage_millionths: int
    # Both stay out of the hashes while they are not given.
    amount_out: int | Whole | None = Field(default=None, exclude_if=lambda value: value is None)
    venue: str | None = Field(default=None, exclude_if=lambda value: value is None)
    fee_limit_sun: int | None = None

    @classmethod
    def from_request(cls, request: SwapRequest, names: Names, row: int | None) -> Self:
        return cls(**vars(request), router=names.require_router(), as_asked={"router": names.hashed_router}, row=row)

    @property
    def trade(self) -> Trade:
        amount_out = self.amount_out if isinstance(self.amount_out, int) else None
        return Trade(self.router, self.asset, self.to_asset, self.slippage_millionths, self.venue, amount_out)

    @property
    def whole_amounts(self) -> dict[str, tuple[Whole, Asset]]:
        if isinstance(self.amount_out, Whole):
            return {"amount_out": (self.amount_out, self.to_asset)}
        return super().whole_amounts

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        token = tokens[self.to_asset]
        if amount_out := self.trade.amount_out:
            return f"swap {tokens[self.asset].symbol} for exactly {token.text(amount_out)}"
        return f"swap {amount} for {token.symbol}"

    def prepare(self, amount: int, route: Route | None, view: View) -> Prepared:
        """For another amount than the route's, its minimum is scaled. An exact output keeps its maximum."""
        assert route is not None
        if amount != route.amount_in and not route.is_exact_output:
            minimum = max(1, route.minimum_out * amount // route.amount_in)
            margin = ceil_div(route.fee_margin * amount, route.amount_in)
            route = route.model_copy(update={"amount_in": amount, "minimum_out": minimum, "fee_margin": margin})
        if route.is_universal:
            return universal_router.prepare(exchanges.of(route), self.trade, route, view)
        return Prepared(exchanges.of(route).build_call(self.trade, route, view), route)

    def diagnose(self, amount: int, route: Route | None, view: View) -> None:
        if route is None:
            return
        quote = partial(exchanges.of(route).quote, path_of(route), view=view)
        if route.is_exact_output and (cost := quote(route.minimum_out, exact_output=True)) > route.most_in:
            token = view.token(self.asset)
            raise slipped(f"Input {token.text(cost)} above maximum {token.text(route.most_in)}")
        if self.asset != TRX:
            spender, advised = route.spender or self.router, "needed" if route.is_exact_output else None
            require_allowance(view, self.asset, spender, amount, spender_name="router", advised=advised)
        least = route.minimum_out + route.fee_margin
        if not route.is_exact_output and (output := quote(amount)) < least:
            token, output = view.token(self.to_asset), output * route.minimum_out // least
            raise slipped(f"Output {token.text(output)} below minimum {token.text(route.minimum_out)}")

    def judge(self, sender: Address, route: Route | None, receipt: Receipt) -> dict[Asset, int]:
        """By the token's events. Where there are none, as for TRX, by what the exchange reports."""
        assert route is not None
        delivered = trc20.received(receipt.logs, sender).get(self.to_asset)
        if not delivered and route.router and self.to_asset in trc20.received(receipt.logs, route.router):
            # V3's router ignores a USDT transfer of its own that fails, and no call can make it check.
            raise StepFailed("TRANSFER_NOT_MADE", f"it was paid for, but what it bought stayed in {route.router}")
        return {self.to_asset: delivered or exchanges.of(route).reported_output(receipt)}

    def explain_revert(self, reason: str, route: Route | None, tokens: Mapping[Asset, Token]) -> Failure | None:
        if route is None:
            return None
        minimum = tokens[self.to_asset].text(route.minimum_out)
        if route.is_universal and universal_router.failed_its_balance_check(reason):
            cause = "the token did not deliver it, or the wallet spent some of that token meanwhile"
            return slipped(f"The wallet's balance did not rise by the minimum of {minimum}: {cause}").failure
        exchange, cause = exchanges.of(route), "the price moved after signing"
        signs = universal_router.SLIPPAGE_REVERTS if route.is_universal else exchange.SLIPPAGE_REVERTS
        if route.is_exact_output and any(sign in reason for sign in exchange.UNPAID_REVERTS):
            cause += "" if self.asset == TRX else ", or the wallet's balance or allowance fell short"
        elif not any(sign in reason for sign in signs):
            return None
        limit = f"Output below minimum {minimum}"
        if route.is_exact_output:
            limit = f"Input above maximum {tokens[self.asset].text(route.most_in)}"
        return slipped(f"{limit}: {cause}").failure
