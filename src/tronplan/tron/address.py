"""A TRON address: 21 bytes that start with 0x41, written in Base58 with a checksum."""

import re
from functools import lru_cache
from typing import Any

import base58

from tronplan.errors import InputError

_TEXT_LENGTH = 34
_WORD_MASK = 2**160 - 1


class Address(bytes):
    __slots__ = ()

    def __new__(cls, raw: bytes) -> "Address":
        if len(raw) != 21 or raw[0] != 0x41:
            raise ValueError(f"an address is 21 bytes that start with 0x41, not {raw.hex()!r}")
        return super().__new__(cls, raw)

    @classmethod
    def parse(cls, text: object) -> "Address":
        """Read what a user typed. Only the form with a checksum is taken: a slip in any other goes unnoticed."""
        if not isinstance(text, str):
            raise _invalid(f"an address is text that starts with T, not {text!r:.60}")
        return _parse(text.strip())

    @classmethod
    def from_hex(cls, text: str) -> "Address":
        """Read a node's form: 40 or 42 hex digits."""
        raw = bytes.fromhex(text.removeprefix("0x"))
        return cls(b"\x41" + raw if len(raw) == 20 else raw)

    @classmethod
    def from_word(cls, word: int) -> "Address":
        """The address in the low 20 bytes of a VM word."""
        return bytes.__new__(cls, b"\x41" + (word & _WORD_MASK).to_bytes(20))

    @property
    def word(self) -> int:
        return int.from_bytes(self[1:])

    def __str__(self) -> str:
        return _text(bytes(self))

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __repr__(self) -> str:
        return f"Address({self})"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> Any:
        from pydantic_core import core_schema

        def validate(value: object) -> Address:
            try:
                return value if isinstance(value, Address) else Address.parse(value)
            except InputError as error:
                raise ValueError(error.message) from None

        return core_schema.no_info_plain_validator_function(
            validate,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.to_string_ser_schema(when_used="json"),
        )


ZERO_ADDRESS = Address.from_word(0)


@lru_cache(maxsize=32_768)
def _text(raw: bytes) -> str:
    return base58.b58encode_check(raw).decode()


@lru_cache(maxsize=32_768)
def _parse(text: str) -> Address:
    shown = repr(text[:60])
    if text[:2].lower() == "0x":
        raise _invalid(
            f"{shown} is an Ethereum-style 0x address; its owner may not expect funds on TRON. "
            "Ask for the TRON address, which starts with T"
        )
    if re.fullmatch(r"41[0-9a-fA-F]{40}", text):
        raise _invalid(f"{shown} is in hex, which has no checksum; give the form that starts with T")
    if len(text) != _TEXT_LENGTH or text[0] != "T":
        raise _invalid(f"{shown} is not a TRON address, which is {_TEXT_LENGTH} characters and starts with T")
    try:
        return Address(base58.b58decode_check(text))
    except ValueError:
        raise _invalid(f"{shown} fails its checksum, so it has a typo") from None


def _invalid(message: str) -> InputError:
    return InputError(message, code="INVALID_ADDRESS")
