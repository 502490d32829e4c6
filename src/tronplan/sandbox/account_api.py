"""The endpoints that read accounts, their resources and delegations, and contracts."""

from collections import Counter
from dataclasses import replace

from tronplan.config.sandbox_accounts import PRODUCERS
from tronplan.ledger import resources
from tronplan.ledger.accounts import Account, Meter
from tronplan.sandbox import blocks
from tronplan.sandbox.protojson import Json, compact
from tronplan.sandbox.request import NodeRequest
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.chain import BLOCK_MS
from tronplan.tron.crypto import keccak
from tronplan.tron.transaction import RESOURCES, Resource
from tronplan.tvm.state import Contract, Permission

_DELEGATION_BASE_BYTES = 275
_MAINTENANCE_CYCLE = 1  # It never ends, so energy factors stay as they are.


def _account(request: NodeRequest, name: str, message: str) -> tuple[Address, Account] | None:
    address = request.address(name, message)
    account = request.state.account(address) if address else None
    return (address, account) if address and account else None


def getaccount(request: NodeRequest) -> Json:
    """Usage is recovered to the head, but the times are those at which it was last spent."""
    if not (found := _account(request, "address", "Account")):
        return {}
    address, account = found
    contract = request.state.contract(address) if account.is_contract else None
    permissions = {permission.id: show_permission(request, permission) for permission in account.permissions}
    return compact(
        account_name=contract and request.show_text(contract.name),
        type=account.is_contract and "Contract",
        address=request.show_address(address),
        balance=request.state.balance(address),
        create_time=account.created_ms,
        latest_opration_time=account.last_operation_ms,
        free_net_usage=resources.free_usage_at(account, request.slot),
        latest_consume_time=account.bandwidth.used_at_slot * BLOCK_MS,
        latest_consume_free_time=account.free_used_at_slot * BLOCK_MS,
        **_show_meter(account.bandwidth, request.slot, "net", "bandwidth"),
        account_resource=compact(
            latest_consume_time_for_energy=account.energy.used_at_slot * BLOCK_MS,
            **_show_meter(account.energy, request.slot, "energy", "energy"),
        ),
        owner_permission=permissions.pop(0, None),
        active_permission=list(permissions.values()),
        frozenV2=[
            compact(amount=account.bandwidth.staked_sun),
            compact(type="ENERGY", amount=account.energy.staked_sun),
            {"type": "TRON_POWER"},
        ],
        unfrozenV2=[
            compact(
                type=entry.resource == "energy" and "ENERGY",
                unfreeze_amount=entry.amount_sun,
                unfreeze_expire_time=entry.ends_ms,
            )
            for entry in account.unstaking
        ],
        votes=[{"vote_address": request.show_address(who), "vote_count": count} for who, count in account.votes],
        latest_withdraw_time=account.claimed_ms,
        is_witness=account.is_producer,
    )


def getreward(request: NodeRequest) -> Json:
    address = request.address("address")
    return {"reward": request.state.reward_sun(address) if address else 0}


def listwitnesses(request: NodeRequest) -> Json:
    votes = Counter[Address]()
    for voter in request.state.voters():
        for producer, count in (request.state.account(voter) or Account()).votes:
            votes[producer] += count
    return {"witnesses": [compact(address=request.show_address(each), voteCount=votes[each]) for each in PRODUCERS]}


def _show_meter(stored: Meter, slot: int, prefix: str, suffix: str) -> Json:
    meter = resources.recovered(stored, slot)
    return {
        f"{prefix}_usage": meter.usage,
        f"{prefix}_window_size": meter.window_millislots,
        f"{prefix}_window_optimized": True,
        f"delegated_frozenV2_balance_for_{suffix}": meter.delegated_out_sun,
        f"acquired_delegated_frozenV2_balance_for_{suffix}": meter.delegated_in_sun,
    }


def show_permission(request: NodeRequest, permission: Permission) -> Json:
    return compact(
        type=permission.id and "Active",
        id=permission.id,
        permission_name=permission.name,
        threshold=permission.threshold,
        operations=permission.operations.hex(),
        keys=[{"address": request.show_address(key), "weight": weight} for key, weight in permission.weights.items()],
    )


