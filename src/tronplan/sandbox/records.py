"""What the sandbox stores, beside the ledger's own records, and how any of them becomes bytes."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter

from tronplan.tron.address import Address
from tronplan.tron.chain import Receipt
from tronplan.tron.transaction import Resource, Transaction


@dataclass(frozen=True)
class SellerTerms:
    """How one provider sells one resource."""

    price_sun: int  # For one unit and each started hour.
    minimum: int
    step: int = 1_000
    available: int | None = None  # A cap on what its stake would let it offer.


@dataclass
class Meta:
    """The one record that describes a sandbox as a whole."""

    block_time_ms: int
    slot_ms: int  # The clock's time at the last slot that was dealt with, whether it had a block or not.
    solid_number: int
    solid_lag: int
    contract_second: int  # The TIMESTAMP of the last block that ran a contract.
    parameters: dict[str, int]
    terms: dict[str, dict[Resource, SellerTerms]]
    slots_to_miss: int = 0
    forks: int = 0


@dataclass(frozen=True)
class SellerOrder:
    provider: str
    client_order_id: str
    id: str
    resource: Resource
    amount: int
    stake_sun: int
    receiver: Address
    duration_seconds: int
    total_sun: int
    status: Literal["pending", "delivered", "failed", "ended"] = "pending"
    due_ms: int | None = 0  # From when its provider has something to do: deliver it, or take it back.
    txid: bytes | None = None
    delivered_in: int = 0  # Block numbers, by which a fork knows what to undo.
    ended_in: int = 0


@dataclass(frozen=True)
class SellerPayment:
    """TRX that a contract sent."""

    sender: Address
    to: Address
    amount_sun: int


@dataclass(frozen=True)
class ChainEntry:
    """A transaction in a block or, with the receipt of its trial run, in the pool."""

    transaction: Transaction
    receipt: Receipt
    payments: tuple[SellerPayment, ...] = ()


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # pydantic takes a configuration for a union, but not for a bare dataclass.
    return TypeAdapter(kind | None, config=ConfigDict(ser_json_bytes="hex", val_json_bytes="hex"))


def dump(kind: Any, record: object) -> bytes:
    return _adapter(kind).dump_json(record)


def load(kind: Any, stored: bytes) -> Any:
    return _adapter(kind).validate_json(stored)
