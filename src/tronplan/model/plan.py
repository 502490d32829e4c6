"""A plan: an intent, what its simulation foresaw, and what it will rent. Stored as it is, so only add to it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, repeat
from typing import Literal

from pydantic import Field

from tronplan.model.base import Record
from tronplan.model.intent import Asset, Intent, Step
from tronplan.model.market import Purchase
from tronplan.tron.address import Address
from tronplan.tron.amounts import to_whole
from tronplan.tron.transaction import Resource

INEXACT_MARGIN_PERCENT = 20
DERIVED_SLACK_PERCENT = 10  # How far a derived amount may rise above the simulated one.
NOT_DUE = "NOT_DUE"  # The error of a step that has nothing to do yet, such as a claim with no rewards.

PlanStatus = Literal["ready_to_execute", "needs_approval", "refused", "simulation_failed"]
UnsweptReason = Literal["below_minimum", "below_cost", "blacklisted", "fails", "no_room"]
HazardCode = Literal[
    "LOOKALIKE_ADDRESS",
    "RECIPIENT_IS_CONTRACT",
    "RECIPIENT_IS_SENDER",
    "RECIPIENT_BLACKLISTED",
    "HIGH_PRICE_IMPACT",
    "AMOUNT_BELOW_FEE",
    "TOKEN_DELIVERS_LESS",
    "REPEATED_REFERENCE",
    "REPEATED_PLAN",
]


class Token(Record):
    symbol: str  # From the network's list; for any other token, its address.
    decimals: int | None  # None if it does not say.

    def number(self, base_units: int) -> str:
        return to_whole(base_units, self.decimals or 0)

    def text(self, base_units: int) -> str:
        unit = self.symbol if self.decimals is not None else f"base units of {self.symbol}"
        return f"{self.number(base_units)} {unit}"


class Failure(Record):
    error: str
    message: str
    remedy: str | None = None
    step: int | None = None
    due_ms: int | None = Field(default=None, exclude_if=lambda due_ms: due_ms is None)  # From when it would pass.


class Hazard(Record):
    """Something legal that is usually a mistake."""

    code: HazardCode
    step: int | None = None
    message: str


class Alternative(Record):
    """A way to make a swap that was not taken."""

    venue: str
    router: Address
    path: tuple[Address, ...]
    amount_in: int
    amount_out: int
    extra_cost_sun: int  # Of its energy and bandwidth, above the chosen way's. It may be negative.
    spender: Address | None = None
    approvals: int = 0  # How many it lacks: two where the token changes an allowance only from zero.


class Route(Record):
    """What a plan fixes about a swap."""

    venue: str = "sunswap_v2"  # The exchange's name.
    path: tuple[Address, ...]
    amount_in: int
    minimum_out: int
    impact_millionths: int = 0
    shortfall_millionths: int = 0  # How much worse its price is than the best that any exchange quotes.
    has_token_fee: bool = False  # So it needs the router's functions that go by what arrives.
    fee_margin: int = 0  # For a router without them: how much above the minimum it must send, for that to arrive.
    fees: tuple[int, ...] = ()  # Of each pool, in millionths.
    maximum_in: int | None = None  # For an exact output, which is `minimum_out`. `amount_in` is then the estimate.
    router: Address | None = None  # By default the step's, which is then its `spender` too.
    is_universal: bool = False  # That is the Universal Router, and not the exchange's own.
    spender: Address | None = None  # Who needs the allowance of the token that is sold.
    has_permit: bool = False
    next_best: Alternative | None = None
    missed: Alternative | None = None  # A better way that lacks the allowance.

    @property
    def is_exact_output(self) -> bool:
        return self.maximum_in is not None

    @property
    def most_in(self) -> int:
        return self.maximum_in or self.amount_in


class Change(Record):
    holder: Address
    asset: Asset
    delta: int


class Grant(Record):
    """An allowance that a step sets."""

    asset: Asset
    spender: Address
    amount: int
    owner: Address | None = None  # Another of the operator's wallets; by default the sender.
    through: Address | None = None  # Permit2, if it is kept there and not by the token.


class StakeChange(Record):
    """What a step does to its sender's stake and votes. What falls is negative."""

    staked_sun: dict[Resource, int] = {}  # Delegated or not.
    delegated_sun: dict[Resource, int] = {}
    units: dict[Resource, int] = {}  # What it can spend from then on.
    withdrawn_sun: int = 0  # Its own TRX, back in the balance after unstaking.
    ends_ms: int | None = None  # Of the wait or the lock that begins.
    relocked_sun: int = 0  # What was locked before, and now is until then too.
    votes: tuple[tuple[Address, int], ...] | None = None  # All of them, if it casts or trims any.
    votes_trimmed: int = 0


