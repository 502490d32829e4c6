"""How far each monitor of incoming payments has read, and which channel has been told of which payment."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("rules", sa.Column("followed_block", sa.BigInteger))
    op.create_index("rules_following", "rules", ["chain_id", "followed_block"])
    op.create_table(
        "told_payments",
        sa.Column("payment_id", sa.String, primary_key=True),
        sa.Column("channel", sa.String, primary_key=True),
    )
