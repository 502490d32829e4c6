"""Which processes run an engine, and which run each has claimed.

A worker is alive while it holds its lock, which the system frees the moment it dies, and has been heard from lately,
which catches one that is frozen or cut off. Judging wrongly is safe: a run's writes are fenced by its revision.
"""

import json
import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from tronplan.model.clock import DAY_MS, now_ms
from tronplan.store.database import Database, off_loop
from tronplan.store.tables import runs, workers

SILENCE_MS = 12_000


@dataclass(frozen=True)
class Claimable:
    id: str
    chain_id: int
    wallet: str
    worker: str | None
    claims: int


@dataclass(frozen=True)
class Worker:
    id: str
    lasting: bool
    wallets: list[str]


class Workers:
    def __init__(self, database: Database) -> None:
        self.own_id = f"{secrets.randbits(62):016x}"
        self._database = database
        self._file_lock: FileLock | None = None
        self._session: sa.Connection | None = None

    @off_loop
    def announce(self, wallets: Collection[str], *, lasting: bool) -> None:
        """Take our lock if we do not hold it, and say that we are alive."""
        self._hold_lock()
        values = {"lasting": lasting, "wallets": json.dumps(sorted(wallets)), "seen_ms": now_ms()}
        with self._database.write() as connection:
            if not connection.execute(workers.update().filter_by(id=self.own_id).values(values)).rowcount:
                connection.execute(workers.insert(), {"id": self.own_id, **values})
                gone = workers.delete().where(workers.c.seen_ms < now_ms() - DAY_MS).returning(workers.c.id)
                for worker_id in connection.scalars(gone).all() if self._database.file else ():
                    self._lock_path(worker_id).unlink(missing_ok=True)

    @off_loop
    def leave(self) -> None:
        try:
            with self._database.write() as connection:
                connection.execute(workers.delete().filter_by(id=self.own_id))
        finally:
            if self._file_lock:
                self._file_lock.release()
                with suppress(OSError):
                    self._lock_path(self.own_id).unlink()
            if self._session:
                self._session.invalidate()  # Really closed, not pooled: that frees the lock.
            self._file_lock = self._session = None

    @off_loop
    def alive(self) -> list[Worker]:
        with self._database.read() as connection:
            rows = connection.execute(sa.select(workers).where(workers.c.seen_ms > now_ms() - SILENCE_MS)).all()
            return [
                Worker(row.id, row.lasting, json.loads(row.wallets))
                for row in rows
                if row.id == self.own_id or self._is_locked(connection, row.id)
            ]

    @off_loop
    def claimable(self, wallets: Collection[str]) -> list[Claimable]:
        """Unsettled runs, but of those that wait in a line only the first, and any that were cancelled."""
        query = sa.select(*runs.c["id", "chain_id", "wallet", "worker", "claims", "phase", "cancelled", "key_id"])
        with self._database.read() as connection:
            rows = connection.execute(query.where(~runs.c.settled).order_by(runs.c.position)).all()
        found, busy = [], set()
        for row in rows:
            if (row.key_id or row.wallet) in wallets and (
                row.phase != "queued" or row.cancelled or (row.chain_id, row.wallet) not in busy
            ):
                found.append(Claimable(row.id, row.chain_id, row.wallet, row.worker, row.claims))
            if row.phase != "ended":
                busy.add((row.chain_id, row.wallet))
        return found

    @off_loop
    def unended(self, chain_id: int, wallets: Collection[str]) -> list[str]:
        query = sa.select(runs.c.id).where(runs.c.chain_id == chain_id, runs.c.wallet.in_(wallets), ~runs.c.settled)
        with self._database.read() as connection:
            return list(connection.scalars(query.where(runs.c.phase != "ended").order_by(runs.c.position)))

    @off_loop
    def claim(self, run: Claimable) -> bool:
        """Of several workers that try, one gets it. Whatever the last one had decided and not written is void."""
        change = runs.update().filter_by(id=run.id, claims=run.claims)
        with self._database.write() as connection:
            values = {"worker": self.own_id, "claims": run.claims + 1, "revision": runs.c.revision + 1}
            return bool(connection.execute(change.values(values)).rowcount)

    def _lock_path(self, worker_id: str) -> Path:
        assert self._database.file
        return self._database.file.with_suffix(".workers") / f"{worker_id}.lock"

    def _hold_lock(self) -> None:
        if self._database.file:
            if self._file_lock is None:
                self._file_lock = FileLock(self._lock_path(self.own_id), thread_local=False)
                self._file_lock.acquire()
            return
        with self._database.translated_errors():
            if self._session is not None:
                with suppress(sa.exc.DBAPIError):
                    self._session.execute(sa.select(1))
                    return
                self._session.invalidate()
                self._session = None
            session = self._database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            session.execute(sa.select(sa.func.pg_advisory_lock(int(self.own_id, 16))))
            self._session = session

    def _is_locked(self, connection: sa.Connection, worker_id: str) -> bool:
        if self._database.file is None:
            free = connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock_shared(int(worker_id, 16))))
            return not free
        try:
            with FileLock(self._lock_path(worker_id), timeout=0):
                return False
        except Timeout:
            return True
