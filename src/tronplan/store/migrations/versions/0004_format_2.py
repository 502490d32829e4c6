"""Format 2: keys for runs and rules, rentals, the payees, and the indexes and summaries that stand in for the history.

The summaries of runs begin empty: `tally.catch_up` fills them when the store opens.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_WEEK_MS = 7 * 86_400_000


def upgrade() -> None:
    _add_indexes()
    _add_summaries()
    _replace_claims()
    _name_rules_keys()
    _add_payees()
    _add_rentals()
    _add_news()
    _add_shelves()
    _add_counts()


def _add_indexes() -> None:
    op.add_column("plans", sa.Column("steps_hash", sa.String))
    op.create_index("plans_by_steps", "plans", ["chain_id", "steps_hash", "status", "expires_ms"])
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
        op.execute("ALTER TABLE runs SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000)")
    op.create_index("rules_by_network", "rules", ["network", "created_ms"])
    op.create_index("rule_events_by_age", "rule_events", ["at_ms"])
    op.create_index("notices_by_age", "notices", ["due_ms"])


def _add_summaries() -> None:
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


def _replace_claims() -> None:
    """DBOS's queues take their place."""
    op.drop_table("duties")
    op.drop_column("runs", "claims")
    op.execute("DELETE FROM workers")
    op.drop_column("workers", "wallets")
    for name in ("executor_id", "queue", "key_ids"):
        op.add_column("workers", sa.Column(name, sa.Text, nullable=False, server_default=""))
    op.add_column("runs", sa.Column("key_ids", sa.Text, nullable=False, server_default=""))
    execute = op.get_bind().execute
    for run in execute(sa.text("SELECT id, wallet FROM runs WHERE NOT settled")).all():
        entries = execute(sa.text("SELECT entry FROM orders WHERE run_id = :id"), {"id": run.id}).scalars()
        stakers = {json.loads(entry)["request"].get("memo", {}).get("staker", run.wallet) for entry in entries}
        change = {"id": run.id, "ids": " ".join(sorted({run.wallet, *stakers}))}
        execute(sa.text("UPDATE runs SET key_ids = :ids WHERE id = :id"), change)


def _name_rules_keys() -> None:
    """A rule's terms had only the account. The name that selects its key is in what its maker wrote."""
    op.add_column("rules", sa.Column("key_id", sa.String))
    execute = op.get_bind().execute
    for rule in execute(sa.text("SELECT id, terms, definition, state FROM rules")).all():
        terms, definition, state = map(json.loads, (rule.terms, rule.definition, rule.state))
        written = [((terms["action"] or {}).get("intent") or {}).get("from"), definition.get("from")]
        if names := [name for name in written if name and terms["sender"] not in (None, name)]:
            terms["key"] = {"wallet": names[0]}
        (state.get("firing") or {}).pop("worker", None)
        change = {"id": rule.id, "key_id": terms["sender"], "terms": json.dumps(terms), "state": json.dumps(state)}
        execute(sa.text("UPDATE rules SET key_id = :key_id, terms = :terms, state = :state WHERE id = :id"), change)


def _add_payees() -> None:
    payees = op.create_table(
        "payees",
        sa.Column("chain_id", sa.BigInteger, primary_key=True),
        sa.Column("wallet", sa.String, primary_key=True),
        sa.Column("ending", sa.String, primary_key=True),
        sa.Column("address", sa.String, primary_key=True),
    )
    references = op.create_table(
        "paid_references",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("step", sa.Integer, primary_key=True),
        sa.Column("chain_id", sa.BigInteger, nullable=False),
        sa.Column("wallet", sa.String, nullable=False),
        sa.Column("digest", sa.String, nullable=False),
        sa.Index("paid_references_by_digest", "chain_id", "wallet", "digest"),
    )
    connection, seen = op.get_bind(), set()
    for run, number, step in _transfers(connection):
        wallet, to = {"chain_id": run.chain_id, "wallet": run.wallet}, step["to"]
        if (run.chain_id, run.wallet, to) not in seen:
            seen.add((run.chain_id, run.wallet, to))
            connection.execute(payees.insert(), wallet | {"ending": to[-3:].lower(), "address": to})
        if reference := (step.get("reference") or "").strip():
            digest = hashlib.sha256(reference.casefold().encode()).hexdigest()
            connection.execute(references.insert(), wallet | {"run_id": run.id, "step": number, "digest": digest})


def _transfers(connection: sa.Connection) -> Iterator[tuple[sa.Row[Any], int, dict[str, Any]]]:
    """Those that took effect, or still may."""
    plan_of = sa.text("SELECT plan FROM plans WHERE id = :id")
    fates_of = sa.text(
        "SELECT number, fate FROM transactions JOIN fates ON fates.txid = transactions.txid "
        "WHERE transactions.run_id = :id AND purpose = 'step'"
    )
    for run in connection.execute(sa.text("SELECT id, chain_id, wallet, settled FROM runs")).all():
        outcomes = [(n, json.loads(fate).get("outcome")) for n, fate in connection.execute(fates_of, {"id": run.id})]
        done = {number for number, outcome in outcomes if outcome and outcome.get("took_effect", True)}
        steps = json.loads(connection.scalars(plan_of, {"id": run.id}).one())["intent"]["steps"]
        for number, step in enumerate(steps, 1):
            if "to" in step and (number in done or not run.settled):
                yield run, number, step


def _add_rentals() -> None:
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
    query = "SELECT run_id, chain_id, provider, state, entry FROM orders JOIN runs ON runs.id = run_id"
    rows = [dict(row) for row in op.get_bind().execute(sa.text(query)).mappings()]
    for row in rows:
        row["record"] = row.pop("entry")
        rental = json.loads(row["record"])
        request, purchase = rental["request"], rental["request"]["purchase"]
        row |= {"id": request["order_id"], "receiver": purchase["receiver"], "resource": purchase["resource"]}
        ends_ms = request["attempted_at_ms"] + purchase["duration_seconds"] * 1000
        row |= {"explicit": rental["explicit"], "ends_ms": ends_ms if row["state"] == "delivered" else None}
        row["closed_block"] = 2**62 if row["state"] in ("unknown", "placed") else rental["closed_block"]
    op.bulk_insert(rentals, rows)
    op.drop_table("orders")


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
