"""A rule's terms and readings, in words."""

from collections.abc import Iterator, Mapping

from tronplan.automation.cron import in_words
from tronplan.model.clock import time_text
from tronplan.model.intent import Asset
from tronplan.model.rule import Balance, Buy, Condition, Ensure, Incoming, Price, Rentals, Terms
from tronplan.tron.amounts import to_whole, trx_text
from tronplan.tron.text import counted

PLACES_NAMED = 3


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
    """For programs, which have had it in this form since the first release."""
    schedule = terms.schedule
    when = f"At cron {schedule.cron} ({schedule.timezone})" if schedule else _conditions_text(terms)
    return f"{when}: {_action_text(terms)}"


def headline(terms: Terms) -> str:
    """For people. One step must not stand for all, nor a call for what it pays."""
    when = in_words(terms.schedule) if terms.schedule else _conditions_text(terms)
    does, trial = _action_text(terms), terms.trial
    if trial and trial.leaving and len(terms.steps) > 1:
        does = f"send {amounts_text(terms, trial.leaving)} in {len(terms.steps):,} steps"
    elif trial and trial.leaving and trial.steps[0].effects:
        does += f", which takes {amounts_text(terms, trial.leaving)}"
    return f"{when}: {does}"


def _incoming_text(terms: Terms, incoming: Incoming) -> str:
    assets = (
        f"at least {amount_text(terms, asset, least)}" if least else terms.tokens[asset].symbol
        for asset, least in incoming.minimums.items()
    )
    places = [f"any address of {w.name}" if w.range_id else w.name or str(w.address) for w in incoming.watched]
    more = f" or {len(places) - PLACES_NAMED:,} more" if len(places) > PLACES_NAMED else ""
    return f"Whenever {' or '.join(assets)} is paid to {' or '.join(places[:PLACES_NAMED])}{more}"


def _conditions_text(terms: Terms) -> str:
    if terms.incoming:
        return _incoming_text(terms, terms.incoming)
    conditions = " or ".join(condition_text(terms, condition) for condition in terms.conditions)
    return f"{'While' if terms.repeats else 'When'} {conditions}"


def _action_text(terms: Terms) -> str:
    first, *rest = step_lines(terms) or ["notify"]
    does = first + (f", and {len(rest):,} more" if rest else "")
    return f"alert, and {does}" if terms.kind == "monitor" and terms.action else does


def each_firing_text(terms: Terms) -> str | None:
    if terms.trial is None:
        return None
    return f"{amounts_text(terms, terms.trial.leaving)} left the wallet, with fees of {trx_text(terms.trial.cost_sun)}"


def limit_lines(terms: Terms) -> Iterator[str]:
    """All but the budgets."""
    limits = terms.constraints
    if limits.max_executions:
        yield f"It fires at most {counted(limits.max_executions, 'time')} in all"
    elif terms.action:
        yield "It has no limit on its firings in all"
    if limits.max_executions_per_day:
        yield f"It fires at most {counted(limits.max_executions_per_day, 'time')} in 24 hours"
    if limits.min_interval_ms:
        yield f"It fires at most once in {span_text(limits.min_interval_ms // 1000)}"
    if terms.trial and terms.trial.max_cost_sun is not None:
        yield f"A firing's fees are at most {trx_text(terms.trial.max_cost_sun)}"
    if terms.schedule:
        yield f"A firing starts at most {span_text(terms.schedule.grace_ms // 1000)} late"
    yield f"It ends at {time_text(limits.expires_ms)}" if limits.expires_ms else "It has no end date"
