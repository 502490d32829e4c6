"""The hazards that a simulation shows. Those that need the wallet's past are found when the plan is stored."""

from collections.abc import Iterator, Sequence

from tronplan.actions.exchanges import search
from tronplan.model.intent import MILLION, Asset, Step, place
from tronplan.model.plan import Forecast, Hazard, HazardCode
from tronplan.node.fork import Fork
from tronplan.simulation.view import ForkView
from tronplan.tron import abi, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, trx_text

HIGH_IMPACT_MILLIONTHS = 20_000
PRICED_STEPS = 20  # Pricing a token costs several requests, which a longer plan spends only on less than one token.


def hazard(code: HazardCode, number: int, step: Step, message: str) -> Hazard:
    return Hazard(code=code, step=number, message=f"{place(number, step)}: {message}.")


def recipient_hazards(steps: Sequence[Step], view: ForkView) -> Iterator[Hazard]:
    for number, step in enumerate(steps, 1):
        if (to := step.payee) is None:
            continue
        symbol = view.token(step.asset).symbol
        if to == (step.sender or view.sender):
            yield hazard("RECIPIENT_IS_SENDER", number, step, f"{to} is the sender, so only the fee is paid")
        elif str(to) == step.asset or to in view.names.tokens.values():
            message = f"{to} is a token contract; {symbol} sent there is usually lost"
            yield hazard("RECIPIENT_IS_CONTRACT", number, step, message)
        elif _is_contract(view.fork, to):
            message = f"{to} is a contract; {symbol} sent to one that does not expect it is usually lost"
            yield hazard("RECIPIENT_IS_CONTRACT", number, step, message)
        if step.is_token_transfer and is_blacklisted(view, Address.parse(step.asset), to):
            message = f"{to} is blacklisted by {symbol}; what it gets is frozen"
            yield hazard("RECIPIENT_BLACKLISTED", number, step, message)


def _is_contract(fork: Fork, address: Address) -> bool:
    if fork.json_rpc_off:
        return bool((account := fork.account(address)) and account.is_contract)
    return bool(fork.code(address))


def is_blacklisted(view: ForkView, token: Address, address: Address) -> bool:
    contract = view.fork.contract(token)
    has_blacklist = contract is not None and trc20.IS_BLACKLISTED in contract.code
    return has_blacklist and view.number(token, trc20.IS_BLACKLISTED + abi.words(address.word)) == 1


def of_effects(
    steps: Sequence[Step], forecasts: Sequence[Forecast], costs_sun: Sequence[int], view: ForkView
) -> tuple[list[Hazard], list[str]]:
    """The hazards, and a warning for each swap that is worth less than its fees."""
    found, warnings = [], []
    values: dict[tuple[Asset, int, int], int | None] = {}
    for number, (step, forecast, cost_sun) in enumerate(zip(steps, forecasts, costs_sun, strict=False), 1):
        if forecast.route and forecast.route.impact_millionths >= HIGH_IMPACT_MILLIONTHS:
            percent = forecast.route.impact_millionths * 100 / MILLION
            message = f"high price impact of {percent:.1f} %; the pool is small for this swap"
            found.append(hazard("HIGH_PRICE_IMPACT", number, step, message))
        elif forecast.route and forecast.route.shortfall_millionths >= HIGH_IMPACT_MILLIONTHS:
            percent = forecast.route.shortfall_millionths * 100 / MILLION
            message = f"its price is {percent:.1f} % worse than the best that another pool quotes"
            found.append(hazard("HIGH_PRICE_IMPACT", number, step, message))
        if not (step.payee or step.trade) or forecast.failure:
            continue
        token = view.token(step.asset)
        sender = step.sender or view.sender
        if step.is_token_transfer and (arrived := forecast.received(step, sender)) < forecast.amount:
            message = f"of the {token.text(forecast.amount)} sent, the token delivers only {token.text(arrived)}"
            found.append(hazard("TOKEN_DELIVERS_LESS", number, step, message))
        key = (step.asset, forecast.amount, cost_sun)
        if cost_sun and key not in values:
            values[key] = _value_sun(step.asset, forecast, cost_sun, view, is_short=len(steps) <= PRICED_STEPS)
        if (value_sun := values.get(key)) is None or value_sun >= cost_sun:
            continue
        message = f"its fees of {trx_text(cost_sun)} exceed the value moved, {token.text(forecast.amount)}"
        if step.trade:
            warnings.append(f"{place(number, step)}: {message}.")
            continue
        if token.decimals:
            whole = f"{forecast.amount} {token.symbol}"
            message += f'. That is {forecast.amount} in base units; if {whole} was meant, write "{whole}"'
        found.append(hazard("AMOUNT_BELOW_FEE", number, step, message))
    return found, warnings


def _value_sun(asset: Asset, forecast: Forecast, cost_sun: int, view: ForkView, *, is_short: bool) -> int | None:
    if asset == TRX:
        return forecast.amount
    if TRX in forecast.outputs:
        return forecast.outputs[TRX]
    router, decimals = view.names.router, view.token(asset).decimals
    if router is None or decimals is None or not (is_short or forecast.amount < 10**decimals):
        return None
    # More whole tokens than the fee has TRX is taken as worth it, which spares the usual transfer those requests.
    if forecast.amount * MILLION > cost_sun * 10**decimals:
        return None
    unit_sun = search.value_sun(asset, 10**decimals, view)
    return int(unit_sun * forecast.amount // 10**decimals) if unit_sun else None
