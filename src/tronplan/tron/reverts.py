"""Revert data, in words."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from tronplan.tron import abi
from tronplan.tron.text import clean, quoted

_PANICS = {
    0x01: "an assertion failed",
    0x11: "arithmetic overflow or underflow",
    0x12: "division by zero",
    0x21: "a value is not in its enum",
    0x22: "a badly encoded byte array in storage",
    0x31: "pop from an empty array",
    0x32: "an array index is out of bounds",
    0x41: "too much memory",
    0x51: "a call to a function that was never set",
}


def explain_revert(data: bytes, entries: Iterable[Mapping[str, Any]] = ()) -> str:
    """Decode Error(string), a Panic, or a custom error that is among the ABI `entries`."""
    if not data:
        return "no reason given"
    head, body = data[:4], data[4:]
    if head == abi.selector("Error(string)"):
        start = abi.word_at(body, 0)
        length = int.from_bytes(body[start : start + 32])
        return quoted(body[start + 32 : start + 32 + length].decode(errors="replace"))
    if head == abi.selector("Panic(uint256)"):
        code = abi.word_at(body, 0)
        return f"Panic(0x{code:02x}): {_PANICS.get(code, 'an unlisted code')}"
    for entry in entries:
        types = [parameter.get("type", "") for parameter in entry.get("inputs", ())]
        if str(entry.get("type")).lower() == "error" and head == abi.selector(
            f"{entry.get('name')}({','.join(types)})"
        ):
            with suppress(ValueError, RecursionError):
                return quoted(f"{entry['name']}({', '.join(map(str, abi.decode(types, body)))})")
    return f"unknown error 0x{clean(data.hex(), 140)}"
