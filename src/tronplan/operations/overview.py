"""What an operator looks over: the effects of a plan, lists of plans and runs, and money saved."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from tronplan.errors import InputError
from tronplan.model.clock import now_ms
from tronplan.model.intent import Asset, BuyResource, CallContract, Share, Swap
from tronplan.model.plan import DERIVED_SLACK_PERCENT, Plan
from tronplan.model.results import RunStatus
from tronplan.model.run import Rental
from tronplan.planner.costs import worst_case_sun
from tronplan.runtime.runtime import Runtime
from tronplan.store.database import off_loop
from tronplan.store.tables import orders, plans, runs
from tronplan.tron.address import Address

UNENDED: tuple[RunStatus, ...] = ("queued", "running", "outcome_unknown")
STOPPED: tuple[RunStatus, ...] = ("partial_execution", "failed", "cancelled")


@dataclass(frozen=True)
class Recipient:
    address: str
    amount: str  # In whole tokens, with the unit.
    payments: int


@dataclass(frozen=True)
class Review:
    """A plan's simulated effects. What comes back is never netted against what leaves: it may be worthless."""

    created_at: datetime
    approved_at: datetime | None
    cost_sun: int
    burn_only_sun: int
    worst_case_sun: int
    leaving: list[str]
    arriving: list[str]
    recipients: list[Recipient]  # By asset, the largest first, so that a long plan cannot bury one.
    recipient_count: int
    call_data: dict[int, str]  # In hex, by step.
    output_symbols: dict[int, str]  # Of what each swap buys, by step.
    cautions: list[str]  # For whoever approves, beside the plan's own warnings.


@dataclass(frozen=True)
class Entry:
    plan_id: str
    status: str
    summary: str
    step_count: int
    cost_sun: int
    is_estimate: bool
    at: datetime  # When it started, or else when it was made.
    expires_at: datetime


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    total: int  # On all pages.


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


class Overview:
    def __init__(self, runtime: Runtime) -> None:
        self._store, self._network = runtime.store, runtime.network_name

    def require_own_network(self, record_id: str, network: str) -> None:
        """Networks can share a database, and a real payment must never be shown under the sandbox's note."""
        if network != self._network:
            raise InputError(
                f"{record_id} belongs to {network}, not to {self._network}.",
                code="NOT_FOUND",
                remedy="Open it on a server that is configured for its network.",
            )

    async def review(self, plan_id: str) -> Review:
        stored = await self._store.plans.get(plan_id)
        self.require_own_network(plan_id, stored.plan.network)
        approved_at = _moment(stored.approved_ms) if stored.approved_ms else None
        return await asyncio.to_thread(_review, stored.plan, _moment(stored.created_ms), approved_at)

    async def waiting(self, limit: int, offset: int = 0) -> Listing:
        """The plans that a person can still approve, newest first."""
        is_waiting = runs.c.id.is_(None) & (plans.c.status == "needs_approval") & (plans.c.expires_ms > now_ms())
        return await self._listing(is_waiting, limit, offset)

    async def runs(self, statuses: Collection[RunStatus], limit: int, offset: int = 0) -> Listing:
        """Newest first."""
        return await self._listing(runs.c.status.in_(statuses), limit, offset)

    @off_loop
    def _listing(self, condition: sa.ColumnElement[bool], limit: int, offset: int) -> Listing:
        at_ms = sa.func.coalesce(runs.c.created_ms, plans.c.created_ms)
        has_ended = runs.c.phase == "ended"
        query = (
            sa.select(
                *plans.c["id", "summary", "step_count", "expires_ms"],
                sa.func.coalesce(runs.c.status, plans.c.status).label("status"),
                sa.case((has_ended, runs.c.cost_sun), else_=plans.c.cost_sun).label("cost_sun"),
                has_ended.label("has_ended"),
                at_ms.label("at_ms"),
            )
            .outerjoin_from(plans, runs, plans.c.id == runs.c.id)
            .where(plans.c.network == self._network, condition)
        )
        with self._store.database.read() as connection:
            rows = connection.execute(query.order_by(at_ms.desc(), plans.c.id).limit(limit).offset(offset)).all()
            total = connection.scalars(sa.select(sa.func.count()).select_from(query.subquery())).one()
        return Listing([_entry(row) for row in rows], total)

    @off_loop
    def savings(self, days: int) -> Savings:
        """By the UTC day on which each run ended, up to today."""
        midnight = _moment(now_ms()).replace(hour=0, minute=0, second=0) - timedelta(days=days - 1)
        ended = (
            sa.select(*runs.c["id", "status", "cost_sun", "ended_ms"], plans.c.burn_only_sun)
            .join_from(runs, plans, plans.c.id == runs.c.id)
            .where(plans.c.network == self._network, runs.c.ended_ms >= int(midnight.timestamp()) * 1000)
        )
        their_orders = sa.select(*orders.c["run_id", "entry"]).where(
            orders.c.run_id.in_(ended.with_only_columns(runs.c.id))
        )
        with self._store.database.read() as connection:
            rows, order_rows = connection.execute(ended).all(), connection.execute(their_orders).all()
        shoppers = {row.run_id for row in order_rows if Rental.model_validate_json(row.entry).explicit}
        savings = Savings({midnight.date() + timedelta(days=index): 0 for index in range(days)})
        for row in rows:
            if row.status == "all_steps_completed" and row.id not in shoppers:
                day, by_day = _moment(row.ended_ms).date(), savings.saved_sun_by_day
                by_day[day] = by_day.get(day, 0) + row.burn_only_sun - row.cost_sun
                savings.run_count += 1
                savings.cost_sun += row.cost_sun
                savings.burn_only_sun += row.burn_only_sun
            elif row.cost_sun:
                savings.uncounted_run_count += 1
                savings.uncounted_cost_sun += row.cost_sun
        return savings


