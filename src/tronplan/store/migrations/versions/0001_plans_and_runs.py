"""Plans, runs, their transactions and orders, spending, workers and prices."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "plans",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("chain_id", sa.BigInteger, nullable=False),
        sa.Column("network", sa.String, nullable=False),
        sa.Column("wallet", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("step_count", sa.Integer, nullable=False),
        sa.Column("cost_sun", sa.BigInteger, nullable=False),
        sa.Column("burn_only_sun", sa.BigInteger, nullable=False),
        sa.Column("created_ms", sa.BigInteger, nullable=False),
        sa.Column("expires_ms", sa.BigInteger, nullable=False),
        sa.Column("approved_ms", sa.BigInteger),
        sa.Column("document", sa.Text, nullable=False),
        sa.Column("plan", sa.Text, nullable=False),
        sa.Index("plans_by_age", "chain_id", "created_ms"),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("chain_id", sa.BigInteger, nullable=False),
        sa.Column("wallet", sa.String, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("phase", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("settled", sa.Boolean, nullable=False),
        sa.Column("approved", sa.Boolean, nullable=False),
        sa.Column("cancelled", sa.Boolean, nullable=False),
        sa.Column("from_table", sa.Boolean, nullable=False),
        sa.Column("steps_hash", sa.String, nullable=False),
        sa.Column("origin_hash", sa.String, nullable=False),
        sa.Column("idempotency_key", sa.String),
        sa.Column("caps", sa.Text),
        sa.Column("stop", sa.Text),
        sa.Column("trouble", sa.Text),
        sa.Column("opening", sa.Text),
        sa.Column("worker", sa.String),
        sa.Column("claims", sa.Integer, nullable=False),
        sa.Column("resumed_by", sa.String),
        sa.Column("cost_sun", sa.BigInteger, nullable=False),
        sa.Column("last_block", sa.BigInteger, nullable=False),
        sa.Column("last_signed_ms", sa.BigInteger, nullable=False),
        sa.Column("created_ms", sa.BigInteger, nullable=False),
        sa.Column("touched_ms", sa.BigInteger, nullable=False),
        sa.Column("ended_ms", sa.BigInteger),
        sa.UniqueConstraint("chain_id", "idempotency_key", name="runs_key"),
        sa.Index("runs_unsettled", "settled"),
        sa.Index("runs_by_wallet", "chain_id", "wallet", "position"),
    )
    op.create_table(
        "transactions",
        sa.Column("txid", sa.String, primary_key=True),
        sa.Column("run_id", sa.String, nullable=False),
        sa.Column("purpose", sa.String, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("signed", sa.LargeBinary, nullable=False),
        sa.Column("signing", sa.Text, nullable=False),
        sa.UniqueConstraint("run_id", "purpose", "number", "attempt", name="transactions_attempt"),
    )
    op.create_table(
        "fates",
        sa.Column("txid", sa.String, primary_key=True),
        sa.Column("run_id", sa.String, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("fate", sa.Text, nullable=False),
        sa.Index("fates_by_run", "run_id", "revision"),
    )
    op.create_table(
        "orders",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("provider", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("entry", sa.Text, nullable=False),
    )
    op.create_table(
        "spending",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("asset", sa.String, primary_key=True),
        sa.Column("amount", sa.String, nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("lasting", sa.Boolean, nullable=False),
        sa.Column("wallets", sa.Text, nullable=False),
        sa.Column("seen_ms", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "prices",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("network", sa.String, nullable=False),
        sa.Column("resource", sa.String, nullable=False),
        sa.Column("provider", sa.String, nullable=False),
        sa.Column("amount", sa.BigInteger, nullable=False),
        sa.Column("total_sun", sa.BigInteger, nullable=False),
        sa.Column("at_ms", sa.BigInteger, nullable=False),
        sa.Index("prices_by_age", "network", "resource", "at_ms"),
    )
