"""Facts about accounts and transactions, straight from the node. None needs a key."""

import asyncio
from typing import Annotated, Any

from tronplan.actions.common import TokenName
from tronplan.errors import InputError, NodeUnavailable
from tronplan.model.clock import moment
from tronplan.model.intent import Asset
from tronplan.model.plan import Token
from tronplan.model.reads import (
    Bandwidth,
    Contact,
    ContactList,
    Energy,
    Resources,
    TokenBalance,
    TokenTransfer,
    TransactionInfo,
    TrxBalance,
)
from tronplan.model.request import READ_IF_ABSENT, Read, Request, Spelt
from tronplan.node import decode
from tronplan.node.api import Call, DryRun
from tronplan.operations.arguments import Account
from tronplan.operations.operation import Caller, operation
from tronplan.operations.service import Service
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.view import MAX_DECIMALS
from tronplan.tron import abi, trc20
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.amounts import TRX, TRX_DECIMALS, to_whole, trx_number
from tronplan.tron.chain import Receipt
from tronplan.tron.reverts import explain_revert
from tronplan.tron.text import clean, quoted
from tronplan.tron.transaction import Transaction

MAX_TRANSFERS_SHOWN = 50
MAX_TEXT_LENGTH = 500


def heading(runtime: Runtime) -> dict[str, Any]:
    return {"network": runtime.network_name, "note": runtime.network.note}


class AccountRequest(Request):
    address: Account = READ_IF_ABSENT


@operation("Read energy and bandwidth", "anyone")
async def check_address_resources(service: Service, request: AccountRequest, caller: Caller) -> Resources:
    """Use to see an address's energy, bandwidth and TRX, and whether it is activated."""
    return await resources(service.runtime, request.address)


@operation("Read a TRX balance", "anyone")
async def get_trx_balance(service: Service, request: AccountRequest, caller: Caller) -> TrxBalance:
    """Use to see how much TRX an address can spend."""
    return await _trx_balance(service.runtime, request.address)


class TokenBalanceRequest(AccountRequest):
    token: Annotated[TokenName, Spelt("token", "contract_address", "token_address")]


@operation("Read a token balance", "anyone")
async def get_trc20_balance(service: Service, request: TokenBalanceRequest, caller: Caller) -> TokenBalance:
    """Use to see how much USDT or other TRC-20 token an address holds."""
    return await token_balance(service.runtime, request.address, request.token)


@operation("List contacts", "operator")
async def list_contacts(service: Service, request: Request, caller: Caller) -> ContactList:
    """Use to find a payee by name. A contact's name stands for its address in any tool."""
    contacts = [Contact(name=name, address=str(address)) for name, address in service.runtime.names.contacts.items()]
    message = 'Only the operator can add one, as ali = "T…" under [contacts] in the configuration.'
    return ContactList(contacts=contacts, message=message)


async def _trx_balance(runtime: Runtime, address: Address) -> TrxBalance:
    account = await runtime.node.account(address)
    sun = account.get("balance", 0)
    return TrxBalance(
        **heading(runtime),
        address=str(address),
        activated=bool(account),
        balance=to_whole(sun, TRX_DECIMALS),
        balance_trx=trx_number(sun),
        balance_sun=sun,
    )


async def resources(runtime: Runtime, address: Address) -> Resources:
    balance, reply = await asyncio.gather(_trx_balance(runtime, address), runtime.node.resources(address))

    def meter(prefix: str) -> dict[str, int]:
        total, used = reply.get(f"{prefix}Limit", 0), reply.get(f"{prefix}Used", 0)
        return {"available": max(0, total - used), "total": total, "used": used}

    free = meter("freeNet")
    bandwidth = Bandwidth(**meter("Net"), free_available=free["available"], free_total=free["total"])
    return Resources(**dict(balance), energy=Energy(**meter("Energy")), bandwidth=bandwidth)


async def token_of(runtime: Runtime, asset: Asset) -> Token:
    decimals = TRX_DECIMALS if asset == TRX else await number(runtime, Address.parse(asset), trc20.DECIMALS)
    is_sound = decimals is not None and decimals <= MAX_DECIMALS
    return Token(symbol=runtime.names.symbol(asset), decimals=decimals if is_sound else None)


