"""Send TRX."""

from collections.abc import Mapping
from typing import Annotated

from tronplan.actions.amounts import AMOUNT_SCHEMA, INTEGER_SCHEMA, StepReading, trx_amount, whole_trx
from tronplan.actions.common import Label, Memo, Recipient, Reference
from tronplan.model.intent import Amount, Asset, Step
from tronplan.model.plan import Route, Token
from tronplan.model.request import Read, ReadWith, Request, Spelt
from tronplan.model.view import Prepared, View
from tronplan.tron import transaction
from tronplan.tron.address import Address


def _read_recipient(value: object, reading: StepReading) -> Address:
    if (to := reading.context.names.address(value)) == reading.context.sender:
        reading.note("to", "is the sender itself, and TRON refuses such a transfer")
    return to


class TransferTrxRequest(Request):
    refused = dict.fromkeys(("token", "contract_address", "token_address"), "a token is sent with transfer_trc20")

    to: Annotated[Recipient, ReadWith(_read_recipient)]
    amount: Annotated[
        Amount,
        trx_amount(AMOUNT_SCHEMA, bare=False),
        Spelt("amount", shown=2, amount_sun=trx_amount(INTEGER_SCHEMA, bare=True), amount_trx=Read(whole_trx)),
        'With its unit: "1.5 TRX". A bare number goes in amount_sun.',
    ]
    reference: Reference = None
    label: Label = None
    memo: Memo = None


class TransferTrx(Step):
    request = TransferTrxRequest
    tool = ("transfer_trx", "Send TRX", "Use for one TRX payment.")

    action: str = "transfer_trx"
    to: Address

    @property
    def payee(self) -> Address:
        return self.to

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return f"send {amount} to {self.to}"

    def prepare(self, amount: int, route: Route | None, view: View) -> Prepared:
        return Prepared(transaction.transfer(view.sender, self.to, amount))
