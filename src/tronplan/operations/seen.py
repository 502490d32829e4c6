"""A person acts on what they were shown, which may be hours old. If the record has moved on, nothing is done.

A page shows a record's `state`, and hands it back to the operation as `seen`. No state ever comes round again.
The operation makes its write depend on that state, and calls one of these to explain a write that was not made.
"""

from typing import Literal

from tronplan.errors import Refused
from tronplan.model.rule import Rule
from tronplan.model.run import Run

PlanState = Literal["unrun", "withdrawn", "going", "ended", "resumed"]


class ChangedMeanwhile(Refused):
    default_code = "INVALID_STATE"
    default_remedy = "Nothing was changed. Look at it again."


def plan_state(run: Run | None) -> PlanState:
    if run is None:
        return "unrun"
    if run.phase != "ended":
        return "going"
    return "withdrawn" if run.withdrawn else "resumed" if run.resumed_by else "ended"


def require_plan_as_seen(run: Run | None, seen: str | None) -> None:
    if seen in (None, state := plan_state(run)):
        return
    if run is None:
        raise ChangedMeanwhile("This plan has not started.")
    if state == "withdrawn":
        news = "This plan was rejected or withdrawn meanwhile."
    elif seen == "unrun":
        how_far = "is running" if state == "going" else "has run"
        news = f"This plan was {'approved' if run.approved else 'started'} meanwhile, and {how_far}."
    else:
        news = f"This run {'was resumed' if state == 'resumed' else 'has ended'} meanwhile."
    raise ChangedMeanwhile(news, plan_id=run.id)


def require_rule_as_seen(rule: Rule, seen: str | None) -> None:
    if seen in (None, rule.shown_state):
        return
    name = f"This {rule.terms.kind.replace('_', ' ')}"
    if rule.status == "active":
        how = "approved" if seen and seen.startswith("needs_approval") else "resumed"
        raise ChangedMeanwhile(f"{name} was {how} meanwhile, and is active.")
    status = "waiting for approval" if rule.status == "needs_approval" else rule.status
    raise ChangedMeanwhile(f"{name} has changed meanwhile, and is now {status}. {rule.state.reason or ''}".strip())
