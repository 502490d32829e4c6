"""What a rule waits for: a schedule, a balance or a price."""

from collections.abc import Iterator
from functools import cache
from typing import Literal
from zoneinfo import available_timezones

from tronplan.actions.amounts import whole_trx
from tronplan.actions.fields import integer, text
from tronplan.automation.cron import check_cron
from tronplan.automation.parse.section import RESOURCES, Section, units
from tronplan.errors import InputError
from tronplan.model.clock import DAY_MS, MINUTE_MS
from tronplan.model.intent import Asset
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.rule import Balance, Buy, Condition, Price, Schedule
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_SUN, TRX
from tronplan.tron.transaction import Resource

Side = Literal["below", "above"]

SIDES: tuple[Side, ...] = ("below", "above")
GRACE_MS = 10 * MINUTE_MS
USUAL_AMOUNTS: dict[Resource, int] = {"energy": 65_000, "bandwidth": 1_500}

_zone_names = cache(available_timezones)  # It opens every zone's file.


def read_schedule(fields: Section) -> Schedule | None:
    cron = fields.required(lambda value: check_cron(text(200)(value)), "cron")
    zone = fields.optional(_time_zone, "timezone", "time_zone") or "UTC"
    grace_ms = fields.minutes_in_ms("grace_minutes", MINUTE_MS, DAY_MS) or GRACE_MS
    return Schedule(cron=cron, timezone=zone, grace_ms=grace_ms) if cron else None


def _time_zone(value: object) -> str:
    # "localtime" would mean another hour on each worker.
    if not isinstance(value, str) or value == "localtime" or value not in _zone_names():
        raise InputError(f'{value!r:.60} is not the name of a time zone, such as "Europe/Berlin" or "UTC"')
    return value


def read_price(fields: Section, purchase: Buy | None = None) -> Price:
    """By default it prices the `purchase` that it is to set off."""
    is_named = fields.has("resource_type") or fields.has("resource")
    resource = fields.resource()
    if purchase and not is_named:
        resource = purchase.resource
    like = purchase if purchase and purchase.resource == resource else None
    return Price(
        resource=resource,
        amount=fields.optional(units, "amount") or (like.amount if like else None) or USUAL_AMOUNTS[resource],
        duration_seconds=fields.term_seconds() or (like.duration_seconds if like else HOUR_SECONDS),
    )


def read_balances(fields: Section, address: Address | None, sides: dict[str, Side]) -> list[Condition]:
    """`sides` gives the names that a level may have, each with the side of it that is watched."""
    mistakes = len(fields.problems)
    implied = fields.optional(fields.context.asset, "resource", "resource_type", "token", "asset")
    is_unclear = len(fields.problems) > mistakes
    levels = [(side, level) for name, side in sides.items() for level in _levels(fields, name, implied)]
    if not levels and len(fields.problems) == mistakes + is_unclear:
        fields.note(next(iter(sides)), 'is required: an amount with its unit, such as "500 USDT" or "65000 energy"')
    for side, (_, level) in levels:
        if side == "below" and level == 0:
            fields.note(None, "no balance is ever below zero", "INVALID_AMOUNT")
    return [
        Condition(gauge=Balance(address=address, asset=asset), side=side, level=level)
        for side, (asset, level) in levels
        if address
    ]


def _levels(fields: Section, name: str, implied: Asset | None) -> Iterator[tuple[Asset, int]]:
    quantity = fields.context.quantity
    if level := fields.optional(lambda value: quantity(value, implied), name):
        yield level
    for unit, read in (("sun", integer(0, MAX_SUN)), ("trx", lambda value: whole_trx(value, zero=True))):
        if (sun := fields.optional(read, f"{name}_{unit}")) is not None:
            yield TRX, sun
            if implied not in (None, TRX):
                fields.note(f"{name}_{unit}", f"is for TRX; give `{name}`, with its unit")
    for resource in RESOURCES if name == "threshold" else ():
        if (amount := fields.optional(units, f"{resource}_threshold")) is not None:
            yield resource, amount
