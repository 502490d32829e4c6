"""All that can be done with standing orders and monitors. Every face comes here."""

from collections.abc import Callable, Sequence
from typing import get_args

from tronplan.actions.fields import integer, one_of
from tronplan.automation import creating, firing, outcomes
from tronplan.automation.descriptions import step_lines
from tronplan.automation.parse.section import Context
from tronplan.automation.report import moment_or_none, summary_fields
from tronplan.automation.storage import chain_id_of_rules, save
from tronplan.automation.triggers import at_expiry
from tronplan.errors import InputError, Refused
from tronplan.model.clock import now_ms
from tronplan.model.intent import account_of
from tronplan.model.rule import LIVE_STATUSES, Rule
from tronplan.model.rule_results import RuleKind, RuleList, RuleResult, RuleStatus, RuleSummary
from tronplan.operations.arguments import reading
from tronplan.runtime.runtime import Runtime

MAX_PAGE = 1_000
HISTORY_SHOWN = 50

_NO_WORKER = "No lasting worker is running, so nothing fires until you start `tronplan worker` or `tronplan serve`."


class Rules:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def create_standing_order(self, document: object) -> RuleResult:
        return await self._create("standing_order", document)

    async def create_monitor(self, document: object, *, may_spend: bool = True) -> RuleResult:
        return await self._create("monitor", document, may_spend=may_spend)

    async def _create(self, kind: RuleKind, document: object, *, may_spend: bool = True) -> RuleResult:
        runtime = self._runtime
        self._runtime.require_writable()
        context = Context(
            runtime.names, runtime.wallets.find, runtime.wallets.key_named, runtime.config.settings.channels, may_spend
        )
        rule, warnings = await creating.create(self._runtime, kind, document, context)
        return await self._result(rule, warnings)

    async def standing_orders(self, status: str | None = None, limit: int = 100, offset: int = 0) -> RuleList:
        return await self._list("standing_order", status, limit, offset)

    async def monitors(self, status: str | None = None, limit: int = 100, offset: int = 0) -> RuleList:
        return await self._list("monitor", status, limit, offset)

    async def _list(self, kind: RuleKind, status: str | None, limit: int, offset: int) -> RuleList:
        runtime, store = self._runtime, self._runtime.store
        with reading({"status": status, "limit": limit, "offset": offset}) as fields:
            status = fields.optional(one_of(*get_args(RuleStatus)), "status")
            limit = fields.optional(integer(1, MAX_PAGE), "limit") or 100
            offset = fields.optional(integer(0, 10**9), "offset") or 0
        has_any = await store.rules.newest_chain_id(runtime.network_name) is not None
        chain_id = await chain_id_of_rules(self._runtime) if has_any else None
        rules, total = ([], 0) if chain_id is None else await store.rules.page(chain_id, kind, status, limit, offset)
        channels = list(runtime.config.settings.channels)
        usages = await store.usage.of(rules)
        return RuleList(
            network=runtime.network_name,
            note=runtime.network.note,
            rules=[RuleSummary(**summary_fields(*pair, channels)) for pair in zip(rules, usages, strict=True)],
            total=total,
            warnings=await self._worker_warnings([rule for rule in rules if rule.status == "active"]),
        )

    async def get(self, rule_id: str, limit: int = HISTORY_SHOWN, offset: int = 0) -> RuleResult:
        """`limit` and `offset` page through its history."""
        with reading({"limit": limit, "offset": offset}) as fields:
            limit = fields.optional(integer(1, MAX_PAGE), "limit") or HISTORY_SHOWN
            offset = fields.optional(integer(0, 10**9), "offset") or 0
        return await self._result(await self._find(rule_id), (), limit, offset)

    async def pause(self, rule_id: str, paused: bool = True, *, by_agent: bool = False) -> RuleResult:
        """A run that has started goes on. Ticks that pass while it is paused are never made up for."""

        def change(rule: Rule) -> Rule:
            if rule.status not in ("active", "paused"):
                raise _not_now(rule, "paused" if paused else "unpaused")
            if paused == (rule.status == "paused"):
                return rule
            if paused:
                return rule.becoming("paused", "It was paused on request.", notifies=False)
            if by_agent and rule.state.approved_ms is not None:  # The pause may be that person's change of mind.
                reason = "A person must approve this rule again: it was paused, and an agent asks for it to go on."
                return creating.awaiting_approval(rule.having(approved_ms=None), reason)
            return outcomes.activated(rule, now_ms()).noting("unpaused", "It is active again.", notifies=by_agent)

        return await self._change(rule_id, change)

    async def cancel(self, rule_id: str) -> RuleResult:
        """For good. A run that has started goes on."""

        def change(rule: Rule) -> Rule:
            is_live = rule.status in LIVE_STATUSES
            return rule.becoming("cancelled", "It was cancelled on request.", notifies=False) if is_live else rule

        return await self._change(rule_id, change)

    async def approve(self, rule_id: str) -> RuleResult:
        """A person's act, at a terminal or on the web page. No tool may reach this."""

        def change(rule: Rule) -> Rule:
            if rule.status == "active":
                return rule
            if rule.status != "needs_approval":
                raise _not_now(rule, "approved")
            rule = outcomes.activated(rule, now_ms()).having(approved_ms=now_ms())
            return rule.noting("approved", "A person approved it, within its recipients and budgets.")

        if (await self._find(rule_id)).chain_id != await self._runtime.chain_id(fresh=True):
            raise Refused(f"{rule_id} was made on another chain than this node's.", code="PLAN_EXPIRED")
        return await self._change(rule_id, change)

    async def _change(self, rule_id: str, change: Callable[[Rule], Rule]) -> RuleResult:
        self._runtime.require_writable()
        saved: Sequence[Rule] = ()
        while not saved:  # A worker may write between our reading and our writing.
            rule = await self._find(rule_id)
            changed = change(at_expiry(rule, now_ms()))
            saved = await save(self._runtime, [changed]) if changed != rule else [rule]
        rule, warnings = saved[0], []
        planned = rule.state.firing.plan_id if rule.state.firing else None
        if rule.status != "active":
            if planned:
                await firing.withdraw(self._runtime, planned)
            for plan_id in filter(None, (*rule.state.running, planned)):
                if (run := await self._runtime.store.runs.get(plan_id)) and run.phase != "ended":
                    warnings.append(f"Its run {plan_id} has started and goes on; cancel that plan to stop it too.")
        return await self._result(rule, warnings)

    async def _find(self, rule_id: object) -> Rule:
        if not isinstance(rule_id, str):
            raise InputError(f"A rule's id is text, such as result.id, not a {type(rule_id).__name__}.")
        return await self._runtime.store.rules.get(rule_id)

    async def _result(
        self, rule: Rule, warnings: Sequence[str], limit: int = HISTORY_SHOWN, offset: int = 0
    ) -> RuleResult:
        settings, store = self._runtime.config.settings, self._runtime.store
        network, waits = settings.networks.get(rule.network), rule.status == "needs_approval"
        if rule.status in LIVE_STATUSES:
            warnings = [*await self._warnings(rule), *warnings]
        return RuleResult(
            **summary_fields(rule, (await store.usage.of([rule]))[0], list(settings.channels)),
            network=rule.network,
            note=network.note if network else None,
            definition=await store.rules.definition(rule.id),
            steps=step_lines(rule.terms),
            recipients=list(map(str, rule.terms.recipients)),
            approved_at=moment_or_none(rule.state.approved_ms),
            error="APPROVAL_REQUIRED" if waits else None,
            remedy=creating.how_to_approve(rule) if waits else None,
            warnings=list(warnings),
            history=await store.rules.history(rule.id, limit, offset),
        )

    async def _warnings(self, rule: Rule) -> list[str]:
        if rule.chain_id != await chain_id_of_rules(self._runtime):
            return ["It was made on another chain than this node's, so it never fires here."]
        warnings = await self._worker_warnings([rule])
        if not self._runtime.config.settings.channels:
            warnings.append("The configuration names no channel, so its notices go only into its history.")
        return warnings

    async def _worker_warnings(self, rules: Sequence[Rule]) -> list[str]:
        if not rules:
            return []
        workers = [worker for worker in await self._runtime.store.workers.alive() if worker.lasting]
        if not workers:
            return [_NO_WORKER]
        senders = {rule.terms.key_id for rule in rules if rule.terms.key_id}
        lacking = senders - {key_id for worker in workers for key_id in worker.key_ids}
        keyless = sorted({account_of(key_id) for key_id in lacking})
        return [f"No lasting worker has the key of {sender}, so nothing is paid from it." for sender in keyless]


def _not_now(rule: Rule, act: str) -> Refused:
    state = "waits for approval" if rule.status == "needs_approval" else f"is {rule.status}"
    remedy = "Nothing was changed." + (" Create a new rule instead." * (rule.status not in LIVE_STATUSES))
    return Refused(f"{rule.id} {state}, so it cannot be {act}.", code="INVALID_STATE", remedy=remedy)
