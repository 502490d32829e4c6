"""Carries a rule's firing to a run, one stored move at a time. Safe to cut short anywhere, and in two workers at once.

A plan is started only after the rule names it, and is withdrawn before the rule lets go of it, so no run is ever
unknown to its rule. A firing is planned only when the rule's earlier runs have ended, so no two share what is left of
a budget. The idempotency key, made of rule and tick, holds beside both.
"""

from typing import Any

from tronplan.automation import budgets, outcomes, triggers
from tronplan.automation.creating import awaiting_approval
from tronplan.automation.cron import first_tick_of_day_ms
from tronplan.automation.descriptions import span_text, time_text
from tronplan.automation.desk import Desk
from tronplan.errors import Error
from tronplan.model.clock import now_ms
from tronplan.model.plan import Plan
from tronplan.model.results import ExecutionResult
from tronplan.model.rule import Buy, Execute, Firing, Rule
from tronplan.store.rules_usage import RuleUsage

RETRY_CHECKS = 2  # How many readings a condition waits before it tries again,
FAILURE_BACKOFF = 5  # and the factor by which that grows with each failure.


async def tend(desk: Desk, rule_id: str) -> None:
    """Until it must wait for something, or another worker has moved it."""
    rules = [await desk.store.rules.get(rule_id)]
    while rules and (changed := await _Move(desk, rules[0]).next()) != rules[0]:
        before, after = rules[0].state.firing, changed.state.firing
        if not (rules := await desk.save([changed])) and before and after and after.plan_id and not before.plan_id:
            await withdraw(desk, after.plan_id)


async def withdraw(desk: Desk, plan_id: str) -> None:
    """For good, unless it has started."""
    await desk.store.admission.cancel_unrun((await desk.store.plans.get(plan_id)).plan)


