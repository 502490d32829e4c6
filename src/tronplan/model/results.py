"""What the library returns, the commands print and the tools answer. A promise to users: only add to it.

Fields named `*_trx` and `price` are numbers in TRX, for reading; `*_sun` are exact; token amounts are strings.
"""

from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field

from tronplan.model.base import Frozen
from tronplan.model.market import PriceRow
from tronplan.model.plan import Hazard, PlanStatus, Unswept
from tronplan.tron.transaction import Resource

RunStatus = Literal[
    "awaiting_signatures",
    "queued",
    "running",
    "all_steps_completed",
    "partial_execution",
    "failed",
    "cancelled",
    "outcome_unknown",
]
StepStatus = Literal["pending", "sent", "completed", "failed", "skipped"]
OrderStatus = Literal["planned", "unknown", "placed", "delivered", "refused", "undelivered"]

T = TypeVar("T")
Omissible = Annotated[T | None, Field(exclude_if=lambda value: value is None)]  # Left out of JSON when absent.


class Result(Frozen):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class NetworkResult(Result):
    network: str
    note: Omissible[str] = None


class BalanceChange(Result):
    address: str
    token: str
    symbol: str
    delta: str
    delta_text: str  # In whole tokens, with the unit.


class Approval(Result):
    token: str
    symbol: str
    spender: str
    spender_name: Omissible[str] = None  # If it is a contact.
    amount: str  # Base units, or "unlimited".
    amount_text: str
    owner: Omissible[str] = None  # If it is another of the operator's wallets, and not the sender.
    through: Omissible[str] = None  # Permit2, if the allowance is kept there and not by the token.


class NextBest(Result):
    """The best way to make a swap on another exchange, or else by another path."""

    venue: str
    router: str
    route: list[str]
    estimated_input: str
    estimated_output: str
    extra_cost_trx: float  # Of its energy and bandwidth, above the chosen way's. It may be negative.


class TraceFrame(Result):
    """One call in a trace. Its energy includes that of the calls it made."""

    kind: str
    caller: str
    to: str
    function: Omissible[str] = None
    value_sun: int
    energy_used: int
    result: str
    reason: Omissible[str] = None
    calls: list["TraceFrame"]


class StepLabel(Result):
    step: int
    action: str
    summary: str
    from_: Omissible[str] = Field(None, validation_alias="from", serialization_alias="from")  # If not the plan's.
    from_name: Omissible[str] = None  # That wallet's, such as deposits/17.
    to: Omissible[str] = None
    to_name: Omissible[str] = None  # If it is a contact.
    token: Omissible[str] = None
    symbol: Omissible[str] = None
    amount: Omissible[str] = None  # In whole tokens.
    amount_received: Omissible[str] = None  # By a transfer's recipient, if the token delivers another amount.
    memo: Omissible[str] = None
    reference: Omissible[str] = None
    label: Omissible[str] = None
    row: Omissible[int] = None
    resumed_step: Omissible[int] = None
    error: Omissible[str] = None
    message: Omissible[str] = None


class SimulatedStep(StepLabel):
    simulated_success: bool
    exact: bool
    inexact_reason: Omissible[str] = None
    margin_percent: Omissible[int] = None
    energy_required: int
    energy_paid_by_contract: int
    bandwidth_required: int
    burn_sun: int
    fee_limit_sun: int
    estimated_cost_trx: float
    balance_changes: list[BalanceChange]
    approvals: Omissible[list[Approval]] = None
    stake_effects: Omissible[list[str]] = None  # What it does to the sender's stake and votes, in words.
    estimated_output: Omissible[str] = None
    minimum_output: Omissible[str] = None
    route: Omissible[list[str]] = None
    price_impact_percent: Omissible[float] = None
    venue: Omissible[str] = None
    router: Omissible[str] = None
    pool_fees_percent: Omissible[list[float]] = None
    estimated_input: Omissible[str] = None  # These two are for a swap with `amount_out`.
    maximum_input: Omissible[str] = None
    next_best: Omissible[NextBest] = None
    vm_result: Omissible[str] = None
    return_data: Omissible[str] = None
    trace: Omissible[TraceFrame] = None


class RentalResult(Result):
    provider: str
    filled_by: Omissible[str] = None
    resource_type: Resource
    amount: int
    duration_seconds: int
    target_address: str
    price: float
    cost_sun: int
    step: int
    status: OrderStatus
    order_id: Omissible[str] = None
    provider_order_id: Omissible[str] = None
    message: Omissible[str] = None
    wave_amount: Omissible[int] = None  # Of the whole order, where `amount` and `price` are this plan's share of it.
    deposit_sun: Omissible[int] = None  # Leaves the wallet until the run is over, and comes back less the rent.


