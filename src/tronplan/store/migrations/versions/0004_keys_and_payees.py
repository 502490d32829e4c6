"""The key that signs a run, and what hazards are looked up in: plans' hashes, payees and paid references."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("runs", sa.Column("key_id", sa.String))
    op.add_column("plans", sa.Column("steps_hash", sa.String))
    op.create_index("plans_by_steps", "plans", ["chain_id", "steps_hash", "status", "expires_ms"])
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
    _name_rules_wallets(connection)
    for run, number, step in _transfers(connection):
        wallet, to = {"chain_id": run.chain_id, "wallet": run.wallet}, step["to"]
        if (run.chain_id, run.wallet, to) not in seen:
            seen.add((run.chain_id, run.wallet, to))
            connection.execute(payees.insert(), wallet | {"ending": to[-3:].lower(), "address": to})
        if reference := step.get("reference"):
            digest = hashlib.sha256(reference.strip().casefold().encode()).hexdigest()
            connection.execute(references.insert(), wallet | {"run_id": run.id, "step": number, "digest": digest})


def _name_rules_wallets(connection: sa.Connection) -> None:
    """A rule's terms had only the account. The name that selects its key is in what its maker wrote."""
    for rule in connection.execute(sa.text("SELECT id, terms, definition FROM rules")).all():
        terms, definition = json.loads(rule.terms), json.loads(rule.definition)
        written = [((terms["action"] or {}).get("intent") or {}).get("from"), definition.get("from")]
        if names := [name for name in written if name and terms["sender"] not in (None, name)]:
            change = {"id": rule.id, "terms": json.dumps(terms | {"key": {"wallet": names[0]}})}
            connection.execute(sa.text("UPDATE rules SET terms = :terms WHERE id = :id"), change)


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
