"""A node's JSON, read into our records. A node omits whatever is zero, false or empty."""

from collections.abc import Mapping
from typing import Any

from tronplan.ledger.accounts import WINDOW_SLOTS, Account, Delegation, Meter, Pool, Unstaking
from tronplan.ledger.resources import as_stored
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.chain import BLOCK_MS, Block, Log, Receipt
from tronplan.tron.transaction import Resource
from tronplan.tvm.state import Contract, Permission

Json = Mapping[str, Any]

_RESOURCES: Mapping[str, Resource] = {"ENERGY": "energy", "BANDWIDTH": "bandwidth"}


def block(reply: Json) -> Block:
    raw = reply["block_header"]["raw_data"]
    producer = raw.get("witness_address", "")  # In block 0 this is a sentence.
    return Block(
        number=raw.get("number", 0),
        time_ms=raw.get("timestamp", 0),
        id=bytes.fromhex(reply["blockID"]),
        producer=Address.from_hex(producer) if len(producer) == 42 else ZERO_ADDRESS,
        parent_id=bytes.fromhex(raw.get("parentHash", "")),
    )


def parameters(reply: Json) -> dict[str, int]:
    return {entry["key"]: entry.get("value", 0) for entry in reply["chainParameter"]}


def pools(reply: Json) -> dict[Resource, Pool]:
    return {
        "energy": Pool(reply["TotalEnergyLimit"], reply.get("TotalEnergyWeight", 0)),
        "bandwidth": Pool(reply["TotalNetLimit"], reply.get("TotalNetWeight", 0)),
    }


