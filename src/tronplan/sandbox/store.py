"""The sandbox's SQLite file. Several processes may share it; one thread at a time uses a Store."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tronplan.ledger.world import World
from tronplan.sandbox.records import ChainEntry, Meta, SellerOrder, dump, load
from tronplan.sandbox.state import StoredState, state_rows
from tronplan.tron.address import Address
from tronplan.tron.chain import Block

_LOCK_WAIT_SECONDS = 60

_TABLES = {
    "meta": "(only INTEGER PRIMARY KEY, record BLOB)",
    "blocks": "(number INTEGER PRIMARY KEY, time_ms INTEGER, id BLOB, producer BLOB, parent_id BLOB, root BLOB)",
    "state": "(kind TEXT, key BLOB, height INTEGER, value BLOB, PRIMARY KEY (kind, key, height))",
    # A transaction with no block is in the pool.
    "entries": "(position INTEGER PRIMARY KEY, txid BLOB UNIQUE, block INTEGER, owner BLOB, record BLOB)",
    "orders": "(provider TEXT, client_id TEXT, due_ms INTEGER, record BLOB, UNIQUE (provider, client_id))",
}
_INDEXES = {"state": "height", "entries": "block", "orders": "due_ms"}


class ChainStore:
    """`meta` and `head` are kept in memory, and read again only once another connection has written."""

    meta: Meta
    head: Block

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(
            path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._version: int | None = None
        self._states: dict[int, StoredState] = {}
        # The journal alone makes a killed process harmless. Play money is not worth waiting for the disk.
        self._database.execute("PRAGMA synchronous = OFF")
        self._database.execute("PRAGMA journal_mode = TRUNCATE")

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        self._database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            if write:
                self._database.execute("REPLACE INTO meta VALUES (1, ?)", (dump(Meta, self.meta),))
            self._database.commit()
        except BaseException:
            self._database.rollback()
            self._version = None
            raise

    def refresh(self) -> None:
        (version,) = self._database.execute("PRAGMA data_version").fetchone()
        if version != self._version:
            self.meta = load(Meta, self._database.execute("SELECT record FROM meta").fetchone()[0])
            self._read_head()
            self._states.clear()
            self._version = version

    def is_blank(self) -> bool:
        return self._database.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    def start_over(self, meta: Meta) -> None:
        for table, columns in _TABLES.items():
            self._database.execute(f"DROP TABLE IF EXISTS {table}")
            self._database.execute(f"CREATE TABLE {table} {columns}")
        for table, column in _INDEXES.items():
            self._database.execute(f"CREATE INDEX {table}_by_{column} ON {table} ({column})")
        self.meta = meta
        self._states.clear()

    def state(self, height: int) -> StoredState:
        if height not in self._states:
            self._states[height] = StoredState(self._database, height)
        return self._states[height]

    def write_state(self, changes: World, height: int) -> None:
        for address in changes.wiped:  # Every slot that it had becomes 0.
            self._database.execute(
                "REPLACE INTO state SELECT kind, key, ?, ? FROM state WHERE kind = 'slots' AND substr(key, 1, 21) = ?",
                (height, dump(int, 0), address),
            )
        self._database.executemany("REPLACE INTO state VALUES (?, ?, ?, ?)", state_rows(changes, height))
        self._states.clear()

    def block(self, number: int) -> Block | None:
        row = self._database.execute("SELECT * FROM blocks WHERE number = ?", (number,)).fetchone()
        return Block(row[0], row[1], row[2], Address(row[3]), row[4]) if row else None

    def transactions_root(self, number: int) -> bytes:
        root: bytes = self._database.execute("SELECT root FROM blocks WHERE number = ?", (number,)).fetchone()[0]
        return root

    def add_block(self, block: Block, root: bytes) -> None:
        row = (block.number, block.time_ms, block.id, block.producer, block.parent_id, root)
        self._database.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?)", row)
        self.head = block

    def _read_head(self) -> None:
        head = self.block(self._database.execute("SELECT max(number) FROM blocks").fetchone()[0])
        assert head is not None
        self.head = head

    def rewind(self, number: int) -> None:
        """Forget the pool and every block after this one."""
        self._database.execute("DELETE FROM entries WHERE block IS NULL")
        for table, column in (("entries", "block"), ("state", "height"), ("blocks", "number")):
            self._database.execute(f"DELETE FROM {table} WHERE {column} > ?", (number,))
        self._read_head()
        self._states.clear()

    def add_entry(self, entry: ChainEntry, block_number: int | None) -> None:
        row = (entry.transaction.txid, block_number, entry.transaction.owner, dump(ChainEntry, entry))
        self._database.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?)", row)

    def postpone_pool(self) -> None:
        """Move the pool's writes out of the way of a block that takes none of it."""
        self._database.execute("UPDATE state SET height = height + 1 WHERE height > ?", (self.head.number,))
        self._states.clear()

    def _entries(self, condition: str, *values: object, limit: int = -1) -> list[ChainEntry]:
        query = f"SELECT record FROM entries WHERE {condition} ORDER BY position LIMIT {limit}"
        return [load(ChainEntry, record) for (record,) in self._database.execute(query, values)]

    def first_pending(self) -> ChainEntry | None:
        return next(iter(self._entries("block IS NULL", limit=1)), None)

    def entries_in(self, block_number: int | None) -> list[ChainEntry]:
        """A block's transactions, or with None the pool's."""
        return self._entries("block IS ?", block_number)

    def landed_entries(self, owner: Address | None) -> list[ChainEntry]:
        return self._entries("block IS NOT NULL AND owner = coalesce(?, owner)", owner)

    def landed_entry(self, txid: bytes, up_to_block: int) -> ChainEntry | None:
        return next(iter(self._entries("txid = ? AND block <= ?", txid, up_to_block)), None)

    def pending_entry(self, txid: bytes) -> ChainEntry | None:
        return next(iter(self._entries("txid = ? AND +block IS NULL", txid)), None)

    def knows(self, txid: bytes) -> bool:
        return self._database.execute("SELECT 1 FROM entries WHERE txid = ?", (txid,)).fetchone() is not None

    def count_in(self, block_number: int | None) -> int:
        count: int = self._database.execute(
            "SELECT count(*) FROM entries WHERE block IS ?", (block_number,)
        ).fetchone()[0]
        return count

    def save_order(self, order: SellerOrder) -> None:
        self._database.execute(
            "INSERT INTO orders VALUES (?, ?, ?, ?) ON CONFLICT (provider, client_id)"
            " DO UPDATE SET due_ms = excluded.due_ms, record = excluded.record",
            (order.provider, order.client_order_id, order.due_ms, dump(SellerOrder, order)),
        )

    def _orders(self, condition: str, *values: object) -> list[SellerOrder]:
        rows = self._database.execute(f"SELECT record FROM orders WHERE {condition} ORDER BY +rowid", values)
        return [load(SellerOrder, record) for (record,) in rows]

    def order(self, provider: str, client_order_id: str) -> SellerOrder | None:
        return next(iter(self._orders("provider = ? AND client_id = ?", provider, client_order_id)), None)

    def orders(self) -> Iterable[SellerOrder]:
        return self._orders("1")

    def orders_due(self, time_ms: int) -> list[SellerOrder]:
        return self._orders("due_ms <= ?", time_ms)
