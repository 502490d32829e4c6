"""One object in a rule's document, and the readers of the values that several of them hold."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from tronplan.actions.buy_resource import MAX_TERM_SECONDS, MAX_UNITS
from tronplan.actions.fields import Fields, integer, one_of, scaled, suggestion
from tronplan.errors import InputError, Problem
from tronplan.model.clock import DAY_MS, MINUTE_MS
from tronplan.model.intent import Asset, SigningKey
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.names import Names
from tronplan.model.plan import Token
from tronplan.model.rule import MILLISUN_PER_SUN
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX, TRX, TRX_DECIMALS, to_base_units
from tronplan.tron.transaction import Resource

RESOURCES: tuple[Resource, ...] = ("energy", "bandwidth")
MAX_PRICE_SUN = 100_000
MIN_TERM_SECONDS = 180

_WITH_UNIT = re.compile(r"\s*([0-9.]{1,80})\s*([A-Za-z]\S{0,60})\s*")
_DESTINATIONS = ("webhook", "webhook_url", "url", "telegram_chat_id", "chat_id")
_ONLY_NAMES = "the operator sets destinations in the configuration, and a rule only names them in `channels`"

units = integer(1, MAX_UNITS, "INVALID_AMOUNT")


@dataclass
class Context:
    """What a rule is read against. A token whose decimals are not in `tokens` yet is noted in `wanted`."""

    names: Names
    find_sender: Callable[[object], Address]
    find_key: Callable[[object], SigningKey | None]
    channels: Collection[str]
    may_spend: bool = True
    tokens: dict[Asset, Token] = field(default_factory=lambda: {TRX: Token(symbol=TRX, decimals=TRX_DECIMALS)})
    wanted: set[Asset] = field(default_factory=set)

    def asset(self, value: object) -> Asset:
        """A resource's name counts as one here."""
        return value.lower() if isinstance(value, str) and value.lower() in RESOURCES else self.names.asset(value)

    def quantity(self, value: object, implied: Asset | None = None) -> tuple[Asset, int]:
        """Such as "500 USDT" or "65000 energy". A bare number is certain only for a resource."""
        if not (match := _WITH_UNIT.fullmatch(value) if isinstance(value, str) else None):
            if implied in RESOURCES:
                return implied, integer(0, MAX_UNITS, "INVALID_AMOUNT")(value)
            example = f"500 {self.names.symbol(implied or TRX)}"
            raise InputError(
                f'{value!r:.60} is not an amount with its unit, such as "{example}"', code="INVALID_AMOUNT"
            )
        asset = self.asset(match[2])
        if implied and asset != implied:
            raise InputError(f"{value!r:.60} is not in {self.names.symbol(implied)}", code="INVALID_AMOUNT")
        if asset in RESOURCES:
            return self.quantity(match[1], asset)
        if asset not in self.tokens:
            self.wanted.add(asset)
            return asset, to_base_units(match[1], 80)
        if (decimals := self.tokens[asset].decimals) is None:
            raise InputError(f"{asset} is not a token on this network that states its decimals", code="INVALID_ADDRESS")
        return asset, to_base_units(match[1], decimals)


class Section(Fields):
    def __init__(self, values: Mapping[str, Any], problems: list[Problem], context: Context, path: str = "") -> None:
        super().__init__(values, problems)
        self.values, self.problems, self.context, self.path = values, problems, context, path

    def note(self, field: str | None, message: str, code: str = "VALIDATION_ERROR") -> None:
        if field in _DESTINATIONS and message.startswith("unknown field"):
            message = f"is refused: {_ONLY_NAMES}"
        super().note(self.place(field), message, code)

    def place(self, name: str | None) -> str:
        return ".".join(filter(None, (self.path, name)))

    def section(self, *names: str, required: bool = False) -> "Section":
        """One that is absent or is no object reads as empty. If it had to be there, that is its only mistake."""
        name = self.spelling(*names, required=required)
        values = self.convert(name, _object)
        problems = [] if values is None and (required or name) else self.problems
        return Section(values or {}, problems, self.context, self.place(name or names[0]))

    def resource(self) -> Resource:
        resource: Resource = self.optional(one_of(*RESOURCES), "resource_type", "resource") or "energy"
        return resource

    def term_seconds(self, hours_name: str = "duration_hours") -> int | None:
        name = self.spelling(hours_name, "duration_sec", required=False)
        return self.convert(name, scaled(HOUR_SECONDS if name == hours_name else 1, MIN_TERM_SECONDS, MAX_TERM_SECONDS))

    def minutes_in_ms(self, name: str, lowest_ms: int = 0, highest_ms: int = 366 * DAY_MS) -> int | None:
        return self.optional(scaled(MINUTE_MS, lowest_ms, highest_ms), name)

    def price_millisun(self, stem: str, *unitless: str, required: bool = False) -> int | None:
        """A price per unit, from `stem_sun` or `stem_trx`. The `unitless` names are refused, with both readings."""
        name = self.spelling(f"{stem}_sun", f"{stem}_trx", stem, *unitless, required=required)
        if name in (stem, *unitless):
            self.note(name, f"does not say its unit: write {stem}_sun (30) or {stem}_trx (0.00003), for one unit")
            return None
        factor = MILLISUN_PER_SUN * (SUN_PER_TRX if name == f"{stem}_trx" else 1)
        return self.convert(name, scaled(factor, 1, MAX_PRICE_SUN * MILLISUN_PER_SUN))

    def channels(self, *other_names: str) -> tuple[str, ...]:
        return self.optional(self._channel_names, "channels", *other_names) or ()

    def _channel_names(self, value: object) -> tuple[str, ...]:
        known = self.context.channels
        if not isinstance(value, list) or not all(isinstance(name, str) and "://" not in name for name in value):
            raise InputError(f"must be a list of names: {_ONLY_NAMES}")
        for name in value:
            if name not in known:
                others = suggestion(name, known) if known else "; the configuration has none"
                raise InputError(f"there is no channel {name!r:.60}{others}")
        return tuple(value)


def _object(value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError("must be an object")
    return value
