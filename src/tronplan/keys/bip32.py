"""Keys that derive from other keys, by BIP-32 on secp256k1."""

import hashlib
import hmac
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.util import find_spec

import base58
from Crypto.Hash import RIPEMD160

from tronplan.keys.signer import CURVE_ORDER
from tronplan.tron.address import Address
from tronplan.tron.crypto import keccak, sha256
from tronplan.tron.imports import import_keeping_recursion_limit

HARDENED = 2**31
_XPUB_VERSION = bytes.fromhex("0488b21e")
_FIELD_PRIME = 2**256 - 2**32 - 977


@dataclass(frozen=True)
class ExtendedKey:
    point: bytes  # The public key: x and y, 32 bytes each.
    chain_code: bytes = field(repr=False)
    secret: bytes | None = field(default=None, repr=False)
    depth: int = 0
    number: int = 0  # Among its parent's children.
    parent_fingerprint: bytes = bytes(4)

    @classmethod
    def from_seed(cls, seed: bytes) -> "ExtendedKey":
        digest = hmac.digest(b"Bitcoin seed", seed, hashlib.sha512)
        return cls(_moved(None, digest[:32]), digest[32:], digest[:32])

    @classmethod
    def from_xpub(cls, text: str) -> "ExtendedKey":
        """A ValueError says what is wrong, and never repeats the text."""
        if text.strip()[1:4] == "prv":
            raise ValueError("it is a private key, which does not belong in the configuration")
        try:
            raw = base58.b58decode_check(text.strip())
        except ValueError:
            raise ValueError("it fails its checksum, so it has a typo") from None
        if len(raw) != 78 or raw[:4] != _XPUB_VERSION or raw[45] not in (2, 3):
            raise ValueError("it is not an extended public key that starts with xpub")
        x = int.from_bytes(raw[46:])
        y = pow(x**3 + 7, (_FIELD_PRIME + 1) // 4, _FIELD_PRIME)
        if x >= _FIELD_PRIME or (y * y - x**3 - 7) % _FIELD_PRIME:
            raise ValueError("its key is not on the curve secp256k1")
        y = y if y % 2 == raw[45] % 2 else _FIELD_PRIME - y
        return cls(raw[46:] + y.to_bytes(32), raw[13:45], None, raw[4], int.from_bytes(raw[9:13]), raw[5:9])

    @property
    def xpub(self) -> str:
        place = bytes([self.depth]) + self.parent_fingerprint + self.number.to_bytes(4)
        return base58.b58encode_check(_XPUB_VERSION + place + self.chain_code + self._compressed).decode()

    @property
    def address(self) -> Address:
        return Address(b"\x41" + keccak(self.point)[12:])

    def descendant(self, *numbers: int) -> "ExtendedKey":
        key = self
        for number in numbers:
            key = key._child(number)
        return key

    def _child(self, number: int) -> "ExtendedKey":
        """BIP-32 skips a child whose tweak is no valid key. None has ever been found: the odds are 1 in 2**127."""
        if number < HARDENED:
            parent = self._compressed
        else:
            assert self.secret is not None
            parent = b"\0" + self.secret
        digest = hmac.digest(self.chain_code, parent + number.to_bytes(4), hashlib.sha512)
        tweak, secret = digest[:32], None
        if self.secret:
            secret = ((int.from_bytes(tweak) + int.from_bytes(self.secret)) % CURVE_ORDER).to_bytes(32)
        return ExtendedKey(_moved(self.point, tweak), digest[32:], secret, self.depth + 1, number, self._fingerprint)

    @cached_property
    def _compressed(self) -> bytes:
        return bytes([2 + self.point[-1] % 2]) + self.point[:32]

    @cached_property
    def _fingerprint(self) -> bytes:
        return RIPEMD160.new(sha256(self._compressed)).digest()[:4]


@cache
def _has_coincurve() -> bool:
    return find_spec("coincurve") is not None


def _moved(point: bytes | None, scalar: bytes) -> bytes:
    """`point` plus `scalar` times the generator."""
    if _has_coincurve():
        from coincurve import PublicKey

        moved = PublicKey(b"\4" + point).add(scalar) if point else PublicKey.from_secret(scalar)
        return moved.format(compressed=False)[1:]
    curve = import_keeping_recursion_limit("py_ecc.secp256k1.secp256k1")
    x, y = curve.privtopub(scalar)
    if point:
        x, y = curve.add((x, y), (int.from_bytes(point[:32]), int.from_bytes(point[32:])))
    return bytes(x.to_bytes(32) + y.to_bytes(32))
