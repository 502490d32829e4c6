"""What a rule waits for: a schedule, a balance or a price."""

from functools import cache
from typing import Annotated, ClassVar, Literal
from zoneinfo import available_timezones

from tronplan.actions.amounts import whole_trx
from tronplan.automation.cron import check_cron
from tronplan.automation.parse.common import minutes_as_ms, unit_price
from tronplan.automation.parse.section import RESOURCES, RuleScope, Section
from tronplan.errors import InputError
from tronplan.model.clock import DAY_MS, MINUTE_MS
from tronplan.model.intent import Asset
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.request import HIDDEN, Read, Reading, ReadWith, Spelt, integer, resource_units, term, text
from tronplan.model.rule import Balance, Buy, Condition, Price
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_SUN, TRX
from tronplan.tron.transaction import Resource

Side = Literal["below", "above"]

USUAL_AMOUNTS: dict[Resource, int] = {"energy": 65_000, "bandwidth": 1_500}
THRESHOLDS = ("threshold", "threshold_sun", "threshold_trx", "energy_threshold", "bandwidth_threshold")

_zone_names = cache(available_timezones)  # It opens every zone's file.


def side_of(name: str) -> Side:
    return "above" if "above" in name else "below"


def _zone(value: object) -> str:
    # "localtime" would mean another hour on each worker.
    if not isinstance(value, str) or value == "localtime" or value not in _zone_names():
        raise InputError(f'{value!r:.60} is not the name of a time zone, such as "Europe/Berlin" or "UTC"')
    return value


def _level(value: object, reading: Reading[RuleScope]) -> tuple[Asset, int]:
    """Its unit is in the field's name, as in `below_trx` and `energy_threshold`, or else in the value."""
    (stem, _, unit), implied = reading.name.partition("_"), reading.earlier["asset"]
    if stem in RESOURCES:
        return stem, resource_units(value)
    if not unit:
        return reading.context.quantity(value, implied)
    if implied not in (None, TRX):
        raise InputError(f"is for TRX; give `{stem}`, with its unit")
    return TRX, integer(0, MAX_SUN)(value) if unit == "sun" else whole_trx(value, zero=True)


Level = Annotated[tuple[Asset, int] | None, ReadWith(_level)]
_ZONE = Spelt(timezone=Read(_zone), time_zone=Read(_zone))
_cron = Read(lambda value: check_cron(text(200)(value)))
_asset = ReadWith(lambda value, reading: reading.context.asset(value))


class WatchedPrice(Section):
    resource: Annotated[Resource | None, Spelt("resource_type", "resource")] = None
    amount: Annotated[int | None, resource_units, HIDDEN] = None
    seconds: Annotated[int | None, term(), HIDDEN] = None

    def price(self, purchase: Buy | None = None, *, buyable: bool = False) -> Price:
        """By default it prices the `purchase` that it is to set off."""
        resource = self.resource or (purchase.resource if purchase else "energy")
        like = purchase if purchase and purchase.resource == resource else None
        amount = self.amount or (like.amount if like else None) or USUAL_AMOUNTS[resource]
        seconds = self.seconds or (like.duration_seconds if like else HOUR_SECONDS)
        return Price(resource=resource, amount=amount, duration_seconds=seconds, buyable=buyable)


class WatchedBalance(Section):
    levels: ClassVar[tuple[str, ...]] = THRESHOLDS  # Each one that is given is a condition, in this order.

    address: Annotated[Address | None, Spelt("address", "check_address"), "balance_*: default the wallet"] = None
    asset: Annotated[Asset | None, Spelt("resource", "resource_type", "token", "asset"), _asset, HIDDEN] = None
    threshold: Annotated[Level, 'balance_*: "500 USDT", "100 TRX" or "65000 energy"'] = None
    threshold_sun: Annotated[Level, HIDDEN] = None
    threshold_trx: Annotated[Level, HIDDEN] = None
    energy_threshold: Annotated[Level, HIDDEN] = None
    bandwidth_threshold: Annotated[Level, HIDDEN] = None

    def check(self, reading: Reading[RuleScope]) -> None:
        if not reading.has(*self.levels):
            reading.note(self.levels[0], 'is required: an amount with its unit, such as "500 USDT" or "65000 energy"')
        if any(side == "below" and level == 0 for side, _, level in self._given()):
            reading.note(None, "no balance is ever below zero", "INVALID_AMOUNT")

    def conditions(self, address: Address | None) -> list[Condition]:
        return [
            Condition(gauge=self.record(Balance, address=address, asset=asset), side=side, level=level)
            for side, asset, level in self._given()
        ]

    def _given(self) -> list[tuple[Side, Asset, int]]:
        """A trigger's `type` says which side is watched. In a monitor, each level's name does."""
        given = ((name, level) for name in self.levels if (level := getattr(self, name)))
        return [(side_of(getattr(self, "type", name)), asset, amount) for name, (asset, amount) in given]


class Trigger(Section):
    type: Literal["schedule", "price_below", "price_above", "balance_below", "balance_above"]


class ScheduleTrigger(Trigger):
    cron: Annotated[str, _cron, 'schedule: "0 9 * * 1"; six fields put seconds first']
    timezone: Annotated[str, _ZONE, 'schedule: "Europe/Berlin". Default UTC'] = "UTC"
    grace_ms: Annotated[int, Spelt(grace_minutes=minutes_as_ms(MINUTE_MS, DAY_MS)), HIDDEN] = 10 * MINUTE_MS


class PriceTrigger(WatchedPrice, Trigger):
    threshold_millisun: Annotated[int, unit_price("threshold"), "price_*: sun for one unit"]


class BalanceTrigger(WatchedBalance, Trigger):
    pass
