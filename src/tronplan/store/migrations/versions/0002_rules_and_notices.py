"""Standing orders and monitors, their history, notices, and the duties that workers share."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "rules",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("chain_id", sa.BigInteger, nullable=False),
        sa.Column("network", sa.String, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("due_ms", sa.BigInteger),
        sa.Column("watches", sa.Boolean, nullable=False),
        sa.Column("unread", sa.Boolean, nullable=False),
        sa.Column("created_ms", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.String, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("terms", sa.Text, nullable=False),
        sa.Column("definition", sa.Text, nullable=False),
        sa.Index("rules_by_status", "chain_id", "status", "unread"),
        sa.Index("rules_due", "chain_id", "due_ms"),
    )
    op.create_table(
        "rule_events",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("rule_id", sa.String, nullable=False),
        sa.Column("at_ms", sa.BigInteger, nullable=False),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("plan_id", sa.String),
        sa.Index("rule_events_by_rule", "rule_id", "at_ms"),
    )
    op.create_table(
        "notices",
        sa.Column("number", _SERIAL, primary_key=True),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("channel", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_ms", sa.BigInteger, nullable=False),
        sa.Column("notice", sa.Text, nullable=False),
        sa.UniqueConstraint("id", "channel", name="notices_once"),
        sa.Index("notices_by_state", "state", "channel", "subject"),
    )
    op.create_table(
        "duties",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("taken_ms", sa.BigInteger, nullable=False),
    )
    op.create_index("plans_by_network", "plans", ["network", "created_ms"])
