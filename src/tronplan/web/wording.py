"""How amounts, times and statuses read on the page. Each is a filter, whose plain text the templates escape."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from tronplan.model.clock import now_ms
from tronplan.model.rule_results import RuleSummary
from tronplan.tron.amounts import trx_text
from tronplan.tron.text import clean, counted

_ADDRESS_OR_PLAN = re.compile(r"(?<!')\b(T[1-9A-HJ-NP-Za-km-z]{33}|plan_[0-9a-f]{20})\b")
_STEP = re.compile(r"\b([Ss]tep) ([1-9][0-9]{0,5})\b")
_AMOUNT = re.compile(r"(?<![\w.,])[1-9][0-9]{3,80}(?=(?:\.[0-9]+)? [A-Za-z])")

# A status that is not here reads as it is spelled, in no colour.
_STATUSES = {
    "needs_approval": ("Needs approval", "warn"),
    "ready_to_execute": ("Simulated, not run", "plain"),
    "simulation_failed": ("Simulation failed", "bad"),
    "refused": ("Will not run", "bad"),
    "cannot_start": ("Cannot start", "bad"),
    "awaiting_signatures": ("Needs signatures", "warn"),
    "queued": ("Queued", "busy"),
    "running": ("Running", "busy"),
    "stopping": ("Stopping", "warn"),
    "stopped": ("Stopped", "bad"),
    "all_steps_completed": ("Completed", "good"),
    "partial_execution": ("Partly done", "bad"),
    "failed": ("Failed", "bad"),
    "outcome_unknown": ("Outcome unknown", "warn"),
    "signed": ("Signed", "good"),
    "partly_signed": ("Partly signed", "warn"),
    "key_here": ("Signs here", "good"),
    "sent": ("Sent", "busy"),
    "paid": ("Paid", "good"),
    "maybe_paid": ("May be paid", "warn"),
    "pending": ("Waiting", "plain"),
    "completed": ("Completed", "good"),
    "placed": ("Placed", "busy"),
    "delivered": ("Delivered", "good"),
    "undelivered": ("Not delivered", "bad"),
    "unknown": ("Unknown", "warn"),
    "active": ("Active", "good"),
    "paused": ("Paused", "warn"),
    "paused_itself": ("Paused itself", "bad"),
    "blind": ("Blind", "bad"),
    "alerting": ("Alerting", "warn"),
    "missed_firing": ("Missed a firing", "bad"),
    "failed_firing": ("Failed to fire", "bad"),
    "skipped_firing": ("Skipped a firing", "warn"),
    "notices_failing": ("Notices failing", "bad"),
    "retrying": ("Will be tried again", "warn"),
    "abandoned": ("Given up", "bad"),
}


def status_words(status: str) -> tuple[str, str]:
    """Its name and its tone."""
    return _STATUSES.get(status, (sentence(status.replace("_", " ")), "plain"))


def rule_status(rule: RuleSummary) -> str:
    """What its badge says. One in trouble is never a plain "Active"."""
    if rule.troubles:
        cause = rule.troubles[0].cause
        return {"paused": "paused_itself", "blind": cause, "alerting": cause}.get(cause, f"{cause}_firing")
    if rule.status == "active" and rule.failing_channels:
        return "notices_failing"
    return "rejected" if rule.rejected_at else rule.status


def visible(text: str) -> str:
    """All of it, but for what could reorder or hide the words around it."""
    return clean(text, len(text) + 1)


def pieces(text: str) -> list[str]:
    """Words by turns with addresses or ids of plans, words first."""
    return _ADDRESS_OR_PLAN.split(visible(text))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def grouped(text: str) -> str:
    """With commas in each amount, as in 12,500.25 USDT. No digit is dropped."""
    return _AMOUNT.sub(lambda match: f"{int(match[0]):,}", text)


def renumbered(text: str, numbers: Sequence[int]) -> str:
    """A resume counts its steps from 1. `numbers` are those that they have in its job, by which the page goes."""
    return _STEP.sub(lambda m: f"{m[1]} {numbers[int(m[2]) - 1]}" if int(m[2]) <= len(numbers) else m[0], text)


def trx(sun: int) -> str:
    return grouped(trx_text(sun))


def percent(millionths: int) -> str:
    return f"{millionths / 10_000:g}"


def venue_name(venue: str) -> str:
    return venue.replace("sunswap_v", "SunSwap V")


def span(seconds: int) -> str:
    """Rounded down, so that the time left is never overstated."""
    for unit, length, least in (("day", 86_400, 2), ("hour", 3_600, 1), ("minute", 60, 1)):
        if seconds >= least * length:
            return counted(seconds // length, unit)
    return "under a minute"


def relative(moment: datetime) -> str:
    seconds = int(moment.timestamp()) - now_ms() // 1000
    if -60 < seconds <= 0:
        return "just now"
    return f"in {span(seconds)}" if seconds > 0 else f"{span(-seconds)} ago"


def utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
