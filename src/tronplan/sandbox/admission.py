"""The checks that come before billing, in java-tron's order and with its codes and messages."""

from functools import lru_cache

from tronplan.ledger.accounts import Account, Source
from tronplan.ledger.outcome import Rejected, invalid
from tronplan.sandbox.store import ChainStore
from tronplan.tron.address import Address
from tronplan.tron.crypto import recover
from tronplan.tron.transaction import RESULT_BYTES, TYPE_NUMBERS, Transaction
from tronplan.tvm.state import Permission

_MAX_SIGNATURES = 5
_SIGNATURE_SIZES = range(65, 69)
_MAX_POOL_SIZE = 2_000
_MAX_TRANSACTION_BYTES = 512_000
_MAX_LIFETIME_MS = 86_400_000
_TAPOS_BLOCKS = 65_536

# A transaction is checked on its way into the pool and again on its way into a block.
_recover = lru_cache(maxsize=2 * _MAX_POOL_SIZE)(recover)


class BadSignature(Exception):
    pass


def check_broadcast(store: ChainStore, transaction: Transaction) -> None:
    """What only a broadcast is checked for."""
    for signature in transaction.signatures:
        if len(signature) not in _SIGNATURE_SIZES:
            raise Rejected("SIGERROR", f"Validate signature error: Signature size is {len(signature)}")
    if store.count_in(None) >= _MAX_POOL_SIZE:
        raise Rejected("SERVER_BUSY", "Server busy.")
    if not transaction.raw.contract:
        raise invalid("No contract!")


def check(store: ChainStore, state: Source, transaction: Transaction) -> None:
    """Whether it may follow the head, whatever it does."""
    expiration_ms, head_ms = transaction.raw.expiration, store.head.time_ms
    if expiration_ms < head_ms + store.meta.block_time_ms:
        raise _expired()
    owner = _owner(transaction)
    try:
        _check_signatures(state, owner, transaction)
    except BadSignature as error:
        raise Rejected("SIGERROR", f"Validate signature error: {error}") from None
    _check_reference(store, transaction)
    size = len(transaction.encode()) + 2 * RESULT_BYTES
    if size > _MAX_TRANSACTION_BYTES:
        raise Rejected(
            "TOO_BIG_TRANSACTION_ERROR",
            f"Too big transaction with result, TxId {transaction.txid.hex()}, "
            f"the size is {size} bytes, maxTxSize {_MAX_TRANSACTION_BYTES}",
        )
    if expiration_ms > head_ms + _MAX_LIFETIME_MS:
        raise _expired()
    if store.knows(transaction.txid):
        raise Rejected("DUP_TRANSACTION_ERROR", "Dup transaction.")


def _owner(transaction: Transaction) -> Address:
    contracts = transaction.raw.contract
    if len(contracts) > 1:
        raise invalid(
            f"tx {transaction.txid.hex()} contract size should be exactly 1, "
            f"this is extend feature ,actual :{len(contracts)}"
        )
    if contracts[0].type not in TYPE_NUMBERS.values():
        raise invalid(f"the sandbox takes only these types: {', '.join(kind.__name__ for kind in TYPE_NUMBERS)}")
    try:
        return transaction.owner
    except ValueError:
        raise invalid("Invalid ownerAddress!") from None


def _check_signatures(state: Source, owner: Address, transaction: Transaction) -> None:
    if not transaction.signatures:
        raise BadSignature("miss sig or contract")
    if len(transaction.signatures) > _MAX_SIGNATURES:
        raise BadSignature("too many signatures")
    permission = permission_for(state, owner, transaction)
    if sum(permission.weights[signer] for signer in signers(permission, transaction)) < permission.threshold:
        raise BadSignature("sig error")


def permission_for(state: Source, owner: Address, transaction: Transaction) -> Permission:
    contract = transaction.raw.contract[0]
    permission = (state.account(owner) or Account.opened(owner, 0)).permission(owner, contract.Permission_id)
    if permission is None:
        raise BadSignature("permission isn't exit")
    if permission.id and not int.from_bytes(permission.operations, "little") >> contract.type & 1:
        raise BadSignature("Permission denied")
    return permission


def signers(permission: Permission, transaction: Transaction) -> list[Address]:
    """Who signed. Each must be a different key of the permission."""
    count, keys = len(transaction.signatures), len(permission.weights)
    if count > keys:
        raise BadSignature(f"Signature count is {count} more than key counts of permission : {keys}")
    found: list[Address] = []
    for signature in transaction.signatures:
        recovered = _recover(transaction.txid, signature)
        if recovered is None:
            raise BadSignature("Could not recover public key from signature")
        signer = Address(recovered)
        if not permission.weights.get(signer):
            raise BadSignature(f"{transaction.txid.hex()} is signed by {signer} but it is not contained of permission.")
        if signer in found:
            raise BadSignature(f"{signer} has signed twice!")
        found.append(signer)
    return found


def _check_reference(store: ChainStore, transaction: Transaction) -> None:
    """TAPOS: two bytes of a height name the latest block that ends in them, and eight of its id must match."""
    raw, head = transaction.raw, store.head.number
    block = store.block(head - (head - int.from_bytes(raw.ref_block_bytes)) % _TAPOS_BLOCKS)
    if block is None or (block.id[6:8], block.id[8:16]) != (raw.ref_block_bytes, raw.ref_block_hash):
        raise Rejected("TAPOS_ERROR", "Tapos check error.")


def _expired() -> Rejected:
    return Rejected("TRANSACTION_EXPIRATION_ERROR", "Transaction expired")
