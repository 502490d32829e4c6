"""Permit2: a contract that holds a token's allowance, and hands parts of it on, by a call or by a signed permit."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from tronplan.tron import abi, trc20
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.chain import Log
from tronplan.tron.crypto import SIGNATURE_BYTES, keccak
from tronplan.tron.transaction import Operation

UNLIMITED = 2**160 - 1
# Holds a signature's place while a swap is simulated. It is no one's, since its r is above the order of the curve.
BLANK_SIGNATURE = b"\xff" * 32 + keccak(b"blank signature") + bytes([27])

_GRANT_EVENTS = (
    trc20.event_id("Approval(address,address,address,uint160,uint48)"),
    trc20.event_id("Permit(address,address,address,uint160,uint48,uint48)"),
)
_DOMAIN = "EIP712Domain(string name,uint256 chainId,address verifyingContract)"
_DETAILS = "PermitDetails(address token,uint160 amount,uint48 expiration,uint48 nonce)"
_SINGLE = f"PermitSingle(PermitDetails details,address spender,uint256 sigDeadline){_DETAILS}"


class Allowance(NamedTuple):
    amount: int
    expires_seconds: int
    nonce: int

    @classmethod
    def decode(cls, answer: bytes) -> Self:
        return cls(*(abi.word_at(answer, index) for index in range(3)))


class Permit(NamedTuple):
    token: Address
    amount: int
    expires_seconds: int  # Both the allowance and the signature.
    nonce: int
    spender: Address

    def digest(self, contract: Address, chain_id: int) -> bytes:
        """What the owner signs, by EIP-712."""
        domain = _hash(_DOMAIN, keccak(b"Permit2") + abi.words(chain_id, contract.word))
        return keccak(b"\x19\x01" + domain + _hash(_SINGLE, _hash(_DETAILS, self._details) + self._terms))

    def with_blank_signature(self) -> bytes:
        """The ABI encoding of (PermitSingle, bytes)."""
        return self._details + self._terms + abi.words(7 * 32, SIGNATURE_BYTES) + BLANK_SIGNATURE.ljust(96, b"\0")

    @property
    def _details(self) -> bytes:
        return abi.words(self.token.word, self.amount, self.expires_seconds, self.nonce)

    @property
    def _terms(self) -> bytes:
        return abi.words(self.spender.word, self.expires_seconds)


def allowance(owner: Address, token: Address, spender: Address) -> bytes:
    return abi.selector("allowance(address,address,address)") + abi.words(owner.word, token.word, spender.word)


def signed(operation: Operation, signature: bytes) -> Operation:
    """The call, with this signature in place of the blank. A contract takes `v` only as 27 or 28."""
    assert isinstance(operation, wire.TriggerSmartContract) and operation.data.count(BLANK_SIGNATURE) == 1
    call = wire.TriggerSmartContract()
    call.CopyFrom(operation)
    call.data = operation.data.replace(BLANK_SIGNATURE, signature[:64] + bytes([27 + signature[64] % 27]))
    return call


def grants(logs: Iterable[Log]) -> Iterator[tuple[Address, Address, Address, Address, int]]:
    """The contract, the owner, the token, the spender and the amount of each allowance that was set."""
    for log in logs:
        if len(log.topics) == 4 and log.topics[0] in _GRANT_EVENTS:
            owner, token, spender = map(Address.from_word, log.topics[1:])
            yield log.address, owner, token, spender, abi.word_at(log.data, 0)


def _hash(type_text: str, fields: bytes) -> bytes:
    return keccak(keccak(type_text.encode()) + fields)
