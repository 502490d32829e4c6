"""Stake 2.0: staking and unstaking TRX, lending the stake to another account, and taking it back."""

from dataclasses import replace

from tronplan.ledger import resources, voting
from tronplan.ledger.accounts import Account, Delegation, Meter, Unstaking
from tronplan.ledger.billing import Payer
from tronplan.ledger.outcome import invalid, valid_address
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.chain import BLOCK_MS, DAY_MS, Receipt
from tronplan.tron.transaction import RESOURCES, Resource

MAX_UNSTAKING = 32
_DEFAULT_LOCK_BLOCKS = 86_400


def freeze(payer: Payer, operation: wire.FreezeBalanceV2Contract) -> None:
    world, amount_sun = payer.world, operation.frozen_balance
    _require_stake_v2(payer, "FreezeV2")
    if amount_sun <= 0:
        raise invalid("frozenBalance must be positive")
    if amount_sun < SUN_PER_TRX:
        raise invalid("frozenBalance must be greater than or equal to 1 TRX")
    if amount_sun > payer.balance_sun:
        raise invalid("frozenBalance must be less than or equal to accountBalance")
    _add_stake(payer, _resource(operation.resource), amount_sun)
    world.balances[payer.address] = payer.balance_sun - amount_sun


def unfreeze(payer: Payer, operation: wire.UnfreezeBalanceV2Contract, receipt: Receipt) -> Receipt:
    _require_stake_v2(payer, "UnfreezeV2")
    resource, amount_sun = _resource(operation.resource), operation.unfreeze_balance
    staked_sun = payer.account.meter(resource).staked_sun
    if not staked_sun:
        raise invalid(f"no frozenBalance({'Energy' if resource == 'energy' else 'BANDWIDTH'})")
    if not 0 < amount_sun <= staked_sun:
        raise invalid(f"Invalid unfreeze_balance, [{amount_sun}] is error")
    paid_out_sun = _pay_out(payer)
    if len(payer.account.unstaking) >= MAX_UNSTAKING:
        raise invalid("Invalid unfreeze operation, unfreezing times is over limit")
    _add_stake(payer, resource, -amount_sun)
    entry = Unstaking(resource, amount_sun, payer.time_ms + payer.chain["getUnfreezeDelayDays"] * DAY_MS)
    payer.world.accounts[payer.address] = replace(payer.account, unstaking=(*payer.account.unstaking, entry))
    voting.trim(payer)
    return replace(receipt, paid_out_sun=paid_out_sun)


def withdraw(payer: Payer, receipt: Receipt) -> Receipt:
    _require_stake_v2(payer, "WithdrawExpireUnfreeze")
    if not (paid_out_sun := _pay_out(payer)):
        raise invalid("no unFreeze balance to withdraw ")
    return replace(receipt, paid_out_sun=paid_out_sun)


def cancel_unfreezes(payer: Payer, receipt: Receipt) -> Receipt:
    if not payer.chain["getAllowCancelAllUnfreezeV2"]:
        raise invalid("Not support CancelAllUnfreezeV2 transaction, need to be opened by the committee")
    if not payer.account.unstaking:
        raise invalid("No unfreezeV2 list to cancel")
    paid_out_sun, back = _pay_out(payer), dict.fromkeys(RESOURCES, 0)
    for entry in payer.account.unstaking:
        back[entry.resource] += entry.amount_sun
        _add_stake(payer, entry.resource, entry.amount_sun)
    payer.world.accounts[payer.address] = replace(payer.account, unstaking=())
    return replace(
        receipt, paid_out_sun=paid_out_sun, restaked_energy_sun=back["energy"], restaked_bandwidth_sun=back["bandwidth"]
    )


def _pay_out(payer: Payer) -> int:
    """Moves to the balance all that has waited long enough."""
    account, due_sun = payer.account, payer.account.withdrawable_sun(payer.time_ms)
    waiting = tuple(entry for entry in account.unstaking if entry.ends_ms > payer.time_ms)
    payer.world.accounts[payer.address] = replace(account, unstaking=waiting)
    payer.world.balances[payer.address] = payer.balance_sun + due_sun
    return due_sun


def _add_stake(payer: Payer, resource: Resource, amount_sun: int) -> None:
    meter, pool = payer.account.meter(resource), payer.world.pool(resource)
    owned_sun = meter.staked_sun + meter.delegated_out_sun
    added_trx = (owned_sun + amount_sun) // SUN_PER_TRX - owned_sun // SUN_PER_TRX
    payer.world.pools[resource] = replace(pool, weight_trx=pool.weight_trx + added_trx)
    _set_own_meter(payer, resource, replace(meter, staked_sun=meter.staked_sun + amount_sun))