class _Move:
    def __init__(self, desk: Desk, rule: Rule) -> None:
        self._desk, self._store, self._rule, self._terms = desk, desk.store, rule, rule.terms
        self._has_key = rule.terms.key_id in desk.keys

    async def next(self) -> Rule:
        rule, firing = self._rule, self._rule.state.firing
        if (expired := triggers.at_expiry(rule, now_ms())) != rule:
            return expired
        if firing and firing.plan_id:
            return await self._start(firing, firing.plan_id)
        is_in_flight = False
        for plan_id in rule.state.running:
            run = await self._store.runs.get(plan_id)
            assert run is not None
            if run.settled:
                return await self._settled(plan_id)
            is_in_flight |= run.phase != "ended" or run.status == "outcome_unknown"
        if firing is None:
            return triggers.at_tick(rule, now_ms())
        if rule.status != "active":
            return rule.having(firing=None)
        if now_ms() > firing.deadline_ms:
            return self._missed(firing)
        if firing.worker == self._store.workers.own_id:
            return await self._plan(firing)
        if firing.worker and firing.worker in {worker.id for worker in await self._store.workers.alive()}:
            return rule
        is_held_up = is_in_flight or (firing.awaits_settling and rule.state.running)
        newer = triggers.at_tick(rule, now_ms())
        if newer != rule or (self._terms.action and (is_held_up or not self._has_key)):
            return newer
        return await self._claim(firing)

    async def _settled(self, plan_id: str) -> Rule:
        report = await self._desk.plans.status(plan_id, check=False)
        assert isinstance(report, ExecutionResult)
        rule = outcomes.settled(self._rule, report, await self._store.runs.spent(plan_id))
        return rule.having(not_before_ms=self._retry_ms(rule)) if rule.state.failures else rule

    async def _claim(self, firing: Firing) -> Rule:
        rule, constraints = self._rule, self._terms.constraints
        if firing.tick_ms < rule.state.last_tick_ms + (interval_ms := constraints.min_interval_ms or 0):
            return self._skipped(f"It fired less than its minimum interval of {span_text(interval_ms // 1000)} ago.")
        most = constraints.max_executions_per_day
        if most and (await self._usage()).executions_today >= most:
            return self._skipped(f"It has fired {most:,} times in 24 hours, which is its max_executions_per_day.")
        if self._terms.action is None:
            return outcomes.started(rule, None, now_ms())
        return self._firing(worker=self._store.workers.own_id)

    async def _plan(self, firing: Firing) -> Rule:
        try:
            intent = await self._intent(firing)
            if not intent["steps"]:
                return self._skipped("The target has enough already, so nothing was rented.", notifies=False)
            if self._rule.state.last_setback and not self._terms.schedule:  # Retries leave no heap of plans behind.
                trial = await self._desk.trial(intent, self._terms.key)
                if not trial.failure and (objection := self._objection(trial, await self._usage())):
                    return objection
            report = await self._desk.plans.simulate_firing(self._rule, intent)
        except Error as error:
            if error.retryable:  # Let go, so that a newer tick can replace it, and try again until its deadline.
                await self._desk.save([self._firing(worker=None)])
                raise
            return self._failed(f"{error.message} ({error.error})")
        if report.status in ("simulation_failed", "refused"):
            return self._failed(f"{report.message} ({report.error})", report.plan_id)
        plan, usage = (await self._store.plans.get(report.plan_id)).plan, await self._usage()
        if objection := self._objection(plan, usage):
            await self._store.admission.cancel_unrun(plan)
            return objection
        return self._firing(plan_id=plan.id, caps=budgets.caps(self._terms, usage, plan))

    async def _intent(self, firing: Firing) -> dict[str, Any]:
        action = self._terms.action
        assert action is not None
        if isinstance(action, Execute):
            intent = action.intent
        elif isinstance(action, Buy):
            intent = {"steps": [budgets.purchase_step(action, action.amount or firing.units)]}
        else:
            intent = {"steps": await self._desk.deficit_steps(action)}
        key = f"{self._rule.id}:{firing.tick_ms}"
        return intent | {"from": str(self._terms.sender), "idempotency_key": key, "again": True}

    def _objection(self, plan: Plan, usage: RuleUsage) -> Rule | None:
        rule, terms = self._rule, self._terms
        if plan.chain_id != rule.chain_id:
            return self._failed("The node is on another chain than the rule.")
        if trespass := budgets.trespass(terms, plan):
            return self._failed(trespass)
        if too_dear := budgets.over_price(terms, plan):
            return self._skipped(too_dear)
        if short := budgets.shortfall(terms, usage, plan):
            if rule.state.running:
                return self._firing(worker=None, awaits_settling=True)
            if short.period == "day":
                return self._skipped(short.message)
            return rule.having(firing=None).becoming("exhausted", short.message)
        if rule.state.approved_ms is None and (reason := budgets.approval_reason(self._desk, rule, plan)):
            return awaiting_approval(self._skipped("It needs approval now.", notifies=False), reason)
        return None

    async def _start(self, firing: Firing, plan_id: str) -> Rule:
        rule, cause = self._rule, None
        if rule.status == "active" and now_ms() <= firing.deadline_ms and not await self._store.runs.get(plan_id):
            if not self._has_key:
                return rule
            try:
                approved = rule.state.approved_ms is not None
                report = await self._desk.plans.start(plan_id, approved=approved, caps=firing.caps)
                cause = f"{report.message} ({report.error})"
                if report.plan_id != plan_id:
                    cause = f"{report.plan_id}, which is not this rule's, has taken the idempotency key of this firing."
            except Error as error:
                if error.retryable:
                    raise
                cause = f"{error.message} ({error.error})"
        if not (run := await self._store.runs.get(plan_id)):
            await withdraw(self._desk, plan_id)
            run = await self._store.runs.get(plan_id)  # Another worker may have started it first.
        assert run is not None
        if not run.withdrawn:
            return outcomes.started(rule, plan_id, now_ms())
        if rule.status != "active":
            return rule.having(firing=None)
        if now_ms() > firing.deadline_ms:
            return self._missed(firing)
        return self._failed(cause) if cause else self._skipped("Its plan was withdrawn before it started.")

    async def _usage(self) -> RuleUsage:
        """A run ends a little after its tick, so by the clock a daily payment would always count against the next."""
        schedule, firing = self._terms.schedule, self._rule.state.firing
        since_ms = first_tick_of_day_ms(schedule, firing.tick_ms) if schedule and firing else None
        return (await self._store.usage.of([self._rule], since_ms))[0]

    def _firing(self, **fields: Any) -> Rule:
        assert self._rule.state.firing is not None
        return self._rule.having(firing=self._rule.state.firing.model_copy(update=fields))

    def _retry_ms(self, rule: Rule) -> int:
        backoff: int = FAILURE_BACKOFF ** min(max(0, rule.state.failures - 1), outcomes.FAILURES_TO_PAUSE)
        return now_ms() + RETRY_CHECKS * self._desk.check_ms * backoff

    def _skipped(self, message: str, *, notifies: bool = True) -> Rule:
        return outcomes.passed_over(self._rule, "skipped", message, self._retry_ms(self._rule), notifies=notifies)

    def _missed(self, firing: Firing) -> Rule:
        cause = (
            "the run before had not ended" if self._rule.state.running else "no worker had both its key and the node"
        )
        message = f"The firing of {time_text(firing.tick_ms)} was missed, because {cause}. Nothing was paid for it."
        return outcomes.passed_over(self._rule, "missed", message, self._retry_ms(self._rule))

    def _failed(self, message: str, plan_id: str | None = None) -> Rule:
        rule = outcomes.failed(self._rule.having(firing=None), message, plan_id)
        return rule.having(not_before_ms=self._retry_ms(rule))
