"""All that can be done with standing orders and monitors."""

from collections.abc import Callable, Sequence
from typing import Annotated

from tronplan.automation import creating, firing, outcomes
from tronplan.automation.descriptions import each_firing_text, limit_lines, step_lines
from tronplan.automation.parse.monitor import MonitorRequest
from tronplan.automation.parse.order import StandingOrderRequest
from tronplan.automation.parse.section import RuleScope
from tronplan.automation.report import moment_or_none, step_details, summary_fields
from tronplan.automation.storage import chain_id_of_rules, save
from tronplan.automation.triggers import at_expiry
from tronplan.errors import Refused
from tronplan.model.clock import now_ms
from tronplan.model.intent import account_of
from tronplan.model.request import Request, Spelt
from tronplan.model.rule import LIVE_STATUSES, PAUSED_ON_REQUEST, Rule
from tronplan.model.rule_results import RuleKind, RuleList, RuleResult, RuleStatus, RuleSummary, RunInProgress
from tronplan.model.run import Run
from tronplan.operations.arguments import Limit, Offset, record_id
from tronplan.operations.operation import Caller, may_spend, operation
from tronplan.operations.reads import heading
from tronplan.operations.seen import require_rule_as_seen
from tronplan.operations.service import Service
from tronplan.runtime.runtime import Runtime

HISTORY_SHOWN = 50

NO_WORKER = "No lasting worker is running, so nothing fires until you start `tronplan worker` or `tronplan serve`."


RuleId = Annotated[str, record_id(100)]


class RuleRequest(Request):
    rule_id: Annotated[RuleId, Spelt("order_id", "monitor_id")]


class MonitorIdRequest(Request):
    rule_id: Annotated[RuleId, Spelt("monitor_id")]


class RuleListRequest(Request):
    status: RuleStatus | None = None
    limit: Limit = 20
    offset: Offset = 0


@operation("Create a standing order", "spending", "spends", document=StandingOrderRequest)
async def create_standing_order(service: Service, document: object, caller: Caller) -> RuleResult:
    """Store a rule that a worker carries out unattended, on a schedule or when a price or balance crosses a threshold:
    a payroll, a sweep to cold storage, buying cheap energy. One that spends needs a total or daily budget in TRX and
    in each token it sends; it is simulated once now, and its whole budget is held to the policy. If status is
    needs_approval, tell the user the remedy; do not split it up. A condition fires once each time it begins. Missed
    ticks are reported, never paid later. Relay the warnings."""
    return await _create(service.runtime, "standing_order", document, caller)


@operation("List standing orders", "operator")
async def list_standing_orders(service: Service, request: RuleListRequest, caller: Caller) -> RuleList:
    """The standing orders, newest first, with what each has spent and when it next fires."""
    return await _list(service.runtime, "standing_order", **dict(request))


class RuleHistoryRequest(RuleRequest):
    limit: Limit = HISTORY_SHOWN
    offset: Offset = 0


@operation("Show a rule and its history", "operator")
async def get_standing_order(service: Service, request: RuleHistoryRequest, caller: Caller) -> RuleResult:
    """One standing order or monitor (order_id takes either), with its history, newest first: firings and their plans,
    missed ticks, failures and alerts."""
    rule = await service.runtime.store.rules.get(request.rule_id)
    return await _result(service.runtime, rule, (), request.limit, request.offset)


class PauseRequest(RuleRequest):
    paused: Annotated[bool, "Default true"] = True


@operation("Pause or unpause a rule", "spending", "spends", idempotent=True)
async def pause_standing_order(
    service: Service, request: PauseRequest, caller: Caller, seen: str | None = None
) -> RuleResult:
    """Pause a standing order or a monitor; with paused false, let it fire again from now on. A run that has started
    goes on."""
    paused, by_agent = request.paused, not caller.is_local

    def change(rule: Rule) -> Rule:
        if rule.status not in ("active", "paused"):
            raise _not_now(rule, "paused" if paused else "unpaused")
        if paused == (rule.status == "paused"):
            return rule
        if paused:
            return rule.becoming("paused", PAUSED_ON_REQUEST, notifies=False)
        if by_agent and rule.state.approved_ms is not None:  # Whoever approved it may have paused it to take that back.
            reason = "A person must approve this rule again: it was paused, and an agent asks for it to go on."
            return creating.awaiting_approval(rule.having(approved_ms=None), reason)
        return outcomes.activated(rule, now_ms()).noting("unpaused", "It is active again.", notifies=by_agent)

    return await _change(service.runtime, request.rule_id, change, seen)


