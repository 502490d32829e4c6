"""Rent energy or bandwidth. It sends no transaction: the planner finds the offer, and the engine places it."""

from collections.abc import Mapping

from tronplan.actions import common
from tronplan.actions.amounts import Context
from tronplan.actions.fields import Fields, integer, one_of, scaled
from tronplan.model.intent import Asset, BuyResource
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.plan import Token
from tronplan.tron.address import Address

MAX_UNITS = 100_000_000_000
MAX_TERM_SECONDS = 30 * 24 * HOUR_SECONDS

REQUIRED = ("resource_type", "amount")
PARAMS = {
    "resource_type": {"enum": ["energy", "bandwidth"]},
    "amount": {"type": ["integer", "string"], "description": "Units of the resource"},
    "duration_hours": {"type": "number", "description": "Default 1"},
    "target_address": {"type": "string", "description": "Default: the sender"},
    **common.REFERENCE,
}


def parse(fields: Fields, context: Context) -> BuyResource | None:
    resource = fields.required(one_of("energy", "bandwidth"), "resource_type")
    units = fields.required(integer(1, MAX_UNITS, "INVALID_AMOUNT"), "amount", "energy_amount")
    if resource == "bandwidth" and fields.has("energy_amount"):
        fields.note("energy_amount", "is for energy; use amount")
    term = fields.spelling("duration_hours", "duration_sec", required=False)
    seconds = fields.convert(term, scaled(HOUR_SECONDS if term == "duration_hours" else 1, 180, MAX_TERM_SECONDS))
    target = fields.optional(Address.parse, "target_address", "target") or context.sender
    options = common.labels(fields)
    if not (resource and units and target):
        return None
    return BuyResource(
        resource=resource, units=units, duration_seconds=seconds or HOUR_SECONDS, target=target, **options
    )


def describe(step: BuyResource, amount: str, tokens: Mapping[Asset, Token]) -> str:
    return f"rent {step.units:,} {step.resource} for {step.target}"
