"""Decides, from the clock or from readings, whether a rule fires. Plain functions from a rule to its next state."""

from itertools import chain, islice, takewhile

from tronplan.automation.cron import next_tick_ms, ticks_after
from tronplan.automation.descriptions import condition_text
from tronplan.automation.gauges import Readings, Unread
from tronplan.model.clock import MINUTE_MS, time_text
from tronplan.model.rule import FAILED_READS_TO_ALERT, LIVE_STATUSES, Firing, Rule

READING_LIFE_MS = 2 * MINUTE_MS  # Nothing is spent on an older one.
MAX_MISSED_COUNTED = 10_000


def at_expiry(rule: Rule, now_ms: int) -> Rule:
    expires_ms = rule.terms.constraints.expires_ms
    if rule.status in LIVE_STATUSES and expires_ms and expires_ms <= now_ms:
        return rule.becoming("expired", f"It expired at {time_text(expires_ms)}.")
    return rule


def at_tick(rule: Rule, now_ms: int) -> Rule:
    """Of the ticks that are due only the newest fires, and only within its grace. The rest are reported as missed."""
    schedule, first_ms, waiting = rule.terms.schedule, rule.state.next_tick_ms, rule.state.firing
    if schedule is None or first_ms is None or first_ms > now_ms or rule.status != "active":
        return rule
    recent = ticks_after(schedule, max(first_ms - 1, now_ms - schedule.grace_ms))
    tick_ms = max(takewhile(lambda each: each <= now_ms, recent), default=None)
    earlier = takewhile(lambda each: each < (tick_ms or now_ms + 1), ticks_after(schedule, first_ms - 1))
    missed = list(islice(chain([waiting.tick_ms] if waiting else [], earlier), MAX_MISSED_COUNTED))
    rule = rule.having(next_tick_ms=next_tick_ms(schedule, now_ms), firing=None)
    if missed:
        count = f"{'At least ' if len(missed) == MAX_MISSED_COUNTED else ''}{len(missed):,} ticks from"
        cause = "the run before had not ended" if rule.state.running and waiting else "no worker could fire in time"
        lead = f"{count} {time_text(missed[0])} on were" if missed[1:] else f"The tick of {time_text(missed[0])} was"
        message = f"{lead} missed, because {cause}. Nothing is paid to make up for that."
        rule = rule.noting("missed", message).set_back("missed", message)
    if tick_ms is None:
        return rule
    cause = f"it is the tick of {time_text(tick_ms)}"
    return rule.having(firing=Firing(tick_ms=tick_ms, deadline_ms=tick_ms + schedule.grace_ms, cause=cause))


def at_reading(rule: Rule, readings: Readings, now_ms: int) -> Rule:
    """The readings must have been taken after the rule was loaded: then they show what its settled runs did."""
    values = [readings[condition.gauge] for condition in rule.terms.conditions]
    if unread := next((value for value in values if isinstance(value, Unread)), None):
        return at_attempt(rule, unread.cause)
    figures = [value for value in values if isinstance(value, int)]
    rule = _alerted(at_attempt(rule, None), figures, now_ms)
    return _fired(rule, figures, now_ms) if rule.terms.action or rule.terms.kind == "standing_order" else rule


def at_attempt(rule: Rule, failure: str | None) -> Rule:
    """Counts the readings that fail in a row."""
    failed_reads = rule.state.failed_reads
    if failure is None:
        was_blind = failed_reads == FAILED_READS_TO_ALERT
        return (rule.noting("readable", "Readings succeed again.") if was_blind else rule).having(failed_reads=0)
    rule = rule.having(failed_reads=min(failed_reads + 1, FAILED_READS_TO_ALERT))
    if failed_reads + 1 == FAILED_READS_TO_ALERT:
        message = f"{FAILED_READS_TO_ALERT} readings in a row failed, so the rule is blind: {failure}"
        return rule.noting("unreadable", message).having(blindness=message)
    return rule


def _alerted(rule: Rule, figures: list[int], now_ms: int) -> Rule:
    terms, holding = rule.terms, []
    is_monitor = terms.kind == "monitor"
    cooldown_ms = (terms.constraints.min_interval_ms or 0) if is_monitor and not terms.action else 0
    is_cooling = now_ms < rule.state.last_alert_ms + cooldown_ms
    before = rule.state.holding or (False,) * len(figures)
    for condition, figure, held in zip(terms.conditions, figures, before, strict=True):
        holds = condition.holds_at(figure) and (held or not is_cooling)
        holding.append(holds)
        text = _sentence(condition_text(terms, condition, figure)) if holds != held else ""
        rule = rule.having(alert=text) if holds and not held else rule
        if holds and not held and is_monitor:
            rule = rule.noting("alert", text).having(last_alert_ms=now_ms)
        elif held and not holds:
            rule = rule.noting("cleared", text, notifies=is_monitor or not terms.action)
    return rule.having(holding=tuple(holding))


def _fired(rule: Rule, figures: list[int], now_ms: int) -> Rule:
    terms, state = rule.terms, rule.state
    held = [pair for pair in zip(terms.conditions, figures, strict=True) if pair[0].holds_at(pair[1])]
    if not held:
        is_planned = state.firing and state.firing.plan_id
        return rule.recovered().having(answered=False, last_setback=None, firing=state.firing if is_planned else None)
    if state.firing or state.running or now_ms < state.not_before_ms or (state.answered and not terms.repeats):
        return rule
    if now_ms < state.last_tick_ms + (terms.constraints.min_interval_ms or 0):
        return rule
    condition, figure = held[0]
    units = figure if condition.gauge.kind == "rentals" else 0
    cause = condition_text(terms, condition, figure)
    tick_ms = max(now_ms, state.last_tick_ms + 1)  # It goes into the idempotency key.
    return rule.having(firing=Firing(tick_ms=tick_ms, deadline_ms=now_ms + READING_LIFE_MS, cause=cause, units=units))


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