@operation("Cancel a standing order", "operator", "records", idempotent=True)
async def cancel_standing_order(
    service: Service, request: RuleRequest, caller: Caller, seen: str | None = None
) -> RuleResult:
    """End a standing order for good. A run that has started goes on."""
    return await _change(service.runtime, request.rule_id, _rejected if caller.role == "person" else _cancelled, seen)


@operation(
    "Create a monitor", "operator", "spends", document=MonitorRequest, undescribed=("from", "min_interval_minutes")
)
async def create_monitor(service: Service, document: object, caller: Caller) -> RuleResult:
    """Have a worker watch a balance, a price or the end of a rental, and alert the operator's channels when the
    condition begins and when it clears; or tell them once of each incoming payment, which get_history then lists. One
    that tops up or renews needs a TRX budget in constraints, and is held to the policy like a standing order. Relay
    the warnings."""
    return await _create(service.runtime, "monitor", document, caller)


@operation("List monitors", "operator")
async def list_monitors(service: Service, request: RuleListRequest, caller: Caller) -> RuleList:
    """The monitors, newest first, and whether each one's condition holds."""
    return await _list(service.runtime, "monitor", **dict(request))


@operation("Cancel a monitor", "operator", "records", idempotent=True)
async def cancel_monitor(service: Service, request: MonitorIdRequest, caller: Caller) -> RuleResult:
    """End a monitor for good."""
    return await _change(service.runtime, request.rule_id, _cancelled)


@operation("Approve a rule that spends", "person", "spends")
async def approve_rule(service: Service, request: RuleRequest, caller: Caller, seen: str | None = None) -> RuleResult:
    def change(rule: Rule) -> Rule:
        if rule.status == "active":
            return rule
        if rule.status != "needs_approval":
            raise _not_now(rule, "approved")
        rule = outcomes.activated(rule, now_ms()).having(approved_ms=now_ms())
        return rule.noting("approved", "A person approved it, within its recipients and budgets.")

    runtime, rule_id = service.runtime, request.rule_id
    if (await runtime.store.rules.get(rule_id)).chain_id != await runtime.chain_id(fresh=True):
        raise Refused(f"{rule_id} was made on another chain than this node's.", code="PLAN_EXPIRED")
    return await _change(runtime, rule_id, change, seen)


@operation("Take a rule's trouble off the overview", "person", "records")
async def dismiss_rule_trouble(
    service: Service, request: RuleRequest, caller: Caller, seen: str | None = None
) -> RuleResult:
    return await _change(service.runtime, request.rule_id, outcomes.dismissed, seen)


async def _create(runtime: Runtime, kind: RuleKind, document: object, caller: Caller) -> RuleResult:
    wallets, channels = runtime.wallets, runtime.config.settings.channels
    range_ids = {name: each.key_id for name, each in wallets.ranges.items()}
    context = RuleScope(runtime.names, wallets.find, wallets.key_named, channels, may_spend(runtime, caller), range_ids)
    return await _result(runtime, *await creating.create(runtime, kind, document, context))


async def _list(runtime: Runtime, kind: RuleKind, status: str | None, limit: int, offset: int) -> RuleList:
    store = runtime.store
    has_any = await store.rules.newest_chain_id(runtime.network_name) is not None
    chain_id = await chain_id_of_rules(runtime) if has_any else None
    rules, total = ([], 0) if chain_id is None else await store.rules.page(chain_id, kind, status, limit, offset)
    warnings = await _worker_warnings(runtime, [rule for rule in rules if rule.status == "active"])
    warnings += [each.message for each in await store.channels.failing(runtime.config.settings.channels) if rules]
    return RuleList(**heading(runtime), rules=await summaries(runtime, rules), total=total, warnings=warnings)


async def summaries(runtime: Runtime, rules: Sequence[Rule]) -> list[RuleSummary]:
    channels = runtime.config.settings.channels
    failing, usages = await runtime.store.channels.failing(channels), await runtime.store.usage.of(rules)
    return [RuleSummary(**summary_fields(*pair, channels, failing)) for pair in zip(rules, usages, strict=True)]


def _cancelled(rule: Rule) -> Rule:
    is_live = rule.status in LIVE_STATUSES
    return rule.becoming("cancelled", "It was cancelled on request.", notifies=False) if is_live else rule


def _rejected(rule: Rule) -> Rule:
    if rule.status != "needs_approval":
        return _cancelled(rule)
    return rule.becoming("cancelled", "A person rejected it.", notifies=False).having(rejected_ms=now_ms())


