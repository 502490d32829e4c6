"""Numbers that would take a whole table to count. Each changes with its rows, in a transaction that runs alone."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from tronplan.store.tables import counts


def add(connection: sa.Connection, topic: str, changes: Mapping[str, int]) -> None:
    for name, change in changes.items():
        rise = counts.update().filter_by(topic=topic, name=name).values(number=counts.c.number + change)
        if change and not connection.execute(rise).rowcount:
            connection.execute(counts.insert(), {"topic": topic, "name": name, "number": change})


def of(connection: sa.Connection, topic: str, names: Collection[str] = ()) -> dict[str, int]:
    """Those named, or else all. One that is zero may be absent."""
    query = sa.select(counts.c.name, counts.c.number).filter_by(topic=topic)
    return dict(connection.execute(query.where(counts.c.name.in_(names)) if names else query).all())
