"""Rent energy or bandwidth. It sends no transaction: the planner finds the offer, and the engine places it."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from tronplan.actions.amounts import INTEGER_SCHEMA, StepReading
from tronplan.actions.common import Label, Reference
from tronplan.model.intent import Amount, Asset, Step
from tronplan.model.market import HOUR_SECONDS, Need
from tronplan.model.plan import Token
from tronplan.model.request import READ_IF_ABSENT, ReadWith, Request, Spelt, resource_units, term
from tronplan.model.spelling import without_unit
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.transaction import Resource

MAX_UNITS = 100_000_000_000
MAX_TERM_SECONDS = 30 * 24 * HOUR_SECONDS


def _read_units(value: object, reading: StepReading) -> Any:
    if reading.earlier["resource"] == "bandwidth" and reading.has("energy_amount"):
        reading.note("energy_amount", "is for energy; use amount")
    return resource_units(without_unit(value, reading.earlier["resource"] or ""))


def _read_target(value: object, reading: StepReading) -> Address | None:
    return reading.context.sender if value is None else reading.context.names.address(value)


class BuyResourceRequest(Request):
    resource: Annotated[Resource, Spelt("resource_type")]
    units: Annotated[
        int, Spelt("amount", "energy_amount"), ReadWith(_read_units, INTEGER_SCHEMA), "Units of the resource"
    ]
    duration_seconds: Annotated[int, term(), "Default 1"] = HOUR_SECONDS
    target: Annotated[
        Address | None, Spelt("target_address", "target"), ReadWith(_read_target), "Default: the sender"
    ] = READ_IF_ABSENT
    reference: Reference = None
    label: Label = None

    def check(self, reading: StepReading) -> None:
        reading.is_whole &= self.target is not None  # It, or `from`, has been noted as wrong.


class BuyResource(Step):
    request = BuyResourceRequest
    aliases = {"buy_energy": {"resource_type": "energy"}, "buy_bandwidth": {"resource_type": "bandwidth"}}
    tool = (
        "create_order",
        "Rent energy or bandwidth",
        "Use to rent an amount from the cheapest provider, for any address. Other tools rent what they need "
        "themselves. The run ends when the chain shows the delivery.",
    )

    action: str = "buy_resource"
    resource: Resource
    units: int
    duration_seconds: int
    target: Address
    # These belong to a transaction, and are neither stored nor hashed.
    asset: Asset = Field(default=TRX, exclude=True)
    amount: Amount = Field(default=0, exclude=True)
    memo: str | None = Field(default=None, exclude=True)

    @property
    def rental(self) -> Need:
        return Need(
            resource=self.resource, amount=self.units, duration_seconds=self.duration_seconds, receiver=self.target
        )

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return f"rent {self.units:,} {self.resource} for {self.target}"


def rental_entry(resource: Resource, units: int, duration_seconds: int, target: Address) -> dict[str, Any]:
    """The step as a user would write it."""
    params = {"resource_type": resource, "amount": units, "duration_sec": duration_seconds}
    return {"action": "buy_resource", "params": params | {"target_address": str(target)}}
