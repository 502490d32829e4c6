"""Judges a plan by what a real node made of it: live, and again from the recording of that."""

from collections import Counter
from dataclasses import replace

from tests.support.recorded_state import RecordedState, recorded_chain
from tronplan.client import loop
from tronplan.config.loading import load_config
from tronplan.config.sandbox_accounts import account_address, account_key
from tronplan.ledger import resources
from tronplan.ledger.apply import apply
from tronplan.ledger.world import World
from tronplan.node import decode
from tronplan.operations.service import Service
from tronplan.tron.address import Address
from tronplan.tron.chain import Block
from tronplan.tron.transaction import RESOURCES, Transaction

SIGNER_KEYS = {f"SIGNER_{number}": account_key(number).hex() for number in range(5)}  # By their variables.
SIGNERS = [account_address(number) for number in range(5)]
LATEST_MS = 120_000  # How much later than simulated a step may land, and so a wait or a lock end.


def treasury_tables(address, permission_id=0):
    """The configuration of an account whose permission has the five signers, all of whose keys are here."""
    signers = {name.lower(): {"key_env": name} for name in SIGNER_KEYS}
    treasury = {"address": str(address), "permission_id": permission_id, "signers": list(signers)}
    return {"wallets": signers | {"treasury": treasury}}


def forecasts_of(config, plan_id):
    async def read():
        async with Service(load_config(config), engine="off") as service:
            return (await service.runtime.store.plans.get(plan_id)).plan.forecasts

    return loop.submit(read()).result()


def assert_as_predicted(forecasts, case):
    """The plan's own figures beside the receipts, and beside the sender's account afterwards."""
    sender, receipts = Address.parse(case["sender"]), list(map(decode.receipt, case["receipts"]))
    sent = [Transaction.decode(bytes.fromhex(each)) for each in case["transactions"]]
    assert [len(each.signatures) for each in sent] == [case["signatures"]] * len(forecasts)
    assert [(each.bandwidth, each.burn_sun, each.outputs.get("TRX", 0)) for each in forecasts] == [
        (each.net_usage + each.net_fee_sun // 1_000, each.fee_sun, each.paid_out_sun if forecast.outputs else 0)
        for each, forecast in zip(receipts, forecasts, strict=True)
    ]
    before, after = RecordedState(case["state"]), RecordedState(case["after"])
    moved_sun = sum(c.delta for each in forecasts for c in each.changes if (c.holder, c.asset) == (sender, "TRX"))
    assert after.balance(sender) - before.balance(sender) == moved_sun - sum(each.burn_sun for each in forecasts)

    old, new = before.account(sender), after.account(sender)
    staked, delegated, votes = Counter(), Counter(), old.votes
    changes = [each.stake for each in forecasts if each.stake]
    for change in changes:
        staked.update(change.staked_sun)
        delegated.update(change.delegated_sun)
        votes = change.votes if change.votes is not None else votes
    assert new.votes == votes
    for resource in RESOURCES:
        was, now = old.meter(resource), new.meter(resource)
        assert now.owned_stake_sun - was.owned_stake_sun == staked[resource]
        assert now.delegated_out_sun - was.delegated_out_sun == delegated[resource]
    unstaking_sun = sum(each.amount_sun for each in new.unstaking) - sum(each.amount_sun for each in old.unstaking)
    assert unstaking_sun == _into_unstaking_sun(forecasts, sender)
    for entry in set(new.unstaking) - set(old.unstaking):
        assert any(abs(entry.ends_ms - change.ends_ms) < LATEST_MS for change in changes if change.ends_ms)


def _into_unstaking_sun(forecasts, sender):
    """Stake that did not come from the balance came from there."""
    return -sum(
        sum(each.stake.staked_sun.values()) + sum(change.delta for change in each.changes if change.holder == sender)
        for each in forecasts
        if each.stake and (each.stake.staked_sun or each.stake.withdrawn_sun)
    )


def assert_ledger_agrees(case):
    """The very transactions, at the times of their blocks, give the same receipts and the same accounts."""
    world, after = World(RecordedState(case["state"])), RecordedState(case["after"])
    for signed, info, parent_ms in zip(case["transactions"], case["receipts"], case["parent_times"], strict=True):
        receipt, transaction = decode.receipt(info), Transaction.decode(bytes.fromhex(signed))
        block = Block(receipt.block_number, receipt.block_time_ms)
        assert apply(world, transaction, block, parent_ms, recorded_chain()).receipt == receipt
    slot, sender = resources.slot_of(after.head.time_ms), Address.parse(case["sender"])
    for address in map(Address.from_hex, case["after"]["resources"]):
        ours, theirs = (_as_served(state.account(address), slot) for state in (world, after))
        if address.hex() not in case["state"]["accounts"]:
            ours, theirs = map(_without_voted_types, (ours, theirs))
        assert ours == theirs
        assert world.balance(address) == after.balance(address)
        for resource in RESOURCES:
            assert world.delegation(sender, address, resource) == after.delegation(sender, address, resource)
    assert world.reward_sun(sender) == after.reward_sun(sender)
    assert [world.pool(resource) for resource in RESOURCES] == [after.pool(resource) for resource in RESOURCES]


def _as_served(account, slot):
    meters = {resource: resources.recovered(account.meter(resource), slot) for resource in RESOURCES}
    return replace(account, **meters, free_usage=resources.free_usage_at(account, slot), free_used_at_slot=slot)


def _without_voted_types(account):
    """Types from 48 on are in a new account's permission only if proposals added them, and no node tells which."""
    return replace(account, permissions=[replace(each, operations=each.operations[:6]) for each in account.permissions])
