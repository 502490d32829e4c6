"""The contract ABI, with TRON's addresses, for values as JSON carries them.

eth_abi is imported where it is used: it is slow to load, and transfers and swaps are plain words.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

from tronplan.errors import InputError
from tronplan.tron.address import Address
from tronplan.tron.crypto import keccak

MAX_NESTING = 32

Plain = Callable[[str, object], object]

_SIGNATURE = re.compile(r"\s*(?:function\s+)?([A-Za-z_$][\w$]*)\s*(\(.*\))\s*", re.ASCII | re.DOTALL)
_PARAMETER_NAME = re.compile(r"(?<=[\w\])])(?:\s+[A-Za-z_$][\w$]*){1,4}\s*(?=[,)]|$)", re.ASCII)
_INTEGER = re.compile(r"-?[0-9]{1,80}|0x[0-9a-fA-F]{1,64}")
_BASES = frozenset({"address", "bool", "bytes", "string", "int", "uint"})


@lru_cache(maxsize=256)
def selector(signature: str) -> bytes:
    """Of a signature that is canonical already."""
    return keccak(signature.encode())[:4]


def words(*values: int) -> bytes:
    return b"".join(value.to_bytes(32) for value in values)


def word_at(data: bytes, index: int) -> int:
    return int.from_bytes(data[32 * index : 32 * index + 32])


def parse_hex(text: object) -> bytes:
    if not isinstance(text, str) or not re.fullmatch(r"(?:0x)?[0-9a-fA-F]*", text) or len(text) % 2:
        raise InputError(f"{text!r:.60} is not hex with two digits a byte")
    return bytes.fromhex(text.removeprefix("0x"))


def canonical_type(text: str) -> str:
    """Without spaces or parameter names, and with `uint` spelled out: the form that is hashed."""
    from eth_abi.exceptions import ABITypeError, ParseError

    if len(text) > 4096 or text.count("[") > 256 or max(_depths(text), default=0) > MAX_NESTING:
        raise InputError(f"a type is at most 4,096 characters and {MAX_NESTING} levels deep", code="LIMIT_EXCEEDED")
    bare = re.sub(r"\b(u?int)\b", r"\g<1>256", "".join(_PARAMETER_NAME.sub("", text.strip()).split()))
    try:
        if bare != "()":
            _check(_tree(bare))
    except (ABITypeError, ParseError, ValueError):
        raise InputError(f"{text[:80]!r} is not an ABI type") from None
    return bare


def parse_signature(text: str) -> tuple[str, list[str]]:
    """The canonical signature and its parameter types."""
    match = _SIGNATURE.fullmatch(text)
    if not match:
        raise InputError(f"{text[:80]!r} is not a function signature such as stake(uint256)")
    inside = canonical_type(match[2])
    types, start = [], 1
    for index, (character, depth) in enumerate(zip(inside, _depths(inside), strict=True)):
        if (character == "," and depth == 1) or (depth == 0 and index > 1):
            types.append(inside[start:index])
            start = index + 1
    return match[1] + inside, types


def encode(types: Sequence[str], values: Sequence[object], plain: Plain = lambda _, value: value) -> bytes:
    """`plain` is given the type and the value of each part that is no list, and may replace the value."""
    from eth_abi.abi import encode as encode_native
    from eth_abi.exceptions import EncodingError

    native = [_from_json(_tree(kind), value, plain) for kind, value in zip(types, values, strict=True)]
    try:
        return encode_native([_for_library(kind) for kind in types], native)
    except EncodingError as error:
        raise InputError(f"a value does not fit its type: {str(error)[:200]}") from None


def pack(types: str, *values: object) -> bytes:
    """Our own values, as Python holds them, under types that are separated by commas."""
    from eth_abi.abi import encode as encode_native

    def native(value: object) -> object:
        if isinstance(value, list | tuple):
            return [native(item) for item in value]
        return bytes(value[1:]) if isinstance(value, Address) else value

    return encode_native(parse_signature(f"f({types})")[1], [native(value) for value in values])


def call(signature: str, *values: object) -> bytes:
    return selector(signature) + pack(signature.partition("(")[2][:-1], *values)


def decode(types: Sequence[str], data: bytes) -> list[Any]:
    """Integers come back as strings, since a JSON reader may round them. Raises ValueError on bad data."""
    from eth_abi.abi import decode as decode_native
    from eth_abi.exceptions import ABITypeError, DecodingError, ParseError

    try:
        # Addresses are read as whole words, because some carry the 0x41 prefix.
        native = decode_native([_for_library(kind).replace("address", "uint256") for kind in types], data)
        return [_to_json(_tree(kind), value) for kind, value in zip(types, native, strict=True)]
    except (ABITypeError, DecodingError, ParseError, OverflowError) as error:
        raise ValueError(f"the data is not ({','.join(types)})") from error


def _depths(text: str) -> Iterator[int]:
    """How many brackets are open after each character."""
    return accumulate((character == "(") - (character == ")") for character in text)


def _for_library(kind: str) -> str:
    return kind.replace("trcToken", "uint256")


def _tree(kind: str) -> Any:
    from eth_abi.grammar import parse

    return parse(_for_library(kind))


def _check(tree: Any) -> None:
    tree.validate()
    if hasattr(tree, "components"):
        for component in tree.components:
            _check(component)
    elif tree.base not in _BASES or (tree.base in ("address", "bool", "string") and tree.sub):
        raise ValueError(tree.base)


def _from_json(tree: Any, value: object, plain: Plain) -> object:
    name = tree.to_type_str()
    if tree.is_array or hasattr(tree, "components"):
        size = (tree.arrlist[-1] or [None])[0] if tree.is_array else len(tree.components)
        if not isinstance(value, list | tuple) or size not in (None, len(value)):
            raise InputError(f"{name} takes a list{f' of {size} values' if size else ''}, not {value!r:.60}")
        parts = [tree.item_type] * len(value) if tree.is_array else tree.components
        return [_from_json(part, item, plain) for part, item in zip(parts, value, strict=True)]
    value = plain(name, value)
    match tree.base, value:
        case "address", _:
            return bytes(Address.parse(value)[1:])
        case ("bool", bool()) | ("string", str()):
            return value
        case "bool", "true" | "false":
            return value == "true"
        case "bytes", _:
            raw = parse_hex(value)
            if tree.sub and len(raw) != tree.sub:
                raise InputError(f"{name} takes exactly {tree.sub} bytes, not {len(raw)}")
            return raw
        case "int" | "uint", int() if not isinstance(value, bool):
            return value
        case "int" | "uint", str(text) if _INTEGER.fullmatch(text):
            return int(text, 16 if text.startswith("0x") else 10)
    raise InputError(f"{value!r:.60} is not a value of type {name}")


def _to_json(tree: Any, value: Any) -> Any:
    if tree.is_array:
        return [_to_json(tree.item_type, item) for item in value]
    if hasattr(tree, "components"):
        return [_to_json(part, item) for part, item in zip(tree.components, value, strict=True)]
    if tree.base == "address":
        return str(Address.from_word(value))
    if tree.base == "bytes":
        return value.hex()
    return value if tree.base in ("bool", "string") else str(value)
