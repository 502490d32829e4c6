"""Transactions, built and hashed here. A node is never asked what to sign."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from google.protobuf.message import DecodeError, Message

from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.crypto import SIGNATURE_BYTES, recover, sha256

Resource = Literal["energy", "bandwidth"]
RESOURCES: tuple[Resource, ...] = ("energy", "bandwidth")

# What a transaction does. Every one of them has an `owner_address`.
Operation = (
    wire.TransferContract
    | wire.TriggerSmartContract
    | wire.CreateSmartContract
    | wire.FreezeBalanceV2Contract
    | wire.UnfreezeBalanceV2Contract
    | wire.DelegateResourceContract
    | wire.UnDelegateResourceContract
    | wire.WithdrawExpireUnfreezeContract
    | wire.CancelAllUnfreezeV2Contract
    | wire.WithdrawBalanceContract
    | wire.VoteWitnessContract
    | wire.AccountCreateContract
    | wire.AccountPermissionUpdateContract
)

TYPE_NUMBERS: dict[type[Operation], int] = {
    wire.AccountCreateContract: 0,
    wire.TransferContract: 1,
    wire.VoteWitnessContract: 4,
    wire.WithdrawBalanceContract: 13,
    wire.CreateSmartContract: 30,
    wire.TriggerSmartContract: 31,
    wire.AccountPermissionUpdateContract: 46,
    wire.FreezeBalanceV2Contract: 54,
    wire.UnfreezeBalanceV2Contract: 55,
    wire.WithdrawExpireUnfreezeContract: 56,
    wire.DelegateResourceContract: 57,
    wire.UnDelegateResourceContract: 58,
    wire.CancelAllUnfreezeV2Contract: 59,
}
_TYPES = {number: kind for kind, number in TYPE_NUMBERS.items()}

TYPE_URL_PREFIX = "type.googleapis.com/protocol."
RESULT_BYTES = 64  # Billed on top of the signed size, for the result that the node attaches.


def resource_code(resource: Resource) -> wire.ResourceCode:
    return wire.ENERGY if resource == "energy" else wire.BANDWIDTH


def transfer(owner: Address, to: Address, amount_sun: int) -> Operation:
    return wire.TransferContract(owner_address=owner, to_address=to, amount=amount_sun)


def create_account(owner: Address, account: Address) -> Operation:
    return wire.AccountCreateContract(owner_address=owner, account_address=account)


def call(owner: Address, contract: Address, data: bytes, value_sun: int = 0) -> Operation:
    return wire.TriggerSmartContract(owner_address=owner, contract_address=contract, data=data, call_value=value_sun)


def delegate(owner: Address, receiver: Address, resource: Resource, stake_sun: int) -> Operation:
    return wire.DelegateResourceContract(
        owner_address=owner, receiver_address=receiver, resource=resource_code(resource), balance=stake_sun
    )


def undelegate(owner: Address, receiver: Address, resource: Resource, stake_sun: int) -> Operation:
    return wire.UnDelegateResourceContract(
        owner_address=owner, receiver_address=receiver, resource=resource_code(resource), balance=stake_sun
    )


@dataclass(frozen=True)
class Transaction:
    """The bytes of the raw part, which are what is hashed, and the signatures over them."""

    raw_bytes: bytes
    signatures: tuple[bytes, ...] = ()

    @classmethod
    def build(
        cls,
        operation: Operation,
        *,
        reference_block_id: bytes,
        expiration_ms: int,
        timestamp_ms: int,
        fee_limit_sun: int = 0,
        memo: bytes = b"",
        permission_id: int = 0,
    ) -> "Transaction":
        kind = type(operation)
        parameter = wire.Parameter(type_url=TYPE_URL_PREFIX + kind.__name__, value=operation.SerializeToString())
        raw = wire.Raw(
            ref_block_bytes=reference_block_id[6:8],
            ref_block_hash=reference_block_id[8:16],
            expiration=expiration_ms,
            data=memo,
            contract=[wire.Contract(type=TYPE_NUMBERS[kind], parameter=parameter, Permission_id=permission_id)],
            timestamp=timestamp_ms,
            fee_limit=fee_limit_sun,
        )
        return cls(raw.SerializeToString())

    @classmethod
    def decode(cls, signed: bytes) -> "Transaction":
        """Raises ValueError if the bytes are not a transaction."""
        envelope = wire.Envelope()
        _parse(envelope, signed)
        return cls(envelope.raw_data, tuple(envelope.signature))

    def signed_with(self, signatures: Sequence[bytes]) -> "Transaction":
        return Transaction(self.raw_bytes, tuple(signatures))

    def encode(self) -> bytes:
        return wire.Envelope(raw_data=self.raw_bytes, signature=self.signatures).SerializeToString()

    @cached_property
    def txid(self) -> bytes:
        return sha256(self.raw_bytes)

    @cached_property
    def raw(self) -> wire.Raw:
        raw = wire.Raw()
        _parse(raw, self.raw_bytes)
        return raw

    @cached_property
    def operation(self) -> Operation:
        """Raises ValueError unless there is exactly one, of a type that we know."""
        if len(self.raw.contract) != 1 or self.raw.contract[0].type not in _TYPES:
            raise ValueError("a transaction holds exactly one contract, of a known type")
        contract = self.raw.contract[0]
        operation = _TYPES[contract.type]()
        _parse(operation, contract.parameter.value)
        return operation

    @cached_property
    def signers(self) -> tuple[Address | None, ...]:
        """Whose each signature is. None for one that is broken."""
        keys = (recover(self.txid, signature) for signature in self.signatures)
        return tuple(Address(key) if key else None for key in keys)

    @property
    def owner(self) -> Address:
        return Address(self.operation.owner_address)

    @property
    def billed_bytes(self) -> int:
        """Its bandwidth. One that is not signed yet is measured as it will be sent, with one signature."""
        signed = self if self.signatures else self.signed_with([bytes(SIGNATURE_BYTES)])
        return len(signed.encode()) + RESULT_BYTES


def _parse(message: Message, data: bytes) -> None:
    try:
        message.ParseFromString(data)
    except DecodeError as error:
        raise ValueError(f"not a valid {type(message).__name__}") from error
