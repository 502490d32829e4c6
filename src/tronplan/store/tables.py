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

SERIAL = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers only a key of this type by itself.
# For PostgreSQL. A search for unsettled runs passes over their old versions, by default up to a fifth of the table.
VACUUM_RUNS_OFTEN = "ALTER TABLE runs SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000)"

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
    Column("steps_hash", String),  # To find a twin that waits for approval, so null once it is approved.
    Column("rejected_ms", BigInteger),  # By a person. Others withdraw a plan.
    Column("totals", Text),  # In words, for lists. Null if the summary says it all.
    Column("idempotency_key", String),  # The intent's own. Its run may be started with another.
    Index("plans_by_key", "idempotency_key"),
    Index("plans_by_steps", "chain_id", "steps_hash", "status", "expires_ms"),
    Index("plans_by_age", "chain_id", "created_ms"),
    Index("plans_by_network", "network", "created_ms"),
)

runs = Table(
    "runs",
    metadata,
    Column("id", String, primary_key=True),  # The plan's: a plan runs once.
    Column("chain_id", BigInteger, nullable=False),
    Column("wallet", String, nullable=False),  # Its `Intent.line`.
    Column("position", BigInteger, nullable=False),  # In the line for its wallet.
    Column("revision", Integer, nullable=False),
    Column("phase", String, nullable=False),
    Column("status", String, nullable=False),
    Column("settled", Boolean, nullable=False),
    Column("tallied", Boolean, nullable=False, server_default=false()),  # Settled, and added to the summaries.
    Column("in_history", Boolean, nullable=False, server_default=false()),  # Settled, and its lines are written.
    Column("approved", Boolean, nullable=False),
    Column("cancelled", Boolean, nullable=False),
    Column("from_table", Boolean, nullable=False),
    Column("has_skipped", Boolean, nullable=False, server_default=false()),
    Column("steps_hash", String, nullable=False),
    Column("origin_hash", String, nullable=False),  # Of the first run in a line of resumes.
    Column("idempotency_key", String),
    Column("key_ids", Text, nullable=False, server_default=""),  # In order, with spaces between.
    Column("caps", Text),
    Column("stop", Text),
    Column("trouble", Text),
    Column("opening", Text),
    Column("worker", String),
    Column("resumed_by", String),
    Column("cost_sun", BigInteger, nullable=False),
    Column("last_block", BigInteger, nullable=False),  # The newest with one of its transactions.
    Column("last_signed_ms", BigInteger, nullable=False),  # The chain's time at the signing of its last landed step.
    Column("created_ms", BigInteger, nullable=False),
    Column("touched_ms", BigInteger, nullable=False),
    Column("ended_ms", BigInteger),
    Column("dismissed", Boolean, nullable=False, server_default=false()),  # It stopped, and a person leaves it so.
    Column("left_out", Text),  # The failures of steps that it went on without.
    UniqueConstraint("chain_id", "idempotency_key", name="runs_key"),
    Index("runs_unsettled", "settled", "chain_id", "wallet", "position"),
    Index("runs_untallied", "tallied", "chain_id", "wallet", "from_table"),
    Index("runs_not_in_history", "in_history", "settled"),
    Index("runs_by_steps", "steps_hash", "settled", "chain_id", "ended_ms"),
    Index("runs_by_origin", "origin_hash", "settled", "chain_id", "ended_ms"),
    Index("runs_by_key", "idempotency_key"),
    Index("runs_by_block", "chain_id", "wallet", "last_block"),
    Index("runs_by_signing", "chain_id", "wallet", "last_signed_ms"),
    Index("runs_of_tables", "from_table", "chain_id", "wallet", "created_ms"),
    Index("runs_by_wallet", "chain_id", "wallet", "position"),
    Index("runs_by_resume", "resumed_by", "dismissed", "status", "ended_ms"),
)

