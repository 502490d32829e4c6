"""What steps take from the wallet, added up and put in words."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

from tronplan.model.intent import Asset
from tronplan.model.plan import Forecast, Plan, Token
from tronplan.tron.text import counted

Outflows = Mapping[Asset, int]


def outflows(plan: Plan, forecasts: Sequence[Forecast]) -> list[Outflows]:
    """For each step, fees apart. One that moved nothing in the simulation counts as it was written."""
    found: list[Outflows] = []
    for step, forecast in zip_longest(plan.intent.steps, forecasts):
        if forecast and forecast.changes and not forecast.failure:
            found.append(forecast.outflows(plan.intent.sender_of(step)))
        elif step.spends_amount and not step.binds and isinstance(step.amount, int) and step.amount:
            found.append({step.asset: step.amount})
        else:
            found.append({})
    return found


def in_words(amounts: Iterable[tuple[Plan, Outflows]]) -> list[str]:
    """One sum for each asset, in whole tokens. The amounts come with the plan that knows their tokens."""
    sums, tokens = Counter[Asset](), dict[Asset, Token]()
    for plan, each in amounts:
        sums.update(each)
        tokens |= {asset: plan.token(asset) for asset in each}
    return [tokens[asset].text(amount) for asset, amount in sums.items()]


def headline(plan: Plan, paid_before: Sequence[tuple[Plan, Outflows]] = ()) -> str | None:
    """The plan in one line, for a list, without the steps that will fail. None if its first step says as much."""
    failing = {number for number, forecast in enumerate(plan.forecasts, 1) if forecast.failure}
    steps = [step for number, step in enumerate(plan.intent.steps, 1) if number not in failing]
    own = [(plan, each) for number, each in enumerate(outflows(plan, plan.forecasts), 1) if number not in failing]
    if (len(plan.intent.steps) == 1 and not plan.resumes) or not (total := " and ".join(in_words(own))):
        return None
    if in_words(paid_before):
        total = f"the remaining {total} of {' and '.join(in_words([*paid_before, *own]))}"
    if all(step.payee for step in steps):
        payees = {step.payee for step in steps}
        return f"send {total} to {steps[0].payee if len(payees) == 1 else counted(len(payees), 'recipient')}"
    return f"spend {total} in {counted(len(steps), 'step')}"