async def _change(
    runtime: Runtime, rule_id: str, change: Callable[[Rule], Rule], seen: str | None = None
) -> RuleResult:
    saved: Sequence[Rule] = ()
    while not saved:  # A worker may write between our reading and our writing.
        rule = await runtime.store.rules.get(rule_id)
        current = at_expiry(rule, now_ms())
        changed = change(current)
        if changed != current or current.status in ("exhausted", "expired"):  # Else what was asked stands already.
            require_rule_as_seen(current, seen)
        saved = await save(runtime, [changed]) if changed != rule else [rule]
    rule = saved[0]
    if rule.status != "active" and rule.state.firing and rule.state.firing.plan_id:
        await firing.withdraw(runtime, rule.state.firing.plan_id)
    return await _result(runtime, rule, ())


async def _result(
    runtime: Runtime, rule: Rule, warnings: Sequence[str], limit: int = HISTORY_SHOWN, offset: int = 0
) -> RuleResult:
    settings, store = runtime.config.settings, runtime.store
    network, waits = settings.networks.get(rule.network), rule.status == "needs_approval"
    failing = await store.channels.failing(rule.terms.channels or settings.channels)
    hazards = list(rule.terms.trial.hazards) if rule.terms.trial else []
    runs = await _runs_in_progress(runtime, rule)
    if rule.status in LIVE_STATUSES:
        warnings = [*await _warnings(runtime, rule), *(each.message for each in hazards if waits), *warnings]
    warnings = [*(channel.message for channel in failing), *warnings]
    if rule.status != "active":
        going = (run.id for run in runs if not run.cancelled)
        warnings += [
            f"Its run {plan_id} has started and goes on; cancel that plan to stop it too." for plan_id in going
        ]
    return RuleResult(
        **summary_fields(rule, (await store.usage.of([rule]))[0], settings.channels, failing),
        network=rule.network,
        note=network.note if network else None,
        definition=await store.rules.definition(rule.id),
        steps=step_lines(rule.terms),
        step_details=list(step_details(rule.terms)),
        each_firing=each_firing_text(rule.terms),
        hazards=hazards,
        limits=list(limit_lines(rule.terms)),
        runs_in_progress=[RunInProgress(plan_id=run.id, is_stopping=run.cancelled) for run in runs],
        notices=await store.channels.deliveries(rule.id),
        recipients=list(map(str, rule.terms.recipients)),
        approved_at=moment_or_none(rule.state.approved_ms),
        error="APPROVAL_REQUIRED" if waits else None,
        remedy=creating.how_to_approve(rule) if waits else None,
        warnings=list(dict.fromkeys(warnings)),
        history=await store.rules.history(rule.id, limit, offset),
    )


async def _runs_in_progress(runtime: Runtime, rule: Rule) -> list[Run]:
    planned = rule.state.firing.plan_id if rule.state.firing else None
    runs = [await runtime.store.runs.get(plan_id) for plan_id in (*rule.state.running, planned) if plan_id]
    return [run for run in runs if run and run.phase != "ended"]


async def _warnings(runtime: Runtime, rule: Rule) -> list[str]:
    if rule.chain_id != await chain_id_of_rules(runtime):
        return ["It was made on another chain than this node's, so it never fires here."]
    warnings = await _worker_warnings(runtime, [rule])
    if not runtime.config.settings.channels:
        warnings.append("The configuration names no channel, so its notices go only into its history.")
    return warnings


async def _worker_warnings(runtime: Runtime, rules: Sequence[Rule]) -> list[str]:
    if not rules:
        return []
    workers = [worker for worker in await runtime.store.workers.alive() if worker.serves(runtime.network_name)]
    if not workers:
        return [NO_WORKER]
    needs = {runtime.wallets.key_ids_today(rule.terms) for rule in rules}
    lacking = {key_id for each in needs for key_id in min((each - worker.key_ids for worker in workers), key=len)}
    names = {each.key_id: name for name, each in runtime.wallets.ranges.items()}
    keyless = sorted({names.get(key_id) or account_of(key_id) for key_id in lacking})
    return [f"No lasting worker has the key of {sender}, so nothing is paid from it." for sender in keyless]


def _not_now(rule: Rule, act: str) -> Refused:
    state = "waits for approval" if rule.status == "needs_approval" else f"is {rule.status}"
    remedy = "Nothing was changed." + (" Create a new rule instead." * (rule.status not in LIVE_STATUSES))
    return Refused(f"{rule.id} {state}, so it cannot be {act}.", code="INVALID_STATE", remedy=remedy)
