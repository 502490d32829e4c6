"""Standing orders and monitors, as users see them. A promise like `results`: only add to it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from tronplan.model.results import NetworkResult, Omissible, Result, RunStatus

RuleKind = Literal["standing_order", "monitor"]
RuleStatus = Literal["active", "needs_approval", "paused", "exhausted", "expired", "cancelled"]


class Budget(Result):
    """One limit on one asset. Fees and rent count as TRX. Amounts are base units; `*_text` is in whole tokens."""

    token: str
    symbol: str
    period: Literal["total", "day"]
    limit: str
    spent: str  # With what unfinished runs have reserved.
    limit_text: str
    spent_text: str


class RuleEvent(Result):
    at: datetime
    event: str  # Such as created, approved, fired, failed, missed, skipped, alert, cleared, paused or exhausted.
    message: str
    plan_id: Omissible[str] = None
    plan_status: Omissible[RunStatus] = None


class RuleSummary(Result):
    id: str
    kind: RuleKind
    status: RuleStatus
    name: Omissible[str] = None  # The maker's own words.
    summary: str  # When it fires, and what it does then.
    message: Omissible[str] = None  # Why it is not active.
    from_: Omissible[str] = Field(default=None, validation_alias="from", serialization_alias="from")
    budgets: list[Budget]
    executions: int
    executions_today: int
    max_executions: Omissible[int] = None
    total_spent_trx: float
    total_spent_sun: int
    condition_holds: Omissible[bool] = None  # At the last reading.
    channels: list[str]
    created_at: datetime
    last_executed: datetime | None
    next_run_at: Omissible[datetime] = None
    expires_at: Omissible[datetime] = None
    rejected_at: Omissible[datetime] = None  # By a person, while it waited for approval. Its status is cancelled.
    state: str = Field(default="", exclude=True)  # For our own faces to hand back as `seen`.


class RuleResult(RuleSummary, NetworkResult):
    definition: dict[str, Any]  # As its maker wrote it.
    steps: list[str]  # What one firing does, a line for each step.
    recipients: list[str]  # All whom its firings may pay. An approval covers no others.
    approved_at: Omissible[datetime] = None
    error: Omissible[str] = None  # APPROVAL_REQUIRED, while it waits for a person.
    remedy: Omissible[str] = None
    warnings: list[str]
    history: list[RuleEvent]  # The newest first.


class RuleList(NetworkResult):
    rules: list[RuleSummary]  # The newest first.
    total: int  # How many match, on all pages.
    warnings: list[str]
