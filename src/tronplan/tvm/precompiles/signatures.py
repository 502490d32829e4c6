"""The precompiles that check signatures."""

from tronplan.tron import crypto
from tronplan.tron.address import Address
from tronplan.tron.crypto import SIGNATURE_BYTES
from tronplan.tvm.faults import Fault, OutOfTime
from tronplan.tvm.features import Features
from tronplan.tvm.frame import Environment
from tronplan.tvm.precompiles.base import BadInput
from tronplan.tvm.words import MAX_INT, padded

_FALSE, _TRUE = bytes(32), (1).to_bytes(32)
_PRICE_PER_SIGNATURE = 1_500
_HEADER_WORDS = 5
_BATCH_ITEM_WORDS, _MAX_BATCH = 6, 16
_MULTISIG_ITEM_WORDS, _MAX_MULTISIG = 5, 5

_P256_PRIME = 2**256 - 2**224 + 2**192 + 2**96 - 1
_P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def ecrecover(data: bytes, context: Environment) -> bytes:
    v = int.from_bytes(padded(data, 32, 32))
    signer = _recover(data[:32], padded(data, 64, 64) + bytes([v]), context) if v in (27, 28) else None
    return signer.rjust(32, b"\0") if signer else b""  # With the 0x41 prefix.


def p256_verify(data: bytes, context: Environment) -> bytes:
    from Crypto.PublicKey import ECC

    if len(data) != 160:
        return b""
    digest, r, s, x, y = (int.from_bytes(data[offset : offset + 32]) for offset in range(0, 160, 32))
    if not (0 < r < _P256_ORDER and 0 < s < _P256_ORDER and 0 < max(x, y) < _P256_PRIME):
        return b""
    context.count(8_000)
    try:
        key = ECC.EccPoint(x, y, "p256")
    except ValueError:
        return b""
    # The library's own verifier insists on hashing the message, and here there is only a digest.
    generator, inverse = ECC.construct(curve="p256", d=1).pointQ, pow(s, -1, _P256_ORDER)
    point = generator * (digest * inverse % _P256_ORDER) + key * (r * inverse % _P256_ORDER)
    return _TRUE if not point.is_point_at_infinity() and int(point.x) % _P256_ORDER == r else b""


def batch_price(data: bytes, _: Features) -> int:
    return _PRICE_PER_SIGNATURE * max(0, (len(data) // 32 - _HEADER_WORDS) // _BATCH_ITEM_WORDS)


def batch_validate(data: bytes, context: Environment) -> bytes:
    """Takes (bytes32 hash, bytes[] signatures, address[] signers), and sets a byte for each signature that matches."""
    _check_size(data, _BATCH_ITEM_WORDS, context.rules)
    try:
        signatures = _signatures(data, _int(data, 1) // 32, _MAX_BATCH, context.rules)
        start = _int(data, 2) // 32
        if _int(data, start) != len(signatures):
            return _FALSE
        signers = [Address.from_word(_word(data, start + 1 + n)) for n in range(len(signatures))]
    except IndexError:
        return _FALSE
    recovered = (_recover(data[:32], signature, context) for signature in signatures)
    return bytes(found == signer for found, signer in zip(recovered, signers, strict=True)).ljust(32, b"\0")


def multisig_price(data: bytes, _: Features) -> int:
    return _PRICE_PER_SIGNATURE * max(0, (len(data) // 32 - _HEADER_WORDS) // _MULTISIG_ITEM_WORDS)


def validate_multisig(data: bytes, context: Environment) -> bytes:
    """Takes (address, uint256 permission id, bytes32 data, bytes[] signatures)."""
    _check_size(data, _MULTISIG_ITEM_WORDS, context.rules)
    try:
        account, permission_id = Address.from_word(_word(data, 0)), _int(data, 1)
        digest = crypto.sha256(account + permission_id.to_bytes(4) + _word(data, 2).to_bytes(32))
        start = _int(data, 3) // 32
        if start >= len(data) // 32 and not context.rules.restricted_selfdestruct:
            return _FALSE
        signatures = _signatures(data, start, _MAX_MULTISIG, context.rules)
    except IndexError as error:
        raise Fault("UNKNOWN", str(error)) from None  # java-tron does not catch this one.
    permission = context.journal.state.permission(account, permission_id) if signatures else None
    if permission is None:
        return _FALSE

    signed: dict[Address, bytes] = {}
    for signature in signatures:
        signer = _recover(digest, signature, context)
        if signer is None or not permission.weights.get(signer):
            return _FALSE
        if signed.setdefault(signer, signature) != signature:
            raise OutOfTime("CPU timeout for 0x0a executing")
    return _TRUE if sum(permission.weights[signer] for signer in signed) >= permission.threshold else _FALSE


def _recover(digest: bytes, signature: bytes, context: Environment) -> Address | None:
    context.count(1_000)
    if digest == context.taken_as_signed:
        return context.origin
    signer = crypto.recover(digest, signature)
    return Address(signer) if signer else None


def _check_size(data: bytes, item_words: int, rules: Features) -> None:
    tail_bytes = len(data) - 32 * _HEADER_WORDS
    if rules.osaka and (tail_bytes <= 0 or tail_bytes % (32 * item_words)):
        raise BadInput


def _signatures(data: bytes, start: int, most: int, rules: Features) -> list[bytes]:
    """The bytes[] at word `start`, read as loosely as java-tron reads it. Too many count as none."""
    count = _int(data, start)
    signatures = []
    for n in range(count if count <= most else 0):
        item = start + 1 + _int(data, start + 1 + n) // 32
        size = SIGNATURE_BYTES if rules.restricted_selfdestruct else min(_int(data, item), len(data))
        if 32 * (item + 1) > len(data):
            raise IndexError(item)
        signatures.append(padded(data, 32 * (item + 1), size))
    return signatures


def _word(data: bytes, index: int) -> int:
    if index >= len(data) // 32:
        raise IndexError(index)
    return int.from_bytes(data[32 * index : 32 * index + 32])


def _int(data: bytes, index: int) -> int:
    return min(_word(data, index), MAX_INT)
