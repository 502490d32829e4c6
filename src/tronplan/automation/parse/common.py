"""What the documents of a standing order and of a monitor share."""

from collections.abc import Mapping
from typing import Any

from tronplan.actions.fields import text
from tronplan.automation.parse.section import Context, Section, units
from tronplan.errors import InputError, Problem
from tronplan.intent.limits import check_size
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.rule import Ensure
from tronplan.tron.address import Address
from tronplan.tron.text import clean

MAX_NAME_BYTES = 200
MAX_MESSAGE_BYTES = 1_000


def open_document(document: object, context: Context, problems: list[Problem], example: str) -> Section:
    check_size(document)
    if not isinstance(document, Mapping):
        raise InputError(f"A rule is a JSON object, such as {example}.")
    return Section(document, problems, context)


def words(fields: Section, name: str) -> str | None:
    """The maker's own text, which goes into notices and lists."""
    limit = MAX_NAME_BYTES if name == "name" else MAX_MESSAGE_BYTES
    return clean(fields.optional(text(limit), name) or "", limit) or None


class Wallet:
    """The rule's `from`. Only a rule that needs a wallet is told that there is none."""

    def __init__(self, top: Section) -> None:
        self._top, self._is_settled = top, top.has("from")
        self._address = top.optional(top.context.find_sender, "from")
        self.key = top.context.find_key(top.values.get("from"))

    def address(self, for_field: str = "from") -> Address | None:
        if not self._is_settled:
            self._is_settled = True
            try:
                self._address = self._top.context.find_sender(None)
            except InputError as error:
                self._top.note(for_field, error.message, error.error)
        return self._address

    def adopt(self, address: Address, written: object) -> None:
        """The `from` of its intent."""
        key = self._top.context.find_key(written)
        has_other_key = self._top.has("from") and self.key and key and self.key != key
        if has_other_key or (self._is_settled and self._address not in (None, address)):
            self._top.note("from", "differs from the `from` of its intent")
        self._is_settled, self._address = True, address
        self.key = key or (self.key if self._top.has("from") else None)

    def unless_named(self, fields: Section, *names: str) -> Address | None:
        name = fields.spelling(*names, required=False)
        return fields.convert(name, Address.parse) if name else self.address(fields.place(names[0]))


def read_ensure(fields: Section, target: Address | None) -> Ensure | None:
    amounts: dict[str, Any] = {r: fields.optional(units, f"{r}_target") or 0 for r in ("energy", "bandwidth")}
    if not fields.has("energy_target") and not fields.has("bandwidth_target"):
        fields.note("energy_target", "is required, or else bandwidth_target")
    seconds = fields.term_seconds() or HOUR_SECONDS
    return Ensure(target=target, duration_seconds=seconds, **amounts) if target else None
