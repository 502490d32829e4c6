"""What is asked of the energy market, and what it answers."""

from typing import Literal

from pydantic import Field

from tronplan.model.base import Record
from tronplan.tron.address import Address
from tronplan.tron.transaction import Resource

HOUR_SECONDS = 3_600


class Need(Record):
    resource: Resource
    amount: int
    duration_seconds: int = HOUR_SECONDS  # The shortest term that will do.
    receiver: Address | None = None  # None when only prices are asked for.


class Deposit(Record):
    """What a market contract holds of the wallet's TRX while it lends `stake_sun`."""

    contract: Address
    stake_sun: int
    sun: int
    full_charge_sun: int  # What it would keep at the quoted rate, with all the energy used.
    rent_fee_sun: int  # The part of the purchase's total that was allowed for the call that makes it.
    held_seconds: int = 0  # How long the run should take, which `full_charge_sun` has the rent for.


class Purchase(Record):
    """The terms of one rental."""

    provider: str
    resource: Resource
    amount: int
    duration_seconds: int
    receiver: Address
    total_sun: int
    filled_by: str | None = None  # The seller behind an aggregator's price.
    deposit: Deposit | None = Field(default=None, exclude_if=lambda deposit: not deposit)

    @property
    def refund_sun(self) -> int:
        """What is at stake beyond `total_sun`: the part of a deposit that should come back."""
        return max(0, self.deposit.sun - self.deposit.full_charge_sun) if self.deposit else 0


class MissedSaving(Record):
    """A cheaper offer that we cannot take, for want of a key or a deposit."""

    provider: str
    saving_sun: int
    deposit_sun: int
    reason: str


class Choice(Record):
    purchases: tuple[Purchase, ...] = ()
    uncovered: int = 0  # The part of the need that is left to burn.
    missed: MissedSaving | None = None
    later: Purchase | None = (
        None  # If what is uncovered only waits for its turn: the order that a later wave can place.
    )


class OrderRequest(Record):
    """Stored before it is sent, and never changed: where a provider allows a resend, it must be the same request."""

    order_id: str  # Ours: at most 64 of A-Z, a-z, 0-9 and "-".
    purchase: Purchase
    max_total_sun: int  # For providers that take a price cap.
    attempted_at_ms: int = 0
    memo: dict[str, str] = {}  # Whatever the provider's `prepare` noted to recognise the order later.


class OrderReply(Record):
    """What a provider says about an order. Only the chain proves delivery.

    `refused` means that nothing was charged or that all is refunded; `unknown`, that it may have been placed.
    """

    state: Literal["placed", "refused", "unknown"]
    message: str = ""
    provider_order_id: str | None = None
    cost_sun: int | None = None  # What was really charged, once the provider says.
    filled_amount: int | None = None  # Set once the provider says that it has delivered all it will.
    filled_by: str | None = None
    delegation_txids: tuple[str, ...] = ()


class PriceRow(Record):
    """One provider's answer. `price_sun` is per unit, for reading; `total_sun` is exact."""

    provider: str
    status: Literal["ok", "slow", "error", "no_key", "not_offered"]
    via: str | None = None  # The aggregator through which this seller's price is known.
    price_sun: float | None = None
    amount: int | None = None  # What would be ordered, after the minimum and rounding.
    total_sun: int | None = None
    total_trx: float | None = None
    minimum: int | None = None
    available: int | None = None
    duration_seconds: int | None = None
    age_seconds: int | None = None
    can_buy: bool = False
    made_up: bool = False
    note: str | None = None  # Why it cannot be bought or has no price.
