"""What an operator looks over: the effects of a plan, lists of plans and runs, and money saved."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Annotated

from tronplan.errors import InputError
from tronplan.model.clock import moment, now_ms
from tronplan.model.intent import Asset, Step
from tronplan.model.plan import DERIVED_SLACK_PERCENT, Plan
from tronplan.model.request import Request, integer
from tronplan.model.results import RunStatus
from tronplan.model.run import StoredPlan
from tronplan.operations.arguments import Limit, Offset, PlanRequest
from tronplan.operations.operation import Caller, operation
from tronplan.operations.service import Service
from tronplan.planner.costs import worst_case_sun
from tronplan.plans import job, totals
from tronplan.plans.obstacles import obstacle
from tronplan.runtime.runtime import Runtime
from tronplan.store import listings
from tronplan.store.listings import Listing
from tronplan.tron.address import Address

UNENDED: tuple[RunStatus, ...] = ("awaiting_signatures", "queued", "running", "outcome_unknown")
STOPPED: tuple[RunStatus, ...] = ("partial_execution", "failed", "cancelled")


@dataclass(frozen=True)
class Recipient:
    address: str
    amount: str  # In whole tokens, with the unit.
    payments: int
    name: str | None = None  # If it is a contact.


@dataclass(frozen=True)
class Review:
    """A plan's simulated effects. What comes back is never netted against what leaves: it may be worthless."""

    created_at: datetime
    rejected_at: datetime | None
    is_withdrawn: bool  # Rejected, or cancelled by its maker, before it started.
    obstacle: str | None  # Why it could not start if it were approved now.
    steps: tuple[Step, ...]
    worst_case_sun: int
    leaving: list[str]
    leaving_at_most: list[str]  # If each swap for an exact output takes its maximum.
    bound_sun: int  # Staked or delegated.
    arriving: list[str]
    failing: list[str]  # What the steps that failed in the simulation would have sent.
    recipients: list[Recipient]  # By asset, the largest first, so that a long plan cannot bury one.
    recipient_count: int
    call_data: dict[int, str]  # In hex, by step.
    cautions: list[str]  # For whoever approves, beside the plan's own warnings.


@dataclass
class Savings:
    """Over completed runs. One that stopped, or bought resources as a step, has no cost of burning to compare with."""

    saved_sun_by_day: dict[date, int]
    run_count: int = 0
    cost_sun: int = 0
    burn_only_sun: int = 0
    uncounted_run_count: int = 0
    uncounted_cost_sun: int = 0

    @property
    def saved_sun(self) -> int:
        return self.burn_only_sun - self.cost_sun


def require_own_network(runtime: Runtime, record_id: str, network: str) -> None:
    """Networks can share a database, and a real payment must never be shown under the sandbox's note."""
    if network != runtime.network_name:
        remedy = "Open it on a server that is configured for its network."
        message = f"{record_id} belongs to {network}, not to {runtime.network_name}."
        raise InputError(message, code="NOT_FOUND", remedy=remedy)


@operation("Show a plan's effects", "local")
async def review_plan(service: Service, request: PlanRequest, caller: Caller) -> Review:
    stored = await service.runtime.store.plans.get(request.plan_id)
    require_own_network(service.runtime, request.plan_id, stored.plan.network)
    run = await service.runtime.store.runs.get(request.plan_id)
    could_start = run is None and stored.status in ("ready_to_execute", "needs_approval")
    reason = await obstacle(service.runtime, stored, None) if could_start else None
    return await asyncio.to_thread(_review, stored, bool(run and run.withdrawn), reason)


@operation("Show a run with its resumes", "local")
async def get_job(service: Service, request: PlanRequest, caller: Caller) -> job.Job:
    whole = await job.load(service.runtime, request.plan_id)
    require_own_network(service.runtime, request.plan_id, whole.first.network)
    return whole


class RunListRequest(Request):
    run_statuses: list[RunStatus]
    limit: Limit = 20
    offset: Offset = 0


@operation("List runs", "local")
async def list_runs(service: Service, request: RunListRequest, caller: Caller) -> Listing:
    return await listings.listing(service.runtime.store.database, service.runtime.network_name, **dict(request))


class SavingsRequest(Request):
    days: Annotated[int, integer(1, 366)]


@operation("Add up the money saved, by the UTC day on which each run ended", "local")
async def get_savings(service: Service, request: SavingsRequest, caller: Caller) -> Savings:
    runtime = service.runtime
    midnight = moment(now_ms()).replace(hour=0, minute=0, second=0) - timedelta(days=request.days - 1)
    savings = Savings({midnight.date() + timedelta(days=index): 0 for index in range(request.days)})
    since_ms = int(midnight.timestamp()) * 1000
    for run, has_rental_step in await listings.ended_runs(runtime.store.database, runtime.network_name, since_ms):
        if run.status == "all_steps_completed" and not has_rental_step:
            day, by_day = moment(run.ended_ms).date(), savings.saved_sun_by_day
            by_day[day] = by_day.get(day, 0) + run.burn_only_sun - run.cost_sun
            savings.run_count += 1
            savings.cost_sun += run.cost_sun
            savings.burn_only_sun += run.burn_only_sun
        elif run.cost_sun:
            savings.uncounted_run_count += 1
            savings.uncounted_cost_sun += run.cost_sun
    return savings


