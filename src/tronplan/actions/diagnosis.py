"""How a step fails, and the causes that several actions share."""

import json
from collections.abc import Iterator

from tronplan.model.intent import Asset
from tronplan.model.plan import Failure
from tronplan.model.view import View
from tronplan.tron import trc20
from tronplan.tron.address import Address
from tronplan.tvm.trace import CallTrace


class StepFailed(Exception):
    def __init__(self, error: str, message: str, remedy: str | None = None, *, due_ms: int | None = None) -> None:
        super().__init__(message)
        self.failure = Failure(error=error, message=message, remedy=remedy, due_ms=due_ms)


def require_balance(view: View, asset: Asset, amount: int) -> None:
    held = view.balance(asset)
    if held is not None and held < amount:
        token = view.token(asset)
        raise StepFailed(
            "INSUFFICIENT_BALANCE",
            f"needs {token.text(amount)}; {view.holding(token.number(held))}",
            f"Add {token.text(amount - held)} to the wallet, or lower the amount.",
        )


def require_allowance(
    view: View, asset: Asset, spender: Address, amount: int, spender_name: str, advised: str | None = None
) -> None:
    allowed = view.number(Address.parse(asset), trc20.allowance(view.sender, spender))
    if allowed is not None and allowed < amount:
        token = view.token(asset)
        written = token.text(amount) if token.decimals is not None else str(amount)
        params = {"token_address": token.symbol, "spender": spender_name, "amount": advised or written}
        advice = f"Add this step before it: {json.dumps({'action': 'approve', 'params': params})}"
        who = "the router" if spender_name == "router" else spender_name
        message = f"{who} may spend {token.text(allowed)} and needs {token.text(amount)}. {advice}"
        raise StepFailed("INSUFFICIENT_ALLOWANCE", message, advice)


def slipped(message: str) -> StepFailed:
    return StepFailed("SLIPPAGE_EXCEEDED", message, "The price moved. Resume, or simulate again, at the new price.")


def frames(call: CallTrace) -> Iterator[CallTrace]:
    yield call
    for inner in call.calls:
        yield from frames(inner)
