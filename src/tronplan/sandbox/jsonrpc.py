"""The part of java-tron's Ethereum-style API that reads state. It shows the head with the pool on top."""

import inspect
import json
import re
from collections.abc import Callable
from typing import Any

from tronplan.sandbox import blocks, call_api
from tronplan.sandbox.protojson import Json, read_hex
from tronplan.sandbox.request import NodeRequest
from tronplan.tron.address import ZERO_ADDRESS, Address

_MAX_BATCH = 100
_ERROR_STRING_SELECTOR = bytes.fromhex("08c379a0")

_INVALID_REQUEST, _NO_METHOD, _INVALID_PARAMS, _PARSE_ERROR = -32600, -32601, -32602, -32700
_VM_FAILURE, _LIMIT_EXCEEDED = -32000, -32005


class _RpcError(Exception):
    def __init__(self, code: int, message: str, data: str | None = "{}") -> None:
        self.fields = {"code": code, "message": message} | ({"data": data} if data else {})


def answer(request: NodeRequest, body: bytes) -> Json | list[Json] | None:
    """None is an empty body, which is what a call with no id gets."""
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return _refusal(_PARSE_ERROR, "JSON parse error")
    if not isinstance(document, list) or not document:
        return _answer_one(request, document)
    if len(document) > _MAX_BATCH:
        return [_refusal(_LIMIT_EXCEEDED, f"Batch size {len(document)} exceeds the limit of {_MAX_BATCH}")]
    return [reply for item in document if (reply := _answer_one(request, item))] or None


def _refusal(code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "error": {"code": code, "message": message}, "id": None}


def _answer_one(request: NodeRequest, item: object) -> Json | None:
    if not isinstance(item, dict) or not isinstance(item.get("method"), str):
        return _refusal(_INVALID_REQUEST, "Invalid Request")
    if item.get("id") is None:
        return None
    reply = {"jsonrpc": "2.0", "id": item["id"]}
    params = item.get("params") or []
    try:
        if item["method"] not in _METHODS:
            raise _RpcError(_NO_METHOD, "method not found", None)
        method, parameter_count = _METHODS[item["method"]]
        if not isinstance(params, list) or len(params) != parameter_count:
            raise _RpcError(_INVALID_PARAMS, "method parameters invalid", None)
        return reply | {"result": method(request, *params)}
    except _RpcError as error:
        return reply | {"error": error.fields}


def _bytes(value: object) -> bytes:
    if not isinstance(value, str) or not re.fullmatch("(0x)?[0-9a-fA-F]*", value):
        raise _RpcError(_INVALID_PARAMS, "exception decoding Hex string: invalid characters encountered in Hex string")
    return read_hex(value)


def _address(value: object) -> Address:
    try:
        return Address.from_hex(_bytes(value).hex())
    except ValueError:
        raise _RpcError(_INVALID_PARAMS, "invalid address") from None


def _require_latest(tag: object) -> None:
    if tag in ("earliest", "pending", "finalized", "safe"):
        raise _RpcError(_INVALID_PARAMS, "TAG [earliest | pending | finalized | safe] not supported")
    if tag != "latest":
        raise _RpcError(_INVALID_PARAMS, "QUANTITY not supported, just support TAG as latest")


def _chain_id(request: NodeRequest) -> str:
    return "0x" + blocks.rules(request.store).genesis_id[-4:].hex()


def _block_number(request: NodeRequest) -> str:
    return hex(request.head.number)


def _gas_price(request: NodeRequest) -> str:
    return hex(blocks.rules(request.store).energy_price_sun)


def _get_balance(request: NodeRequest, address: object, tag: object) -> str:
    _require_latest(tag)
    return hex(request.state.balance(_address(address)))


def _get_code(request: NodeRequest, address: object, tag: object) -> str:
    _require_latest(tag)
    contract = request.state.contract(_address(address))
    return "0x" + (contract.code.hex() if contract else "")


def _get_storage_at(request: NodeRequest, address: object, slot: object, tag: object) -> str:
    _require_latest(tag)
    holder, key = _address(address), _bytes(slot)
    if len(key) > 32:
        raise _RpcError(_INVALID_PARAMS, "invalid storage key value")
    return f"0x{(request.state.contract(holder) and request.state.storage(holder, int.from_bytes(key))) or 0:064x}"


def _call(request: NodeRequest, fields: object, block: object) -> str:
    if not isinstance(block, dict):  # Given a block's number or hash, a node silently uses the latest state.
        _require_latest(block)
    if not isinstance(fields, dict):
        raise _RpcError(_INVALID_PARAMS, "method parameters invalid", None)
    owner = _address(fields["from"]) if fields.get("from") else ZERO_ADDRESS
    data = _bytes(fields.get("data") or fields.get("input") or "")
    value_sun = int.from_bytes(_bytes(fields.get("value") or ""))
    if value_sun >= 2**63:
        raise _RpcError(_INVALID_PARAMS, "invalid param value: invalid hex number")
    try:
        receipt = call_api.run(request, owner, _address(fields.get("to", "")), data, value_sun).receipt
    except call_api.CallRefused as refusal:
        code = _INVALID_REQUEST if refusal.code == "CONTRACT_VALIDATE_ERROR" else _VM_FAILURE
        raise _RpcError(code, refusal.cause) from None
    returned = receipt.return_data
    if receipt.succeeded:
        return "0x" + returned.hex()
    raise _RpcError(_VM_FAILURE, receipt.message + _reason(returned), "0x" + returned.hex() if returned else "{}")


def _reason(returned: bytes) -> str:
    if not returned.startswith(_ERROR_STRING_SELECTOR):
        return ""
    return ": " + returned[68 : 68 + int.from_bytes(returned[36:68])].decode(errors="replace")


def _get_block_by_number(request: NodeRequest, number: object, in_full: object) -> Json | None:
    """Only the fields that name it."""
    height = request.head.number if number == "latest" else int.from_bytes(_bytes(number))
    if (block := request.store.block(height) if height <= request.head.number else None) is None:
        return None
    ids = {"hash": "0x" + block.id.hex(), "parentHash": "0x" + block.parent_id.hex()}
    return {"number": hex(height), "timestamp": hex(block.time_ms // 1000), **ids}


def _get_transaction_by_hash(request: NodeRequest, txid: object) -> Json | None:
    """Only the fields that place it."""
    entry = request.store.landed_entry(_bytes(txid), request.head.number)
    return (
        {"hash": "0x" + entry.transaction.txid.hex(), "blockNumber": hex(entry.receipt.block_number)} if entry else None
    )


def _send_raw_transaction(request: NodeRequest, signed: object) -> str:
    raise _RpcError(_NO_METHOD, "the method eth_sendRawTransaction does not exist/is not available")


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "eth_blockNumber": _block_number,
    "eth_call": _call,
    "eth_chainId": _chain_id,
    "eth_gasPrice": _gas_price,
    "eth_getBalance": _get_balance,
    "eth_getBlockByNumber": _get_block_by_number,
    "eth_getCode": _get_code,
    "eth_getStorageAt": _get_storage_at,
    "eth_getTransactionByHash": _get_transaction_by_hash,
    "eth_sendRawTransaction": _send_raw_transaction,
    "net_version": _chain_id,
}
_METHODS = {name: (method, len(inspect.signature(method).parameters) - 1) for name, method in _FUNCTIONS.items()}
