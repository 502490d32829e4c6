"""A real PostgreSQL server, started on loopback for the tests that ask for `postgres_url`."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import pytest

USER = "tronplan"
PASSWORD = "example-database-password"


def find_binaries():
    """The folder with initdb and postgres, or None. Debian keeps them off the PATH."""
    installed = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    initdb = shutil.which("initdb", path=os.pathsep.join([os.environ.get("PATH", ""), *installed]))
    return Path(initdb).resolve().parent if initdb else None


def _unprivileged():
    """Arguments for Popen. PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    users = {user.pw_name: user for user in pwd.getpwall()}
    user = users.get("postgres") or users["nobody"]
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, binaries):
        self._binaries = binaries
        self._names = itertools.count(1)

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="tronplan-postgres-"))
        if user := _unprivileged():
            os.chown(self._folder, user["user"], user["group"])
        self._process_options = {"cwd": self._folder, **user}
        (self._folder / "password").write_text(PASSWORD)
        (self._folder / "password").chmod(0o644)
        options = ["-D", "data", "-U", USER, "--pwfile=password", "-A", "password", "-E", "UTF8", "--locale=C", "-N"]
        subprocess.run([self._binaries / "initdb", *options], check=True, capture_output=True, **self._process_options)
        self.port = free_port()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", "fsync=off"]
        command = [self._binaries / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._process_options)
        deadline = time.monotonic() + 60
        while True:
            try:
                self.execute("SELECT 1")
                return
            except psycopg.OperationalError:
                assert self._process.poll() is None and time.monotonic() < deadline, (self._folder / "log").read_text()
                time.sleep(0.05)

    def stop(self):
        self._process.send_signal(signal.SIGINT)  # The fast shutdown, which does not wait for clients.
        self._process.wait()

    def url(self, database):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"plans_{next(self._names)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def cut_connections(self):
        self.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname LIKE 'plans%'")


@pytest.fixture(scope="session")
def postgres():
    binaries = find_binaries()
    if binaries is None:
        stop = pytest.fail if os.environ.get("TRONPLAN_TEST_REQUIRE_ALL") else pytest.skip
        stop("PostgreSQL is not installed")
    with Postgres(binaries) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.create_database()
