"""The chain's state at any height.

Every write is kept under the number of its block, and the pool's under the number that the next block will have. So the
solidified, the head's and the pending state are one query with different heights, and a fork is one DELETE.
"""

import sqlite3
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from tronplan.ledger.accounts import Account, Delegation, Pool, Source
from tronplan.ledger.world import World
from tronplan.sandbox.records import dump, load
from tronplan.tron.address import Address
from tronplan.tron.transaction import RESOURCES, Resource
from tronplan.tvm.state import Contract

# Named as the ledger's World names them.
_TABLES: Mapping[str, type] = {
    "balances": int,
    "accounts": Account,
    "contracts": Contract,
    "slots": int,
    "pools": Pool,
    "delegations": Delegation,
    "rewards": int,
}


def state_rows(changes: World, height: int) -> list[tuple[str, bytes, int, bytes]]:
    return [
        (table, _key(key), height, dump(kind, value))
        for table, kind in _TABLES.items()
        for key, value in getattr(changes, table).items()
    ]


def _key(key: Any) -> bytes:
    if isinstance(key, tuple):
        return b"".join(map(_key, key))
    return key.to_bytes(32) if isinstance(key, int) else key.encode() if isinstance(key, str) else bytes(key)


@lru_cache(maxsize=512)
def _decoded(table: str, stored: bytes) -> Any:
    """The records are frozen, so a contract that every block reads is decoded once."""
    return load(_TABLES[table], stored)


class StoredState(Source):
    """It remembers what it has read, so it is thrown away at the next write."""

    def __init__(self, database: sqlite3.Connection, height: int) -> None:
        self._database = database
        self._height = height
        self._seen: dict[tuple[str, Any], Any] = {}

    def _read(self, table: str, key: Any) -> Any:
        if (table, key) not in self._seen:
            row = self._database.execute(
                "SELECT value FROM state WHERE kind = ? AND key = ? AND height <= ? ORDER BY height DESC LIMIT 1",
                (table, _key(key), self._height),
            ).fetchone()
            self._seen[table, key] = row and _decoded(table, row[0])
        return self._seen[table, key]

    def account(self, address: Address) -> Account | None:
        account: Account | None = self._read("accounts", address)
        return account

    def exists(self, address: Address) -> bool:
        return self.account(address) is not None

    def balance(self, address: Address) -> int:
        return self._read("balances", address) or 0

    def contract(self, address: Address) -> Contract | None:
        contract: Contract | None = self._read("contracts", address)
        return contract

    def is_contract(self, address: Address) -> bool:
        return self.contract(address) is not None

    def storage(self, address: Address, slot: int) -> int:
        return self._read("slots", (address, slot)) or 0

    def block_id(self, number: int) -> bytes:
        row = self._database.execute("SELECT id FROM blocks WHERE number = ?", (number,)).fetchone()
        return row[0] if row else bytes(32)

    def pool(self, resource: Resource) -> Pool:
        pool: Pool = self._read("pools", resource)
        return pool

    def delegation(self, owner: Address, receiver: Address, resource: Resource) -> Delegation:
        return self._read("delegations", (owner, receiver, resource)) or Delegation()

    def reward_sun(self, address: Address) -> int:
        return self._read("rewards", address) or 0

    def voters(self) -> list[Address]:
        """Every account that has ever voted."""
        query = "SELECT DISTINCT key FROM state WHERE kind = 'accounts' AND instr(value, ?)"
        return [Address(key) for (key,) in self._database.execute(query, (b'"votes":[[',))]

    def delegating_pairs(self, party: bytes) -> list[tuple[Address, Address]]:
        """Each owner and receiver that have a delegation between them, where `party` is one of the two."""
        rows = self._database.execute(
            "SELECT substr(key, 1, 21), substr(key, 22, 21) FROM state WHERE kind = 'delegations'"
            " AND ? IN (substr(key, 1, 21), substr(key, 22, 21)) GROUP BY 1, 2 ORDER BY min(height)",
            (party,),
        )
        pairs = [(Address(owner), Address(receiver)) for owner, receiver in rows]
        return [
            pair
            for pair in pairs
            if any((held := self.delegation(*pair, resource)).unlocked_sun or held.locked_sun for resource in RESOURCES)
        ]