class Demand(Record):
    """What one step asks of the sender's resources."""

    energy: int = 0
    bandwidth: int = 0
    activates_account: bool = False
    flat_fee_sun: int = 0  # Activation and memo, which no resource pays for.
    # What later steps have more, or less, by the stake that this one moves.
    leaves: dict[Resource, int] | None = Field(default=None, exclude_if=lambda units: not units)


class Forecast(Record):
    """One step as it was simulated."""

    amount: int = 0
    arguments: tuple[tuple[Asset, int], ...] = Field(default=(), exclude_if=lambda none: not none)  # The open ones.
    route: Route | None = None
    pools: tuple[Address, ...] = ()  # The router's own parties to a swap, which are not recipients.
    energy: int = 0
    energy_from_contract: int = 0
    energy_burn_sun: int = 0
    bandwidth: int = 0
    bandwidth_burn_sun: int = 0
    activates_account: bool = False
    burn_sun: int = 0
    fee_limit_sun: int = 0
    vm_result: str | None = None
    return_data: bytes = b""
    outputs: dict[Asset, int] = {}
    misreported: dict[Asset, int] = {}  # What the receipt said was delivered, where the balances showed otherwise.
    receipt_digest: bytes = b""  # Of such a receipt, to tell whether the real execution was this one.
    changes: tuple[Change, ...] = ()
    other_payers: tuple[Address, ...] = ()  # The operator's wallets, besides the sender, from which something leaves.
    grants: tuple[Grant, ...] = ()
    stake: StakeChange | None = Field(default=None, exclude_if=lambda change: change is None)
    # Contracts that moved something of the operator's which is not a TRC-20, or the sender if the effect is unknown.
    unmeasured: tuple[Address, ...] = ()
    missing_function: str | None = None  # In words, if the call succeeded only by way of a fallback.
    inexact: str | None = None
    failure: Failure | None = None

    @property
    def margin_energy(self) -> int:
        return self.energy * INEXACT_MARGIN_PERCENT // 100 if self.inexact else 0

    @property
    def demand(self) -> Demand:
        return Demand(
            energy=self.energy - self.energy_from_contract + self.margin_energy,
            bandwidth=self.bandwidth,
            activates_account=self.activates_account,
            flat_fee_sun=self.burn_sun - self.energy_burn_sun - self.bandwidth_burn_sun,
            leaves=self.stake.units or None if self.stake else None,
        )

    @property
    def bound_sun(self) -> int:
        """The TRX that it stakes or delegates."""
        moved = (*self.stake.staked_sun.values(), *self.stake.delegated_sun.values()) if self.stake else ()
        return sum(sun for sun in moved if sun > 0)

    def debits(self, sender: Address) -> list[Change]:
        """What leaves each of the operator's wallets, even for another of them. What is staked does not."""
        if self.stake:
            return []
        return [c for c in self.changes if c.delta < 0 and (c.holder == sender or c.holder in self.other_payers)]

    def outflows(self, sender: Address) -> dict[Asset, int]:
        totals: Counter[Asset] = Counter()
        for change in self.debits(sender):
            totals[change.asset] -= change.delta
        return dict(totals)

    def received(self, step: Step, sender: Address) -> int:
        """How much of this transfer reaches its recipient."""
        delta = sum(each.delta for each in self.changes if (each.holder, each.asset) == (step.payee, step.asset))
        return max(0, delta + (self.amount if step.payee == sender else 0))

    def recipients(self, sender: Address) -> set[Address]:
        return {change.holder for change in self.changes if change.delta > 0} - {sender, *self.pools}


class PlannedRental(Record):
    purchase: Purchase
    step: int  # The buy_resource step that asks for it, or else the step before which it is bought.
    explicit: bool = False


class Funding(Record):
    """The transaction by which a sponsor activates a step's sender, gives it TRX to burn, or both."""

    receiver: Address
    step: int  # The first that needs it.
    amount_sun: int = 0  # It is counted as the steps burn it.
    activates: bool = False
    fee_sun: int = 0


