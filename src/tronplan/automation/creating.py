"""From what a user wrote to a rule that can be stored. One that spends is simulated once, and held to the policy."""

import asyncio
import secrets
from dataclasses import replace
from functools import partial
from typing import Any

from tronplan.actions.buy_resource import rental_entry
from tronplan.automation import budgets
from tronplan.automation.cron import next_tick_ms
from tronplan.automation.descriptions import headline
from tronplan.automation.findings import with_findings
from tronplan.automation.incoming import first_position
from tronplan.automation.notices import rule_notices
from tronplan.automation.parse.conditions import USUAL_AMOUNTS
from tronplan.automation.parse.monitor import parse_monitor
from tronplan.automation.parse.order import parse_order
from tronplan.automation.parse.section import RESOURCES, RuleScope
from tronplan.automation.watched import share_counts
from tronplan.errors import InputError, NodeUnavailable, Problem, Refused
from tronplan.model.clock import now_ms
from tronplan.model.intent import for_hashing
from tronplan.model.plan import NOT_DUE, Change, Forecast, Plan, StakeChange
from tronplan.model.rule import Balance, Buy, Execute, Rule, RuleState, Sweep, Terms
from tronplan.model.rule_results import RuleKind
from tronplan.node.fork import Fork
from tronplan.planner.report import heading
from tronplan.plans import creation
from tronplan.plans.sweep import never_swept, range_of, step_entry
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.view import ForkView
from tronplan.store.rules_usage import RuleUsage
from tronplan.tron.address import ZERO_ADDRESS

_NOTHING_MADE = "No rule was created, and nothing was spent."


async def create(runtime: Runtime, kind: RuleKind, document: object, context: RuleScope) -> tuple[Rule, list[str]]:
    """The stored rule, and warnings about it."""
    terms, warnings, now = await _parse(runtime, kind, document, context), list[str](), now_ms()
    tick_ms, expires_ms = next_tick_ms(terms.schedule, now), terms.constraints.expires_ms
    if tick_ms and expires_ms and expires_ms <= tick_ms:
        raise InputError.of([Problem("VALIDATION_ERROR", "is before its first tick", field="constraints.expires_at")])
    rule_id = f"{'order' if kind == 'standing_order' else 'monitor'}_{secrets.token_hex(10)}"
    rule = Rule(rule_id, await runtime.chain_id(), runtime.network_name, 0, now, terms, "active", RuleState())
    reason, identity = None, terms.model_dump(mode="json", exclude={"key", "trial"})
    if terms.incoming:
        await share_counts(runtime)
        position, warnings = await first_position(runtime, rule.chain_id, terms.incoming)
        rule = replace(rule, followed_block=position)
    if terms.action:
        if not context.may_spend:
            remedy = f"{_NOTHING_MADE} The operator can make one with `tronplan wallet new`."
            raise Refused("This server has no wallet, so its rules cannot spend.", code="UNAUTHORIZED", remedy=remedy)
        intent = await creation.parse(runtime, _trial_intent(runtime, terms), key=terms.key)
        plan = _with_stated_amounts((await creation.trial(runtime, intent))[0])
        sponsored = runtime.wallets.sponsored_by(plan.intent)
        if isinstance(terms.action, Sweep):
            plan, sponsored = _as_any_address(plan), frozenset([range_of(runtime, terms.action.wallet).key_id])
        terms = terms.model_copy(update={"sponsored": tuple(sorted(sponsored))})
        if isinstance(terms.action, Execute):  # The same payments, however they were spelled.
            incidental = {"__all__": {"label", "key", "is_empty", "is_internal"}}
            action = plan.intent.model_dump(mode="json", exclude={"key": True, "contacts": True, "steps": incidental})
            identity |= {"action": action | {"steps": list(map(for_hashing, action["steps"]))}, "tokens": None}
        rule = replace(rule, chain_id=plan.chain_id, terms=with_findings(terms, plan))
        warnings = _check_trial(runtime, rule.terms, plan)
        reason = budgets.approval_reason(runtime, rule, plan)
    rule = rule.having(next_tick_ms=next_tick_ms(terms.schedule, now_ms()))
    rule = rule.noting("created", f"{headline(rule.terms)}.", notifies=False)
    rule = awaiting_approval(rule, reason) if reason else rule
    await runtime.store.rules.add(rule, document, identity, partial(rule_notices, runtime.config.settings.channels))
    return replace(rule, events=()), warnings


def awaiting_approval(rule: Rule, reason: str) -> Rule:
    return (
        replace(rule, status="needs_approval")
        .having(reason=reason)
        .noting("needs_approval", f"{reason} {how_to_approve(rule)}")
    )


def how_to_approve(rule: Rule) -> str:
    return f"Ask the operator to run `tronplan approve {rule.id}`, or to approve it on the web page."


