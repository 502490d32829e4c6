"""The functions that a contract offers, by the ABI that its author stored with it. All of that is a stranger's text."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tronplan.errors import InputError
from tronplan.tron import abi

MAX_FUNCTIONS = 300
MAX_SIGNATURE_LENGTH = 1_000

_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]{0,99}", re.ASCII)

Entry = Mapping[str, Any]


class Function(NamedTuple):
    name: str
    signature: str | None  # None if it takes a tuple, whose components a node does not keep.
    parameter_names: list[str]
    outputs: list[str] | None  # Likewise.
    mutability: str  # view, payable or nonpayable.


def functions(entries: Iterable[Entry]) -> Iterator[Function]:
    """An entry whose name is no identifier is left out, so no other text gets through."""
    own = [entry for entry in entries if str(entry.get("type")).lower() == "function"]
    for entry in own[:MAX_FUNCTIONS]:
        if _IDENTIFIER.fullmatch(name := str(entry.get("name", ""))):
            types, names = _types(entry.get("inputs", ())), [str(p.get("name", "")) for p in entry.get("inputs", ())]
            yield Function(
                name,
                None if types is None else f"{name}({','.join(types)})",
                [each if _IDENTIFIER.fullmatch(each) else "" for each in names[:64]],
                _types(entry.get("outputs", ())),
                _mutability(entry),
            )


def closest(signature: str, offered: Iterable[Function]) -> list[str]:
    """The signatures whose names are most like this one's."""
    by_name: dict[str, list[str]] = {}
    for function in offered:
        by_name.setdefault(function.name.lower(), []).append(function.signature or f"{function.name}(…)")
    names = difflib.get_close_matches(signature.partition("(")[0][:100].lower(), by_name, 3)
    return list(dict.fromkeys(each for name in names for each in by_name[name]))[:3]


def _types(parameters: Sequence[Entry]) -> list[str] | None:
    written = [str(parameter.get("type", "")) for parameter in parameters]
    if sum(len(kind) + 1 for kind in written) > MAX_SIGNATURE_LENGTH:
        return None
    try:
        return [abi.canonical_type(kind) for kind in written]
    except InputError:
        return None


def _mutability(entry: Entry) -> str:
    """Compilers before 0.4.16 wrote only `constant` and `payable`."""
    stated = str(entry.get("stateMutability", "")).lower()
    if stated in ("view", "pure") or entry.get("constant"):
        return "view"
    return "payable" if stated == "payable" or entry.get("payable") else "nonpayable"
