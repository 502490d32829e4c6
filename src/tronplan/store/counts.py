"""Numbers that would take a whole table to count. Each changes with its rows, in a transaction that runs alone."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from tronplan.store.tables import counts

# Built once, since every payment changes several.
_RISE = counts.update().where(counts.c.topic == sa.bindparam("of"), counts.c.name == sa.bindparam("called"))
_RISE = _RISE.values(number=counts.c.number + sa.bindparam("change"))
_ALL = sa.select(counts.c.name, counts.c.number).where(counts.c.topic == sa.bindparam("of"))


def add(connection: sa.Connection, topic: str, changes: Mapping[str, int]) -> None:
    for name, change in changes.items():
        if change and not connection.execute(_RISE, {"of": topic, "called": name, "change": change}).rowcount:
            connection.execute(counts.insert(), {"topic": topic, "name": name, "number": change})


def of(connection: sa.Connection, topic: str, names: Collection[str] = ()) -> dict[str, int]:
    """Those named, or else all. One that is zero may be absent."""
    query = _ALL.where(counts.c.name.in_(names)) if names else _ALL
    return dict(connection.execute(query, {"of": topic}).all())