class Unswept(Record):
    """An address that holds some of the token, and that a sweep leaves out."""

    wallet: str
    address: str
    amount: str  # In whole tokens.
    reason: UnsweptReason
    message: str


class Quorum(Record):
    """The permission for which signatures are collected."""

    threshold: int
    weights: dict[str, int]  # By each key's address.

    @classmethod
    def of(cls, threshold: int, weights: Mapping[Address, int]) -> "Quorum":
        return cls(threshold=threshold, weights={str(key): weight for key, weight in weights.items()})

    def weight_of(self, keys: Iterable[Address]) -> int:
        return sum(self.weights.get(str(key), 0) for key in set(keys))


class Plan(Record):
    id: str
    network: str
    note: str | None = None
    chain_id: int
    intent: Intent
    forecasts: tuple[Forecast, ...]  # Up to and including a step that failed, or all if it goes on past those.
    orders: tuple[PlannedRental, ...] = ()
    fundings: tuple[Funding, ...] = Field(default=(), exclude_if=lambda none: not none)
    unswept: tuple[Unswept, ...] = Field(default=(), exclude_if=lambda none: not none)
    steps_per_order: int  # How many steps each purchase is for: all, one, or as many as a rental lasts.
    tokens: dict[Asset, Token]
    burn_only_sun: int
    bare_cost_sun: int = 0  # Without the staked and rented resources at hand. A default cap is set from this.
    max_cost_sun: int
    warnings: tuple[str, ...] = ()
    hazards: tuple[Hazard, ...] = ()
    failure: Failure | None = None
    resumes: str | None = None  # The stopped run that this plan continues,
    resumed_steps: tuple[int, ...] = ()  # and the number that each step had there.
    has_skipped: bool = False  # This resume, or an earlier one of its line, left steps out.
    repeats: dict[str, str] = {}  # For each payout whose rows it would pay again, the warning that says so.
    contact_names: dict[str, str] = {}  # By address, for those that it shows.
    rule_id: str | None = None  # The standing order or monitor whose firing this is.
    # If the keys here are too few.
    quorum: Quorum | None = Field(default=None, exclude_if=lambda quorum: quorum is None)

    def payments(self) -> Iterator[tuple[int, Step, set[Address]]]:
        """Each step that gives to someone, with its number and those whom it gives to."""
        forecasts = chain(self.forecasts, repeat(Forecast()))
        for number, (step, forecast) in enumerate(zip(self.intent.steps, forecasts, strict=False), 1):
            is_transfer, sender = step.payee and not step.is_empty, self.intent.sender_of(step)
            if recipients := {step.payee} if step.payee and is_transfer else forecast.recipients(sender):
                yield number, step, recipients

    def simulated(self) -> Iterator[tuple[Step, Forecast, Address]]:
        """Each step that has a forecast, with its sender."""
        for step, forecast in zip(self.intent.steps, self.forecasts, strict=False):
            yield step, forecast, self.intent.sender_of(step)

    def as_simulated(self, number: int) -> Step:
        """The step, with the outputs that it was given as arguments."""
        step, forecast = self.intent.steps[number - 1], self.forecasts[number - 1 : number]
        passed = [amount for each in forecast for _, amount in each.arguments]
        return step.with_arguments(passed) if passed else step

    def token(self, asset: Asset) -> Token:
        return self.tokens.get(asset) or Token(symbol=asset, decimals=None)

    @property
    def left_out(self) -> dict[int, Failure]:
        """With `on_failure: continue`, the steps that failed in the simulation. No run ever tries them."""
        if self.intent.on_failure == "stop":
            return {}
        return {number: each.failure for number, each in enumerate(self.forecasts, 1) if each.failure}

    @property
    def all_warnings(self) -> list[str]:
        return [*(hazard.message for hazard in self.hazards), *self.warnings]

    @property
    def rent_sun(self) -> int:
        return sum(order.purchase.total_sun for order in self.orders)

    @property
    def refund_sun(self) -> int:
        return sum(order.purchase.refund_sun for order in self.orders)

    @property
    def cost_sun(self) -> int:
        fees_sun = sum(funding.fee_sun for funding in self.fundings)
        return self.rent_sun + fees_sun + sum(forecast.burn_sun for forecast in self.forecasts)
