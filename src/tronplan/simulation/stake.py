"""What one step did to the sender's stake and votes, measured on its account before and after."""

from dataclasses import replace

from tronplan.ledger import resources
from tronplan.ledger.accounts import Account, Delegation
from tronplan.ledger.world import World
from tronplan.model.plan import StakeChange
from tronplan.simulation.trial import Trial
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.chain import BLOCK_MS
from tronplan.tron.transaction import RESOURCES, Resource

OPERATIONS = (
    wire.FreezeBalanceV2Contract
    | wire.UnfreezeBalanceV2Contract
    | wire.CancelAllUnfreezeV2Contract
    | wire.WithdrawExpireUnfreezeContract
    | wire.WithdrawBalanceContract
    | wire.DelegateResourceContract
    | wire.UnDelegateResourceContract
    | wire.VoteWitnessContract
)


def measure(trial: Trial) -> StakeChange:
    sender, operation = trial.before.sender, trial.prepared.operation
    before, after = (view.source.account(sender) or Account() for view in (trial.before, trial.after))
    meters = {resource: (before.meter(resource), after.meter(resource)) for resource in RESOURCES}
    staked = {resource: new.owned_stake_sun - old.owned_stake_sun for resource, (old, new) in meters.items()}
    lent = {resource: new.delegated_out_sun - old.delegated_out_sun for resource, (old, new) in meters.items()}
    units = {resource: _units(trial, resource, before, after) for resource in RESOURCES}
    ends_ms, relocked_sun = after.unstaking[-1].ends_ms if min(staked.values()) < 0 else None, 0
    for key, delegation in trial.layer.delegations.items():
        earlier: Delegation = trial.before.source.delegation(*key).at(trial.before.time_ms - BLOCK_MS)
        if delegation.locked_sun > earlier.locked_sun:
            ends_ms, relocked_sun = delegation.locked_until_ms, earlier.locked_sun
    is_vote = isinstance(operation, wire.VoteWitnessContract)
    return StakeChange(
        staked_sun={resource: sun for resource, sun in staked.items() if sun},
        delegated_sun={resource: sun for resource, sun in lent.items() if sun},
        units={resource: count for resource, count in units.items() if count},
        withdrawn_sun=0 if isinstance(operation, wire.WithdrawBalanceContract) else trial.applied.receipt.paid_out_sun,
        ends_ms=ends_ms,
        relocked_sun=relocked_sun,
        votes=after.votes if is_vote or after.votes != before.votes else None,
        votes_trimmed=0 if is_vote else sum(n for _, n in before.votes) - sum(n for _, n in after.votes),
    )


def _units(trial: Trial, resource: Resource, before: Account, after: Account) -> int:
    """How much more it can spend, rounded down. Not by its limit, which is boundless in the pass that measures."""
    old, new = before.meter(resource), after.meter(resource)
    if old.staked_sun == new.staked_sun:
        return 0
    pool, slot = trial.layer.pool(resource), resources.slot_of(trial.before.time_ms - BLOCK_MS)
    step_sun = SUN_PER_TRX if resource == "energy" else 1  # A fraction of a TRX gives no energy.
    stake_sun = (new.usable_stake_sun // step_sun - old.usable_stake_sun // step_sun) * step_sun
    units = stake_sun * pool.limit // (max(1, pool.weight_trx) * SUN_PER_TRX)
    for _, receiver, _ in trial.layer.delegations:  # Stake that is taken back brings the receiver's usage.
        had, has = (view.source.account(receiver) or Account() for view in (trial.before, trial.after))
        units -= resources.usage_at(had.meter(resource), slot) - resources.usage_at(has.meter(resource), slot)
    return units


def repeat(change: StakeChange, sender: Address, world: World) -> None:
    """Gives the sender, in another world, the stake that the step left it to use."""
    account = world.account(sender) or Account()
    for resource in RESOURCES:
        meter = account.meter(resource)
        added_sun = change.staked_sun.get(resource, 0) - change.delegated_sun.get(resource, 0)
        account = account.with_meter(resource, replace(meter, staked_sun=meter.staked_sun + added_sun))
    world.accounts[sender] = account
