"""Holds one firing's plan to its rule's budgets and recipients, and the rule as a whole to the policy."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, Literal

from tronplan.actions.buy_resource import rental_entry
from tronplan.automation.descriptions import amount_text, price_text
from tronplan.model.clock import DAY_MS
from tronplan.model.intent import Asset
from tronplan.model.plan import Forecast, Plan
from tronplan.model.rule import MILLISUN_PER_SUN, Buy, Rule, Terms
from tronplan.policy.limits import UNLIMITED_FROM, limit_of, parse_limits
from tronplan.policy.policy import at_stake
from tronplan.runtime.runtime import Runtime
from tronplan.store.rules_usage import RuleUsage
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, ceil_div


@dataclass(frozen=True)
class BudgetExcess:
    period: Literal["total", "day"]
    message: str


def purchase_step(action: Buy, amount: int) -> dict[str, Any]:
    return rental_entry(action.resource, amount, action.duration_seconds, action.target)


def recipients_of(plan: Plan) -> set[Address]:
    """Whoever gains or is allowed to take, and whoever a step names, since not every step may have been simulated."""
    found = {address for _, forecast, sender in plan.simulated() for address in forecast.recipients(sender)}
    for step, forecast in zip(plan.intent.steps, chain(plan.forecasts, repeat(Forecast())), strict=False):
        # Each firing chooses among the network's routers anew.
        permitted = forecast.route.router if forecast.route else step.grantee if step.is_router_approval else None
        found |= {grant.spender for grant in forecast.grants if grant.amount and grant.spender != permitted}
        named = (step.named_recipient, step.grantee, step.raw_call.contract if step.raw_call else None)
        found |= {address for address in named if address and address != permitted}
    return found - {plan.intent.sender}


def unmeasured_of(plan: Plan) -> set[Address]:
    return {address for forecast in plan.forecasts for address in forecast.unmeasured}


def trespass(terms: Terms, plan: Plan) -> str | None:
    """Why the plan is not what the rule was made, and perhaps approved, to do."""
    for asset, amount in at_stake(plan).items():
        if asset not in terms.constraints.total and asset not in terms.constraints.daily:
            token = plan.token(asset)
            return f"It would spend {token.text(amount)}, and has no budget in {token.symbol}."
    if any(grant.amount >= UNLIMITED_FROM for forecast in plan.forecasts for grant in forecast.grants):
        return "It would give an unlimited allowance, which no budget can bound; approve an amount instead."
    if strangers := recipients_of(plan) - set(terms.recipients):
        return f"It would now give to {min(strangers)}, who was not among its recipients when it was created."
    if assets := unmeasured_of(plan) - set(terms.unmeasured):
        return f"It would now give away an asset of {min(assets)} that no budget can measure."
    return None


def each_budget(terms: Terms, usage: RuleUsage) -> Iterator[tuple[Literal["total", "day"], Asset, int, int]]:
    """Its period, its asset, its limit, and what is spent of that."""
    for asset, limit in terms.constraints.total.items():
        yield "total", asset, limit, usage.total[asset]
    for asset, limit in terms.constraints.daily.items():
        yield "day", asset, limit, usage.today[asset]


def shortfall(terms: Terms, usage: RuleUsage, plan: Plan) -> BudgetExcess | None:
    amounts = at_stake(plan)
    for period, asset, limit, spent in each_budget(terms, usage):
        if amounts.get(asset, 0) > (left := max(0, limit - spent)):
            needs = amount_text(terms, asset, amounts[asset]) + (", fees and rent included" * (asset == TRX))
            budget = f"{'total' if period == 'total' else 'daily'} budget of {amount_text(terms, asset, limit)}"
            message = f"A firing needs {needs}; its {budget} has {amount_text(terms, asset, left)} left."
            return BudgetExcess(period, message)
    return None


def over_price(terms: Terms, plan: Plan) -> str | None:
    ceiling_sun, units = _rent_ceiling_sun(terms, plan), sum(order.purchase.amount for order in plan.orders)
    if ceiling_sun is None or plan.rent_sun <= ceiling_sun:
        return None
    price, cap = ceil_div(plan.rent_sun * MILLISUN_PER_SUN, units), getattr(terms.action, "max_price_millisun", 0)
    return f"The best price is {price_text(price)} a unit, above its cap of {price_text(cap)}, so nothing was rented."


def _rent_ceiling_sun(terms: Terms, plan: Plan) -> int | None:
    if not isinstance(terms.action, Buy) or terms.action.max_price_millisun is None:
        return None
    return terms.action.max_price_millisun * sum(order.purchase.amount for order in plan.orders) // MILLISUN_PER_SUN


def caps(terms: Terms, usage: RuleUsage, plan: Plan) -> dict[Asset, int]:
    """The most that the run may put at stake, however prices and derived amounts move under it."""
    left = dict.fromkeys(plan.tokens, 0)
    bounds = [(asset, limit - spent) for _, asset, limit, spent in each_budget(terms, usage)]
    if (ceiling_sun := _rent_ceiling_sun(terms, plan)) is not None:
        bounds.append((TRX, ceiling_sun))
    return left | {asset: max(0, min(n for other, n in bounds if other == asset)) for asset, _ in bounds}


def approval_reason(runtime: Runtime, rule: Rule, plan: Plan) -> str | None:
    """All that a rule may ever spend is judged as one plan, or many small firings would pass where one would not."""
    verdict = runtime.policy.judge(plan, {}, hazards=plan.hazards)
    doubts = [*_budget_approval_reasons(runtime, rule), *verdict.doubts]
    return f"A person must approve this rule: {'; '.join(doubts)}." if doubts else None


def _budget_approval_reasons(runtime: Runtime, rule: Rule) -> Iterator[str]:
    policy, terms = runtime.policy.settings, rule.terms
    limits = parse_limits(policy.approval_above or () if policy else (), runtime.names)
    for asset in terms.constraints.total | terms.constraints.daily:
        if (limit := limit_of(limits, asset, terms.tokens[asset])) is None:
            continue
        above, most = f"approval_above, {amount_text(terms, asset, limit)}", _lifetime_most(rule, asset)
        if most is None:
            yield f"with only a daily budget, its spending of {terms.tokens[asset].symbol} will pass {above}"
        elif most > limit:
            yield f"it may spend {amount_text(terms, asset, most)} in all, which is above {above}"


def _lifetime_most(rule: Rule, asset: Asset) -> int | None:
    constraints = rule.terms.constraints
    bounds = [constraints.total[asset]] if asset in constraints.total else []
    if (daily := constraints.daily.get(asset)) is not None:
        days = ceil_div(constraints.expires_ms - rule.created_ms, DAY_MS) if constraints.expires_ms else None
        bounds += [daily * times for times in (days, constraints.max_executions) if times] if daily else [0]
    return min(bounds, default=None)
