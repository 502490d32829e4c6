"""The tables of standing orders, monitors and notices. Each change needs a migration."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, String, Table, Text, UniqueConstraint

from tronplan.store.tables import SERIAL, metadata, plans

rules = Table(
    "rules",
    metadata,
    Column("id", String, primary_key=True),
    Column("chain_id", BigInteger, nullable=False),
    Column("network", String, nullable=False),
    Column("kind", String, nullable=False),
    Column("status", String, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("due_ms", BigInteger),
    Column("watches", Boolean, nullable=False),  # It has conditions to read.
    Column("unread", Boolean, nullable=False),  # None has been tried since it became active.
    Column("created_ms", BigInteger, nullable=False),
    Column("key_id", String),  # Of the key that it pays with, if it pays.
    Column("digest", String, nullable=False),  # Of its terms.
    Column("state", Text, nullable=False),
    Column("terms", Text, nullable=False),
    Column("definition", Text, nullable=False),  # As it was written.
    Index("rules_by_status", "chain_id", "status", "unread"),
    Index("rules_by_network", "network", "created_ms"),
    Index("rules_due", "chain_id", "due_ms"),
)

rule_events = Table(
    "rule_events",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("rule_id", String, nullable=False),
    Column("at_ms", BigInteger, nullable=False),
    Column("event", String, nullable=False),
    Column("message", Text, nullable=False),
    Column("plan_id", String),
    Index("rule_events_by_age", "at_ms"),
    Index("rule_events_by_rule", "rule_id", "at_ms"),
)

notices = Table(
    "notices",
    metadata,
    Column("number", SERIAL, primary_key=True),
    Column("id", String, nullable=False),
    Column("channel", String, nullable=False),
    Column("subject", String, nullable=False),  # The rule or the plan. Notices about one go out in order.
    Column("state", String, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_ms", BigInteger, nullable=False),
    Column("notice", Text, nullable=False),
    UniqueConstraint("id", "channel", name="notices_once"),
    Index("notices_by_age", "due_ms"),
    Index("notices_by_state", "state", "channel", "subject"),
)

Index("plans_by_network", plans.c.network, plans.c.created_ms)
