"""Carries a rule's firing to a run, one stored move at a time. Safe to cut short anywhere, and in two workers at once.

A plan is started only after the rule names it, and is withdrawn before the rule lets go of it, so no run is ever
unknown to its rule. A firing is planned only when the rule's earlier runs have ended, so no two share what is left of
a budget. The idempotency key, made of rule and tick, holds beside both.
"""

from typing import Any

from tronplan.automation import budgets, outcomes, triggers
from tronplan.automation.creating import awaiting_approval
from tronplan.automation.cron import first_tick_of_day_ms
from tronplan.automation.descriptions import span_text
from tronplan.automation.storage import save
from tronplan.errors import Error
from tronplan.model.clock import MINUTE_MS, time_text
from tronplan.model.intent import OutputShare
from tronplan.model.plan import NOT_DUE, Failure, Plan
from tronplan.model.results import ExecutionResult
from tronplan.model.rule import Buy, Execute, Firing, Rule, Sweep
from tronplan.planner.report import heading
from tronplan.plans import creation, sweep
from tronplan.plans.admission import admit
from tronplan.plans.deficit import resource_deficit_steps
from tronplan.plans.status import status
from tronplan.runtime.runtime import Runtime
from tronplan.store.rules_usage import RuleUsage
from tronplan.tron.chain import BLOCK_MS

RETRY_CHECKS = 2  # How many readings a condition waits before it tries again,
FAILURE_BACKOFF = 5  # and the factor by which that grows with each failure.


async def advance(runtime: Runtime, rule_id: str) -> Rule | None:
    """Until it must wait for something. None if another worker has moved it."""
    rule, new_tick_ms = await runtime.store.rules.get(rule_id), None
    while (changed := await _Move(runtime, rule, new_tick_ms).next()) != rule:
        before, after = rule.state.firing, changed.state.firing
        if not (saved := await save(runtime, [changed])):
            if before and after and after.plan_id and not before.plan_id:
                await withdraw(runtime, after.plan_id)
            return None
        if after and not (before and before.tick_ms == after.tick_ms):
            new_tick_ms = after.tick_ms
        rule = saved[0]
    return rule


async def withdraw(runtime: Runtime, plan_id: str) -> None:
    """For good, unless it has started."""
    await runtime.store.admission.cancel_unrun((await runtime.store.plans.get(plan_id)).plan)


