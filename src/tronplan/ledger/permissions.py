"""Replacing the keys that sign for an account."""

from dataclasses import replace

from tronplan.ledger.billing import Payer
from tronplan.ledger.outcome import Rejected, invalid, valid_address
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.chain import Receipt
from tronplan.tvm.state import Permission
from tronplan.tvm.words import MAX_LONG

_MAX_ACTIVES = 8
_MAX_KEYS = 5
_MAX_NAME_LENGTH = 32
_OPERATIONS_BYTES = 32
_KNOWN_TYPES = int.from_bytes(bytes.fromhex("7fff1fc0037efb0f"), "little")  # A bit for each, as on mainnet.


def update(payer: Payer, operation: wire.AccountPermissionUpdateContract, receipt: Receipt) -> Receipt:
    account, fee_sun = payer.account, payer.chain["getUpdateAccountPermissionFee"]
    if not payer.chain["getAllowMultiSign"]:
        raise invalid("multi sign is not allowed, need to be opened by the committee")
    if not operation.HasField("owner"):
        raise invalid("owner permission is missed")
    if account.is_producer and not operation.HasField("witness"):
        raise invalid("witness permission is missed")
    if operation.HasField("witness") and not account.is_producer:
        raise invalid("account isn't witness can't set witness permission")
    if not operation.actives:
        raise invalid("active permission is missed")
    if len(operation.actives) > _MAX_ACTIVES:
        raise invalid("active permission is too many")
    owner = _checked(operation.owner, "Owner", 0)
    if account.is_producer:
        _checked(operation.witness, "Witness", 1)  # It signs only blocks, so it is not kept.
    actives = [_checked(active, "Active", number) for number, active in enumerate(operation.actives, 2)]
    if payer.balance_sun < fee_sun:
        raise Rejected(
            "CONTRACT_EXE_ERROR",
            f"{payer.address.hex()} insufficient balance, balance: {payer.balance_sun}, amount: {fee_sun}",
        )
    payer.burn(fee_sun)
    payer.world.accounts[payer.address] = replace(account, permissions=(owner, *actives))
    return replace(receipt, fee_sun=receipt.fee_sun + fee_sun)


def _checked(sent: wire.Permission, kind: str, number: int) -> Permission:
    """The id that was sent is ignored."""
    if sent.type != wire.Permission.PermissionType.Value(kind):
        raise invalid(f"{kind.lower()} permission type is error")
    if len(sent.keys) > _MAX_KEYS:
        raise invalid(f"number of keys in permission should not be greater than {_MAX_KEYS}")
    if not sent.keys:
        raise invalid("key's count should be greater than 0")
    if kind == "Witness" and len(sent.keys) != 1:
        raise invalid("Witness permission's key count should be 1")
    if sent.threshold <= 0:
        raise invalid("permission's threshold should be greater than 0")
    if len(sent.permission_name) > _MAX_NAME_LENGTH:
        raise invalid("permission's name is too long")
    if sent.parent_id:
        raise invalid("permission's parent should be owner")
    weights = _weights(sent, kind)
    _check_operations(sent.operations, kind)
    return Permission(number, sent.threshold, weights, sent.operations, sent.permission_name)


def _weights(sent: wire.Permission, kind: str) -> dict[Address, int]:
    if len({key.address for key in sent.keys}) < len(sent.keys):
        raise invalid(f"address should be distinct in permission {kind}")
    weights = {}
    for key in sent.keys:
        weights[valid_address(key.address, "key is not a validate address")] = key.weight
        if key.weight <= 0:
            raise invalid("key's weight should be greater than 0")
    if sum(weights.values()) > MAX_LONG:
        raise invalid("long overflow")
    if sum(weights.values()) < sent.threshold:
        raise invalid(f"sum of all key's weight should not be less than threshold in permission {kind}")
    return weights


def _check_operations(operations: bytes, kind: str) -> None:
    if kind != "Active":
        if operations:
            raise invalid(f"{kind} permission needn't operations")
    elif len(operations) != _OPERATIONS_BYTES:
        raise invalid(f"operations size must {_OPERATIONS_BYTES}")
    elif unknown := int.from_bytes(operations, "little") & ~_KNOWN_TYPES:
        raise invalid(f"{(unknown & -unknown).bit_length() - 1} isn't a validate ContractType")
