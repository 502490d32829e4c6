"""The endpoints that build a transaction for a client to sign, and those that take a signed one."""

import json
from collections.abc import Mapping
from typing import Any

from tronplan.ledger.outcome import Rejected
from tronplan.sandbox import admission, blocks, protojson
from tronplan.sandbox.account_api import show_permission
from tronplan.sandbox.protojson import JavaError, Json, compact
from tronplan.sandbox.request import NodeRequest
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.transaction import Operation, Transaction
from tronplan.tvm.machine import deployment_address

_LIFETIME_MS = 60_000
_INVALID_CONTRACT = "org.tron.core.exception.ContractValidateException"
_PREFIXES = {"CONTRACT_VALIDATE_ERROR": "Contract validate error : ", "CONTRACT_EXE_ERROR": "Contract execute error : "}

# The endpoints whose fields are those of one operation.
BUILDERS: dict[str, type[Operation]] = {
    "accountpermissionupdate": wire.AccountPermissionUpdateContract,
    "cancelallunfreezev2": wire.CancelAllUnfreezeV2Contract,
    "createaccount": wire.AccountCreateContract,
    "createtransaction": wire.TransferContract,
    "delegateresource": wire.DelegateResourceContract,
    "freezebalancev2": wire.FreezeBalanceV2Contract,
    "undelegateresource": wire.UnDelegateResourceContract,
    "unfreezebalancev2": wire.UnfreezeBalanceV2Contract,
    "votewitnessaccount": wire.VoteWitnessContract,
    "withdrawbalance": wire.WithdrawBalanceContract,
    "withdrawexpireunfreeze": wire.WithdrawExpireUnfreezeContract,
}


def broadcasthex(request: NodeRequest) -> Json:
    try:
        signed = request.hex("transaction")
    except JavaError:
        raise JavaError(
            "exception decoding Hex string: invalid characters encountered in Hex string",
            "org.bouncycastle.util.encoders.DecoderException",
        ) from None
    transaction = protojson.decode_transaction(signed)
    code, message = _broadcast(request, transaction)
    return {
        "result": code == "SUCCESS",
        "code": code,
        "message": message,
        "transaction": protojson.echo_transaction(transaction),
        "txid": transaction.txid.hex(),
    }


def broadcasttransaction(request: NodeRequest) -> Json:
    transaction = protojson.read_transaction(request.fields, request.visible)
    code, message = _broadcast(request, transaction)
    outcome: Json = {"result": True} if code == "SUCCESS" else {"code": code, "message": request.show_text(message)}
    return outcome | {"txid": transaction.txid.hex()}


def _broadcast(request: NodeRequest, transaction: Transaction) -> tuple[str, str]:
    try:
        blocks.broadcast(request.store, transaction)
    except Rejected as rejection:
        return rejection.code, _PREFIXES.get(rejection.code, "") + rejection.message
    return "SUCCESS", ""


def getsignweight(request: NodeRequest) -> Json:
    transaction = protojson.read_transaction(request.fields, request.visible)
    try:
        owner = transaction.owner
    except ValueError:
        return {"result": {"code": "OTHER_ERROR", "message": "Invalid transaction: no valid contract"}}
    shown = protojson.show_transaction(transaction, request.visible)
    reply: Json = {"transaction": {"transaction": shown, "txid": shown["txID"], "result": {"result": True}}}
    try:
        if not request.state.exists(owner):
            raise admission.BadSignature("Account does not exist!")
        permission = admission.permission_for(request.state, owner, transaction)
        reply["permission"] = show_permission(request, permission)
        signers = admission.signers(permission, transaction)
    except admission.BadSignature as error:
        return reply | {"result": {"code": "PERMISSION_ERROR", "message": str(error)}}
    weight = sum(permission.weights[signer] for signer in signers)
    reply |= compact(approved_list=list(map(request.show_address, signers)), current_weight=weight)
    return reply | {"result": {} if weight >= permission.threshold else {"code": "NOT_ENOUGH_PERMISSION"}}


def build_checked(request: NodeRequest, kind: type[Operation]) -> Json:
    transaction = build(request, protojson.read(kind, request.fields, request.visible))
    try:
        blocks.try_out(request.store, transaction)
    except Rejected as rejection:
        if rejection.code == "CONTRACT_VALIDATE_ERROR":  # Fees are looked at only when it is sent.
            raise JavaError(rejection.message, _INVALID_CONTRACT) from None
    return show_unsigned(request, transaction)


def deploycontract(request: NodeRequest) -> Json:
    fields = {**request.fields, "origin_address": request.fields.get("owner_address"), "abi": None}
    contract = protojson.read(wire.SmartContract, fields, request.visible)
    contract.bytecode += request.hex("parameter")
    if entries := _abi_entries(request.fields.get("abi") or []):
        contract.abi.CopyFrom(protojson.read_abi(entries))
    operation = wire.CreateSmartContract(owner_address=contract.origin_address, new_contract=contract)
    return show_unsigned(request, build(request, operation, request.integer("fee_limit")))


def _abi_entries(abi: Any) -> Any:
    try:
        abi = json.loads(abi) if isinstance(abi, str) else abi
    except (ValueError, RecursionError):
        raise JavaError("abi is not valid JSON") from None
    return abi.get("entrys") if isinstance(abi, Mapping) else abi


def build(request: NodeRequest, operation: Operation, fee_limit_sun: int = 0) -> Transaction:
    """As a node builds one: it refers to the solidified block, and lives for a minute."""
    try:
        Address(operation.owner_address)
    except ValueError:
        raise JavaError("Invalid ownerAddress!", _INVALID_CONTRACT) from None
    store, memo = request.store, protojson.read_text(request.fields.get("extra_data") or "")
    permission = protojson.read(wire.Contract, {"Permission_id": request.fields.get("Permission_id")}, False)
    return Transaction.build(
        operation,
        reference_block_id=request.state.block_id(store.meta.solid_number),
        expiration_ms=store.head.time_ms + max(_LIFETIME_MS, store.meta.block_time_ms),
        timestamp_ms=request.now_ms,
        fee_limit_sun=fee_limit_sun,
        memo=memo.encode(errors="replace") if request.visible else protojson.read_hex(memo),
        permission_id=permission.Permission_id,
    )


def show_unsigned(request: NodeRequest, transaction: Transaction, ret: Json | None = None) -> Json:
    shown = protojson.show_transaction(transaction, request.visible, ret) | {"visible": request.visible}
    if isinstance(transaction.operation, wire.CreateSmartContract):
        shown["contract_address"] = deployment_address(transaction.txid, transaction.owner).hex()
    return shown
