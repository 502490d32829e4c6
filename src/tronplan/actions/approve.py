"""Let a spender take the sender's tokens."""

from collections.abc import Mapping

from tronplan.actions import common
from tronplan.actions.amounts import Context, parse_amount
from tronplan.actions.fields import Fields
from tronplan.actions.view import Prepared, StepFailed, View
from tronplan.model.intent import Amount, Approve, Asset
from tronplan.model.plan import Route, Token
from tronplan.tron import transaction, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_UINT256
from tronplan.tron.chain import Receipt

REQUIRED = ("token_address", "spender", "amount")
PARAMS = {
    "token_address": common.TOKEN,
    "spender": {"type": "string", "description": 'An address, or "router"'},
    "amount": {**common.AMOUNT, "description": 'Also "unlimited", or 0 to revoke'},
    **common.CALL,
}


def parse(fields: Fields, context: Context) -> Approve | None:
    asset = fields.required(context.names.token, "token_address", "token")

    def read_spender(value: object) -> Address:
        return context.names.require_router() if value == "router" else Address.parse(value)

    def read_allowance(value: object) -> Amount:
        if value == "unlimited":
            return MAX_UINT256
        bare = not fields.has("token") or str(value) == "0"
        return parse_amount(value, fields, context, asset, bare=bare, zero=True)

    spender = fields.required(read_spender, "spender")
    amount = fields.required(read_allowance, "amount")
    options = common.call_options(fields)
    if not asset or not spender or amount is None:
        return None
    return Approve(asset=asset, spender=spender, amount=amount, **options)


def describe(step: Approve, amount: str, tokens: Mapping[Asset, Token]) -> str:
    return f"let {step.spender} spend {amount}"


def prepare(step: Approve, amount: int, route: Route | None, view: View) -> Prepared:
    return Prepared(transaction.call(view.sender, Address.parse(step.asset), trc20.approve(step.spender, amount)))


def diagnose(step: Approve, amount: int, route: Route | None, view: View) -> None:
    if amount and view.number(Address.parse(step.asset), trc20.allowance(view.sender, step.spender)):
        raise StepFailed(
            "SIMULATION_REVERT",
            "the token refuses to change an allowance that is not zero",
            "Add an approve step with amount 0 before this one.",
        )


def judge(step: Approve, sender: Address, receipt: Receipt) -> dict[Asset, int]:
    if not any(receipt.return_data) and not any(trc20.events(receipt.logs, trc20.APPROVAL_EVENT)):
        raise StepFailed("APPROVAL_NOT_MADE", "the token accepted the call but reported no approval")
    return {}
