"""What needs a person: stopped runs, rules in trouble, and channels that fail."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("runs", sa.Column("dismissed", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index("runs_by_resume", "runs", ["resumed_by", "dismissed", "status", "ended_ms"])
    op.add_column("rules", sa.Column("troubled", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index("rules_troubled", "rules", ["troubled", "chain_id"])
    _mark_troubled_rules(op.get_bind())
    op.add_column("notices", sa.Column("failure", sa.Text))
    op.create_index("notices_by_subject", "notices", ["subject", "number"])
    op.create_table(
        "failing_channels",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("failure", sa.Text, nullable=False),
        sa.Column("since_ms", sa.BigInteger, nullable=False),
    )


def _mark_troubled_rules(connection: sa.Connection) -> None:
    live = sa.text("SELECT id, kind, status, state, terms FROM rules WHERE status IN ('active', 'paused')")
    for rule in connection.execute(live).all():
        state, alerts = json.loads(rule.state), rule.kind == "monitor" or not json.loads(rule.terms).get("action")
        if rule.status == "paused":
            is_troubled = state.get("reason") != "It was paused on request."
        else:
            is_troubled = state.get("failed_reads", 0) >= 3 or (alerts and any(state.get("holding") or ()))
        if is_troubled:
            connection.execute(sa.text("UPDATE rules SET troubled = true WHERE id = :id"), {"id": rule.id})
