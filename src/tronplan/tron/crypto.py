"""Hashes and secp256k1 signatures, as TRON uses them."""

import hashlib

from Crypto.Hash import keccak as _keccak

SIGNATURE_BYTES = 65


def keccak(data: bytes) -> bytes:
    return _keccak.new(digest_bits=256, data=data).digest()


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


# eth_keys is imported where it is used: it takes a third of a second, and a simulation signs nothing.


def address_of_key(secret: bytes) -> bytes:
    """The 21 address bytes of a private key."""
    from eth_keys.datatypes import PrivateKey

    return b"\x41" + PrivateKey(secret).public_key.to_canonical_address()


def sign(secret: bytes, digest: bytes) -> bytes:
    """`r ‖ s ‖ v` with a low `s`."""
    from eth_keys.datatypes import PrivateKey

    return PrivateKey(secret).sign_msg_hash(digest).to_bytes()


def recover(digest: bytes, signature: bytes) -> bytes | None:
    """The 21 address bytes of the signer, or None for a bad signature. Like a node, it reads the first 65 bytes."""
    from eth_keys.datatypes import Signature
    from eth_keys.exceptions import BadSignature
    from eth_utils.exceptions import ValidationError

    if len(signature) < SIGNATURE_BYTES:
        return None
    parity = signature[64] - 27 if signature[64] >= 27 else signature[64]
    try:
        public_key = Signature(signature[:64] + bytes([parity])).recover_public_key_from_msg_hash(digest)
    except (BadSignature, ValidationError):
        return None
    return b"\x41" + public_key.to_canonical_address()
