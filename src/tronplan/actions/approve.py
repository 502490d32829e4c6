"""Let a spender take the sender's tokens."""

from collections.abc import Mapping
from typing import Annotated, Self

from tronplan.actions.amounts import AMOUNT_SCHEMA, StepReading, read_token_amount
from tronplan.actions.common import FeeLimit, Label, Memo, Reference, TokenName
from tronplan.actions.diagnosis import StepFailed
from tronplan.errors import InputError
from tronplan.model.intent import Amount, Asset, Step
from tronplan.model.names import Names
from tronplan.model.plan import Route, Token
from tronplan.model.request import ReadWith, Request, Spelt
from tronplan.model.spelling import same_word
from tronplan.model.view import Prepared, View
from tronplan.tron import transaction, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_UINT256
from tronplan.tron.chain import Receipt


def _is_for_router(reading: StepReading) -> bool:
    return any(same_word(reading.written[name], ["router"]) for name in reading.used.get("spender", ()))


def _read_spender(value: object, reading: StepReading) -> Address:
    names = reading.context.names
    return names.require_router() if same_word(value, ["router"]) else names.address(value)


def _read_allowance(value: object, reading: StepReading) -> Amount:
    if same_word(value, ["needed"]) and _is_for_router(reading):
        return "needed"
    if same_word(value, ("max", "maximum")):
        message = 'is ambiguous: write "unlimited" for no limit, or "all" for the balance of today'
        raise InputError(f"{value!r} {message}", code="INVALID_AMOUNT")
    return MAX_UINT256 if same_word(value, ["unlimited"]) else read_token_amount(value, reading, zero=True)


class ApproveRequest(Request):
    asset: Annotated[TokenName, Spelt("token_address", "token")]
    spender: Annotated[Address, ReadWith(_read_spender), 'An address, or "router"']
    amount: Annotated[
        Amount, ReadWith(_read_allowance, AMOUNT_SCHEMA), 'Also "unlimited", "needed" by the swaps, or 0 to revoke'
    ]
    reference: Reference = None
    label: Label = None
    memo: Memo = None
    fee_limit_sun: FeeLimit = None
    _is_router: bool = False

    def check(self, reading: StepReading) -> None:
        self._is_router = _is_for_router(reading)


class Approve(Step):
    request = ApproveRequest
    aliases = {"approve_trc20": {}}
    tool = (
        "approve_trc20",
        "Set a token allowance",
        'Use to let a spender take tokens, or to revoke that with amount "0". "unlimited" may need a person.',
    )

    action: str = "approve"
    spender: Address
    fee_limit_sun: int | None = None

    @classmethod
    def from_request(cls, request: ApproveRequest, names: Names, row: int | None) -> Self:
        as_asked = {"spender": names.hashed_router} if request._is_router else {}
        return cls(
            **vars(request), as_asked=as_asked | ({"amount": "needed"} if request.amount == "needed" else {}), row=row
        )

    @property
    def is_router_approval(self) -> bool:
        return "spender" in self.as_asked

    @property
    def grantee(self) -> Address:
        return self.spender

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return f"let {self.spender} spend {amount}"

    def prepare(self, amount: int, route: Route | None, view: View) -> Prepared:
        return Prepared(transaction.call(view.sender, Address.parse(self.asset), trc20.approve(self.spender, amount)))

    def diagnose(self, amount: int, route: Route | None, view: View) -> None:
        if amount and view.number(Address.parse(self.asset), trc20.allowance(view.sender, self.spender)):
            raise StepFailed(
                "SIMULATION_REVERT",
                "the token refuses to change an allowance that is not zero",
                "Add an approve step with amount 0 before this one.",
            )

    def judge(self, sender: Address, route: Route | None, receipt: Receipt) -> dict[Asset, int]:
        if not any(receipt.return_data) and not any(trc20.events(receipt.logs, trc20.APPROVAL_EVENT)):
            raise StepFailed("APPROVAL_NOT_MADE", "the token accepted the call but reported no approval")
        return {}