# The sponsored run that has, or last had, an account outside its own line. See `store/holds.py`.
holds = Table(
    "holds",
    metadata,
    Column("chain_id", BigInteger, primary_key=True),
    Column("account", String, primary_key=True),
    Column("run_id", String, nullable=False),
    Column("is_held", Boolean, nullable=False),
    Index("holds_by_run", "run_id"),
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

rentals = Table(
    "rentals",
    metadata,
    Column("id", String, primary_key=True),
    Column("run_id", String, nullable=False),  # The run that ordered it.
    Column("chain_id", BigInteger, nullable=False),
    Column("receiver", String, nullable=False),
    Column("resource", String, nullable=False),
    Column("provider", String, nullable=False),
    Column("explicit", Boolean, nullable=False),
    Column("state", String, nullable=False),
    Column("closed_block", BigInteger, nullable=False),  # Past any real block while it is open.
    Column("ends_ms", BigInteger),  # Null unless it is delivered.
    Column("record", Text, nullable=False),
    Index("rentals_by_run", "run_id"),
    Index("rentals_by_block", "chain_id", "receiver", "resource", "closed_block"),
    Index("rentals_by_end", "chain_id", "receiver", "resource", "explicit", "ends_ms"),
)

# The runs of a wave that a rental is for, the one that ordered it included. A lone run's rental has no row.
rental_shares = Table(
    "rental_shares",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("rental_id", String, primary_key=True),
    Column("share", Text, nullable=False),
    Index("rental_shares_by_rental", "rental_id"),
)

# What each run has reserved against the daily limits or, once it is settled, really spent.
spending = Table(
    "spending",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("asset", String, primary_key=True),
    Column("amount", String, nullable=False),
)

# All that the tallied runs which had ended by then have spent. A day's spending is the difference of two rows.
running_totals = Table(
    "running_totals",
    metadata,
    Column("chain_id", BigInteger, primary_key=True),
    Column("asset", String, primary_key=True),
    Column("at_ms", BigInteger, primary_key=True),
    Column("amount", String, nullable=False),
)

# The payments of tallied payout tables.
payout_rows = Table(
    "payout_rows",
    metadata,
    Column("payment", String, primary_key=True),  # A digest of chain, wallet, recipient, token and amount.
    Column("position", BigInteger, primary_key=True),  # The run's.
    Column("run_id", String, nullable=False),
    Column("is_whole", Boolean, nullable=False),  # The run completed, and skipped nothing.
)

# One line for each payment. Every column but the last serves only to find it.
history = Table(
    "history",
    metadata,
    Column("direction", String, primary_key=True),
    Column("network", String, primary_key=True),
    Column("sort_key", String, primary_key=True),  # It begins with the time.
    Column("run_id", String),  # Null, like the next, for a payment that no run made.
    Column("revision", Integer),  # The run's, when the line was copied from it.
    Column("sender", String, nullable=False),
    Column("recipient", String),
    Column("token", String, nullable=False),
    Column("reference_digest", String),
    Column("idempotency_key", String),
    Column("words", Text, nullable=False),  # For a search.
    Column("payment", Text, nullable=False),
    Index("history_by_run", "run_id", "revision"),
    *(
        Index(f"history_by_{name}", name, "network", "sort_key")
        for name in ("sender", "recipient", "token", "reference_digest", "idempotency_key")
    ),
)

unexecuted = Table(
    "unexecuted",
    metadata,
    Column("plan_id", String, primary_key=True),
    Column("shelf", String, nullable=False),
    Column("size_bytes", BigInteger, nullable=False),
    Column("until_ms", BigInteger),  # When it leaves the shelf. Null while a rule names it.
    Index("unexecuted_by_shelf", "shelf", "until_ms"),
    Index("unexecuted_by_age", "until_ms"),
)

# Plans that the operator may have to hear of. A number is never given twice.
plan_news = Table(
    "plan_news",
    metadata,
    Column("number", SERIAL, primary_key=True),
    Column("plan_id", String, nullable=False),
    Column("network", String, nullable=False),
    Index("plan_news_by_plan", "plan_id"),
    Index("plan_news_by_network", "network"),
    sqlite_autoincrement=True,
)

counts = Table(
    "counts",
    metadata,
    Column("topic", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("number", BigInteger, nullable=False),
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

# The tokens that each wallet's runs have brought it, and whom they have let spend them.
wallet_tokens = Table(
    "wallet_tokens",
    metadata,
    Column("chain_id", BigInteger, primary_key=True),
    Column("wallet", String, primary_key=True),
    Column("token", String, primary_key=True),
    Column("spender", String, primary_key=True),  # Empty in the row that stands for the token itself.
)

workers = Table(
    "workers",
    metadata,
    Column("id", String, primary_key=True),
    Column("lasting", Boolean, nullable=False),
    Column("executor_id", Text, nullable=False, server_default=""),
    Column("queue", Text, nullable=False, server_default=""),
    Column("key_ids", Text, nullable=False, server_default=""),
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

rules = Table(
    "rules",
    metadata,
    Column("id", String, primary_key=True),
    Column("chain_id", BigInteger, nullable=False),
    Column("network", String, nullable=False),
    Column("kind", String, nullable=False),
    Column("status", String, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("due_ms", BigInteger),
    Column("watches", Boolean, nullable=False),  # It has conditions to read.
    Column("unread", Boolean, nullable=False),  # None has been tried since it became active.
    Column("created_ms", BigInteger, nullable=False),
    Column("key_id", String),  # Of the key that it pays with, if it pays.
    Column("digest", String, nullable=False),  # Of its terms.
    Column("state", Text, nullable=False),
    Column("terms", Text, nullable=False),
    Column("definition", Text, nullable=False),  # As it was written.
    Column("troubled", Boolean, nullable=False, server_default=false()),  # It needs a person, approval apart.
    Column("followed_block", BigInteger),  # Null unless it follows incoming payments.
    Index("rules_following", "chain_id", "followed_block"),
    Index("rules_troubled", "troubled", "chain_id"),
    Index("rules_by_status", "chain_id", "status", "unread"),
    Index("rules_by_network", "network", "created_ms"),
    Index("rules_due", "chain_id", "due_ms"),
)

rule_events = Table(
    "rule_events",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("rule_id", String, nullable=False),
    Column("at_ms", BigInteger, nullable=False),
    Column("event", String, nullable=False),
    Column("message", Text, nullable=False),
    Column("plan_id", String),
    Index("rule_events_by_age", "at_ms"),
    Index("rule_events_by_rule", "rule_id", "at_ms"),
)

notices = Table(
    "notices",
    metadata,
    Column("number", SERIAL, primary_key=True),
    Column("id", String, nullable=False),
    Column("channel", String, nullable=False),
    Column("subject", String, nullable=False),  # The rule or the plan. Notices about one go out in order.
    Column("state", String, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_ms", BigInteger, nullable=False),
    Column("notice", Text, nullable=False),
    Column("failure", Text),  # Why its last attempt failed.
    UniqueConstraint("id", "channel", name="notices_once"),
    Index("notices_by_subject", "subject", "number"),
    Index("notices_by_age", "due_ms"),
    Index("notices_by_state", "state", "channel", "subject"),
)

# Who has been given each incoming payment: a channel or, with no name, the history. Unlike notices, these are kept.
told_payments = Table(
    "told_payments",
    metadata,
    Column("payment_id", String, primary_key=True),
    Column("channel", String, primary_key=True),
)

# The channels whose last attempt failed, unless a person has dismissed that.
failing_channels = Table(
    "failing_channels",
    metadata,
    Column("name", String, primary_key=True),
    Column("failure", Text, nullable=False),
    Column("since_ms", BigInteger, nullable=False),
)
