"""One cache of compiled SQL for all the engines of a process.

Every test opens new databases, ours and DBOS's, and SQLAlchemy would compile each statement again for each of them.
"""

import sqlalchemy as sa


class _AcrossEngines(dict):
    """SQLAlchemy's key starts with the engine's own dialect object, for which any other of its kind will do."""

    def get(self, key):
        return super().get((type(key[0]), *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((type(key[0]), *key[1:]), compiled)


def share_compiled_statements():
    shared = _AcrossEngines()

    @sa.event.listens_for(sa.Engine, "engine_connect")
    def use_it(connection):
        connection.execution_options(compiled_cache=shared)
