"""The idempotency key that a plan was made with."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("plans", sa.Column("idempotency_key", sa.String))
    op.create_index("plans_by_key", "plans", ["idempotency_key"])
