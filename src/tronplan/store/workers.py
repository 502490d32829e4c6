"""Which processes run an engine, and with which keys.

A worker is alive while it holds its lock, which the system frees the moment it dies, and has been heard from lately,
which catches one that is frozen or cut off. Judging wrongly is safe: a run's writes are fenced by its revision.
"""

import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from tronplan.model.clock import DAY_MS
from tronplan.store.database import Database, off_loop
from tronplan.store.tables import workers

SILENCE_MS = 12_000

_HEARD = sa.select(workers).where(workers.c.seen_ms > sa.bindparam("since_ms"))


@dataclass(frozen=True)
class LiveWorker:
    id: str
    executor_id: str  # Its process's, in DBOS.
    queue: str
    lasting: bool
    key_ids: frozenset[str]

    def serves(self, network: str, *, lasting: bool = True) -> bool:
        """Networks can share a database, and a worker serves only its own."""
        return self.lasting >= lasting and self.queue.startswith(f"{network}/")


class Workers:
    def __init__(self, database: Database) -> None:
        self.own_id = f"{secrets.randbits(62):016x}"
        self._database = database
        self._file_lock: FileLock | None = None
        self._session: sa.Connection | None = None

    @off_loop
    def announce(self, executor_id: str, queue: str, key_ids: Collection[str], *, lasting: bool) -> None:
        """Take our lock if we do not hold it, and say that we are alive."""
        self._hold_lock()
        with self._database.write() as connection:
            now_ms = self._database.clock.now_ms()
            if not connection.execute(workers.update().filter_by(id=self.own_id).values(seen_ms=now_ms)).rowcount:
                row = {"id": self.own_id, "executor_id": executor_id, "queue": queue, "lasting": lasting}
                connection.execute(workers.insert(), row | {"key_ids": " ".join(key_ids), "seen_ms": now_ms})
                gone = workers.delete().where(workers.c.seen_ms < now_ms - DAY_MS).returning(workers.c.id)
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
    def alive(self) -> list[LiveWorker]:
        with self._database.read() as connection:
            rows = connection.execute(_HEARD, {"since_ms": self._database.clock.now_ms() - SILENCE_MS}).all()
            return [
                LiveWorker(row.id, row.executor_id, row.queue, row.lasting, frozenset(row.key_ids.split()))
                for row in rows
                if row.id == self.own_id or self._is_locked(connection, row.id)
            ]

    async def is_alive(self, worker_id: str | None) -> bool:
        return worker_id is not None and any(worker.id == worker_id for worker in await self.alive())

    async def holding(self, key_ids: frozenset[str], network: str, *, lasting: bool = False) -> bool:
        """Whether one live worker of the network has all these keys."""
        return any(key_ids <= each.key_ids and each.serves(network, lasting=lasting) for each in await self.alive())

    @off_loop
    def require_writable(self) -> None:
        """A full disk can still be read, and still takes a write that needs no new page."""
        row = {"id": "probe", "executor_id": "", "queue": "", "lasting": False, "key_ids": " " * 16_384, "seen_ms": 0}
        with self._database.write(alone=True) as connection:
            connection.execute(workers.insert(), row)
            connection.execute(workers.delete().filter_by(id="probe"))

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