class Preparation(Result):
    """What the plan's sponsor supplies to a step's sender. Rented resources are in `orders` too."""

    step: int
    address: str
    kind: Literal["activation", "trx", "energy", "bandwidth"]  # With an amount, an activation brings TRX too.
    provider: Omissible[str] = None
    amount: int  # Units of the resource, or the sun that the step will burn.
    cost_sun: int  # Its rent, or its transaction's fee. What the step burns is the step's.
    tx_hash: Omissible[str] = None


class ResourcePurchase(Result):
    energy: int
    price: float
    provider: str


class Simulation(Result):
    steps: list[SimulatedStep]
    step_count: int
    resource_strategy: str
    total_energy: int
    total_bandwidth: int
    total_cost_trx: float
    total_cost_sun: int
    burn_only_cost_trx: float
    burn_only_cost_sun: int
    max_cost_trx: float
    max_cost_sun: int
    worst_case_cost_trx: float
    resource_purchase: ResourcePurchase | None
    orders: list[RentalResult]
    preparations: list[Preparation] = []
    balance_changes: list[BalanceChange]
    approvals: list[Approval]
    warnings: list[str]
    hazards: list[Hazard] = []  # Each is in `warnings` too.
    failed_step: int | None


class PlanResult(NetworkResult):
    plan_id: str
    from_: str = Field(validation_alias="from", serialization_alias="from")
    resumes: Omissible[str] = None
    error: Omissible[str] = None
    message: Omissible[str] = None
    remedy: Omissible[str] = None
    retryable: Omissible[bool] = None
    left_out: Omissible[list[Unswept]] = None  # By a sweep.


class SimulationResult(PlanResult):
    status: PlanStatus
    expires_at: datetime
    simulation: Simulation


class ExecutedStep(StepLabel):
    status: StepStatus
    tx_hash: str | None
    block: int | None
    final: bool
    energy_used: int
    bandwidth_used: int
    burn_sun: int  # Of all its transactions, a failed one included.
    output_amount: Omissible[str] = None
    energy_predicted: Omissible[int] = None  # By us, just before signing.
    energy_by_node: Omissible[int] = None  # The node's dry run at that moment, if it differed.
    explorer_url: Omissible[str] = None


class Execution(Result):
    status: RunStatus
    steps: list[ExecutedStep]
    step_count: int
    completed_steps: int
    failed_step: int | None
    failed_steps: list[int]
    total_energy_used: int
    total_energy_purchased: int
    energy_wasted: int
    remaining_energy: int
    total_cost_trx: float
    total_cost_sun: int
    orders: list[RentalResult]
    preparations: list[Preparation] = []
    warnings: list[str]
    final: bool  # Nothing in this report can change any more.


class SigningKeyResult(Result):
    address: str
    weight: int
    signed: int  # How many of the transactions.
    is_here: bool  # Then it signs each as that is sent, if it is needed.


class Signatures(Result):
    """Of the exported transactions that are still to be sent."""

    threshold: int
    weight: int  # Of the one that has the least, with the keys that are here.
    transaction_count: int
    valid_until: datetime | None  # None until they are exported.
    keys: list[SigningKeyResult]


class ExecutionResult(PlanResult):
    status: RunStatus
    job_status: Omissible[RunStatus] = None  # That of its latest resume, or else its own.
    resumed_by: Omissible[str] = None
    signatures: Omissible[Signatures] = None  # If the keys here are too few.
    execution: Execution


class PlanSummary(Result):
    plan_id: str
    status: PlanStatus | RunStatus | Literal["expired"]
    network: str
    from_: str = Field(validation_alias="from", serialization_alias="from")
    summary: str
    step_count: int
    created_at: datetime
    cost_sun: int  # Estimated, until its run has ended.
    burn_only_cost_sun: int


class PlanList(NetworkResult):
    plans: list[PlanSummary]


class Prices(NetworkResult):
    resource_type: Resource
    amount: int
    duration_seconds: int
    prices: list[PriceRow]
    best: PriceRow | None
    burn_price_sun: int | None  # None if the node could not be asked.
    burn_cost_trx: float | None
    warnings: list[str]


class PricePoint(Result):
    at: datetime
    provider: str
    price_sun: float


class PriceHistory(NetworkResult):
    resource_type: Resource
    points: list[PricePoint]
