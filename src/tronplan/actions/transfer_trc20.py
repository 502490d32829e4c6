"""Send a TRC-20 token."""

from collections.abc import Mapping

from tronplan.actions import common
from tronplan.actions.amounts import Context, read_amount
from tronplan.actions.fields import Fields
from tronplan.actions.view import Prepared, StepFailed, View, require_balance
from tronplan.model.intent import Asset, TransferTrc20
from tronplan.model.plan import Route, Token
from tronplan.tron import abi, transaction, trc20
from tronplan.tron.address import Address
from tronplan.tron.chain import Receipt

REQUIRED = ("to", "contract_address", "amount")
PARAMS = {"to": common.ADDRESS, "contract_address": common.TOKEN, "amount": common.AMOUNT, **common.CALL}


def parse(fields: Fields, context: Context) -> TransferTrc20 | None:
    to = fields.required(Address.parse, "to", "to_address")
    asset = fields.required(context.names.token, "contract_address", "token")
    # Prompts written for MERX mean whole tokens beside `token`, and base units beside `contract_address`.
    amount = read_amount(fields, context, asset, bare=not fields.has("token"))
    options = common.call_options(fields)
    return TransferTrc20(to=to, asset=asset, amount=amount, **options) if to and asset and amount else None


def describe(step: TransferTrc20, amount: str, tokens: Mapping[Asset, Token]) -> str:
    return f"send {amount} to {step.to}"


def prepare(step: TransferTrc20, amount: int, route: Route | None, view: View) -> Prepared:
    return Prepared(transaction.call(view.sender, Address.parse(step.asset), trc20.transfer(step.to, amount)))


def diagnose(step: TransferTrc20, amount: int, route: Route | None, view: View) -> None:
    require_balance(view, step.asset, amount)
    if view.number(Address.parse(step.asset), trc20.IS_BLACKLISTED + abi.words(view.sender.word)) == 1:
        raise StepFailed("SIMULATION_REVERT", f"the sender is blacklisted by {view.token(step.asset).symbol}")


def judge(step: TransferTrc20, sender: Address, receipt: Receipt) -> dict[Asset, int]:
    """By the Transfer event. USDT returns false when it works, and other tokens return false and mean it."""
    moves = [move[1:] for move in trc20.events(receipt.logs, trc20.TRANSFER_EVENT) if str(move[0]) == step.asset]
    if not any((source, to) == (sender, step.to) for source, to, _ in moves):
        raise StepFailed("TRANSFER_NOT_MADE", "the token accepted the call but reported no transfer")
    gained = sum(amount for _, to, amount in moves if to == step.to)
    passed_on = sum(amount for source, _, amount in moves if source == step.to != sender)
    return {step.asset: max(0, gained - passed_on)}
