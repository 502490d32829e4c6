"""Reads what all rules watch, and stores what follows from it."""

from tronplan.automation import triggers
from tronplan.automation.gauges import read_gauges
from tronplan.automation.storage import save
from tronplan.runtime.runtime import Runtime

SAVED_AT_ONCE = 200


async def check_conditions(runtime: Runtime, chain_id: int, *, only_unread: bool) -> bool:
    """True if any rule changed."""
    if not (rules := await runtime.store.rules.watching(chain_id, only_unread=only_unread)):
        return False
    readings = await read_gauges(runtime, chain_id, {each.gauge for rule in rules for each in rule.terms.conditions})
    now = runtime.clock.now_ms()
    changed = [after for rule in rules if (after := triggers.at_reading(rule, readings, now)) != rule]
    for start in range(0, len(changed), SAVED_AT_ONCE):
        await save(runtime, changed[start : start + SAVED_AT_ONCE])
    return bool(changed)