def account(reply: Json, head_time_ms: int) -> Account | None:
    """The node serves usage as it has recovered by the head, but bills from what it has stored."""
    if not reply:
        return None
    slot = head_time_ms // BLOCK_MS
    energy = reply.get("account_resource", {})
    staked = {entry.get("type", "BANDWIDTH"): entry.get("amount", 0) for entry in reply.get("frozenV2", ())}
    legacy_energy = energy.get("frozen_balance_for_energy", {}).get("frozen_balance", 0)
    legacy_bandwidth = sum(entry.get("frozen_balance", 0) for entry in reply.get("frozen", ()))
    owner = [reply["owner_permission"]] if "owner_permission" in reply else []
    free_used_at_slot = min(slot, reply.get("latest_consume_free_time", 0) // BLOCK_MS)
    return Account(
        energy=_meter(energy, "energy", "energy", staked.get("ENERGY", 0), legacy_energy, slot),
        bandwidth=_meter(reply, "net", "bandwidth", staked.get("BANDWIDTH", 0), legacy_bandwidth, slot),
        free_usage=_stored_free_usage(reply.get("free_net_usage", 0), slot - free_used_at_slot),
        free_used_at_slot=free_used_at_slot,
        is_contract=reply.get("type") == "Contract",
        created_ms=reply.get("create_time", 0),
        last_operation_ms=reply.get("latest_opration_time", 0),
        permissions=tuple(map(_permission, [*owner, *reply.get("active_permission", ())])),
        trc10={int(e["key"]): e.get("value", 0) for e in reply.get("assetV2", ()) if e["key"].isdecimal()},
        unstaking=tuple(
            Unstaking(resource, entry.get("unfreeze_amount", 0), entry.get("unfreeze_expire_time", 0))
            for entry in reply.get("unfrozenV2", ())
            if (resource := _RESOURCES.get(entry.get("type", "BANDWIDTH")))
        ),
        votes=tuple((Address.from_hex(e["vote_address"]), e.get("vote_count", 0)) for e in reply.get("votes", ())),
        claimed_ms=reply.get("latest_withdraw_time", 0),
        is_producer=reply.get("is_witness", False),
    )


def _stored_free_usage(served: int, slots_since: int) -> int:
    """Undo the recovery: free usage still reaches zero one window after it was last spent, not after the head."""
    if slots_since >= WINDOW_SLOTS:
        return 0
    return -(-served * WINDOW_SLOTS // (WINDOW_SLOTS - slots_since))


def _meter(fields: Json, prefix: str, suffix: str, staked_sun: int, legacy_sun: int, slot: int) -> Meter:
    window = fields.get(f"{prefix}_window_size", 0) * (1 if fields.get(f"{prefix}_window_optimized") else 1000)
    served = Meter(
        staked_sun=staked_sun,
        legacy_staked_sun=legacy_sun,
        delegated_in_sun=fields.get(f"acquired_delegated_frozenV2_balance_for_{suffix}", 0)
        + fields.get(f"acquired_delegated_frozen_balance_for_{suffix}", 0),
        delegated_out_sun=fields.get(f"delegated_frozenV2_balance_for_{suffix}", 0),
        usage=fields.get(f"{prefix}_usage", 0),
        used_at_slot=slot,
        window_millislots=window or WINDOW_SLOTS * 1000,
        legacy_delegated_out_sun=fields.get(f"delegated_frozen_balance_for_{suffix}", 0),
    )
    used_at_ms = fields.get("latest_consume_time_for_energy" if prefix == "energy" else "latest_consume_time")
    return as_stored(served, used_at_ms // BLOCK_MS) if used_at_ms else served


def _permission(reply: Json) -> Permission:
    return Permission(
        id=reply.get("id", 0),
        threshold=reply.get("threshold", 0),
        weights={Address.from_hex(key["address"]): key.get("weight", 0) for key in reply.get("keys", ())},
        operations=bytes.fromhex(reply.get("operations", "")),
        name=reply.get("permission_name", ""),
    )


def delegations(reply: Json) -> dict[Resource, Delegation]:
    """From `getdelegatedresourcev2`, which has one record of what is locked and one of the rest."""

    def of(resource: Resource) -> Delegation:
        held = [
            (record.get(f"frozen_balance_for_{resource}", 0), record.get(f"expire_time_for_{resource}", 0))
            for record in reply.get("delegatedResource", ())
        ]
        return Delegation(
            unlocked_sun=sum(sun for sun, until_ms in held if not until_ms),
            locked_sun=sum(sun for sun, until_ms in held if until_ms),
            locked_until_ms=max((until_ms for _, until_ms in held), default=0),
        )

    return {resource: of(resource) for resource in _RESOURCES.values()}


def contract(reply: Json) -> Contract | None:
    """From `getcontractinfo`."""
    if not reply:
        return None
    record = reply["smart_contract"]
    origin = record.get("origin_address")
    return Contract(
        code=bytes.fromhex(reply.get("runtimecode", "")),
        origin=Address.from_hex(origin) if origin else ZERO_ADDRESS,
        user_percent=record.get("consume_user_resource_percent", 0),
        origin_energy_limit=record.get("origin_energy_limit", 0),
        energy_factor=reply.get("contract_state", {}).get("energy_factor", 0),
        version=record.get("version", 0),
        abi=tuple(record.get("abi", {}).get("entrys", ())),
        name=record.get("name", ""),
        creation_txid=bytes.fromhex(record.get("trx_hash", "")),
    )


def logs(entries: Any) -> tuple[Log, ...]:
    return tuple(
        Log(
            Address.from_hex(entry["address"]),
            tuple(int(topic, 16) for topic in entry.get("topics", ())),
            bytes.fromhex(entry.get("data", "")),
        )
        for entry in entries
    )


def message(text: str) -> str:
    """Some endpoints send a message as hex and others as plain text."""
    try:
        return bytes.fromhex(text).decode(errors="replace")
    except ValueError:
        return text


def receipt(reply: Json) -> Receipt:
    bill = reply.get("receipt", {})
    address = reply.get("contract_address")
    restaked = {entry["key"]: entry.get("value", 0) for entry in reply.get("cancel_unfreezeV2_amount", ())}
    return Receipt(
        txid=bytes.fromhex(reply["id"]),
        block_number=reply["blockNumber"],
        block_time_ms=reply.get("blockTimeStamp", 0),
        fee_sun=reply.get("fee", 0),
        net_usage=bill.get("net_usage", 0),
        net_fee_sun=bill.get("net_fee", 0),
        energy_total=bill.get("energy_usage_total", 0),
        energy_penalty=bill.get("energy_penalty_total", 0),
        energy_from_stake=bill.get("energy_usage", 0),
        energy_from_origin=bill.get("origin_energy_usage", 0),
        energy_fee_sun=bill.get("energy_fee", 0),
        vm_result=bill.get("result") or ("UNKNOWN" if reply.get("result") == "FAILED" else None),
        message=message(reply.get("resMessage", "")),
        return_data=bytes.fromhex("".join(reply.get("contractResult", ()))),
        logs=logs(reply.get("log", ())),
        contract_address=Address.from_hex(address) if address else None,
        paid_out_sun=reply.get("withdraw_amount", 0) + reply.get("withdraw_expire_amount", 0),
        restaked_energy_sun=restaked.get("ENERGY", 0),
        restaked_bandwidth_sun=restaked.get("BANDWIDTH", 0),
    )
