"""Send TRX."""

from collections.abc import Mapping

from tronplan.actions import common
from tronplan.actions.amounts import Context, parse_amount, whole_trx
from tronplan.actions.fields import Fields
from tronplan.actions.view import Prepared, View, require_balance
from tronplan.model.intent import Amount, Asset, TransferTrx
from tronplan.model.plan import Route, Token
from tronplan.tron import transaction
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Receipt

REQUIRED = ("to",)
PARAMS = {
    "to": common.ADDRESS,
    "amount": {**common.AMOUNT, "description": 'With its unit: "1.5 TRX". A bare number goes in amount_sun.'},
    "amount_sun": {"type": ["integer", "string"]},
    **common.ON_CHAIN,
}


def parse(fields: Fields, context: Context) -> TransferTrx | None:
    to = fields.required(Address.parse, "to", "to_address")
    if to and to == context.sender:
        fields.note("to", "is the sender itself, and TRON refuses such a transfer")
    name = fields.spelling("amount", "amount_sun", "amount_trx")

    def read(value: object) -> Amount:
        if name == "amount_trx":
            return whole_trx(value)
        return parse_amount(value, fields, context, TRX, bare=name == "amount_sun", zero=False)

    amount = fields.convert(name, read)
    options = common.on_chain_options(fields)
    return TransferTrx(to=to, amount=amount, **options) if to and amount else None


def describe(step: TransferTrx, amount: str, tokens: Mapping[Asset, Token]) -> str:
    return f"send {amount} to {step.to}"


def prepare(step: TransferTrx, amount: int, route: Route | None, view: View) -> Prepared:
    return Prepared(transaction.transfer(view.sender, step.to, amount))


def diagnose(step: TransferTrx, amount: int, route: Route | None, view: View) -> None:
    require_balance(view, TRX, amount)


def judge(step: TransferTrx, sender: Address, receipt: Receipt) -> dict[Asset, int]:
    return {}
