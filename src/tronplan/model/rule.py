"""A standing order or a monitor, as it is stored. Only add to these."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from tronplan.model.base import Record
from tronplan.model.intent import Asset, SigningKey, key_id
from tronplan.model.plan import Hazard, Token
from tronplan.model.rule_results import RuleKind, RuleStatus, RuleTrouble, TroubleCause
from tronplan.tron.address import Address
from tronplan.tron.transaction import Resource

MILLISUN_PER_SUN = 1_000  # A price per unit is finer than a sun.
LIVE_STATUSES: tuple[RuleStatus, ...] = ("active", "needs_approval", "paused")
FAILED_READS_TO_ALERT = 3
PAUSED_ON_REQUEST = "It was paused on request."


class Balance(Record):
    kind: Literal["balance"] = "balance"
    address: Address
    asset: Asset | Resource


class Price(Record):
    """Per unit, at the provider whose total for this order is the lowest."""

    kind: Literal["price"] = "price"
    resource: Resource
    amount: int
    duration_seconds: int
    buyable: bool = False  # Whether only providers that we can buy from count.


class Rentals(Record):
    """How much rented resource ends within the window and has not been renewed."""

    kind: Literal["rentals"] = "rentals"
    address: Address
    resource: Resource
    window_seconds: int


Gauge = Annotated[Balance | Price | Rentals, Field(discriminator="kind")]


class Condition(Record):
    gauge: Gauge
    side: Literal["below", "above"]
    level: int  # Base units, units of a resource, or millisun.

    def holds_at(self, reading: int) -> bool:
        return reading < self.level if self.side == "below" else reading > self.level


class Schedule(Record):
    cron: str
    timezone: str
    grace_ms: int  # How late a tick may still fire.


class Watched(Record):
    """One address, or all of a range, however many it comes to have."""

    name: str | None = None
    address: Address | None = None
    range_id: str | None = None


class Incoming(Record):
    watched: tuple[Watched, ...]
    minimums: dict[Asset, int]  # Of each asset that counts.
    from_block: int | None = None

    @property
    def subjects(self) -> set[tuple[object, Asset]]:
        """Each range or address, with each asset."""
        return {(each.range_id or each.address, asset) for each in self.watched for asset in self.minimums}


class Execute(Record):
    kind: Literal["execute"] = "execute"
    intent: dict[str, Any]  # As it was written.
    contacts: dict[str, Address] = Field(default={}, exclude_if=lambda contacts: not contacts)  # As they were then.


class Buy(Record):
    kind: Literal["buy"] = "buy"
    resource: Resource
    amount: int | None  # None for as much as is about to end.
    duration_seconds: int
    target: Address
    max_price_millisun: int | None = None


class Ensure(Record):
    kind: Literal["ensure"] = "ensure"
    target: Address
    energy: int
    bandwidth: int
    duration_seconds: int


class Sweep(Record):
    kind: Literal["sweep"] = "sweep"
    wallet: str  # The name of a range.
    asset: Asset
    to: Address
    minimum: str | None = None  # With its symbol.


Action = Annotated[Execute | Buy | Ensure | Sweep, Field(discriminator="kind")]


class Constraints(Record):
    total: dict[Asset, int] = {}
    daily: dict[Asset, int] = {}
    max_executions: int | None = None
    max_executions_per_day: int | None = None
    min_interval_ms: int | None = None
    expires_ms: int | None = None


class TrialStep(Record):
    """What a step's line leaves out."""

    effects: tuple[str, ...] = ()  # In words: what a contract call was measured to pay and allow.
    label: str | None = None
    memo: str | None = None
    reference: str | None = None
    call_data: bytes = b""


class Trial(Record):
    """One firing, as it was simulated when the rule was made."""

    steps: tuple[TrialStep, ...]
    leaving: dict[Asset, int]  # Fees apart.
    cost_sun: int
    max_cost_sun: int | None  # If the intent states one.
    hazards: tuple[Hazard, ...]


class Terms(Record):
    """What a rule does. They never change, so an approval is of exactly these."""

    kind: RuleKind
    name: str | None = None
    schedule: Schedule | None = None
    conditions: tuple[Condition, ...] = ()  # Any one of them is enough.
    action: Action | None = None  # None if it only notifies.
    repeats: bool = False  # Whether it fires again while its condition goes on holding.
    is_sweep: bool = False  # Whether it sends all of the balance that it watches.
    sender: Address | None = None
    key: SigningKey | None = None
    # The other senders of its steps, each as the key id of its range, or as its account.
    sponsored: tuple[str, ...] = Field(default=(), exclude_if=lambda key_ids: not key_ids)
    message: str | None = None
    channels: tuple[str, ...] = ()  # None named means all.
    constraints: Constraints = Constraints()
    tokens: dict[Asset, Token] = {}
    steps: tuple[str, ...] = ()  # An intent's, in words.
    recipients: tuple[Address, ...] = ()
    unmeasured: tuple[Address, ...] = ()  # As in a forecast.
    trial: Trial | None = None  # Of an intent, unless an earlier release made the rule.
    incoming: Incoming | None = Field(default=None, exclude_if=lambda incoming: not incoming)

    @property
    def key_id(self) -> str | None:
        return key_id(self.sender, self.key) if self.sender else None


