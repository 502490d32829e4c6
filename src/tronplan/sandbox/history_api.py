"""The endpoints that read blocks, transactions, receipts and the chain's rules."""

from collections.abc import Iterable
from dataclasses import replace

from tronplan.sandbox import protojson, rewards
from tronplan.sandbox.blocks import BLOCK_VERSION
from tronplan.sandbox.protojson import Json, compact
from tronplan.sandbox.records import ChainEntry, SellerPayment
from tronplan.sandbox.request import NodeRequest
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.chain import Block, Log
from tronplan.tron.crypto import SIGNATURE_BYTES, sha256

_MAX_BLOCKS_LISTED = 100
_BLOCK_ID_DIGITS = 64


def getnowblock(request: NodeRequest) -> Json:
    return _show_block(request, request.head)


def getblock(request: NodeRequest) -> Json:
    wanted = protojson.read_text(request.fields.get("id_or_num", ""))
    if not wanted:
        block: Block | None = request.head
    elif len(wanted) == _BLOCK_ID_DIGITS:
        block = _block_by_id(request, protojson.read_hex(wanted))
    elif (number := protojson.read_integer(wanted)) < 0:
        return {"Error": "num must be non-positive number."}  # So the node says.
    else:
        block = _block(request, number)
    return _show_block(request, block, detail=request.flag("detail"))


def getblockbynum(request: NodeRequest) -> Json:
    return _show_block(request, _block(request, request.integer("num")))


def getblockbyid(request: NodeRequest) -> Json:
    return _show_block(request, _block_by_id(request, request.hex("value")))


def getblockbylimitnext(request: NodeRequest) -> Json:
    return _show_blocks(request, request.integer("startNum"), request.integer("endNum"))


def getblockbylatestnum(request: NodeRequest) -> Json:
    end = request.head.number + 1
    return _show_blocks(request, end - request.integer("num"), end)


def gettransactioncountbyblocknum(request: NodeRequest) -> Json:
    block = _block(request, request.integer("num"))
    return {"count": request.store.count_in(block.number) if block else 0}


def _block(request: NodeRequest, number: int) -> Block | None:
    return request.store.block(number) if 0 <= number <= request.head.number else None


def _block_by_id(request: NodeRequest, block_id: bytes) -> Block | None:
    block = _block(request, int.from_bytes(block_id[:8]))
    return block if block and block.id == block_id else None


def _show_blocks(request: NodeRequest, start: int, end: int) -> Json:
    numbers = range(start, end) if end - start <= _MAX_BLOCKS_LISTED else ()
    return compact(block=[_show_block(request, block) for n in numbers if (block := _block(request, n))])


def _show_block(request: NodeRequest, block: Block | None, *, detail: bool = True) -> Json:
    if block is None:
        return {}
    raw = compact(
        timestamp=block.time_ms,
        txTrieRoot=request.store.transactions_root(block.number).hex(),
        parentHash=block.parent_id.hex(),
        number=block.number,
        witness_address=request.show_address(block.producer),
        version=block.number and BLOCK_VERSION,
    )
    return compact(
        blockID=block.id.hex(),
        # Nobody signs a sandbox's blocks.
        block_header=compact(raw_data=raw, witness_signature=block.number and "00" * SIGNATURE_BYTES),
        transactions=detail and [_show_entry(request, entry) for entry in request.store.entries_in(block.number)],
    )


def gettransactionbyid(request: NodeRequest) -> Json:
    """Like a node's, it also finds a transaction that is only in the pool."""
    entry = request.store.landed_entry(request.hex("value"), request.head.number)
    return _show_entry(request, entry) if entry or request.solid else gettransactionfrompending(request)


def gettransactionfrompending(request: NodeRequest) -> Json:
    return _show_entry(request, request.store.pending_entry(request.hex("value")))


def gettransactionlistfrompending(request: NodeRequest) -> Json:
    return compact(txId=[entry.transaction.txid.hex() for entry in request.store.entries_in(None)])


def getpendingsize(request: NodeRequest) -> Json:
    return {"pendingSize": request.store.count_in(None)}


def _show_entry(request: NodeRequest, entry: ChainEntry | None) -> Json:
    if entry is None:
        return {}
    ret = {"contractRet": entry.receipt.vm_result or "SUCCESS"}
    return protojson.show_transaction(entry.transaction, request.visible, ret)


def gettransactioninfobyid(request: NodeRequest) -> Json:
    entry = request.store.landed_entry(request.hex("value"), request.head.number)
    return _show_receipt(request, entry) if entry else {}


