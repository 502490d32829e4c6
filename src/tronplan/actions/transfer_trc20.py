"""Send a TRC-20 token."""

from collections.abc import Mapping
from typing import Annotated

from tronplan.actions.amounts import AMOUNT_SCHEMA, read_token_amount
from tronplan.actions.common import FeeLimit, Label, Memo, Recipient, Reference, TokenName
from tronplan.actions.diagnosis import StepFailed
from tronplan.model.intent import Amount, Asset, Step
from tronplan.model.plan import Route, Token
from tronplan.model.request import ReadWith, Request, Spelt
from tronplan.model.view import Prepared, View
from tronplan.tron import abi, transaction, trc20
from tronplan.tron.address import Address
from tronplan.tron.chain import Receipt


class TransferTrc20Request(Request):
    to: Recipient
    asset: Annotated[TokenName, Spelt("contract_address", "token")]
    amount: Annotated[
        Amount,
        ReadWith(read_token_amount, AMOUNT_SCHEMA),
        'Whole tokens with the symbol ("100 USDT"), base units ("100000000"), "all", "use_previous_output", '
        "or a share of an earlier step's output. A bare decimal is refused.",
    ]
    reference: Reference = None
    label: Label = None
    memo: Memo = None
    fee_limit_sun: FeeLimit = None


class TransferTrc20(Step):
    request = TransferTrc20Request
    tool = (
        "transfer_trc20",
        "Send a token",
        "Use for one payment in USDT or another TRC-20 token. Energy is rented if that beats burning.",
    )

    action: str = "transfer_trc20"
    to: Address
    fee_limit_sun: int | None = None

    @property
    def payee(self) -> Address:
        return self.to

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return f"send {amount} to {self.to}"

    def prepare(self, amount: int, route: Route | None, view: View) -> Prepared:
        return Prepared(transaction.call(view.sender, Address.parse(self.asset), trc20.transfer(self.to, amount)))

    def diagnose(self, amount: int, route: Route | None, view: View) -> None:
        if view.number(Address.parse(self.asset), trc20.IS_BLACKLISTED + abi.words(view.sender.word)) == 1:
            raise StepFailed("SIMULATION_REVERT", f"the sender is blacklisted by {view.token(self.asset).symbol}")

    def judge(self, sender: Address, route: Route | None, receipt: Receipt) -> dict[Asset, int]:
        """By the Transfer event. USDT returns false when it works, and other tokens return false and mean it."""
        moves = [move[1:] for move in trc20.events(receipt.logs, trc20.TRANSFER_EVENT) if str(move[0]) == self.asset]
        if not any((source, to) == (sender, self.to) for source, to, _ in moves):
            raise StepFailed("TRANSFER_NOT_MADE", "the token accepted the call but reported no transfer")
        gained = sum(amount for _, to, amount in moves if to == self.to)
        passed_on = sum(amount for source, _, amount in moves if source == self.to != sender)
        return {self.asset: max(0, gained - passed_on)}
