"""The tables as they are now. Each change needs a migration. Amounts of tokens are text: they outgrow 64 bits."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
    false,
)

metadata = MetaData()

plans = Table(
    "plans",
    metadata,
    Column("id", String, primary_key=True),
    Column("chain_id", BigInteger, nullable=False),
    Column("network", String, nullable=False),
    Column("wallet", String, nullable=False),
    Column("status", String, nullable=False),
    Column("reason", Text),
    Column("summary", Text, nullable=False),
    Column("step_count", Integer, nullable=False),
    Column("cost_sun", BigInteger, nullable=False),
    Column("burn_only_sun", BigInteger, nullable=False),
    Column("created_ms", BigInteger, nullable=False),
    Column("expires_ms", BigInteger, nullable=False),
    Column("approved_ms", BigInteger),
    Column("document", Text, nullable=False),  # The intent as it was written, for resuming.
    Column("plan", Text, nullable=False),
    Column("steps_hash", String),
    Index("plans_by_steps", "chain_id", "steps_hash", "status", "expires_ms"),
    Index("plans_by_age", "chain_id", "created_ms"),
)

runs = Table(
    "runs",
    metadata,
    Column("id", String, primary_key=True),  # The plan's: a plan runs once.
    Column("chain_id", BigInteger, nullable=False),
    Column("wallet", String, nullable=False),
    Column("position", BigInteger, nullable=False),  # In the line for its wallet.
    Column("revision", Integer, nullable=False),
    Column("phase", String, nullable=False),
    Column("status", String, nullable=False),
    Column("settled", Boolean, nullable=False),
    Column("approved", Boolean, nullable=False),
    Column("cancelled", Boolean, nullable=False),
    Column("from_table", Boolean, nullable=False),
    Column("has_skipped", Boolean, nullable=False, server_default=false()),
    Column("steps_hash", String, nullable=False),
    Column("origin_hash", String, nullable=False),  # Of the first run in a line of resumes.
    Column("idempotency_key", String),
    Column("key_id", String),  # Of the key that signs. Null if any of the wallet's will do.
    Column("caps", Text),
    Column("stop", Text),
    Column("trouble", Text),
    Column("opening", Text),
    Column("worker", String),
    Column("claims", Integer, nullable=False),
    Column("resumed_by", String),
    Column("cost_sun", BigInteger, nullable=False),
    Column("last_block", BigInteger, nullable=False),  # The newest with one of its transactions.
    Column("last_signed_ms", BigInteger, nullable=False),  # The chain's time at the signing of its last landed step.
    Column("created_ms", BigInteger, nullable=False),
    Column("touched_ms", BigInteger, nullable=False),
    Column("ended_ms", BigInteger),
    UniqueConstraint("chain_id", "idempotency_key", name="runs_key"),
    Index("runs_unsettled", "settled"),
    Index("runs_by_wallet", "chain_id", "wallet", "position"),
)

# Insert-only: these bytes, read back, are all that is ever sent.
transactions = Table(
    "transactions",
    metadata,
    Column("txid", String, primary_key=True),
    Column("run_id", String, nullable=False),
    Column("purpose", String, nullable=False),
    Column("number", Integer, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("signed", LargeBinary, nullable=False),
    Column("signing", Text, nullable=False),
    UniqueConstraint("run_id", "purpose", "number", "attempt", name="transactions_attempt"),
)

fates = Table(
    "fates",
    metadata,
    Column("txid", String, primary_key=True),
    Column("run_id", String, nullable=False),
    Column("revision", Integer, nullable=False),  # The run's, when this last changed.
    Column("fate", Text, nullable=False),
    Index("fates_by_run", "run_id", "revision"),
)

orders = Table(
    "orders",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("provider", String, nullable=False),
    Column("state", String, nullable=False),
    Column("entry", Text, nullable=False),
)

# What each run has reserved against the daily limits or, once it is settled, really spent.
spending = Table(
    "spending",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("asset", String, primary_key=True),
    Column("amount", String, nullable=False),
)

# Everyone whom a wallet has set out to pay, found by how the address ends.
payees = Table(
    "payees",
    metadata,
    Column("chain_id", BigInteger, primary_key=True),
    Column("wallet", String, primary_key=True),
    Column("ending", String, primary_key=True),
    Column("address", String, primary_key=True),
)

# The reference of each payment that is made, or may be.
paid_references = Table(
    "paid_references",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("chain_id", BigInteger, nullable=False),
    Column("wallet", String, nullable=False),
    Column("digest", String, nullable=False),  # Of the reference, which may be long or hold any character.
    Index("paid_references_by_digest", "chain_id", "wallet", "digest"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", String, primary_key=True),
    Column("lasting", Boolean, nullable=False),
    Column("wallets", Text, nullable=False),
    Column("seen_ms", BigInteger, nullable=False),
)

prices = Table(
    "prices",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("network", String, nullable=False),
    Column("resource", String, nullable=False),
    Column("provider", String, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("total_sun", BigInteger, nullable=False),
    Column("at_ms", BigInteger, nullable=False),
    Index("prices_by_age", "network", "resource", "at_ms"),
)
