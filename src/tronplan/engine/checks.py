"""What must hold, on fresh state, before anything is bought or signed. A check that fails raises Stop."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from tronplan.engine.progress import Progress
from tronplan.model.clock import MINUTE_MS
from tronplan.model.intent import MILLION, Asset
from tronplan.model.plan import DERIVED_SLACK_PERCENT, Failure, Forecast, Plan, Token
from tronplan.node.fork import Fork
from tronplan.planner.planner import over_budget
from tronplan.policy.policy import at_stake
from tronplan.runtime.runtime import Runtime
from tronplan.store.runs import Claim, Note
from tronplan.tron import wire_pb2
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, trx_text
from tronplan.tron.transaction import Operation, Resource

STALE_AFTER_MS = 15 * MINUTE_MS
TOUCH_EVERY_MS = 10_000

_RESUME = "Resume the run to simulate the rest again, as things stand now."


class Stop(Exception):
    """Runs that must not go on, and steps that are left out. Raised only while nothing is signed for those steps."""

    def __init__(self, failure: Failure | None = None, *wave: Progress) -> None:
        super().__init__()
        self.stopped = dict.fromkeys(wave, failure) if failure else {}
        self.left_out: dict[Progress, dict[int, Failure]] = {}

    def add_step(self, progress: Progress, failure: Failure) -> "Stop":
        """A failure of the step itself. It stops the run, unless that goes on past such failures."""
        if progress.goes_on and failure.step:
            self.left_out.setdefault(progress, {})[failure.step] = failure
        else:
            self.stopped.setdefault(progress, failure)
        return self

    def raise_if_any(self) -> None:
        if self.stopped or self.left_out:
            raise self

    def notes(self) -> list[Note]:
        notes = {p: Note(p.run, "left_out", p.run.left_out | failures) for p, failures in self.left_out.items()}
        notes |= {p: Note(p.run, "stop", _with_refusal(p, failure)) for p, failure in self.stopped.items()}
        return list(notes.values())


def _with_refusal(progress: Progress, failure: Failure) -> Failure:
    """The report shows this failure in place of its step's own, so a node's refusal of that step is added."""
    attempt = progress.latest(failure.step) if failure.step else None
    if attempt and (fate := attempt.fate).refusal:
        before = f"before that, the node refused it ({fate.refusal}: {fate.refusal_message})"
        return failure.model_copy(update={"message": f"{failure.message.rstrip('.')}; {before}"})
    return failure


class Cost(NamedTuple):
    """What a run will have cost after its next move, and the newest figures of its steps."""

    progress: Progress
    sun: int
    fresh: Mapping[int, Forecast]
    step: int | None = None
    refund_sun: int = 0  # Its share of what should come back of a deposit that the move puts down.


class NotYet(Exception):
    """Nothing can be decided just now, as when a node is behind. The move is tried again."""


def require_not_stale(runtime: Runtime, wave: Iterable[Progress]) -> None:
    stop, now_ms = Stop(), runtime.clock.now_ms()
    for progress in wave:
        if not progress.is_over and (idle_ms := now_ms - progress.run.touched_ms) > STALE_AFTER_MS:
            message = f"the run stood still for {idle_ms // MINUTE_MS:,} minutes, so the rest of its plan is stale"
            remedy = "Resume it to plan the rest afresh."
            stop.stopped[progress] = Failure(error="PLAN_EXPIRED", message=message, remedy=remedy)
    stop.raise_if_any()


def require_caught_up(runtime: Runtime, fork: Fork, sender: Address, signed_ms: int) -> None:
    """A node that has not seen our last step shows energy that is spent, and the next would burn past its cap.

    A fork may have removed that step for good, so after its expiry the account is taken as it is.
    """
    account = fork.account(sender)
    if account and account.last_operation_ms < signed_ms and fork.head.time_ms < signed_ms + 2 * runtime.expiry_ms:
        raise NotYet


async def require_sponsor(runtime: Runtime, progress: Progress) -> int:
    """Holds it, and waits for its own line's turn to end. The block that a node must show to be believed about it."""
    chain_id, sponsor = progress.plan.chain_id, str(progress.plan.intent.sender)
    if not await runtime.store.holds.hold_sponsor(chain_id, sponsor, progress.run.id):
        raise NotYet
    return (await runtime.store.lines.trace(chain_id, sponsor)).block


async def release_sponsor(runtime: Runtime, progress: Progress) -> None:
    """Nothing of the run is in flight. A sponsor with steps of its own stays held, like any sender."""
    plan = progress.plan
    if all(step.sender for step in plan.intent.steps):
        await runtime.store.holds.release(plan.chain_id, str(plan.intent.sender), progress.run)


async def require_loans_kept(runtime: Runtime, progress: Progress, number: int, operation: Operation) -> None:
    """The chain keeps a user's delegation and our loan as one sum. Were a step to take the loan back, its run would
    lose the energy, and its return would be refused for minutes, or take what the user had delegated since.
    """
    if not isinstance(operation, wire_pb2.UnDelegateResourceContract):
        return
    resource: Resource = "energy" if operation.resource == wire_pb2.ENERGY else "bandwidth"
    owner, to, store = Address(operation.owner_address), Address(operation.receiver_address), runtime.store
    run_ids = await store.rentals.unsettled_runs(progress.plan.chain_id, to, resource)
    plans, runs = await store.plans.many(run_ids), await store.runs.many(run_ids, {})
    lent = {key: sun for key, run in runs.items() if (sun := Progress(plans[key], run).lent_sun(owner, to, resource))}
    if not lent:
        return
    fork = await Fork.open(runtime.node, runtime.cache, owner, fresh=True, at_least=progress.trace.block)
    held = await fork.evaluate(lambda: fork.delegation(owner, to, resource).at(fork.head.time_ms))
    if operation.balance > (own_sun := max(0, held.unlocked_sun - sum(lent.values()))):
        message = f"would take back stake that is lent for {min(lent)}, which returns it by itself"
        remedy = f"Resume this run once that one has ended, or take back at most {trx_text(own_sun)}."
        raise Stop(Failure(error="INSUFFICIENT_STAKE", message=message, remedy=remedy, step=number), progress)


