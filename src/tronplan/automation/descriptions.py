"""A rule's terms and readings, in words."""

from collections.abc import Mapping

from tronplan.model.clock import moment
from tronplan.model.intent import Asset
from tronplan.model.rule import Balance, Buy, Condition, Ensure, Price, Rentals, Terms
from tronplan.tron.amounts import to_whole


def time_text(time_ms: int) -> str:
    return f"{moment(time_ms):%Y-%m-%d %H:%M:%S} UTC"


def span_text(seconds: int) -> str:
    size, unit = next((size, unit) for size, unit in ((3600, "h"), (60, "min"), (1, "s")) if seconds % size == 0)
    return f"{seconds // size:,} {unit}"


def price_text(millisun: int) -> str:
    return f"{to_whole(millisun, 3)} sun"


def amount_text(terms: Terms, asset: Asset, amount: int) -> str:
    return terms.tokens[asset].text(amount) if asset in terms.tokens else f"{amount:,} {asset}"


def amounts_text(terms: Terms, amounts: Mapping[Asset, int]) -> str:
    return " and ".join(amount_text(terms, asset, amount) for asset, amount in amounts.items()) or "nothing"


def condition_text(terms: Terms, condition: Condition, reading: int | None = None) -> str:
    """With a `reading`, how it stands against the condition; without, the condition itself."""
    gauge = condition.gauge
    if isinstance(gauge, Rentals):
        within = f"within {span_text(gauge.window_seconds)}"
        if reading == 0:
            return f"the rental of {gauge.resource} to {gauge.address} has been renewed or has ended"
        return f"{f'{reading:,} ' if reading else ''}{gauge.resource} rented to {gauge.address} ends {within}"
    side = condition.side if reading is None or condition.holds_at(reading) else f"no longer {condition.side}"
    now = "" if reading is None else f"{_value_text(terms, gauge, reading)}, "
    level = f"{now}{side} {_value_text(terms, gauge, condition.level)}"
    if isinstance(gauge, Balance):
        return f"the balance of {gauge.address} is {level}"
    return f"the price of {gauge.resource} ({gauge.amount:,} for {span_text(gauge.duration_seconds)}) is {level}"


def _value_text(terms: Terms, gauge: Balance | Price, value: int) -> str:
    return amount_text(terms, gauge.asset, value) if isinstance(gauge, Balance) else price_text(value)


def purchase_text(action: Buy | Ensure) -> str:
    term = span_text(action.duration_seconds)
    if isinstance(action, Ensure):
        targets = (f"{n:,} {name}" for name, n in (("energy", action.energy), ("bandwidth", action.bandwidth)) if n)
        return f"rent for {term} what {action.target} lacks of {' and '.join(targets)}"
    amount = f"{action.amount:,}" if action.amount else "as much"
    cap = f", at no more than {price_text(action.max_price_millisun)} a unit" if action.max_price_millisun else ""
    return f"rent {amount} {action.resource} for {term} to {action.target}{cap}"


def step_lines(terms: Terms) -> list[str]:
    return [purchase_text(terms.action)] if isinstance(terms.action, Buy | Ensure) else list(terms.steps)


def summary(terms: Terms) -> str:
    if terms.schedule:
        when = f"At cron {terms.schedule.cron} ({terms.schedule.timezone})"
    else:
        when = "While " if terms.repeats else "When "
        when += " or ".join(condition_text(terms, condition) for condition in terms.conditions)
    first, *rest = step_lines(terms) or ["notify"]
    does = first + (f", and {len(rest):,} more" if rest else "")
    return f"{when}: {'alert, and ' if terms.kind == 'monitor' and terms.action else ''}{does}"