def getaccountresource(request: NodeRequest) -> Json:
    if not (found := _account(request, "address", "Account")):
        return {}
    account, chain = found[1], blocks.rules(request.store)
    shown = {"freeNetUsed": resources.free_usage_at(account, request.slot), "freeNetLimit": chain["getFreeNetLimit"]}
    for resource, word in zip(RESOURCES, ("Energy", "Net"), strict=True):
        meter, pool = account.meter(resource), request.state.pool(resource)
        shown[f"{word}Used"] = resources.recovered(meter, request.slot).usage
        shown[f"{word}Limit"] = resources.reported_limit(meter, pool, chain)
        shown[f"Total{word}Limit"], shown[f"Total{word}Weight"] = pool.limit, pool.weight_trx
    cast = sum(count for _, count in account.votes)
    return compact(**shown, tronPowerUsed=cast, tronPowerLimit=account.voting_power_sun // SUN_PER_TRX)


def getaccountnet(request: NodeRequest) -> Json:
    return {name: value for name, value in getaccountresource(request).items() if "Net" in name}


def getcandelegatedmaxsize(request: NodeRequest) -> Json:
    found = _account(request, "owner_address", "CanDelegatedMaxSizeRequestMessage")
    code = request.integer("type")
    if not found or code not in (wire.BANDWIDTH, wire.ENERGY):
        return {}
    resource: Resource = "energy" if code == wire.ENERGY else "bandwidth"
    meter = resources.recovered(found[1].meter(resource), request.slot)
    if resource == "bandwidth":  # The delegation's own bytes, at their longest, need stake too.
        lock_period = request.store.meta.parameters["getMaxDelegateLockPeriod"]
        longest = wire.DelegateResourceContract(lock=True, lock_period=lock_period, balance=meter.staked_sun)
        extra_bytes = max(0, longest.ByteSize() - wire.DelegateResourceContract(balance=SUN_PER_TRX).ByteSize())
        meter = replace(meter, usage=meter.usage + _DELEGATION_BASE_BYTES + extra_bytes)
    sun = resources.delegatable_sun(meter, request.state.pool(resource), request.slot)
    return {"max_size": sun} if sun >= SUN_PER_TRX else {}


def getdelegatedresourcev2(request: NodeRequest) -> Json:
    owner, receiver = (request.address(name, "DelegatedResourceMessage") for name in ("fromAddress", "toAddress"))
    if not owner or not receiver:
        return {}
    unlocked, locked = {}, {}
    for resource in RESOURCES:
        held = request.state.delegation(owner, receiver, resource)
        unlocked[f"frozen_balance_for_{resource}"] = held.unlocked_sun
        locked[f"frozen_balance_for_{resource}"] = held.locked_sun
        locked[f"expire_time_for_{resource}"] = held.locked_sun and held.locked_until_ms
    pair = {"from": request.show_address(owner), "to": request.show_address(receiver)}
    return compact(delegatedResource=[pair | shown for record in (unlocked, locked) if (shown := compact(**record))])


def getdelegatedresourceaccountindexv2(request: NodeRequest) -> Json:
    party = request.address_bytes("value")
    pairs = request.state.delegating_pairs(party)
    return compact(
        account=request.show_address(party),
        fromAccounts=[request.show_address(owner) for owner, receiver in pairs if receiver == party],
        toAccounts=[request.show_address(receiver) for owner, receiver in pairs if owner == party],
    )


def getcontract(request: NodeRequest) -> Json:
    shown: Json = getcontractinfo(request).get("smart_contract", {})
    return shown


def getcontractinfo(request: NodeRequest) -> Json:
    address = request.address("value")
    contract = request.state.contract(address) if address else None
    if not address or not contract:
        return {}
    return compact(
        smart_contract=_show_contract(request, address, contract),
        runtimecode=contract.code.hex(),
        contract_state=compact(energy_factor=contract.energy_factor, update_cycle=_MAINTENANCE_CYCLE),
    )


def _show_contract(request: NodeRequest, address: Address, contract: Contract) -> Json:
    return {
        "origin_address": request.show_address(contract.origin),
        "contract_address": request.show_address(address),
        "abi": compact(entrys=list(contract.abi)),
        **compact(
            bytecode=contract.creation_code.hex(),
            consume_user_resource_percent=contract.user_percent,
            name=contract.name,
            origin_energy_limit=contract.origin_energy_limit,
            code_hash=keccak(contract.code).hex(),
            trx_hash=contract.creation_txid.hex(),
            version=contract.version,
        ),
    }