async def token_balance(runtime: Runtime, address: Address, asset: Asset) -> TokenBalance:
    held, token = await asyncio.gather(
        number(runtime, Address.parse(asset), trc20.balance_of(address)), token_of(runtime, asset)
    )
    if held is None:
        raise InputError(f"{asset} does not answer as a TRC-20 token on this network.", code="INVALID_ADDRESS")
    return TokenBalance(
        **heading(runtime),
        address=str(address),
        token=asset,
        symbol=token.symbol,
        decimals=token.decimals,
        balance=token.number(held),
        balance_base_units=str(held),
    )


async def number(runtime: Runtime, contract: Address, data: bytes) -> int | None:
    """The first word that a call returns, or None if it fails."""
    result = await dry_run(runtime, Call(ZERO_ADDRESS, contract, data))
    return abi.word_at(result.output, 0) if result.outcome == "success" and len(result.output) >= 32 else None


async def dry_run(runtime: Runtime, call: Call) -> DryRun:
    result = await runtime.node.dry_run(call)
    if result.outcome == "unsupported":
        remedy = "Use a node that has vm.supportConstant switched on."
        raise NodeUnavailable(f"The node does not run read-only calls: {quoted(result.message)}", remedy=remedy)
    return result


def _txid(value: object) -> bytes:
    if len(txid := abi.parse_hex(value)) != 32:
        raise InputError("a transaction's id has 64 hex digits")
    return txid


class TransactionRequest(Request):
    txid: Annotated[bytes, Spelt("tx_hash", "tx_id"), Read(_txid)]


@operation("Look up a transaction", "anyone")
async def get_transaction(service: Service, request: TransactionRequest, caller: Caller) -> TransactionInfo:
    """Use to see any transaction's result, cost, token transfers and finality. For a plan's own, use get_intent."""
    runtime, txid = service.runtime, request.txid
    node, explorer = runtime.node, runtime.network.explorer
    body, included, final = await asyncio.gather(
        node.transaction(txid), node.receipt(txid), node.receipt(txid, solid=True)
    )
    receipt = final or included
    if not body and not receipt:
        raise InputError(
            f"The node knows no transaction {txid.hex()}.",
            code="NOT_FOUND",
            remedy="If it was sent just now, it may still land: that it is not found is no reason to send it again.",
        )
    try:
        fields = _contents(body) if body else {}
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, InputError):
        raise NodeUnavailable("The node's reply to gettransactionbyid is malformed.") from None
    if receipt:
        fields |= _outcome(runtime, receipt)
    return TransactionInfo(
        **heading(runtime),
        **fields,
        tx_hash=txid.hex(),
        status="pending" if receipt is None else "success" if receipt.succeeded else "failed",
        final=final is not None,
        explorer_url=explorer + txid.hex() if explorer else None,
    )


def _contents(body: decode.Json) -> dict[str, Any]:
    contract = body["raw_data"]["contract"][0]
    value, memo = contract["parameter"]["value"], body["raw_data"].get("data")
    to = value.get("to_address") or value.get("contract_address") or value.get("receiver_address")
    amount_field = {"TransferContract": "amount", "TriggerSmartContract": "call_value"}.get(contract["type"])
    signed = Transaction(bytes.fromhex(body["raw_data_hex"]), tuple(map(bytes.fromhex, body.get("signature", ()))))
    return {
        "bandwidth_used": signed.billed_bytes,
        "type": clean(contract["type"], 60),
        "from_": str(Address.parse(value["owner_address"])) if "owner_address" in value else None,
        "to": str(Address.parse(to)) if to else None,
        "value_sun": int(value.get(amount_field, 0)) if amount_field else None,
        "memo": quoted(decode.message(memo), MAX_TEXT_LENGTH) if memo else None,
    }


def _outcome(runtime: Runtime, receipt: Receipt) -> dict[str, Any]:
    moves = list(trc20.events(receipt.logs, trc20.TRANSFER_EVENT))
    transfers = [
        TokenTransfer(
            token=str(token),
            symbol=runtime.names.symbol(str(token)),
            from_=str(source),
            to=str(to),
            amount_base_units=str(amount),
        )
        for token, source, to, amount in moves[:MAX_TRANSFERS_SHOWN]
    ]
    reason = explain_revert(receipt.return_data) if receipt.vm_result == "REVERT" else quoted(receipt.message)
    return {
        "block": receipt.block_number,
        "time": moment(receipt.block_time_ms),
        "energy_used": receipt.energy_total,
        "burn_sun": receipt.fee_sun,
        "vm_result": clean(receipt.vm_result, 40) if receipt.vm_result else None,
        "message": None if receipt.succeeded else reason,
        "token_transfers": transfers,
        "token_transfer_count": len(moves),
    }