def _moment(at_ms: int) -> datetime:
    return datetime.fromtimestamp(at_ms // 1000, UTC)


def _entry(row: Any) -> Entry:
    return Entry(
        plan_id=row.id,
        status=row.status,
        summary=row.summary,
        step_count=row.step_count,
        cost_sun=row.cost_sun,
        is_estimate=not row.has_ended,
        at=_moment(row.at_ms),
        expires_at=_moment(row.expires_ms),
    )


def _review(plan: Plan, created_at: datetime, approved_at: datetime | None) -> Review:
    sender, numbered = plan.intent.sender, list(enumerate(plan.intent.steps, 1))
    leaving: Counter[Asset] = Counter()
    arriving: Counter[Asset] = Counter()
    for forecast in plan.forecasts:
        leaving.update(forecast.outflows(sender))
        arriving.update({c.asset: c.delta for c in forecast.changes if c.holder == sender and c.delta > 0})
    recipients = _recipients(plan)
    return Review(
        created_at=created_at,
        approved_at=approved_at,
        cost_sun=plan.cost_sun,
        burn_only_sun=plan.burn_only_sun,
        worst_case_sun=worst_case_sun(plan),
        leaving=_in_words(plan, leaving),
        arriving=_in_words(plan, arriving),
        recipients=recipients,
        recipient_count=len({recipient.address for recipient in recipients}),
        call_data={number: step.data.hex() for number, step in numbered if isinstance(step, CallContract)},
        output_symbols={n: plan.tokens[step.to_asset].symbol for n, step in numbered if isinstance(step, Swap)},
        cautions=list(_cautions(plan)),
    )


def _in_words(plan: Plan, amounts: Mapping[Asset, int]) -> list[str]:
    return [plan.tokens[asset].text(amount) for asset, amount in amounts.items()]


def _recipients(plan: Plan) -> list[Recipient]:
    sender = plan.intent.sender
    gifts: list[tuple[str, Address, int]] = []  # Of an asset, or of a rented resource.
    for step, forecast in zip(plan.intent.steps, plan.forecasts, strict=False):
        if isinstance(step, BuyResource) and step.target != sender:
            gifts.append((step.resource, step.target, step.units))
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
        )
        for (unit, address), amount in sorted(totals.items(), key=lambda item: (item[0][0], -item[1]))
    ]


def _cautions(plan: Plan) -> Iterator[str]:
    if plan.intent.dry_run:
        yield "Whoever made this plan asked only for a dry run. Approving it runs it for real."
    if plan.intent.again:
        yield "This plan is marked as a repeat, so it runs even if the same steps have just run."
    amounts = (getattr(step, "amount", None) for step in plan.intent.steps)
    if any(isinstance(amount, Share) or amount == "all" for amount in amounts):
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
