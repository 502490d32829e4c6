"""When a person rejected a plan, and what a plan of several steps pays in all."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("plans", sa.Column("rejected_ms", sa.BigInteger))
    op.add_column("plans", sa.Column("totals", sa.Text))