def _review(stored: StoredPlan, is_withdrawn: bool, reason: str | None) -> Review:
    plan = stored.plan
    numbered = list(enumerate(plan.intent.steps, 1))
    leaving: Counter[Asset] = Counter()
    arriving: Counter[Asset] = Counter()
    slack: Counter[Asset] = Counter()
    for step, forecast, sender in plan.simulated():
        if forecast.route and not forecast.failure:
            slack[step.asset] += forecast.route.most_in - forecast.route.amount_in
        leaving.update(forecast.outflows(sender))
        arriving.update({c.asset: c.delta for c in forecast.changes if c.holder == sender and c.delta > 0})
    recipients, by_step = _recipients(plan), zip(totals.outflows(plan, plan.forecasts), plan.forecasts, strict=False)
    return Review(
        created_at=moment(stored.created_ms),
        rejected_at=moment(stored.rejected_ms) if stored.rejected_ms else None,
        is_withdrawn=is_withdrawn,
        obstacle=reason,
        steps=plan.intent.steps,
        worst_case_sun=worst_case_sun(plan),
        leaving=totals.in_words([(plan, leaving)]),
        leaving_at_most=totals.in_words([(plan, leaving + slack)]),
        bound_sun=sum(forecast.bound_sun for forecast in plan.forecasts),
        arriving=totals.in_words([(plan, arriving)]),
        failing=totals.in_words((plan, amounts) for amounts, forecast in by_step if forecast.failure),
        recipients=recipients,
        recipient_count=len({recipient.address for recipient in recipients}),
        call_data={
            n: call.data.hex() for n, step in numbered if step.raw_call and (call := plan.as_simulated(n).raw_call)
        },
        cautions=list(_cautions(plan)),
    )


def _recipients(plan: Plan) -> list[Recipient]:
    gifts: list[tuple[str, Address, int]] = []  # Of an asset, or of a resource that is rented or delegated.
    for step, forecast, sender in plan.simulated():
        if step.rental and (receiver := step.named_recipient) and receiver != sender:
            gifts.append((step.rental.resource, receiver, step.rental.amount))
        elif forecast.stake and step.binds and (receiver := step.named_recipient):
            gifts.append((step.binds, receiver, -forecast.stake.units.get(step.binds, 0)))
        receivers = forecast.recipients(sender)
        gifts += [(c.asset, c.holder, c.delta) for c in forecast.changes if c.delta > 0 and c.holder in receivers]
    totals: Counter[tuple[str, Address]] = Counter()
    for unit, address, amount in gifts:
        totals[unit, address] += amount
    payments = Counter((unit, address) for unit, address, _ in gifts)
    return [
        Recipient(
            str(address),
            plan.tokens[unit].text(amount) if unit in plan.tokens else f"{amount} {unit}",
            payments[unit, address],
            plan.contact_names.get(str(address)),
        )
        for (unit, address), amount in sorted(totals.items(), key=lambda item: (item[0][0], -item[1]))
    ]


def _cautions(plan: Plan) -> Iterator[str]:
    if plan.intent.dry_run:
        yield "Whoever made this plan asked only for a dry run. Approving it runs it for real."
    if senders := {step.sender for step in plan.intent.steps if step.sender}:
        others = f"{len(senders):,} other wallets" if len(senders) > 1 else min(senders)
        yield f"Steps of this plan spend from {others}. {plan.intent.sender} pays the fees that they cannot."
    if plan.intent.again:
        yield "This plan is marked as a repeat, so it runs even if the same steps have just run."
    if plan.intent.on_failure == "continue" and len(plan.intent.steps) > 1 and not plan.left_out:
        yield "If a step fails, the run goes on with the others."
    if any(step.is_derived for step in plan.intent.steps):
        yield (
            "Some amounts follow a balance or an earlier step's real output, "
            f"and may be up to {DERIVED_SLACK_PERCENT} % above those shown."
        )
    for wallet in dict.fromkeys(address for forecast in plan.forecasts for address in forecast.other_payers):
        yield f"Some of what leaves is taken from {wallet}, another of your wallets."
    for wallet in dict.fromkeys(grant.owner for forecast in plan.forecasts for grant in forecast.grants if grant.owner):
        yield f"An allowance is set on {wallet}, another of your wallets."
    for contract in dict.fromkeys(address for forecast in plan.forecasts for address in forecast.unmeasured):
        yield f"An asset of {contract} that is not a TRC-20 token, an NFT perhaps, leaves the wallet or is approved."
