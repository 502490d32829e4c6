"""Work that libraries would repeat in every test, with the same result each time, is done at most once in a process."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import jinja2
import sqlalchemy as sa
from Crypto.Protocol import KDF
from dbos._sys_db_sqlite import SQLiteSystemDatabase


def take():
    _share_compiled_statements()
    _share_compiled_templates()
    _copy_new_dbos_files()
    KDF.scrypt = cache(KDF.scrypt)  # A second each time that the same key file is opened with the same passphrase.
    # DBOS looks for these each second, and we give no workflow a delay or a timeout. Other processes still look.
    SQLiteSystemDatabase.transition_delayed_workflows = lambda *_: None
    SQLiteSystemDatabase.cancel_timed_out_workflows = lambda *_: []


class _AcrossEngines(dict):
    """SQLAlchemy's key starts with the engine's own dialect object, for which any other of its kind will do."""

    def get(self, key):
        return super().get((type(key[0]), *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((type(key[0]), *key[1:]), compiled)


def _share_compiled_statements():
    shared = _AcrossEngines()

    @sa.event.listens_for(sa.Engine, "engine_connect")
    def use_it(connection):
        connection.execution_options(compiled_cache=shared)


def _share_compiled_templates():
    compile_, compiled = jinja2.Environment.compile, {}

    def compile_once(environment, *arguments, **options):
        key = environment.autoescape, *arguments, *options.items()
        if key not in compiled:
            compiled[key] = compile_(environment, *arguments, **options)
        return compiled[key]

    jinja2.Environment.compile = compile_once


def _copy_new_dbos_files():
    """The first is made by DBOS's migrations, and later ones start as copies of it. DBOS still checks each."""
    migrate, images = SQLiteSystemDatabase.run_migrations, []

    def copy_and_migrate(database, *arguments, **options):
        file = Path(database.engine.url.database)
        is_new = not file.exists()
        if is_new and images:
            with closing(sqlite3.connect(":memory:")) as image, closing(sqlite3.connect(file)) as copy:
                image.deserialize(images[0])
                image.backup(copy)
        migrate(database, *arguments, **options)
        if is_new and not images:
            with closing(sqlite3.connect(file)) as first:
                images.append(first.serialize())

    SQLiteSystemDatabase.run_migrations = copy_and_migrate