class Firing(Record):
    """A tick that has no run yet. Of all the plans made for it, only the one named here is ever started."""

    tick_ms: int
    deadline_ms: int
    due_ms: int = Field(default=0, exclude_if=lambda due_ms: not due_ms)  # It waits until then for a step to be due.
    cause: str
    units: int = 0  # Of the rentals that end.
    plan_id: str | None = None
    caps: dict[Asset, int] = {}
    awaits_settling: bool = False  # It does not fit the budget, unless earlier runs give some back.


class RuleState(Record):
    next_tick_ms: int | None = None
    holding: tuple[bool, ...] | None = None  # For each condition, at the last good reading.
    failed_reads: int = 0
    answered: bool = False  # It has fired since its condition began.
    not_before_ms: int = 0
    last_alert_ms: int = 0
    alert: str | None = None  # The reading at which its condition last began, in words.
    blindness: str | None = None  # Why it last became blind.
    last_setback: str | None = None  # So that a condition's retries are not all reported.
    setbacks: dict[TroubleCause, str] = {}  # The latest of each kind that no person has dismissed.
    firing: Firing | None = None
    running: tuple[str, ...] = ()  # Its runs that are not settled.
    spent: dict[Asset, int] = {}  # By those that are.
    executions: int = 0
    last_executed_ms: int | None = None
    last_tick_ms: int = 0
    failures: int = 0  # In a row.
    reason: str | None = None  # Why it is not active.
    approved_ms: int | None = None
    rejected_ms: int | None = None
    status_changes: int = 0  # Counted by the store.


@dataclass(frozen=True)
class Event:
    event: str
    message: str
    plan_id: str | None = None
    notifies: bool = True


@dataclass(frozen=True)
class Rule:
    """One revision of a rule, and what has happened to it since. A change is written only if that revision stands."""

    id: str
    chain_id: int
    network: str
    revision: int
    created_ms: int
    terms: Terms
    status: RuleStatus
    state: RuleState
    events: tuple[Event, ...] = ()
    followed_block: int | None = None  # The last that it has read, if it follows payments. It moves under any revision.

    def having(self, **fields: Any) -> Self:
        return replace(self, state=self.state.model_copy(update=fields))

    def noting(self, event: str, message: str, plan_id: str | None = None, *, notifies: bool = True) -> Self:
        return replace(self, events=(*self.events, Event(event, message, plan_id, notifies)))

    def set_back(self, cause: TroubleCause, message: str) -> Self:
        return self.having(setbacks=self.state.setbacks | {cause: message})

    def recovered(self) -> Self:
        """A missed firing is never made up for, so only a person's dismissal clears it."""
        return self.having(setbacks={cause: text for cause, text in self.state.setbacks.items() if cause == "missed"})

    def becoming(self, status: RuleStatus, reason: str, *, notifies: bool = True) -> Self:
        return replace(self, status=status).having(reason=reason).noting(status, reason, notifies=notifies)

    @property
    def shown_state(self) -> str:
        """Unlike its status, it never comes round again. Unlike its revision, no firing or reading changes it."""
        return f"{self.status}.{self.state.status_changes}"

    @property
    def troubles(self) -> list[RuleTrouble]:
        """Why it needs a person, approval apart. The gravest comes first."""
        state, found = self.state, dict[TroubleCause, str]()
        if self.status == "paused" and state.reason and state.reason != PAUSED_ON_REQUEST:
            found["paused"] = state.reason
        elif self.status == "active":
            if state.failed_reads >= FAILED_READS_TO_ALERT:
                found["blind"] = state.blindness or "Its readings keep failing."
            elif any(state.holding or ()) and (self.terms.kind == "monitor" or not self.terms.action):
                found["alerting"] = f"When it began: {state.alert}" if state.alert else "Its condition holds."
            found |= state.setbacks
        return [RuleTrouble(cause=cause, message=message) for cause, message in found.items()]

    @property
    def due_ms(self) -> int | None:
        """When a worker next has something to do for it, readings apart."""
        if self.state.firing or self.state.running:
            return 0
        tick_ms = self.state.next_tick_ms if self.status == "active" else None
        expires_ms = self.terms.constraints.expires_ms if self.status in LIVE_STATUSES else None
        return min((moment for moment in (tick_ms, expires_ms) if moment), default=None)