def delegate(payer: Payer, operation: wire.DelegateResourceContract) -> None:
    world, amount_sun = payer.world, operation.balance
    _require_stake_v2(payer, "Delegate resource")
    if amount_sun < SUN_PER_TRX:
        raise invalid("delegateBalance must be greater than or equal to 1 TRX")
    resource = _resource(operation.resource)
    meter = payer.account.meter(resource)
    if amount_sun > resources.delegatable_sun(meter, world.pool(resource), payer.slot):
        raise invalid(f"delegateBalance must be less than or equal to available Freeze{resource.title()}V2 balance")
    receiver = _receiver(payer, operation.receiver_address)
    account = world.account(receiver)
    if account is None:
        raise invalid(f"Account[{receiver.hex()}] not exists")

    delegation = world.delegation(payer.address, receiver, resource).at(payer.time_ms)
    if operation.lock:
        until_ms = _lock_end_ms(payer, operation.lock_period, delegation, resource)
        delegation = replace(delegation, locked_sun=delegation.locked_sun + amount_sun, locked_until_ms=until_ms)
    else:
        delegation = replace(delegation, unlocked_sun=delegation.unlocked_sun + amount_sun)
    if account.is_contract:
        raise invalid("Do not allow delegate resources to contract addresses")

    world.delegations[payer.address, receiver, resource] = delegation
    _set_own_meter(payer, resource, _lent(meter, amount_sun))
    theirs = account.meter(resource)
    theirs = replace(theirs, delegated_in_sun=theirs.delegated_in_sun + amount_sun)
    world.accounts[receiver] = account.with_meter(resource, theirs)


def undelegate(payer: Payer, operation: wire.UnDelegateResourceContract) -> None:
    world, amount_sun = payer.world, operation.balance
    _require_stake_v2(payer, "unDelegate resource")
    receiver, resource = _receiver(payer, operation.receiver_address), _resource(operation.resource)
    delegation = world.delegation(payer.address, receiver, resource).at(payer.time_ms)
    if not _has_stake(delegation):
        other: Resource = "bandwidth" if resource == "energy" else "energy"  # One record holds both.
        if not _has_stake(world.delegation(payer.address, receiver, other)):
            raise invalid("delegated Resource does not exist")
    if amount_sun <= 0:
        raise invalid("unDelegateBalance must be more than 0 TRX")
    if amount_sun > delegation.unlocked_sun:
        what = "delegateFrozenBalance(Energy)" if resource == "energy" else "delegatedFrozenBalance(BANDWIDTH)"
        raise invalid(f"insufficient {what}, request={amount_sun}, unlock_balance={delegation.unlocked_sun}")

    delegation = replace(delegation, unlocked_sun=delegation.unlocked_sun - amount_sun)
    world.delegations[payer.address, receiver, resource] = delegation
    own = _lent(payer.account.meter(resource), -amount_sun)
    if account := world.account(receiver):
        usage, theirs = _taken_from(payer, account, resource, amount_sun)
        world.accounts[receiver] = account.with_meter(resource, theirs)
        if usage:
            own = resources.take_over_usage(own, usage, theirs.window_millislots, payer.slot)
    _set_own_meter(payer, resource, own)


def _taken_from(payer: Payer, receiver: Account, resource: Resource, amount_sun: int) -> tuple[int, Meter]:
    """The usage that leaves the receiver with this stake, and the receiver's meter afterwards."""
    meter = resources.recovered(receiver.meter(resource), payer.slot)
    if amount_sun > meter.delegated_in_sun:  # The account was deleted and opened again meanwhile.
        return 0, replace(meter, delegated_in_sun=0)
    share = int(meter.usage * (float(amount_sun) / meter.usable_stake_sun))
    usage = min(share, resources.units_of(amount_sun, payer.world.pool(resource)))
    return usage, replace(meter, usage=meter.usage - usage, delegated_in_sun=meter.delegated_in_sun - amount_sun)


def _lock_end_ms(payer: Payer, blocks: int, delegation: Delegation, resource: Resource) -> int:
    most = payer.chain["getMaxDelegateLockPeriod"]
    if most <= _DEFAULT_LOCK_BLOCKS:  # Until the maximum is raised, every lock has the one length.
        return payer.time_ms + _DEFAULT_LOCK_BLOCKS * BLOCK_MS
    if not 0 <= blocks <= most:
        raise invalid(f"The lock period of delegate resource cannot be less than 0 and cannot exceed {most}!")
    until_ms = payer.time_ms + (blocks or _DEFAULT_LOCK_BLOCKS) * BLOCK_MS
    if until_ms < delegation.locked_until_ms:
        name, left_ms = resource.upper(), delegation.locked_until_ms - payer.time_ms
        raise invalid(
            f"The lock period for {name} this time cannot be less than the remaining time[{left_ms}ms] "
            f"of the last lock period for {name}!"
        )
    return until_ms


def _has_stake(delegation: Delegation) -> bool:
    return delegation.unlocked_sun + delegation.locked_sun > 0


def _lent(meter: Meter, amount_sun: int) -> Meter:
    return replace(
        meter, staked_sun=meter.staked_sun - amount_sun, delegated_out_sun=meter.delegated_out_sun + amount_sun
    )


def _set_own_meter(payer: Payer, resource: Resource, meter: Meter) -> None:
    payer.world.accounts[payer.address] = payer.account.with_meter(resource, meter)


def _receiver(payer: Payer, raw: bytes) -> Address:
    receiver = valid_address(raw, "Invalid receiverAddress")
    if receiver == payer.address:
        raise invalid("receiverAddress must not be the same as ownerAddress")
    return receiver


def _resource(code: int) -> Resource:
    if code not in (wire.BANDWIDTH, wire.ENERGY):
        raise invalid("ResourceCode error, valid ResourceCode[BANDWIDTH、ENERGY]")
    return "energy" if code == wire.ENERGY else "bandwidth"


def _require_stake_v2(payer: Payer, kind: str) -> None:
    if not payer.chain["getUnfreezeDelayDays"]:
        raise invalid(f"Not support {kind} transaction, need to be opened by the committee")