class _Move:
    def __init__(self, runtime: Runtime, rule: Rule, new_tick_ms: int | None) -> None:
        """`new_tick_ms` is that of a firing which has only just come about, and so gives way to no newer one."""
        self._new_tick_ms = new_tick_ms
        self._runtime, self._store, self._rule, self._terms = runtime, runtime.store, rule, rule.terms
        self._has_key = runtime.wallets.key_ids_today(rule.terms) <= runtime.key_ids

    async def next(self) -> Rule:
        rule, firing = self._rule, self._rule.state.firing
        if (expired := triggers.at_expiry(rule, self._runtime.clock.now_ms())) != rule:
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
            return triggers.at_tick(rule, self._runtime.clock.now_ms())
        if rule.status != "active":
            return rule.having(firing=None)
        if self._runtime.clock.now_ms() > firing.deadline_ms:
            return self._missed(firing)
        is_held_up = is_in_flight or (firing.awaits_settling and rule.state.running)
        newer = rule if firing.tick_ms == self._new_tick_ms else triggers.at_tick(rule, self._runtime.clock.now_ms())
        if newer != rule or (self._terms.action and (is_held_up or not self._has_key)):
            return newer
        return rule if self._runtime.clock.now_ms() < firing.due_ms else await self._fire(firing)

    async def _settled(self, plan_id: str) -> Rule:
        report = await status(self._runtime, plan_id, check=False)
        assert isinstance(report, ExecutionResult)
        rule = outcomes.settled(self._rule, report, await self._store.runs.spent(plan_id))
        return rule.having(not_before_ms=self._retry_ms(rule)) if rule.state.failures else rule

    async def _fire(self, firing: Firing) -> Rule:
        rule, constraints = self._rule, self._terms.constraints
        if firing.tick_ms < rule.state.last_tick_ms + (interval_ms := constraints.min_interval_ms or 0):
            return self._skipped(f"It fired less than its minimum interval of {span_text(interval_ms // 1000)} ago.")
        most = constraints.max_executions_per_day
        if most and (await self._usage()).executions_today >= most:
            return self._skipped(f"It has fired {most:,} times in 24 hours, which is its max_executions_per_day.")
        if self._terms.action is None:
            return outcomes.started(rule, None, self._runtime.clock.now_ms())
        return await self._plan(firing)

    async def _plan(self, firing: Firing) -> Rule:
        try:
            document, plan, warnings = await self._trial(firing)
            if plan is None:
                return self._skipped(" ".join(warnings), notifies=False)
            usage = await self._usage()
            if plan.failure and plan.failure.error == NOT_DUE:
                return self._not_due(firing, plan, plan.failure)
            if not plan.failure and (objection := self._objection(plan, usage)):
                return objection  # Before it is stored, so that a skipped firing leaves no plan behind.
            plan = plan.model_copy(update={"rule_id": self._rule.id})
            report = await creation.keep(self._runtime, document, plan, {}, warnings)
        except Error as error:
            if error.retryable:  # It is tried again until its deadline, or until a newer tick replaces it.
                raise
            return self._failed(f"{error.message} ({error.error})")
        if report.status in ("simulation_failed", "refused"):
            return self._failed(f"{report.message} ({report.error})", report.plan_id)
        return self._firing(plan_id=plan.id, caps=budgets.caps(self._terms, usage, plan))

    async def _trial(self, firing: Firing) -> tuple[dict[str, Any], Plan | None, list[str]]:
        """Its intent, its plan and warnings. With nothing to do there is no plan, and they say so."""
        runtime, action, key = self._runtime, self._terms.action, self._terms.key
        assert action is not None
        options = {"from": str(self._terms.sender), "idempotency_key": f"{self._rule.id}:{firing.tick_ms}"}
        if isinstance(action, Sweep):
            found = await sweep.trial(runtime, action, options, key)
            return (
                found.document,
                found.plan,
                [*(() if found.plan else ["There was nothing to sweep."]), *found.warnings],
            )
        if isinstance(action, Execute):
            intent = action.intent
        elif isinstance(action, Buy):
            intent = {"steps": [budgets.purchase_step(action, action.amount or firing.units)]}
        else:
            levels = action.model_dump(include={"energy", "bandwidth", "duration_seconds"})
            intent = {"steps": await resource_deficit_steps(self._runtime, action.target, **levels)}
        if not intent["steps"]:
            return intent, None, ["The target has enough already, so nothing was rented."]
        document, contacts = intent | options | {"again": True}, action.contacts if isinstance(action, Execute) else {}
        plan, _ = await creation.trial(runtime, await creation.parse(runtime, document, key=key, contacts=contacts))
        return document, plan, []

    def _not_due(self, firing: Firing, plan: Plan, failure: Failure) -> Rule:
        """Yesterday's claim landed a little after its tick, so today's must wait that long for its 24 hours."""
        if failure.due_ms:
            due_ms = max(failure.due_ms, self._runtime.clock.now_ms()) + BLOCK_MS
            if due_ms + MINUTE_MS < firing.deadline_ms:
                return self._firing(due_ms=due_ms)
        # Somebody may count on a step that gives or spends an amount of its own, so that it was left out is told.
        own = (step for step in plan.intent.steps if not isinstance(step.amount, OutputShare))
        is_news = any(step.spends_amount or step.named_recipient for step in own)
        return self._skipped(f"Nothing was done. {heading(plan, failure)['message']}.", notifies=is_news)

    def _objection(self, plan: Plan, usage: RuleUsage) -> Rule | None:
        rule, terms = self._rule, self._terms
        if plan.chain_id != rule.chain_id:
            return self._failed("The node is on another chain than the rule.")
        if isinstance(terms.action, Execute) and self._has_other_senders(plan):
            return self._failed("A step's `from` now names another account than when the rule was created.")
        if trespass := budgets.trespass(terms, plan):
            return self._failed(trespass)
        if too_dear := budgets.over_price(terms, plan):
            return self._skipped(too_dear)
        if short := budgets.shortfall(terms, usage, plan):
            if rule.state.running:
                return self._firing(awaits_settling=True)
            if short.period == "day":
                return self._skipped(short.message)
            return rule.having(firing=None).becoming("exhausted", short.message)
        if rule.state.approved_ms is None and (reason := budgets.approval_reason(self._runtime, rule, plan)):
            return awaiting_approval(self._skipped("It needs approval now.", notifies=False), reason)
        return None

    def _has_other_senders(self, plan: Plan) -> bool:
        wallets = self._runtime.wallets
        now, then = (
            {*map(wallets.holder_of, ids)} for ids in (wallets.sponsored_by(plan.intent), self._terms.sponsored)
        )
        return now != then

    async def _start(self, firing: Firing, plan_id: str) -> Rule:
        rule, cause = self._rule, None
        if (
            rule.status == "active"
            and self._runtime.clock.now_ms() <= firing.deadline_ms
            and not await self._store.runs.get(plan_id)
        ):
            if not self._has_key:
                return rule
            try:
                approved = rule.state.approved_ms is not None
                stored = await self._store.plans.get(plan_id)
                answer = await admit(self._runtime, stored, approved=approved, caps=firing.caps)
                if not isinstance(answer, str):
                    cause = f"{answer.message} ({answer.error})"
                elif answer != plan_id:
                    cause = f"{answer}, which is not this rule's, has taken the idempotency key of this firing."
            except Error as error:
                if error.retryable:
                    raise
                cause = f"{error.message} ({error.error})"
        if not (run := await self._store.runs.get(plan_id)):
            await withdraw(self._runtime, plan_id)
            run = await self._store.runs.get(plan_id)  # Another worker may have started it first.
        assert run is not None
        if not run.withdrawn:
            return outcomes.started(rule, plan_id, self._runtime.clock.now_ms())
        if rule.status != "active":
            return rule.having(firing=None)
        if self._runtime.clock.now_ms() > firing.deadline_ms:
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
        return self._runtime.clock.now_ms() + RETRY_CHECKS * self._runtime.check_ms * backoff

    def _skipped(self, message: str, *, notifies: bool = True) -> Rule:
        return outcomes.passed_over(self._rule, "skipped", message, self._retry_ms(self._rule), notifies=notifies)

    def _missed(self, firing: Firing) -> Rule:
        cause = (
            "the run before had not ended" if self._rule.state.running else "no worker had both its key and the node"
        )
        message = f"The firing of {time_text(firing.tick_ms)} was missed, because {cause}. Nothing was paid for it."
        return outcomes.passed_over(self._rule, "missed", message, self._retry_ms(self._rule))

    def _failed(self, message: str, plan_id: str | None = None) -> Rule:
        """Without a run. A run that fails is itself put before the operator."""
        rule = outcomes.failed(self._rule.having(firing=None).set_back("failed", message), message, plan_id)
        return rule.having(not_before_ms=self._retry_ms(rule))
