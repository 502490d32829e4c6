"""Rentals get a table of their own, in which they are found by chain, receiver and resource."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    texts = ("run_id", "receiver", "resource", "provider", "state", "record")
    rentals = op.create_table(
        "rentals",
        sa.Column("id", sa.String, primary_key=True),
        *(sa.Column(name, sa.Text if name == "record" else sa.String, nullable=False) for name in texts),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("chain_id", "closed_block")),
        sa.Column("explicit", sa.Boolean, nullable=False),
        sa.Column("ends_ms", sa.BigInteger),
        sa.Index("rentals_by_run", "run_id"),
        sa.Index("rentals_by_block", "chain_id", "receiver", "resource", "closed_block"),
        sa.Index("rentals_by_end", "chain_id", "receiver", "resource", "explicit", "ends_ms"),
    )
    query = "SELECT run_id, chain_id, provider, state, ends_ms, entry FROM orders JOIN runs ON runs.id = run_id"
    rows = [dict(row) for row in op.get_bind().execute(sa.text(query)).mappings()]
    for row in rows:
        row["record"] = row.pop("entry")
        rental = json.loads(row["record"])
        row |= {name: rental["request"]["purchase"][name] for name in ("receiver", "resource")}
        row |= {"id": rental["request"]["order_id"], "explicit": rental["explicit"]}
        row["closed_block"] = 2**62 if row["state"] in ("unknown", "placed") else rental["closed_block"]
    op.bulk_insert(rentals, rows)
    op.drop_table("orders")
