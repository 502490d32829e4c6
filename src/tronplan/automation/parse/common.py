"""What the documents of a standing order and of a monitor share."""

from collections.abc import Mapping
from typing import Annotated

from tronplan.automation.parse.section import ONLY_NAMES, RuleScope, Section
from tronplan.errors import InputError
from tronplan.intent.limits import check_size
from tronplan.model.clock import DAY_MS, MINUTE_MS
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.request import Read, Reading, ReadWith, Spelt, resource_units, scaled, term, text
from tronplan.model.rule import MILLISUN_PER_SUN, Buy, Ensure
from tronplan.model.spelling import suggestion
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.text import clean
from tronplan.tron.transaction import Resource

MAX_NAME_BYTES = 200
MAX_MESSAGE_BYTES = 1_000
MAX_PRICE_SUN = 100_000
TEXTS = {"type": "array", "items": {"type": "string"}}


def checked(document: object, example: str) -> object:
    check_size(document)
    if not isinstance(document, Mapping):
        raise InputError(f"A rule is a JSON object, such as {example}.")
    return document


def minutes_as_ms(lowest_ms: int = 0, highest_ms: int = 366 * DAY_MS) -> Read:
    return Read(lambda value: scaled(MINUTE_MS, lowest_ms, highest_ms)(value) or None, "number")


def unit_price(stem: str, *unitless: str) -> Spelt:
    """In millisun, from `stem_sun` or `stem_trx`. The names with no unit are refused, with both readings."""

    def refuse(value: object) -> None:
        raise InputError(f"does not say its unit: write {stem}_sun (30) or {stem}_trx (0.00003), for one unit")

    factors = {f"{stem}_sun": MILLISUN_PER_SUN, f"{stem}_trx": MILLISUN_PER_SUN * SUN_PER_TRX}
    reads = {name: scaled(factor, 1, MAX_PRICE_SUN * MILLISUN_PER_SUN) for name, factor in factors.items()}
    return Spelt(shown=1, **reads, **dict.fromkeys((stem, *unitless), Read(refuse)))


def _own_words(max_bytes: int) -> Read:
    """The maker's own text, which goes into notices and lists."""
    return Read(lambda value: clean(text(max_bytes)(value), max_bytes) or None)


def _channels(value: object, reading: Reading[RuleScope]) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(name, str) and "://" not in name for name in value):
        raise InputError(f"must be a list of names: {ONLY_NAMES}")
    for name in value:
        if name not in (known := reading.context.channels):
            others = suggestion(name, known) if known else "; the configuration has none"
            raise InputError(f"there is no channel {name!r:.60}{others}")
    return tuple(value)


class RuleSender:
    """The rule's `from`. Only a rule that needs a wallet is told that there is none."""

    def __init__(self, written: object, root: Reading[RuleScope]) -> None:
        self._written, self._root, self._is_looked_up = written, root, False
        self._address: Address | None = None
        self.key = root.context.find_key(written)
        if written is not None:
            self.address()

    def address(self, for_field: str = "from") -> Address | None:
        if not self._is_looked_up:
            self._is_looked_up = True
            try:
                scope = self._root.context
                self._address = scope.names.contact(self._written) or scope.find_sender(self._written)
            except InputError as error:
                self._root.note(for_field, error.message, error.error)
        return self._address

    def adopt(self, address: Address, written: object) -> None:
        """The `from` of its intent."""
        key, own_key = self._root.context.find_key(written), None if self._written is None else self.key
        if (own_key and key and own_key != key) or self._address not in (None, address):
            self._root.note("from", "differs from the `from` of its intent")
        self._is_looked_up, self._address, self.key = True, address, key or own_key


From = Annotated[RuleSender, Spelt("from"), ReadWith(RuleSender), "The wallet that pays. Default: the configured one"]
Name = Annotated[str | None, _own_words(MAX_NAME_BYTES)]
Message = Annotated[str | None, _own_words(MAX_MESSAGE_BYTES)]
Channels = Annotated[
    tuple[str, ...], ReadWith(_channels, TEXTS), "Names from the operator's configuration, never URLs. Default: all"
]


class PurchaseSection(Section):
    resource: Annotated[Resource, Spelt("resource_type", "resource")] = "energy"
    duration_seconds: Annotated[int, term()] = HOUR_SECONDS
    max_price_millisun: Annotated[int | None, unit_price("max_price", "max_price_per_unit")] = None

    def action_for(self, target: Address | None) -> Buy:
        return self.record(Buy, target=target)


class TopUpSection(Section):
    energy: Annotated[int, Spelt(energy_target=resource_units)] = 0
    bandwidth: Annotated[int, Spelt(bandwidth_target=resource_units)] = 0
    duration_seconds: Annotated[int, term()] = HOUR_SECONDS

    def check(self, reading: Reading[RuleScope]) -> None:
        super().check(reading)
        if not reading.has("energy_target", "bandwidth_target"):
            reading.note("energy_target", "is required, or else bandwidth_target")

    def action_for(self, target: Address | None) -> Ensure:
        return self.record(Ensure, target=target)
