"""Whether a line of resumes has left steps out."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("runs", sa.Column("has_skipped", sa.Boolean, nullable=False, server_default=sa.false()))
