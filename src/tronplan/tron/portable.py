"""Transactions as other wallets pass them around: TronWeb's JSON, and wallet-cli's hex of the whole message.

Only the bytes count. A file whose fields say anything else than its bytes is refused, since a person may read those.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from tronplan.errors import InputError
from tronplan.tron.address import Address
from tronplan.tron.crypto import SIGNATURE_BYTES
from tronplan.tron.transaction import TYPE_URL_PREFIX, Transaction

MAX_FILE_BYTES = 32 * 1024 * 1024
MAX_SIGNATURES = 5  # A node takes no more.

_REMEDY = "Nothing was signed or kept. Export again, which gives the same transactions, and use that file."


def as_json(transaction: Transaction) -> dict[str, Any]:
    raw, operation = _fields(transaction.raw), transaction.operation
    raw["contract"][0]["type"] = type(operation).__name__
    raw["contract"][0]["parameter"]["value"] = _fields(operation)
    shown = {
        "visible": False,
        "txID": transaction.txid.hex(),
        "raw_data": raw,
        "raw_data_hex": transaction.raw_bytes.hex(),
    }
    return shown | ({"signature": [each.hex() for each in transaction.signatures]} if transaction.signatures else {})


def write(transactions: Sequence[Transaction], *, as_hex: bool = False) -> str:
    if as_hex:
        return "".join(f"{each.encode().hex()}\n" for each in transactions)
    return json.dumps({"transactions": list(map(as_json, transactions))}, indent=2) + "\n"


def is_hex(content: bytes | str) -> bool:
    return not _text(content).startswith(("{", "["))


def read_file(name: str, content: bytes) -> list[Transaction]:
    try:
        return read(content)
    except InputError as error:
        raise InputError(f"{name}: {error.message}", remedy=error.remedy) from None


def read(content: bytes | str) -> list[Transaction]:
    """Our own file, one transaction or a list of them in JSON, or one in hex on each line."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError("It is larger than any export.", remedy=_REMEDY)
    text = _text(content)
    try:
        found = text.split() if is_hex(text) else json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"It is not valid JSON, at line {error.lineno}.", remedy=_REMEDY) from None
    except (ValueError, RecursionError):
        raise InputError("It names a field twice, or is no export.", remedy=_REMEDY) from None
    entries = found.get("transactions", [found]) if isinstance(found, dict) else found
    if not isinstance(entries, list) or not entries:
        raise InputError("It holds no transaction.", remedy=_REMEDY)
    return [_read_one(entry, number) for number, entry in enumerate(entries, 1)]


def _text(content: bytes | str) -> str:
    """PowerShell's > writes UTF-16."""
    text = content if isinstance(content, str) else content.decode(json.detect_encoding(content), "replace")
    return text.lstrip("\ufeff").strip()


def _read_one(entry: Any, number: int) -> Transaction:
    try:
        if isinstance(entry, str):
            transaction = Transaction.decode(_bytes(entry))
        else:
            transaction = Transaction(_bytes(entry["raw_data_hex"]), tuple(map(_bytes, entry.get("signature") or ())))
        fault = _fault_in_bytes(transaction) or (None if isinstance(entry, str) else _disagreement(entry, transaction))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        fault = "is not a TRON transaction of a known kind, in TronWeb's JSON or in hex"
    if fault:
        raise InputError(f"Transaction {number} {fault}.", remedy=_REMEDY)
    return transaction


def _fault_in_bytes(transaction: Transaction) -> str | None:
    """Bytes that we cannot decode could do what no signer is shown."""
    raw, operation = transaction.raw, transaction.operation
    known = type(operation).FromString(raw.contract[0].parameter.value)
    known.DiscardUnknownFields()
    again = type(raw).FromString(transaction.raw_bytes)
    again.DiscardUnknownFields()
    again.contract[0].parameter.value = known.SerializeToString()
    again.contract[0].parameter.type_url = TYPE_URL_PREFIX + type(operation).__name__
    if raw.scripts or again.SerializeToString() != transaction.raw_bytes:
        return "has bytes that cannot be shown"
    if len(transaction.signatures) > MAX_SIGNATURES or any(len(s) != SIGNATURE_BYTES for s in transaction.signatures):
        return f"has more than {MAX_SIGNATURES} signatures, or one that is not {SIGNATURE_BYTES} bytes long"
    return None


def _disagreement(entry: Mapping[str, Any], transaction: Transaction) -> str | None:
    ours = as_json(transaction)
    wrong = (name for name in ("txID", "raw_data") if name in entry and _plain(entry[name]) != _plain(ours[name]))
    return (
        f"has a {name} that disagrees with its bytes, so the file was changed" if (name := next(wrong, None)) else None
    )


def _plain(value: Any, name: str = "") -> Any:
    """Without what wallets spell differently: defaults, the form of an address, and the case of hex."""
    if isinstance(value, Mapping):
        fields = {key: _plain(each, key) for key, each in value.items()}
        return {
            key: each for key, each in fields.items() if each not in ("0", "", "none", "false", "bandwidth", [], {})
        }
    if isinstance(value, list):
        return [_plain(each, name) for each in value]
    if name.endswith("address") and str(value).startswith("T"):
        try:
            return Address.parse(value).hex()
        except InputError:
            return value
    return str(value).lower().removeprefix("0x")


def _fields(message: Message) -> dict[str, Any]:
    def one(field: FieldDescriptor, value: Any) -> Any:
        if field.enum_type and (known := field.enum_type.values_by_number.get(value)):
            return known.name
        return _fields(value) if field.message_type else value.hex() if isinstance(value, bytes) else value

    return {
        field.name: [one(field, each) for each in value] if field.is_repeated else one(field, value)
        for field, value in message.ListFields()
    }


def _bytes(text: str) -> bytes:
    return bytes.fromhex(text.removeprefix("0x"))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) != len(pairs):
        raise ValueError
    return fields