def gettransactioninfobyblocknum(request: NodeRequest) -> Json | list[Json]:
    number = request.integer("num")
    if number <= 0:
        return {}
    entries = request.store.entries_in(number) if number <= request.head.number else ()
    return [_show_receipt(request, entry) for entry in entries]


def _show_receipt(request: NodeRequest, entry: ChainEntry) -> Json:
    receipt, operation = entry.receipt, entry.transaction.operation
    is_claim = isinstance(operation, wire.WithdrawBalanceContract)
    restaked = {"ENERGY": receipt.restaked_energy_sun, "TRON_POWER": 0, "BANDWIDTH": receipt.restaked_bandwidth_sun}
    return compact(
        id=receipt.txid.hex(),
        fee=receipt.fee_sun,
        blockNumber=receipt.block_number,
        blockTimeStamp=receipt.block_time_ms,
        contractResult=[receipt.return_data.hex()],
        contract_address=receipt.contract_address and request.show_address(receipt.contract_address),
        receipt=compact(
            energy_usage=receipt.energy_from_stake,
            energy_fee=receipt.energy_fee_sun,
            origin_energy_usage=receipt.energy_from_origin,
            energy_usage_total=receipt.energy_total,
            net_usage=receipt.net_usage,
            net_fee=receipt.net_fee_sun,
            result=receipt.vm_result,
            energy_penalty_total=receipt.energy_penalty,
        ),
        log=[show_log(log, str(log.address) if request.visible else log.address[1:].hex()) for log in receipt.logs],
        result=not receipt.succeeded and "FAILED",
        resMessage=request.show_text(receipt.message),
        internal_transactions=show_payments(request, receipt.txid, entry.payments),
        withdraw_amount=is_claim and receipt.paid_out_sun,
        withdraw_expire_amount=not is_claim and receipt.paid_out_sun,
        cancel_unfreezeV2_amount=isinstance(operation, wire.CancelAllUnfreezeV2Contract)
        and [{"key": name, "value": sun} for name, sun in restaked.items()],
    )


def show_log(log: Log, address: str) -> Json:
    return compact(address=address, topics=[topic.to_bytes(32).hex() for topic in log.topics], data=log.data.hex())


def show_payments(request: NodeRequest, txid: bytes, payments: Iterable[SellerPayment]) -> list[Json]:
    return [
        {
            "hash": sha256(txid + position.to_bytes(8)).hex(),
            "caller_address": request.show_address(payment.sender),
            "transferTo_address": request.show_address(payment.to),
            "callValueInfo": [compact(callValue=payment.amount_sun)],
            "note": b"call".hex(),
        }
        for position, payment in enumerate(payments)
    ]


def getchainparameters(request: NodeRequest) -> Json:
    return {"chainParameter": [compact(key=key, value=value) for key, value in request.store.meta.parameters.items()]}


def getnextmaintenancetime(request: NodeRequest) -> Json:
    return {"num": rewards.next_maintenance_ms(request.store, request.head.time_ms)}


def getenergyprices(request: NodeRequest) -> Json:
    return {"prices": f"0:{request.store.meta.parameters['getEnergyFee']}"}


def getbandwidthprices(request: NodeRequest) -> Json:
    return {"prices": f"0:{request.store.meta.parameters['getTransactionFee']}"}


def getnodeinfo(request: NodeRequest) -> Json:
    head, solid = request.store.head, replace(request, solid=True).head
    counts = ("activeNodeSize", "passiveNodeSize", "sendNodeSize", "maxConnectCount", "sameIpMaxConnectCount")
    peering = ("listenPort", "backupListenPort", "backupMemberSize", "backupPriority", "minParticipationRate")
    return {
        "beginSyncNum": solid.number,
        "block": f"Num:{head.number},ID:{head.id.hex()}",
        "solidityBlock": f"Num:{solid.number},ID:{solid.id.hex()}",
        **dict.fromkeys(("currentConnectCount", "activeConnectCount", "passiveConnectCount", "totalFlow"), 0),
        "peerList": [],
        "configNodeInfo": {
            "codeVersion": "4.8.2",  # The java-tron whose answers these follow.
            "versionNum": "18643",
            "p2pVersion": "0",
            "discoverEnable": False,
            **dict.fromkeys(counts + peering, 0),
            "dbVersion": 2,
            "supportConstant": True,
            "minTimeRatio": 0.0,
            "maxTimeRatio": 5.0,
            "allowCreationOfContracts": 1,
            "allowAdaptiveEnergy": 0,
        },
        "cheatWitnessInfoMap": {},
    }
