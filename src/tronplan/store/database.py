"""The connection to SQLite or PostgreSQL, its transactions, and its migrations."""

import asyncio
import functools
import sqlite3
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import sqlalchemy as sa
from filelock import FileLock

from tronplan.errors import ConfigError, Error
from tronplan.model.clock import SYSTEM_CLOCK, Clock
from tronplan.store.tables import VACUUM_RUNS_OFTEN, metadata
from tronplan.tron.text import clean

MIGRATIONS = Path(__file__).parent / "migrations"
VERSION_TABLE = "tronplan_version"
WRITE_LOCK = 0x74726F6E706C616E  # A PostgreSQL advisory lock: "tronplan".

SET_UP_LOCK = WRITE_LOCK + 1

PATIENCE_SECONDS = 60
READERS_AT_ONCE = 3
POSTGRES_WRITERS_AT_ONCE = 3

P = ParamSpec("P")
T = TypeVar("T")


class DatabaseUnavailable(Error):
    default_code = "DATABASE_UNAVAILABLE"
    default_remedy = "Check the database with `tronplan doctor`, then the plan's status."
    retryable = True


def clock_of(connection: sa.Connection) -> Clock:
    """For what works inside a caller's transaction."""
    clock: Clock = connection.get_execution_options()["clock"]
    return clock


def off_loop(work: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """A query can wait for a lock or a disk, so it runs in a thread."""

    @functools.wraps(work)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(work, *args, **kwargs)

    return run


class _Line:
    """Our own threads wait here, and not at the pool or at SQLite's lock, which give up after a time and are unfair."""

    def __init__(self, at_once: int) -> None:
        self._places = threading.Semaphore(at_once)
        self._served = 0

    @contextmanager
    def turn(self) -> Iterator[None]:
        """However long the line is. It gives up only if the database serves nobody."""
        served = self._served
        while not self._places.acquire(timeout=PATIENCE_SECONDS):
            if served == self._served:
                raise sa.exc.TimeoutError
            served = self._served
        is_served = True
        try:
            yield
        except (sa.exc.OperationalError, sa.exc.TimeoutError):
            is_served = False
            raise
        finally:
            self._served += is_served
            self._places.release()


class Database:
    def __init__(self, url: str, clock: Clock = SYSTEM_CLOCK) -> None:
        self.url, self.clock = _parse(url), clock
        self.file = Path(self.url.database or "") if self.url.get_backend_name() == "sqlite" else None
        self.dbos_file = self.file.with_suffix(".dbos.sqlite") if self.file else None
        # SQLite keeps its rollback journal: before 3.51.3, WAL can lose a commit when several processes write.
        arguments: dict[str, Any] = {"timeout": PATIENCE_SECONDS, "isolation_level": None, "check_same_thread": False}
        if self.file is None:
            # A frozen worker must not keep the write lock.
            arguments = {"connect_timeout": 5, "options": "-c idle_in_transaction_session_timeout=10000"}
        writers = 1 if self.file else POSTGRES_WRITERS_AT_ONCE
        self._readers, self._writers, self._lone_writer = _Line(READERS_AT_ONCE), _Line(writers), _Line(1)
        self.engine = sa.create_engine(
            self.url,
            connect_args=arguments,
            pool_pre_ping=self.file is None,
            pool_size=READERS_AT_ONCE + writers + 1,  # One more holds a worker's lock.
            max_overflow=-1,
            hide_parameters=True,
            execution_options={"clock": clock},
        )
        self._migrate()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self, *, snapshot: bool = False) -> Iterator[sa.Connection]:
        """With `snapshot`, all its queries see one moment."""
        with self.translated_errors(), self._readers.turn(), self.engine.connect() as connection:
            if snapshot:
                connection.exec_driver_sql("BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, *, alone: bool = False) -> Iterator[sa.Connection]:
        """One transaction. Those that are `alone` run one after another, across all processes."""
        lone_turn = self._lone_writer.turn() if alone and not self.file else nullcontext()
        with self.translated_errors(), lone_turn, self._writers.turn(), self.engine.begin() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif alone:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(WRITE_LOCK)))
            yield connection

    def rows(self, query: sa.Executable) -> Sequence[sa.Row[*tuple[Any, ...]]]:
        with self.read() as connection:
            return connection.execute(query).all()

    def change(self, statement: sa.Executable) -> int:
        """A transaction of one statement. The number of rows that it changed."""
        with self.write() as connection:
            return connection.execute(statement).rowcount

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """One process at a time. It holds no transaction, so it may take long and keeps no run waiting."""
        if self.file:
            with FileLock(self.file.with_suffix(".launch.lock")):
                yield
            return
        with self.read() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            # Polled: a statement that waits is a transaction, which an index being built would wait for in turn.
            while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(SET_UP_LOCK))):
                time.sleep(0.05)
            try:
                yield
            finally:
                connection.invalidate()  # Really closed, not pooled: that frees the lock.

    @contextmanager
    def translated_errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.IntegrityError:
            raise
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", f"it has not answered for {PATIENCE_SECONDS} s"))
            cause = cause.replace(self.url.password, "…") if self.url.password else cause
            where = self.file or f"{self.url.host or 'localhost'}/{self.url.database}"
            raise DatabaseUnavailable(f"The database at {where} cannot be used: {clean(cause)}") from None

    def _migrate(self) -> None:
        known = sorted(path.name.split("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
        with self.read() as connection:
            version = None
            if sa.inspect(connection).has_table(VERSION_TABLE):
                version = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if version == known[-1]:
            return
        if version is not None and version not in known:
            raise ConfigError(
                f"The database is at version {version}, from a newer tronplan.", remedy="Upgrade tronplan."
            )
        with _MIGRATING, self.write(alone=True) as connection:
            if sa.inspect(connection).has_table(VERSION_TABLE):  # Another process may have made it meanwhile.
                _upgrade(connection)
                return
            metadata.create_all(connection, checkfirst=False)
            if self.file is None:
                connection.exec_driver_sql(VACUUM_RUNS_OFTEN)
            _versions.create(connection)
            connection.execute(_versions.insert().values(version_num=known[-1]))


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command, config  # Slow to import, and seldom needed.

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, "head")


class Repository:
    """The queries about one subject."""

    def __init__(self, database: Database) -> None:
        self._database = database


_versions = sa.Table(  # As Alembic makes it.
    VERSION_TABLE,
    sa.MetaData(),
    sa.Column("version_num", sa.String(32)),
    sa.PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc"),
)
_MIGRATING = threading.Lock()  # Alembic keeps its context in globals.


def is_damaged(sqlite_file: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{sqlite_file.absolute().as_uri()}?mode=rw", uri=True)) as connection:
            return bool(connection.execute("PRAGMA quick_check").fetchone() != ("ok",))
    except sqlite3.OperationalError:  # It is absent, or busy.
        return False
    except sqlite3.DatabaseError:
        return True


def _parse(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    if parsed and parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed and parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
        return parsed
    raise ConfigError("database_url is neither postgresql://USER:PASSWORD@HOST/NAME nor sqlite:///PATH.")
