"""A run, its transactions and its rentals, as they are stored. Only add to these."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import Field

from tronplan.model.base import Record
from tronplan.model.intent import Asset, Step
from tronplan.model.market import OrderReply, OrderRequest, Purchase
from tronplan.model.plan import Change, Demand, Failure, Forecast, Plan, PlanStatus
from tronplan.model.results import RunStatus
from tronplan.tron.address import Address
from tronplan.tron.transaction import Transaction

# An active run has its wallet's turn. A parked one waits outside the line, for signatures or for its exports to expire.
Phase = Literal["parked", "queued", "active", "ended"]
Purpose = Literal["fund", "delegate", "step", "undelegate"]  # In the order in which they are needed.


@dataclass(frozen=True)
class StoredPlan:
    plan: Plan
    status: PlanStatus
    reason: Failure | None
    created_ms: int
    expires_ms: int
    approved_ms: int | None = None
    rejected_ms: int | None = None


class Opening(Record):
    """What the simulation at the start of the run found."""

    demands: tuple[Demand, ...]
    energy_held: int
    energy_held_rented: int  # The part of that which was delegated in, by an earlier run perhaps.
    block: int
    last_operation_ms: int = 0  # The wallet's latest operation. A node that shows an earlier one lags.
    wave_size: int = 1  # How many runs began with it, itself included.


class Signing(Record):
    """What was known when a transaction was signed."""

    reference_block: int
    head_block: int
    head_ms: int
    expires_ms: int
    forecast: Forecast = Forecast()
    energy_by_node: int | None = None  # The node's dry run, if it differed from ours.


class Outcome(Record):
    """A receipt, judged."""

    block: int
    energy: int = 0
    energy_from_stake: int = 0
    bandwidth: int = 0
    burn_sun: int = 0
    outputs: dict[Asset, int] = {}
    received: int | None = None  # By a token transfer's recipient, if not what was forecast at signing.
    paid: int | None = None  # The input of a swap for an exact output, which the price in its block decides.
    failure: Failure | None = None
    took_effect: bool = True  # With a failure: the chain kept its changes, though they are not what was asked.


class Release(Record):
    """Our own sending of an exported transaction."""

    signed: bytes
    signing: Signing  # Its `expires_ms` is when we stop sending. The transaction itself may live much longer.
    count: int


class Collected(Record):
    """What has been added to an exported transaction."""

    signatures: dict[str, bytes] = {}  # Verified, by each key's address.
    release: Release | None = None  # The latest.
    absent_through: bytes = b""  # The id of the solidified block up to which it is proved to be in none.
    rentals_before: int = 0  # The number of its run's last rental as of the latest import.

    @property
    def by_key(self) -> dict[Address, bytes]:
        return {Address.parse(key): signature for key, signature in self.signatures.items()}


class Fate(Record):
    """`final` and `dead` are proved by solidified blocks, and never change. `exported` is for others to send."""

    state: Literal["exported", "pending", "included", "final", "dead"] = "pending"
    outcome: Outcome | None = None
    block_time_ms: int = 0  # Of the outcome's block; 0 if that was not recorded.
    in_doubt: bool = False  # Pending, and no node is known to hold it.
    refusal: str | None = None  # The code of the node's first refusal of this step.
    refusal_message: str | None = None
    replaced: Outcome | None = None  # What had been reported before a fork took that block away.
    collected: Collected | None = None  # Only of one that was exported.

    @property
    def is_proved(self) -> bool:
        return self.state in ("final", "dead")


@dataclass(frozen=True)
class Attempt:
    """One signed transaction. `number` is its rental's for a loan and its return, and otherwise its step's."""

    txid: bytes
    purpose: Purpose
    number: int
    attempt: int
    signed: bytes
    signing: Signing
    fate: Fate

    @property
    def collected(self) -> Collected:
        assert self.fate.collected is not None
        return self.fate.collected

    def with_collected(self, **fields: object) -> Fate:
        return self.fate.model_copy(update={"collected": self.collected.model_copy(update=fields)})

    def effects(self, step: Step, sender: Address) -> Forecast:
        """What it was signed to do, with the input that the chain took in place of the estimate and the maximum."""
        forecast, outcome = self.signing.forecast, self.fate.outcome
        if not (outcome and (paid := outcome.paid) and forecast.route):
            return forecast
        others = [each for each in forecast.changes if (each.holder, each.asset) != (sender, step.asset)]
        permit = (step.asset, forecast.route.spender)
        fields = {
            "amount": paid,
            "route": forecast.route.model_copy(update={"amount_in": paid, "maximum_in": paid}),
            "changes": (Change(holder=sender, asset=step.asset, delta=-paid), *others),
            "grants": tuple(each for each in forecast.grants if (each.asset, each.through) != permit),  # It lapses.
        }
        return forecast.model_copy(update=fields)


class SignedAhead(NamedTuple):
    """An exported step, which is simulated as it was built."""

    transaction: Transaction
    amount: int
    keys: frozenset[Address]  # Those that have signed it, or are here.


class Share(NamedTuple):
    """A run's part of a rental for a wave: its steps use units `start` to `end` of the `total` that all of them use."""

    start: int
    end: int
    total: int
    step: int  # Its first that the rental is for.

    def of(self, whole: int) -> int:
        """The shares of any number add up to it exactly."""
        return whole * self.end // self.total - whole * self.start // self.total


