"""Whatever signs a transaction: a key in memory, or a user's own hardware or cloud key."""

import re
from typing import Protocol, runtime_checkable

from tronplan.errors import ConfigError
from tronplan.tron import crypto
from tronplan.tron.address import Address

KEY_BYTES = 32
CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
_KEY_REMEDY = "Give the private key as 64 hex digits, the form in which a TRON wallet exports it."


@runtime_checkable
class Signer(Protocol):
    """Implement this to keep the key in a hardware or cloud module."""

    @property
    def address(self) -> str:
        """The key's own address, in the form that starts with T."""

    def sign(self, digest: bytes) -> bytes:
        """The 65 bytes `r ‖ s ‖ v` for a transaction's id or a permit's digest, which must not be hashed again.

        It is called off the event loop, so it may block.
        """


class KeySigner:
    """Signs with a private key that it holds in memory and never shows."""

    __slots__ = ("_address", "_secret")

    def __init__(self, secret: bytes) -> None:
        if not is_key(secret):
            raise ConfigError("a private key is 32 bytes, above zero and below the order of the curve secp256k1")
        self._secret = secret
        self._address = str(Address(crypto.address_of_key(secret)))

    @property
    def address(self) -> str:
        return self._address

    def sign(self, digest: bytes) -> bytes:
        if len(digest) != 32:
            raise ValueError(f"a digest is 32 bytes, not {len(digest)}")
        return crypto.sign(self._secret, digest)

    def __repr__(self) -> str:
        return f"KeySigner({self._address})"


def is_key(secret: object) -> bool:
    return isinstance(secret, bytes) and len(secret) == KEY_BYTES and 0 < int.from_bytes(secret) < CURVE_ORDER


def parse_key(text: str, source: str) -> bytes:
    """Read a private key. An error names `source`, never the text: a mistyped key is still most of a key."""
    digits = "".join(text.split()).lower().removeprefix("0x")
    if not digits:
        fault = "it is empty"
    elif len(text.split()) >= 12 and not re.search(r"[0-9]", digits):
        fault = "it looks like a recovery phrase"
    elif re.fullmatch(r"T\w{33}", text.strip()):
        fault = "it looks like an address"
    elif not re.fullmatch(r"[0-9a-f]+", digits):
        fault = "it has characters that are not hex digits"
    elif len(digits) != 2 * KEY_BYTES:
        fault = f"it has {len(digits)} hex digits, not {2 * KEY_BYTES}"
    elif not is_key(secret := bytes.fromhex(digits)):
        fault = "it is outside the range of the curve secp256k1"
    else:
        return secret
    raise ConfigError(f"{source} does not hold a private key: {fault}", remedy=_KEY_REMEDY)
