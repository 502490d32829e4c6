"""What the actions on stake and votes share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Protocol, cast

from tronplan.actions.amounts import AMOUNT_SCHEMA, INTEGER_SCHEMA, StepReading, trx_amount, whole_trx
from tronplan.actions.common import Label, Recipient, Reference
from tronplan.actions.diagnosis import StepFailed
from tronplan.ledger.accounts import Account, Source
from tronplan.model.intent import Amount, Asset, Step
from tronplan.model.plan import NOT_DUE, Route
from tronplan.model.request import Read, ReadWith, Request, Spelt, resource_units
from tronplan.model.spelling import without_unit
from tronplan.model.view import Prepared, View
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX, TRX, trx_text
from tronplan.tron.chain import BLOCK_MS, Chain, Receipt
from tronplan.tron.transaction import Operation, Resource

_AMOUNT_NAMES = Spelt("amount", shown=2, amount_sun=trx_amount(INTEGER_SCHEMA, bare=True), amount_trx=Read(whole_trx))
_AMOUNT = trx_amount(AMOUNT_SCHEMA, bare=False)

StakeAmount = Annotated[Amount, _AMOUNT, _AMOUNT_NAMES, 'With its unit: "1000 TRX"']
StakedFor = Annotated[Resource, Spelt("resource_type", "resource")]


class PlainRequest(Request):
    reference: Reference = None
    label: Label = None


def _read_units(value: object, reading: StepReading) -> object:
    return resource_units(without_unit(value, reading.earlier["resource"] or ""))


class DelegationRequest(Request):
    to: Recipient
    resource: StakedFor
    amount: Annotated[Amount, _AMOUNT, _AMOUNT_NAMES, 'Of stake, with its unit: "1000 TRX"'] = "needed"
    units: Annotated[int | None, ReadWith(_read_units, "integer"), "Of the resource, in place of amount"] = None
    reference: Reference = None
    label: Label = None

    def check(self, reading: StepReading) -> None:
        if ("amount" in reading.used) == ("units" in reading.used):
            reading.note("amount", 'give either the amount of stake, such as "1000 TRX", or the units of the resource')
        if self.to is not None and self.to == reading.context.sender:
            reading.note("to", "is the sender itself, which has its own stake already")


class _LedgerView(View, Protocol):
    """The simulation's view is one. `View` cannot say so, since it lies below the ledger."""

    @property
    def source(self) -> Source: ...

    @property
    def chain(self) -> Chain: ...


@dataclass(frozen=True)
class Staker:
    """The sender, as the steps before this one leave it."""

    address: Address
    account: Account
    state: Source
    chain: Chain
    time_ms: int  # Of the block before the step's, by which a node judges every wait and lock.

    @classmethod
    def of(cls, view: View) -> "Staker":
        seen = cast(_LedgerView, view)
        account = seen.source.account(view.sender) or Account()
        return cls(view.sender, account, seen.source, seen.chain, view.time_ms - BLOCK_MS)


class StakeStep(Step):
    """It calls no contract, and changes stake, votes or rewards."""

    @abstractmethod
    def operation(self, amount: int, staker: Staker) -> Operation:
        """Raises StepFailed where it can say more than the node's refusal would."""

    def amount_for(self, staker: Staker) -> int | None:
        return None

    def own_amount(self, view: View) -> int | None:
        return self.amount_for(Staker.of(view))

    def prepare(self, amount: int, route: Route | None, view: View) -> Prepared:
        return Prepared(self.operation(amount, Staker.of(view)))

    @property
    def spends_amount(self) -> bool:
        return False

    def require_a_whole_trx(self, amount_sun: int) -> None:
        if amount_sun < SUN_PER_TRX:
            message = f"it comes to {trx_text(amount_sun)}, and the network takes no less than 1 TRX"
            if self.is_derived:
                raise StepFailed(NOT_DUE, message, "Try again when there is more.")
            raise StepFailed("VALIDATION_ERROR", message, "Raise the amount.")


def short_of_stake(message: str, remedy: str) -> StepFailed:
    return StepFailed("INSUFFICIENT_STAKE", message, remedy)


class PayoutRequest(PlainRequest):
    def check(self, reading: StepReading) -> None:
        reading.context.outputs[reading.step] = TRX


class PayoutStep(StakeStep):
    """The TRX that it brings into the balance is its output."""

    request = PayoutRequest

    @property
    def output_asset(self) -> Asset:
        return TRX

    def judge(self, sender: Address, route: Route | None, receipt: Receipt) -> dict[Asset, int]:
        return {TRX: receipt.paid_out_sun}
