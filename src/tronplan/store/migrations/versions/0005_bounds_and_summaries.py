"""Shelves for unexecuted plans, and the indexes and summaries that are read in place of the history.

The summaries of runs begin empty: `tally.catch_up` fills them when the store opens.
"""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_WEEK_MS = 7 * 86_400_000


def upgrade() -> None:
    op.add_column("runs", sa.Column("tallied", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute("UPDATE runs SET from_table = false WHERE steps_hash = ''")
    op.drop_index("runs_unsettled", "runs")
    for name, columns in {
        "runs_unsettled": ["settled", "chain_id", "wallet", "position"],
        "runs_untallied": ["tallied", "chain_id", "wallet", "from_table"],
        "runs_by_steps": ["steps_hash", "settled", "chain_id", "ended_ms"],
        "runs_by_origin": ["origin_hash", "settled", "chain_id", "ended_ms"],
        "runs_by_key": ["idempotency_key"],
        "runs_by_block": ["chain_id", "wallet", "last_block"],
        "runs_by_signing": ["chain_id", "wallet", "last_signed_ms"],
        "runs_of_tables": ["from_table", "chain_id", "wallet", "created_ms"],
    }.items():
        op.create_index(name, "runs", columns)
    if op.get_bind().dialect.name == "postgresql":
        # Looking for unsettled runs passes over their old versions, which by default may reach a fifth of the table.
        op.execute("ALTER TABLE runs SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000)")
    op.create_index("rules_by_network", "rules", ["network", "created_ms"])
    op.create_index("rule_events_by_age", "rule_events", ["at_ms"])
    op.create_index("notices_by_age", "notices", ["due_ms"])
    op.create_table(
        "running_totals",
        sa.Column("chain_id", sa.BigInteger, primary_key=True),
        sa.Column("asset", sa.String, primary_key=True),
        sa.Column("at_ms", sa.BigInteger, primary_key=True),
        sa.Column("amount", sa.String, nullable=False),
    )
    op.create_table(
        "payout_rows",
        sa.Column("payment", sa.String, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True),
        sa.Column("run_id", sa.String, nullable=False),
        sa.Column("is_whole", sa.Boolean, nullable=False),
    )
    _add_rentals()
    _add_news()
    _add_shelves()
    _add_counts()


def _add_rentals() -> None:
    op.add_column("orders", sa.Column("rental", sa.String))
    op.add_column("orders", sa.Column("ends_ms", sa.BigInteger))
    connection, rows = op.get_bind(), []
    for run_id, number, text in connection.execute(sa.text("SELECT run_id, number, entry FROM orders")).all():
        entry = json.loads(text)
        if entry.get("state") == "delivered":
            purchase, purpose = entry["request"]["purchase"], "asked" if entry["explicit"] else "steps"
            ends_ms = entry["request"]["attempted_at_ms"] + purchase["duration_seconds"] * 1000
            rental = f"{purchase['receiver']} {purchase['resource']} {purpose}"
            rows.append({"run_id": run_id, "number": number, "rental": rental, "ends_ms": ends_ms})
    if rows:
        change = "UPDATE orders SET rental = :rental, ends_ms = :ends_ms WHERE run_id = :run_id AND number = :number"
        connection.execute(sa.text(change), rows)
    op.create_index("orders_by_end", "orders", ["rental", "ends_ms"])


def _add_news() -> None:
    op.create_table(
        "plan_news",
        sa.Column("number", _SERIAL, primary_key=True),
        sa.Column("plan_id", sa.String, nullable=False),
        sa.Column("network", sa.String, nullable=False),
        sa.Index("plan_news_by_plan", "plan_id"),
        sa.Index("plan_news_by_network", "network"),
        sqlite_autoincrement=True,
    )
    op.execute(
        "INSERT INTO plan_news (plan_id, network) "
        "SELECT plans.id, plans.network FROM plans LEFT JOIN runs ON runs.id = plans.id "
        "WHERE coalesce(runs.status, plans.status) IN ('needs_approval', 'partial_execution', 'outcome_unknown') "
        "OR plans.id IN (SELECT subject FROM notices)"
    )


def _add_shelves() -> None:
    unexecuted = op.create_table(
        "unexecuted",
        sa.Column("plan_id", sa.String, primary_key=True),
        sa.Column("shelf", sa.String, nullable=False),
        sa.Column("size_bytes", sa.BigInteger, nullable=False),
        sa.Column("until_ms", sa.BigInteger),
        sa.Index("unexecuted_by_shelf", "shelf", "until_ms"),
        sa.Index("unexecuted_by_age", "until_ms"),
    )
    connection, rows = op.get_bind(), []
    states = map(json.loads, connection.scalars(sa.text("SELECT state FROM rules")).all())
    firings = {(state.get("firing") or {}).get("plan_id") for state in states}
    query = (
        "SELECT plans.id, coalesce(runs.status, plans.status), expires_ms, length(document) + length(plan) "
        "FROM plans LEFT JOIN runs ON runs.id = plans.id WHERE coalesce(runs.steps_hash, '') = ''"
    )
    for plan_id, status, expires_ms, size_bytes in connection.execute(sa.text(query)).all():
        kind = {"ready_to_execute": "ready", "needs_approval": "approval"}.get(status, "over")
        kind = "firing" if plan_id in firings else kind
        until_ms = {"firing": None, "over": expires_ms + _WEEK_MS}.get(kind, expires_ms)
        shelf = f"{kind} {'small' if size_bytes <= 32_000 else 'large'}"
        rows.append({"plan_id": plan_id, "shelf": shelf, "size_bytes": size_bytes, "until_ms": until_ms})
    op.bulk_insert(unexecuted, rows)


def _add_counts() -> None:
    op.create_table(
        "counts",
        sa.Column("topic", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
    )
    for query in (
        "SELECT shelf, 'plans', count(*) FROM unexecuted GROUP BY shelf",
        "SELECT shelf, 'bytes', sum(size_bytes) FROM unexecuted GROUP BY shelf",
        "SELECT 'notices', state, count(*) FROM notices WHERE state != 'pending' GROUP BY state",
        "SELECT 'rules', kind || ' ' || status, count(*) FROM rules GROUP BY kind, status",
    ):
        op.execute(f"INSERT INTO counts (topic, name, number) {query}")
