"""The base of each object in a rule's document, and what they are read against."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from tronplan.errors import InputError
from tronplan.model.base import Record
from tronplan.model.intent import Asset, SigningKey
from tronplan.model.names import Names
from tronplan.model.plan import Token
from tronplan.model.request import MAX_UNITS, Request, integer
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, TRX_DECIMALS, to_base_units
from tronplan.tron.transaction import Resource

RESOURCES: tuple[Resource, ...] = ("energy", "bandwidth")
ONLY_NAMES = "the operator sets destinations in the configuration, and a rule only names them in `channels`"

_WITH_UNIT = re.compile(r"\s*([0-9.]{1,80})\s*([A-Za-z]\S{0,60})\s*")
_DESTINATIONS = ("webhook", "webhook_url", "url", "telegram_chat_id", "chat_id")
R = TypeVar("R", bound=Record)


class Section(Request):
    refused = dict.fromkeys(_DESTINATIONS, f"is refused: {ONLY_NAMES}")

    def record(self, kind: type[R], **others: object) -> R:
        """Made of `others`, and of the fields here that have its fields' names."""
        return kind(**{name: value for name, value in self if name in kind.model_fields} | others)


class UnknownSection(Section, extra="allow"):
    """An object whose type is wrong, so that nothing can be said of its fields."""


@dataclass
class RuleScope:
    """What a rule is read against. A token whose decimals are not in `tokens` yet is noted in `wanted`."""

    names: Names
    find_sender: Callable[[object], Address]
    find_key: Callable[[object], SigningKey | None]
    channels: Collection[str]
    may_spend: bool = True
    range_ids: Mapping[str, str] = field(default_factory=dict)  # By the name of each wallet that has a `count`.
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
