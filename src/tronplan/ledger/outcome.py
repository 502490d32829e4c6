"""The two ways in which applying a transaction ends: it is in a block, or a node would refuse it."""

from dataclasses import dataclass

from tronplan.tron.address import Address
from tronplan.tron.chain import Receipt
from tronplan.tvm.trace import CallTrace


@dataclass(frozen=True, slots=True)
class Applied:
    receipt: Receipt
    # Every movement of TRX that stood, fees apart: from, to, sun. What SELFDESTRUCT burns goes to the zero address.
    transfers: tuple[tuple[Address, Address, int], ...] = ()
    energy_limit: int = 0  # What the VM started with.
    trace: CallTrace | None = None
    inexact: tuple[str, ...] = ()  # What it read that cannot be known before it is in a block.
    touched: tuple[Address, ...] = ()  # The storage address of every frame that ran code.
    created_account: bool = False  # It paid the fee for activating an account.


class Rejected(Exception):
    """`code` and `message` are a node's answer to the broadcast. The transaction is in no block and costs nothing."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


def invalid(message: str) -> Rejected:
    return Rejected("CONTRACT_VALIDATE_ERROR", message)


def valid_address(raw: bytes, message: str) -> Address:
    try:
        return Address(raw)
    except ValueError:
        raise invalid(message) from None
