"""The accounts that sponsored runs hold."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "holds",
        sa.Column("chain_id", sa.BigInteger, primary_key=True),
        sa.Column("account", sa.String, primary_key=True),
        sa.Column("run_id", sa.String, nullable=False),
        sa.Column("is_held", sa.Boolean, nullable=False),
    )
    op.create_index("holds_by_run", "holds", ["run_id"])
