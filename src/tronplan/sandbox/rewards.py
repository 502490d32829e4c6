"""Producers to vote for, and what votes earn. The rate is made up, and close to mainnet's 4 % a year."""

from dataclasses import replace

from tronplan.config.sandbox_accounts import PRODUCERS, STAKER, account_address
from tronplan.ledger.accounts import Account
from tronplan.ledger.world import World
from tronplan.sandbox.store import ChainStore
from tronplan.tron.amounts import SUN_PER_TRX

_SUN_PER_VOTE_AND_CYCLE = 30
_WAITING_TRX = {0: 250, STAKER: 5_000}  # By account: so that a claim can be tried at once.


def install(store: ChainStore) -> None:
    """As part of block 0, also in a chain that was begun without them."""
    world = World(store.state(0))
    if not world.exists(PRODUCERS[0]):
        world.accounts = {address: replace(Account.opened(address, 0), is_producer=True) for address in PRODUCERS}
        world.rewards = {account_address(index): trx * SUN_PER_TRX for index, trx in _WAITING_TRX.items()}
        store.write_state(world, 0)


def next_maintenance_ms(store: ChainStore, time_ms: int) -> int:
    """A new sandbox is half way through a cycle, whatever the time of day."""
    interval_ms, first = store.meta.parameters["getMaintenanceTimeInterval"], store.block(1)
    into_cycle_ms = (time_ms - (first.time_ms if first else time_ms) + interval_ms // 2) % interval_ms
    return time_ms - into_cycle_ms + interval_ms


def cycles_ended(store: ChainStore, time_ms: int) -> int:
    """Between the head and a block of this time."""
    if not store.head.number:
        return 0
    late_ms = time_ms - next_maintenance_ms(store, store.head.time_ms)
    return late_ms // store.meta.parameters["getMaintenanceTimeInterval"] + 1


def pay(store: ChainStore, world: World, cycles: int) -> None:
    for voter in store.state(store.head.number).voters() if cycles else ():
        votes = sum(count for _, count in (world.account(voter) or Account()).votes)
        world.rewards[voter] = world.reward_sun(voter) + cycles * votes * _SUN_PER_VOTE_AND_CYCLE
