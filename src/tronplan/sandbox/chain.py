"""A sandbox: one file, opened by any number of threads and processes, with hooks for the faults of a real chain."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from tronplan.errors import ConfigError, InputError
from tronplan.ledger.world import World
from tronplan.sandbox import blocks, providers, rewards
from tronplan.sandbox.records import ChainEntry
from tronplan.sandbox.store import ChainStore
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.transaction import Resource
from tronplan.tvm.state import Permission

_DEFAULT_BLOCK_MS = 1_000
_MIN_BLOCK_SECONDS, _MAX_BLOCK_SECONDS = 0.01, 3_600
_SUPPLY_KEYS: dict[str, Resource] = {"getTotalEnergyCurrentLimit": "energy", "getTotalNetLimit": "bandwidth"}


class Sandbox:
    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        block_time_seconds: float | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Opens the file, or creates it. A block time that is given replaces the stored one."""
        if block_time_seconds is not None and not _MIN_BLOCK_SECONDS <= block_time_seconds <= _MAX_BLOCK_SECONDS:
            raise InputError(
                f"the block time is from {_MIN_BLOCK_SECONDS} to {_MAX_BLOCK_SECONDS} seconds, not {block_time_seconds}"
            )
        block_time_ms = round(block_time_seconds * 1000) if block_time_seconds else None
        self._clock = clock
        self._lock = threading.Lock()
        try:
            self._store = ChainStore(Path(path))
            self._open(block_time_ms)
        except (sqlite3.DatabaseError, OSError) as error:
            raise ConfigError(
                f"the sandbox's file {path} cannot be used: {error}",
                remedy="Check that its folder can be written to. If the file is damaged, delete it to start afresh.",
            ) from error

    def _open(self, block_time_ms: int | None) -> None:
        with self._store.transaction(write=True):
            if self._store.is_blank():
                blocks.begin_chain(self._store, self.now_ms(), block_time_ms or _DEFAULT_BLOCK_MS)
                return
            self._store.refresh()
            rewards.install(self._store)
            if block_time_ms and block_time_ms != self._store.meta.block_time_ms:
                blocks.catch_up(self._store, self.now_ms())
                self._store.meta.block_time_ms = block_time_ms

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._store.close()

    def now_ms(self) -> int:
        return round(self._clock() * 1000)

    @contextmanager
    def session(self, *, write: bool = False) -> Iterator[ChainStore]:
        """The chain, caught up to the clock. Nothing else changes it until the block of code ends."""
        store = self._store
        with self._lock:
            if not write:
                with store.transaction(write=False):
                    store.refresh()
                    if not blocks.slots_due(store, self.now_ms()):
                        yield store
                        return
            # Committed by itself, so that a request that fails takes no block with it.
            with store.transaction(write=True):
                store.refresh()
                blocks.catch_up(store, self.now_ms())
            with store.transaction(write=write):
                store.refresh()
                yield store

    @property
    def block_time_seconds(self) -> float:
        with self.session() as store:
            return store.meta.block_time_ms / 1000

    def reset(self) -> None:
        """A new genesis, and so a new chain id. Only the block time is kept."""
        with self._lock, self._store.transaction(write=True):
            self._store.refresh()
            blocks.begin_chain(self._store, self.now_ms(), self._store.meta.block_time_ms)

    # The rest is for tests. None of it can be reached over HTTP.

    def transactions(self, owner: Address | None = None) -> list[ChainEntry]:
        """Every transaction that is in a block, oldest first, each with its receipt."""
        with self.session() as store:
            return store.landed_entries(owner)

    def miss_slots(self, count: int) -> None:
        """The next slots produce no block. A count of 0 ends an earlier pause."""
        with self.session(write=True) as store:
            store.meta.slots_to_miss = count

    def drop_pending(self) -> None:
        with self.session(write=True) as store:
            blocks.take_pool(store)

    def replace_blocks(self, count: int, keep_transactions: bool = False) -> None:
        """A fork. Transactions that are kept run again at their old heights, if they are still valid."""
        with self.session(write=True) as store:
            blocks.fork(store, count, keep_transactions)

    def set_solid_lag(self, block_count: int) -> None:
        """How far the solidified block trails the head. A block that is solidified stays so."""
        if block_count < 0:
            raise ValueError(f"a lag cannot be {block_count} blocks")
        with self.session(write=True) as store:
            store.meta.solid_lag = block_count
            blocks.solidify(store)

    def set_permissions(self, address: Address, permissions: Sequence[Permission]) -> None:
        with self._amending_head() as (_, changes):
            account = changes.account(address)
            if account is None:
                raise LookupError(f"{address} has no account")
            changes.accounts[address] = replace(account, permissions=tuple(permissions))

    def set_user_percent(self, contract: Address, percent: int) -> None:
        """The share of a call's energy that the caller pays. The contract's owner pays the rest, while it can."""
        with self._amending_head() as (_, changes):
            found = changes.contract(contract)
            if found is None:
                raise LookupError(f"{contract} is no contract")
            changes.contracts[contract] = replace(found, user_percent=percent)

    def set_energy_stake(self, address: Address, stake_trx: int) -> None:
        """Replaces the account's own stake and forgets its usage. With 0, a contract's owner pays for nobody."""
        with self._amending_head() as (_, changes):
            account = changes.account(address)
            if account is None:
                raise LookupError(f"{address} has no account")
            energy = replace(account.energy, staked_sun=stake_trx * SUN_PER_TRX, usage=0)
            changes.accounts[address] = replace(account, energy=energy)

    def set_reward(self, address: Address, amount_sun: int, *, claimed_ms: int = 0) -> None:
        """What the account can claim, and when it last did."""
        with self._amending_head() as (_, changes):
            account = changes.account(address)
            if account is None:
                raise LookupError(f"{address} has no account")
            changes.accounts[address] = replace(account, claimed_ms=claimed_ms)
            changes.rewards[address] = amount_sun

    def set_parameter(self, key: str, value: int) -> None:
        with self._amending_head() as (store, changes):
            if key not in store.meta.parameters:
                raise LookupError(f"no chain parameter is called {key}")
            store.meta.parameters[key] = value
            if resource := _SUPPLY_KEYS.get(key):
                changes.pools[resource] = replace(changes.pool(resource), limit=value)

    @contextmanager
    def _amending_head(self) -> Iterator[tuple[ChainStore, World]]:
        """The change counts as part of the head block, and the pool is tried again on top of it."""
        with self.session(write=True) as store:
            pool, changes = blocks.take_pool(store), World(store.state(store.head.number))
            yield store, changes
            store.write_state(changes, store.head.number)
            blocks.refill_pool(store, pool)

    def set_provider(self, name: str, resource: Resource, **terms: int) -> None:
        """Change any of `price_sun`, `minimum`, `step` and `available`."""
        with self.session(write=True) as store:
            store.meta.terms[name][resource] = replace(store.meta.terms[name][resource], **terms)

    def take_back(self, id_or_receiver: str | Address) -> None:
        """Its provider reclaims a delivered order, or all of one receiver's, in the next block."""
        with self.session(write=True) as store:
            providers.take_back(store, id_or_receiver)