async def _parse(runtime: Runtime, kind: RuleKind, document: object, context: RuleScope) -> Terms:
    """Twice, if the first pass names tokens whose decimals only the chain knows."""
    parse = parse_order if kind == "standing_order" else parse_monitor
    problems: list[Problem] = []
    terms = await asyncio.to_thread(parse, document, context, problems)
    if context.wanted:
        try:
            fork = await Fork.open(runtime.node, runtime.cache, None)

            def read() -> dict[str, Any]:
                view = ForkView(fork, fork, fork.head, ZERO_ADDRESS, context.names)
                return {asset: view.token(asset) for asset in sorted(context.wanted)}

            context.tokens |= await fork.evaluate(read)
            fork.save()
            terms = await asyncio.to_thread(parse, document, context, problems := [])
        except NodeUnavailable:
            if not problems:
                raise
    if problems:
        raise InputError.of(problems)
    return terms.model_copy(update={"tokens": context.tokens})


def _trial_intent(runtime: Runtime, terms: Terms) -> dict[str, Any]:
    action = terms.action
    assert action is not None
    if isinstance(action, Execute):
        return action.intent
    if isinstance(action, Sweep):
        addresses, passed_over = range_of(runtime, action.wallet), never_swept(action, terms.sender)
        swept = (index for index in range(addresses.count) if addresses.wallet(index).address not in passed_over)
        steps = [step_entry(action, f"{action.wallet}/{next(swept, 0)}", 1)]
    elif isinstance(action, Buy):
        steps = [budgets.purchase_step(action, action.amount or USUAL_AMOUNTS[action.resource])]
    else:  # As if the target had none at all.
        wanted = zip(RESOURCES, (action.energy, action.bandwidth), strict=True)
        steps = [rental_entry(kind, units, action.duration_seconds, action.target) for kind, units in wanted if units]
    return {"from": str(terms.sender), "steps": steps}


def _with_stated_amounts(plan: Plan) -> Plan:
    """A step that waits for funds, and those after it, are judged by the amounts and recipients that they state."""
    if not (plan.failure and plan.failure.step):
        return plan
    forecasts = list(plan.forecasts[: plan.failure.step - 1])
    for step in plan.intent.steps[len(forecasts) :]:
        stated = Forecast()
        if step.binds and isinstance(step.amount, int):
            stated = Forecast(stake=StakeChange(staked_sun={step.binds: step.amount}))
        elif step.spends_amount and not step.raw_call and isinstance(step.amount, int):
            stated = Forecast(
                changes=(Change(holder=plan.intent.sender_of(step), asset=step.asset, delta=-step.amount),)
            )
        forecasts.append(stated)
    return plan.model_copy(update={"forecasts": tuple(forecasts)})


def _as_any_address(plan: Plan) -> Plan:
    """A sweep's trial sends the least amount from the first address that it may take from, whatever that one holds."""
    (step,), failure = plan.intent.steps, plan.failure
    moved = [(plan.intent.sender_of(step), -1), (step.payee, 1)]
    forecast = Forecast(changes=tuple(Change(holder=each, asset=step.asset, delta=n) for each, n in moved if each))
    fields = {
        "forecasts": (forecast,),
        "hazards": tuple(each for each in plan.hazards if each.code not in ("AMOUNT_BELOW_FEE", "RECIPIENT_IS_SENDER")),
        "failure": failure if failure and failure.error in ("ACCOUNT_NOT_ACTIVATED", "INVALID_ADDRESS") else None,
    }
    return plan.model_copy(update=fields)


def _check_trial(runtime: Runtime, terms: Terms, plan: Plan) -> list[str]:
    warnings = plan.all_warnings
    if plan.failure:
        failure = heading(plan, plan.failure)
        if plan.failure.error != NOT_DUE and not _awaits_funds(terms, plan):
            remedy = f"{_NOTHING_MADE} {failure['remedy']}"
            raise Refused(f"Its trial failed. {failure['message']}", code=failure["error"], remedy=remedy)
        until = "there is something to do" if plan.failure.error == NOT_DUE else "the balance rises"
        warnings.append(f"Until {until}, it cannot be simulated to its end. {failure['message']}")
    verdict = runtime.policy.judge(plan, {})
    if verdict.status == "refused" and verdict.reason:
        raise Refused(verdict.reason.message, remedy=f"{_NOTHING_MADE} Only the operator can change the policy.")
    if trespass := budgets.trespass(terms, plan):
        raise InputError(trespass, remedy=f"{_NOTHING_MADE} Change its steps or its budgets.")
    if short := budgets.shortfall(terms, RuleUsage(), plan):
        is_certain = isinstance(terms.action, Execute) or (
            isinstance(terms.action, Buy) and terms.action.amount and not terms.action.max_price_millisun
        )
        if is_certain:
            raise InputError(short.message, code="LIMIT_EXCEEDED", remedy=f"{_NOTHING_MADE} Raise that budget.")
        warnings.append(f"At today's prices it might not fit its budget. {short.message}")
    return warnings


def _awaits_funds(terms: Terms, plan: Plan) -> bool:
    """An order that waits for a balance to rise is not wrong to lack it now."""
    assert plan.failure is not None
    step = plan.intent.steps[plan.failure.step - 1] if plan.failure.step else None
    sender = plan.intent.sender_of(step) if step else plan.intent.sender
    lacking = Balance(address=sender, asset=step.asset if step and not step.rental else "")
    is_awaited = any(condition.gauge == lacking and condition.side == "above" for condition in terms.conditions)
    return is_awaited and plan.failure.error == "INSUFFICIENT_BALANCE"
