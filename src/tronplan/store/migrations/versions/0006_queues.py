"""The keys that each run and rule needs, and each worker's queue. DBOS's queues replace claims and duties."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.drop_table("duties")
    op.drop_column("runs", "claims")
    op.execute("DELETE FROM workers")
    op.drop_column("workers", "wallets")
    for name in ("executor_id", "queue", "key_ids"):
        op.add_column("workers", sa.Column(name, sa.Text, nullable=False, server_default=""))
    op.add_column("runs", sa.Column("key_ids", sa.Text, nullable=False, server_default=""))
    op.add_column("rules", sa.Column("key_id", sa.String))
    op.create_index("rule_events_by_age", "rule_events", ["at_ms"], if_not_exists=True)
    execute = op.get_bind().execute
    for run in execute(sa.text("SELECT id, wallet, key_id FROM runs WHERE NOT settled")).all():
        entries = execute(sa.text("SELECT entry FROM orders WHERE run_id = :id"), {"id": run.id}).scalars()
        memos = [json.loads(entry)["request"].get("memo", {}) for entry in entries]
        key_ids = {
            run.key_id or run.wallet,
            *(memo.get("key_id", memo["staker"]) for memo in memos if "staker" in memo),
        }
        execute(
            sa.text("UPDATE runs SET key_ids = :ids WHERE id = :id"), {"id": run.id, "ids": " ".join(sorted(key_ids))}
        )
    op.drop_column("runs", "key_id")
    for rule in execute(sa.text("SELECT id, terms, state FROM rules")).all():
        state, sender = json.loads(rule.state), json.loads(rule.terms)["sender"]
        state.get("firing", {}).pop("worker", None)
        change = {"id": rule.id, "key_id": sender, "state": json.dumps(state)}
        execute(sa.text("UPDATE rules SET key_id = :key_id, state = :state WHERE id = :id"), change)
