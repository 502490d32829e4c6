"""What the tools that only read answer. A promise like `results`: only add to it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from tronplan.model.market import PriceRow
from tronplan.model.results import NetworkResult, NextBest, Omissible, RentalResult, Result
from tronplan.tron.transaction import Resource


class TrxBalance(NetworkResult):
    address: str
    activated: bool
    balance: str  # In whole TRX.
    balance_trx: float
    balance_sun: int


class TokenBalance(NetworkResult):
    token: str
    symbol: str
    decimals: int | None
    balance: str  # In whole tokens; in base units if the token states no decimals.
    balance_base_units: str
    address: str


class Energy(Result):
    available: int
    total: int
    used: int


class Bandwidth(Energy):
    """A transaction draws on staked bandwidth or on the free allowance, never on both."""

    free_available: int
    free_total: int


class Resources(TrxBalance):
    energy: Energy
    bandwidth: Bandwidth


class NoActionNeeded(Resources):
    status: Literal["no_action_needed"]


class DeliveryResult(Resources):
    status: Literal["delivered", "waiting", "undelivered"]
    message: str
    plan_id: Omissible[str] = None
    orders: Omissible[list[RentalResult]] = None


class ContractRead(NetworkResult):
    contract_address: str
    energy_required: int
    return_data: str  # Hex.
    return_bytes: int  # More than `return_data` holds, if that was cut.
    output_types: Omissible[list[str]] = None
    decoded: Omissible[list[Any]] = None
    message: Omissible[str] = None  # Why it is not decoded.


class ContractFunction(Result):
    name: str
    signature: str | None  # As `function_selector` takes it. None if the chain does not keep its types.
    parameter_names: list[str]
    outputs: list[str] | None
    mutability: str  # view, payable or nonpayable.


class ContractDescription(NetworkResult):
    contract_address: str
    name: Omissible[str] = None
    implementation: Omissible[str] = None  # Of a proxy. Calls still go to `contract_address`.
    functions: list[ContractFunction]
    message: Omissible[str] = None


class Holding(Result):
    token: str
    symbol: str
    decimals: int | None
    balance: str  # In whole tokens; in base units if the token states no decimals.
    balance_base_units: str


class ResourceStake(Result):
    resource_type: Resource
    staked_sun: int  # What it has delegated to others included.
    delegated_out_sun: int
    delegated_in_sun: int


class PendingUnstake(Result):
    resource_type: Resource
    amount_sun: int
    ends_at: datetime
    withdrawable: bool


class CastVotes(Result):
    producer: str
    count: int


class Portfolio(Resources):
    staked_sun: int  # What it has delegated to others included.
    stake: list[ResourceStake]
    unstaking_sun: int  # What is withdrawable included.
    withdrawable_sun: int
    unstaking: list[PendingUnstake]
    voting_power: int
    votes: list[CastVotes]
    rewards_sun: int | None  # Not claimed yet. None if the node does not tell.
    next_claim_at: Omissible[datetime] = None  # If it has claimed in the last 24 hours.
    tokens: list[Holding]
    message: str


class Allowance(Result):
    token: str
    symbol: str
    spender: str
    spender_name: Omissible[str] = None
    amount: str  # Base units, or "unlimited".
    amount_text: str
    via: Omissible[str] = None  # Permit2's address, for an allowance that is kept there and not in the token.
    expires_at: Omissible[datetime] = None
    revoke: dict[str, Any]  # The step that sets it to zero.


class Allowances(NetworkResult):
    address: str
    allowances: list[Allowance]
    message: str


class Contact(Result):
    name: str
    address: str


class ContactList(Result):
    contacts: list[Contact]
    message: str


class TokenTransfer(Result):
    token: str
    symbol: str
    from_: str = Field(validation_alias="from", serialization_alias="from")
    to: str
    amount_base_units: str


class TransactionInfo(NetworkResult):
    tx_hash: str
    status: Literal["pending", "success", "failed"]
    final: bool
    type: Omissible[str] = None
    from_: Omissible[str] = Field(default=None, validation_alias="from", serialization_alias="from")
    to: Omissible[str] = None
    value_sun: Omissible[int] = None
    memo: Omissible[str] = None
    block: Omissible[int] = None
    time: Omissible[datetime] = None
    energy_used: Omissible[int] = None
    bandwidth_used: Omissible[int] = None
    burn_sun: Omissible[int] = None
    vm_result: Omissible[str] = None
    message: Omissible[str] = None
    token_transfers: Omissible[list[TokenTransfer]] = None
    token_transfer_count: Omissible[int] = None
    explorer_url: Omissible[str] = None


class SwapQuote(NetworkResult):
    input_amount: str  # These three have their unit.
    output_amount: str
    minimum_received: str
    output_base_units: str
    price_impact_percent: float
    route: list[str]
    venue: Omissible[str] = None
    pool_fees_percent: Omissible[list[float]] = None
    estimated_input: Omissible[str] = None  # These two are for a swap with `amount_out`.
    maximum_input: Omissible[str] = None
    # Known only for a sender that can make it. The energy and the cost include any approval that it needs.
    router: Omissible[str] = None
    next_best: Omissible[NextBest] = None
    energy_required: Omissible[int] = None
    total_cost_trx: Omissible[float] = None
    warnings: list[str]


class CostEstimate(NetworkResult):
    from_: str = Field(validation_alias="from", serialization_alias="from")
    summary: str
    exact: bool
    energy_required: int
    bandwidth_required: int
    total_cost_trx: float  # Rent plus burn, as a plan would pay them now.
    total_cost_sun: int
    burn_only_cost_trx: float
    burn_only_cost_sun: int
    savings_percent: float
    warnings: list[str]


class BestPrice(NetworkResult):
    resource_type: Resource
    amount: int
    duration_seconds: int
    provider: str | None
    best_price: float | None  # The total, in TRX.
    total_sun: int | None
    price_sun: float | None  # For one unit.
    burn_cost_trx: float | None
    all_prices: list[PriceRow]
    warnings: list[str]
