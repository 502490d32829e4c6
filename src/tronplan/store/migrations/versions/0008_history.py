"""The history of payments. It begins empty, and `plans/history.py` fills it from the runs."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("runs", sa.Column("in_history", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index("runs_not_in_history", "runs", ["in_history", "settled"])
    op.create_table(
        "history",
        sa.Column("direction", sa.String, primary_key=True),
        sa.Column("network", sa.String, primary_key=True),
        sa.Column("sort_key", sa.String, primary_key=True),
        sa.Column("run_id", sa.String),
        sa.Column("revision", sa.Integer),
        sa.Column("sender", sa.String, nullable=False),
        sa.Column("recipient", sa.String),
        sa.Column("token", sa.String, nullable=False),
        sa.Column("reference_digest", sa.String),
        sa.Column("idempotency_key", sa.String),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("payment", sa.Text, nullable=False),
    )
    op.create_index("history_by_run", "history", ["run_id", "revision"])
    for name in ("sender", "recipient", "token", "reference_digest", "idempotency_key"):
        op.create_index(f"history_by_{name}", "history", [name, "network", "sort_key"])
