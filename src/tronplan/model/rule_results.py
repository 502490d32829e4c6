"""Standing orders and monitors, as users see them. A promise like `results`: only add to it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from tronplan.model.plan import Hazard
from tronplan.model.results import NetworkResult, Omissible, Result, RunStatus

RuleKind = Literal["standing_order", "monitor"]
RuleStatus = Literal["active", "needs_approval", "paused", "exhausted", "expired", "cancelled"]
TroubleCause = Literal["paused", "blind", "alerting", "missed", "failed", "skipped"]
NoticeState = Literal["pending", "delivered", "abandoned"]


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


class RuleTrouble(Result):
    cause: TroubleCause  # `paused` only if it paused itself.
    message: str


class RuleSchedule(Result):
    cron: str
    timezone: str
    description: str  # In words.
    next_runs: list[datetime]  # In its own time zone. If it is paused or waits for approval, as if it went on now.


class RuleStep(Result):
    step: int
    summary: str
    effects: list[str] = []  # What a contract call paid and allowed, when the rule was made.
    label: Omissible[str] = None
    memo: Omissible[str] = None
    reference: Omissible[str] = None
    call_data: Omissible[str] = None  # In hex.


class RunInProgress(Result):
    plan_id: str
    is_stopping: bool  # It was asked to stop, and does so between steps.


class NoticeDelivery(Result):
    """How one notice stands with one channel."""

    id: str
    event: str
    channel: str
    status: NoticeState
    attempts: int
    created_at: datetime
    next_attempt_at: Omissible[datetime] = None
    failure: Omissible[str] = None  # Why its last attempt failed.


class FailingChannel(Result):
    """Its last attempt to deliver a notice failed."""

    name: str
    failure: str
    since: datetime
    pending: int  # Notices that will be tried again,
    abandoned: int  # and those given up since it began to fail.

    @property
    def message(self) -> str:
        fates = f"Notices given up: {self.abandoned:,}; still being tried: {self.pending:,}."
        return (
            f"The channel {self.name} has been failing since {self.since:%Y-%m-%d %H:%M} UTC: {self.failure}. {fates}"
        )


class RuleSummary(Result):
    id: str
    kind: RuleKind
    status: RuleStatus
    name: Omissible[str] = None  # The maker's own words.
    summary: str  # When it fires, and what it does then.
    headline: str = Field(default="", exclude=True)  # The same for a person: a schedule in words, and totals.
    schedule: Omissible[RuleSchedule] = None
    troubles: list[RuleTrouble] = []  # Why it needs a person.
    message: Omissible[str] = None  # Why it is not active.
    from_: Omissible[str] = Field(default=None, validation_alias="from", serialization_alias="from")
    budgets: list[Budget]
    executions: int
    executions_today: int
    max_executions: Omissible[int] = None
    total_spent_trx: float
    total_spent_sun: int
    condition_holds: Omissible[bool] = None  # At the last reading.
    followed_block: Omissible[int] = None  # Of a monitor of incoming payments: it has seen all up to this one.
    channels: list[str]
    failing_channels: list[str] = []  # Those of its channels that took no notice at the last attempt.
    created_at: datetime
    last_executed: datetime | None
    next_run_at: Omissible[datetime] = None
    expires_at: Omissible[datetime] = None
    rejected_at: Omissible[datetime] = None  # By a person, while it waited for approval. Its status is cancelled.
    state: str = Field(default="", exclude=True)  # For our own faces to hand back as `seen`.


class RuleResult(RuleSummary, NetworkResult):
    definition: dict[str, Any]  # As its maker wrote it.
    steps: list[str]  # What one firing does, a line for each step.
    step_details: list[RuleStep] = []  # The steps of which there is more to say than their line.
    each_firing: Omissible[str] = None  # What left the wallet in all, and the fees, when the rule was made.
    hazards: list[Hazard] = []  # Found when the rule was made. While it waits for approval, `warnings` has them too.
    limits: list[str] = []  # All but the budgets, in words.
    runs_in_progress: list[RunInProgress] = []  # Pausing or cancelling the rule does not stop these.
    notices: list[NoticeDelivery] = []  # The newest first.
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
