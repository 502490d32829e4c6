"""What must hold, on fresh state, before anything is bought or signed. A check that fails raises Stop."""

from collections.abc import Mapping

from tronplan.engine.progress import Progress
from tronplan.model.clock import MINUTE_MS
from tronplan.model.intent import MILLION, Asset
from tronplan.model.plan import DERIVED_SLACK_PERCENT, Failure, Forecast, Plan, Token
from tronplan.node.fork import Fork
from tronplan.planner.planner import over_budget
from tronplan.policy.policy import at_stake
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import Address

STALE_AFTER_MS = 15 * MINUTE_MS

_RESUME = "Resume the run to simulate the rest again, as things stand now."


class Stop(Exception):
    """The run must not go on. Raised only while nothing is signed for the step that it names."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class NotYet(Exception):
    """Nothing can be decided just now, as when a node is behind. The move is tried again."""


def require_not_stale(runtime: Runtime, progress: Progress) -> None:
    if not progress.is_over and (idle_ms := runtime.clock.now_ms() - progress.run.touched_ms) > STALE_AFTER_MS:
        message = f"the run stood still for {idle_ms // MINUTE_MS:,} minutes, so the rest of its plan is stale"
        raise Stop(Failure(error="PLAN_EXPIRED", message=message, remedy="Resume it to plan the rest afresh."))


def require_caught_up(runtime: Runtime, fork: Fork, sender: Address, signed_ms: int) -> None:
    """A node that has not seen our last step shows energy that is spent, and the next would burn past its cap.

    A fork may have removed that step for good, so after its expiry the account is taken as it is.
    """
    account = fork.account(sender)
    if account and account.last_operation_ms < signed_ms and fork.head.time_ms < signed_ms + 2 * runtime.expiry_ms:
        raise NotYet


def require_within_plan(plan: Plan, number: int, fresh: Forecast) -> None:
    """A derived amount, and whatever a contract takes, may rise only a little above what was shown and judged."""
    planned, sender, step = plan.forecasts[number - 1], plan.intent.sender, plan.intent.steps[number - 1]
    if step.rental:
        return
    shown = {(change.holder, change.asset): -change.delta for change in planned.changes if change.delta < 0}
    rises = [(step.asset, fresh.amount, planned.amount)]
    rises += [(debit.asset, -debit.delta, shown.get((debit.holder, debit.asset), 0)) for debit in fresh.debits(sender)]
    rises += [(asset, now, then) for (asset, now), (_, then) in zip(fresh.arguments, planned.arguments, strict=False)]
    allowed = {(grant.owner, grant.asset, grant.spender): grant.amount for grant in planned.grants}
    rises += [(g.asset, g.amount, allowed.get((g.owner, g.asset, g.spender), 0)) for g in fresh.grants]
    for asset, amount, before in rises:
        if amount * 100 > before * (100 + DERIVED_SLACK_PERCENT):
            token = plan.tokens.get(asset) or Token(symbol=asset, decimals=None)
            message = (
                f"would now be for {token.text(amount)}, more than {DERIVED_SLACK_PERCENT} % above the "
                f"{token.text(before)} that was simulated"
            )
            raise Stop(Failure(error="LIMIT_EXCEEDED", message=message, remedy=_RESUME, step=number))
    if step.is_token_transfer:
        arrives, token = fresh.received(step, sender), plan.tokens[step.asset]
        shown_fee = max(planned.amount - planned.received(step, sender), fresh.amount // MILLION)  # Or rounding.
        if (fresh.amount - arrives) * 100 > shown_fee * (100 + DERIVED_SLACK_PERCENT):
            message = (
                f"would now deliver {token.text(arrives)} of {token.text(fresh.amount)}: "
                "the token keeps a fee that the plan did not show"
            )
            raise Stop(Failure(error="PLAN_CHANGED", message=message, remedy=_RESUME, step=number))
    strangers = fresh.recipients(sender) - planned.recipients(sender) - set(planned.pools)
    if (strangers and not planned.inexact) or set(fresh.unmeasured) - set(planned.unmeasured):
        message = f"would now give to {min(strangers or fresh.unmeasured)}, which the plan did not show"
        raise Stop(Failure(error="PLAN_CHANGED", message=message, remedy=_RESUME, step=number))


async def require_affordable(
    runtime: Runtime, progress: Progress, cost_sun: int, fresh: Mapping[int, Forecast], step: int | None
) -> None:
    """`cost_sun` is what the run will then have cost. It and the `fresh` figures are reserved against the policy."""
    plan, run = progress.plan, progress.run
    if failure := over_budget(cost_sun, plan.max_cost_sun, step):
        raise Stop(failure)
    forecasts = [fresh.get(number, each) for number, each in enumerate(progress.forecasts(rest=True), 1)]
    amounts = at_stake(plan, forecasts, cost_sun)

    def judge(spent_today: Mapping[Asset, int]) -> Failure | None:
        return runtime.policy.judge(plan, spent_today, amounts).blocks(approved=run.approved)

    if objection := over_caps(plan, amounts, run.caps) or await runtime.store.runs.reserve(run, amounts, judge):
        raise Stop(objection.model_copy(update={"step": step, "remedy": _RESUME}))


def over_caps(plan: Plan, amounts: Mapping[Asset, int], caps: Mapping[Asset, int] | None) -> Failure | None:
    for asset, amount in amounts.items():
        if caps and asset in caps and amount > caps[asset]:
            token = plan.tokens.get(asset) or Token(symbol=asset, decimals=None)
            message = f"it needs {token.text(amount)}, and its standing order has {token.text(caps[asset])} left"
            return Failure(error="LIMIT_EXCEEDED", message=message)
    return None