class Bill(Record):
    """What a loan has cost, for the runs that share it. Its transactions are those of the first of them."""

    cost_sun: int
    is_final: bool


class Rental(Record):
    """Energy or bandwidth for one receiver. `unknown` from before its order is sent until more is learned."""

    number: int  # Within the run that ordered it.
    step: int
    explicit: bool  # A buy_resource step asked for it.
    request: OrderRequest
    limit_before: int  # The receiver's limit of the resource when it was ordered.
    first_block: int = 0  # The earliest that can hold its delegation; 0 if that was not recorded.
    state: Literal["unknown", "placed", "delivered", "refused", "undelivered"] = "unknown"
    reply: OrderReply | None = None
    waiting_since_ms: int
    delivered: int = 0
    credits: dict[str, int] = {}  # The units that each delegation gave it, by transaction id.
    closed_block: int = 0
    bill: Bill | None = None
    share: Share | None = Field(default=None, exclude=True)  # Of the run that it was read with. None is all of it.

    def own(self, whole: int) -> int:
        return self.share.of(whole) if self.share else whole

    @property
    def id(self) -> str:
        return self.request.order_id

    @property
    def purchase(self) -> Purchase:
        return self.request.purchase

    @property
    def ends_ms(self) -> int:
        return self.request.attempted_at_ms + self.purchase.duration_seconds * 1000

    @property
    def is_open(self) -> bool:
        return self.state in ("unknown", "placed")

    @property
    def is_loan(self) -> bool:
        """Our own transactions make it and undo it."""
        return bool(self.staker or self.purchase.deposit)

    @property
    def is_ordered_here(self) -> bool:
        """By the run that it was read with."""
        return not (self.share and self.share.start)

    @property
    def ordered_by(self) -> str:
        return self.id.rpartition("-")[0].replace("-", "_")

    @property
    def staker(self) -> str | None:
        return self.request.memo.get("staker")

    @property
    def staker_key_id(self) -> str:
        return self.request.memo.get("key_id") or self.request.memo["staker"]


@dataclass(frozen=True)
class Run:
    """All that is stored about a run, at one revision. A decision is written only if the revision still stands."""

    id: str
    revision: int
    phase: Phase
    status: RunStatus
    settled: bool  # Ended, and every transaction's fate is proved.
    approved: bool
    cancelled: bool
    withdrawn: bool  # Cancelled before it was ever executed.
    caps: dict[Asset, int] | None  # A standing order's budget, which holds beside the policy.
    stop: Failure | None
    trouble: Failure | None  # Why it cannot move just now.
    worker: str | None
    key_ids: frozenset[str]  # A process must hold all these to carry it on.
    resumed_by: str | None
    created_ms: int
    touched_ms: int
    opening: Opening | None
    attempts: dict[bytes, Attempt]
    rentals: tuple[Rental, ...]
    left_out: dict[int, Failure] = field(default_factory=dict)  # With `on_failure: continue`: they failed unsent.

    @property
    def is_wanted(self) -> bool:
        return not (self.stop or self.cancelled)
