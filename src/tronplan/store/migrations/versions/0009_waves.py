"""The shares of a wave's rental, and the steps that a run went on without."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("runs", sa.Column("left_out", sa.Text))
    op.create_table(
        "rental_shares",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("rental_id", sa.String, primary_key=True),
        sa.Column("share", sa.Text, nullable=False),
    )
    op.create_index("rental_shares_by_rental", "rental_shares", ["rental_id"])