def require_within_plans(fresh: Mapping[Progress, Mapping[int, Forecast]]) -> None:
    stop = Stop()
    for progress, forecasts in fresh.items():
        for number, forecast in forecasts.items():
            if failure := _beyond_plan(progress.plan, number, forecast):
                stop.add_step(progress, failure)
    stop.raise_if_any()


def _beyond_plan(plan: Plan, number: int, fresh: Forecast) -> Failure | None:
    """A derived amount, and whatever a contract takes, may rise only a little above what was shown and judged."""
    planned, step = plan.forecasts[number - 1], plan.intent.steps[number - 1]
    sender = plan.intent.sender_of(step)
    if step.rental:
        return None
    shown = {(change.holder, change.asset): -change.delta for change in planned.changes if change.delta < 0}
    rises = [(step.asset, fresh.amount, planned.amount), (TRX, fresh.bound_sun, planned.bound_sun)]
    rises += [(debit.asset, -debit.delta, shown.get((debit.holder, debit.asset), 0)) for debit in fresh.debits(sender)]
    rises += [(asset, now, then) for (asset, now), (_, then) in zip(fresh.arguments, planned.arguments, strict=False)]
    allowed = {(g.owner, g.asset, g.spender, g.through): g.amount for g in planned.grants}
    rises += [(g.asset, g.amount, allowed.get((g.owner, g.asset, g.spender, g.through), 0)) for g in fresh.grants]
    for asset, amount, before in rises:
        if amount * 100 > before * (100 + DERIVED_SLACK_PERCENT):
            token = plan.tokens.get(asset) or Token(symbol=asset, decimals=None)
            message = (
                f"would now be for {token.text(amount)}, more than {DERIVED_SLACK_PERCENT} % above the "
                f"{token.text(before)} that was simulated"
            )
            return Failure(error="LIMIT_EXCEEDED", message=message, remedy=_RESUME, step=number)
    if step.is_token_transfer:
        arrives, token = fresh.received(step, sender), plan.tokens[step.asset]
        shown_fee = max(planned.amount - planned.received(step, sender), fresh.amount // MILLION)  # Or rounding.
        if (fresh.amount - arrives) * 100 > shown_fee * (100 + DERIVED_SLACK_PERCENT):
            message = (
                f"would now deliver {token.text(arrives)} of {token.text(fresh.amount)}: "
                "the token keeps a fee that the plan did not show"
            )
            return Failure(error="PLAN_CHANGED", message=message, remedy=_RESUME, step=number)
    strangers = fresh.recipients(sender) - planned.recipients(sender) - set(planned.pools)
    if (strangers and not planned.inexact) or set(fresh.unmeasured) - set(planned.unmeasured):
        message = f"would now give to {min(strangers or fresh.unmeasured)}, which the plan did not show"
        return Failure(error="PLAN_CHANGED", message=message, remedy=_RESUME, step=number)
    return None


async def require_affordable(
    runtime: Runtime, costs: Sequence[Cost], *, tokens: Mapping[Asset, Token] | None = None
) -> None:
    """Each run's cost and fresh figures are held to its cap, and reserved against the policy.

    As runs open, `tokens` are those of the new simulation. All that it shows is then judged, whatever was reserved.
    """
    stop, claims = Stop(), []
    for progress, cost_sun, fresh, step, refund_sun in costs:
        plan, run = progress.plan, progress.run
        forecasts = tuple(fresh.get(number, each) for number, each in enumerate(progress.forecasts(rest=True), 1))
        amounts = at_stake(plan, forecasts, cost_sun + refund_sun + progress.refund_sun)
        if tokens:
            plan = plan.model_copy(update={"forecasts": forecasts, "tokens": {**plan.tokens, **tokens}})
        if failure := over_budget(cost_sun, plan.max_cost_sun, step):
            stop.stopped[progress] = failure
        elif failure := over_caps(plan, amounts, run.caps):
            stop.stopped[progress] = failure.model_copy(update={"step": step, "remedy": _RESUME})
        else:
            claims.append(Claim(run, amounts, partial(_objection, runtime, plan, amounts, run.approved)))
    objections = await runtime.store.runs.reserve(costs[0].progress.plan.chain_id, claims, judge_all=bool(tokens))
    remedy = "Nothing was spent. Resume the run to plan it again." if tokens else _RESUME
    for progress, _, _, step, _ in costs:
        if objection := objections.get(progress.run.id):
            stop.stopped[progress] = objection.model_copy(update={"step": step, "remedy": remedy})
    stop.raise_if_any()


def _objection(
    runtime: Runtime, plan: Plan, amounts: Mapping[Asset, int], approved: bool, spent_today: Mapping[Asset, int]
) -> Failure | None:
    return runtime.policy.judge(plan, spent_today, amounts).blocks(approved=approved)


def over_caps(plan: Plan, amounts: Mapping[Asset, int], caps: Mapping[Asset, int] | None) -> Failure | None:
    for asset, amount in amounts.items():
        if caps and asset in caps and amount > caps[asset]:
            token = plan.tokens.get(asset) or Token(symbol=asset, decimals=None)
            message = f"it needs {token.text(amount)}, and its standing order has {token.text(caps[asset])} left"
            return Failure(error="LIMIT_EXCEEDED", message=message)
    return None
