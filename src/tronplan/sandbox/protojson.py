"""java-tron's JSON form of its protobuf messages, in both directions."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import base58
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.transaction import TYPE_NUMBERS, TYPE_URL_PREFIX, Transaction

Json = dict[str, Any]
M = TypeVar("M", bound=Message)

_KINDS = {kind.__name__: kind for kind in TYPE_NUMBERS}
_KIND_NAMES = {number: kind.__name__ for kind, number in TYPE_NUMBERS.items()}


class JavaError(Exception):
    """A bad request. java-tron reports one by the class of the exception that it caused."""

    def __init__(self, text: str, java_class: str = "org.tron.core.services.http.JsonFormat$ParseException") -> None:
        super().__init__(f"class {java_class} : {text}")


def compact(**fields: Any) -> Json:
    """A node leaves out whatever is zero, false or empty."""
    return {name: value for name, value in fields.items() if value}


def show_address(raw: bytes, visible: bool) -> str:
    if not visible:
        return raw.hex()
    return str(raw) if isinstance(raw, Address) else base58.b58encode_check(raw).decode()


def read_text(value: object) -> str:
    if not isinstance(value, str):
        raise JavaError("Expected string.")
    return value


def read_hex(value: object) -> bytes:
    digits = read_text(value).removeprefix("0x")
    try:
        return bytes.fromhex("0" * (len(digits) % 2) + digits)
    except ValueError:
        raise JavaError("INVALID hex String") from None


def read_address(value: object, visible: bool, field: str) -> bytes:
    """Bytes that were given as an address, whatever their length."""
    if not visible or value == "":
        return read_hex(value)
    try:
        return Address(base58.b58decode_check(read_text(value)[:64]))
    except ValueError:
        raise JavaError(f"invalid address for field: {field}") from None


def read_integer(value: object) -> int:
    try:
        number = int(str(value))
    except ValueError:
        raise JavaError(f"Couldn't parse integer: {str(value)[:64]}") from None
    if not -(2**63) <= number < 2**63:
        raise JavaError(f"Couldn't parse integer: Number out of range for 64-bit signed integer: {number}")
    return number


def show(message: Message, visible: bool) -> Json:
    def one(field: FieldDescriptor, value: Any) -> Any:
        if field.message_type:
            return show(value, visible)
        if field.enum_type:
            return known.name if (known := field.enum_type.values_by_number.get(value)) else value
        if field.type == field.TYPE_BYTES:
            return show_address(value, visible and field.name.endswith("address"))
        return value

    return {
        field.name: [one(field, item) for item in value] if field.is_repeated else one(field, value)
        for field, value in message.ListFields()
    }


def read(kind: type[M], fields: object, visible: bool) -> M:
    """Like a node, it ignores the fields that the message does not have."""
    try:
        return kind(**_arguments(kind.DESCRIPTOR, fields, visible))
    except (TypeError, ValueError, OverflowError) as error:
        raise JavaError(str(error)) from None


def _arguments(descriptor: Any, fields: object, visible: bool) -> Json:
    if not isinstance(fields, Mapping):
        raise JavaError('Expected "{".')
    return {
        name: [_value(field, item, visible) for item in value] if field.is_repeated else _value(field, value, visible)
        for name, value in fields.items()
        if value is not None and (field := descriptor.fields_by_name.get(name))
    }


def _value(field: FieldDescriptor, value: Any, visible: bool) -> Any:
    if field.message_type:
        return _arguments(field.message_type, value, visible)
    if field.enum_type and isinstance(value, str):  # solc writes "function" where the protocol has "Function".
        return next((known.name for known in field.enum_type.values if known.name.lower() == value.lower()), value)
    if field.type == field.TYPE_BYTES:
        name = field.full_name.replace("tronplan.", "protocol.")
        return read_address(value, visible, name) if name.endswith("address") else read_hex(value)
    if field.type in (field.TYPE_STRING, field.TYPE_BOOL):
        return value
    return read_integer(value)


def read_abi(entries: Sequence[Mapping[str, Any]]) -> wire.Abi:
    return read(wire.Abi, {"entrys": entries}, False)


def read_transaction(fields: Mapping[str, Any], visible: bool) -> Transaction:
    """It is rebuilt from `raw_data`: `raw_data_hex` and `txID` are not read."""
    try:
        contracts = [_read_contract(contract, visible) for contract in fields["raw_data"]["contract"]]
        raw = read(wire.Raw, {**fields["raw_data"], "contract": []}, visible)
        signatures = tuple(map(read_hex, fields.get("signature") or ()))
    except (KeyError, TypeError):
        raise JavaError("null", "java.lang.NullPointerException") from None
    raw.contract.extend(contracts)
    return Transaction(raw.SerializeToString(), signatures)


def _read_contract(fields: Mapping[str, Any], visible: bool) -> wire.Contract:
    name = fields["type"]
    if name not in _KINDS:
        raise JavaError(f"The sandbox takes only these types: {', '.join(_KINDS)}")
    value = read(_KINDS[name], fields["parameter"]["value"], visible).SerializeToString()
    contract = read(wire.Contract, {"Permission_id": fields.get("Permission_id")}, visible)
    contract.type = TYPE_NUMBERS[_KINDS[name]]
    contract.parameter.CopyFrom(wire.Parameter(type_url=TYPE_URL_PREFIX + name, value=value))
    return contract


def decode_transaction(signed: bytes) -> Transaction:
    """A node hashes its own encoding of the raw part, not the bytes that it was sent."""
    try:
        parsed = wire.Transaction.FromString(signed)
    except DecodeError:
        raise JavaError(
            "While parsing a protocol message, the input ended unexpectedly in the middle of a field.",
            "com.google.protobuf.InvalidProtocolBufferException",
        ) from None
    return Transaction(parsed.raw_data.SerializeToString(), tuple(parsed.signature))


def show_transaction(transaction: Transaction, visible: bool, ret: Json | None = None) -> Json:
    shown = _show_packed(transaction, visible)
    shown["raw_data"]["contract"][0]["parameter"]["value"] = show(transaction.operation, visible)
    if ret is not None:
        shown["ret"] = [ret]
    return shown | {"raw_data_hex": transaction.raw_bytes.hex(), "txID": transaction.txid.hex()}


def echo_transaction(transaction: Transaction) -> str:
    """What `broadcasthex` repeats: JSON inside a string, with each contract's value left as hex."""
    return json.dumps(_show_packed(transaction, False))


def _show_packed(transaction: Transaction, visible: bool) -> Json:
    raw = show(transaction.raw, visible)
    for contract in raw.get("contract", ()):
        number = contract.get("type", 0)
        contract["type"] = _KIND_NAMES.get(number, number)
    return compact(raw_data=raw, signature=[signature.hex() for signature in transaction.signatures])
