"""A call's arguments. An address may be a contact, and an integer may be an amount or an earlier step's output."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tronplan.actions.amounts import StepReading, read_call_amount
from tronplan.errors import InputError
from tronplan.model.intent import Argument, Asset, OutputShare, Whole
from tronplan.tron import abi


class Encoded(NamedTuple):
    data: bytes = b""  # With zero for each of `arguments`.
    arguments: tuple[Argument, ...] = ()


def encode(types: list[str], parameters: object, reading: StepReading) -> Encoded:
    values, open_amounts = _values(types, parameters), list[tuple[str, Asset | None, Whole | OutputShare]]()

    def encoded(*, numbered: bool) -> bytes:
        def plain(kind: str, value: object) -> object:
            if kind == "address":
                return str(reading.context.names.address(value))
            if "int" not in kind or (found := read_call_amount(value, reading)) is None:
                return value
            if isinstance(amount := found[1], int):
                return amount
            open_amounts.append((kind, found[0], amount))
            return len(open_amounts) if numbered else 0

        open_amounts.clear()
        return abi.encode(types, values, plain)

    data = encoded(numbered=False)
    if not open_amounts:
        return Encoded(data)
    # An integer takes one word whatever its value, so the words that differ show where each one lies.
    marked = encoded(numbered=True)
    words = (index for index in range(len(data) // 32) if abi.word_at(data, index) != abi.word_at(marked, index))
    places = {abi.word_at(marked, index): index for index in words}
    arguments = (
        Argument(word=places[number], bits=_bits(kind), asset=asset, amount=amount)
        for number, (kind, asset, amount) in enumerate(open_amounts, 1)
    )
    return Encoded(data, tuple(arguments))


def _bits(kind: str) -> int:
    return int(re.sub(r"\D", "", kind)) - (not kind.startswith("u"))


def _values(types: list[str], parameters: object) -> list[object]:
    if not isinstance(parameters, list) or len(parameters) != len(types):
        raise InputError(f"must be a list of {len(types)}, for ({','.join(types)})")
    values = []
    for position, (kind, parameter) in enumerate(zip(types, parameters, strict=True), 1):
        if is_typed := isinstance(parameter, Mapping) and "from_step" not in parameter:
            if parameter.keys() != {"type", "value"}:
                raise InputError(f"number {position} must have exactly the fields type and value")
            if abi.canonical_type(str(parameter["type"])) != kind:
                raise InputError(f"number {position} is a {parameter['type']!r:.60}, but the signature takes {kind}")
        values.append(parameter["value"] if is_typed else parameter)
    return values
