"""A rule's `constraints`."""

from datetime import datetime

from tronplan.actions.amounts import whole_trx
from tronplan.actions.fields import integer
from tronplan.automation.parse.section import RESOURCES, Section
from tronplan.errors import InputError
from tronplan.model.clock import now_ms
from tronplan.model.intent import Asset
from tronplan.model.rule import Constraints
from tronplan.tron.amounts import TRX

_count = integer(1, 10**9)


def read_constraints(fields: Section, spends: set[Asset] | None) -> Constraints:
    """`spends` is the assets that its steps name, or None if it only notifies."""
    mistakes = len(fields.problems)
    total, daily = _budget(fields, "max_total_spend"), _budget(fields, "max_daily_spend")
    if spends is not None and len(fields.problems) == mistakes:
        for asset in sorted({TRX, *spends} - total.keys() - daily.keys()):
            symbol = fields.context.names.symbol(asset)
            why = "which pays its fees and rent" if asset == TRX else "which its steps spend"
            advice = f'add one such as "100 {symbol}" to max_total_spend or max_daily_spend'
            fields.note(None, f"there is no budget in {symbol}, {why}: {advice}")
    constraints = Constraints(
        total=total,
        daily=daily,
        max_executions=fields.optional(_count, "max_executions"),
        max_executions_per_day=fields.optional(_count, "max_executions_per_day"),
        min_interval_ms=fields.minutes_in_ms("min_interval_minutes") or None,
        expires_ms=read_expiry_ms(fields),
    )
    fields.refuse_unknown()
    return constraints


def read_expiry_ms(fields: Section) -> int | None:
    return fields.optional(_future_ms, "expires_at")


def _budget(fields: Section, name: str) -> dict[Asset, int]:
    def read(value: object) -> dict[Asset, int]:
        limits: dict[Asset, int] = {}
        for entry in value if isinstance(value, list) else [value]:
            asset, amount = fields.context.quantity(entry)
            if asset in RESOURCES:
                raise InputError(f"a budget is in TRX or a token; what {asset} costs counts as TRX")
            if asset in limits:
                raise InputError(f"{fields.context.names.symbol(asset)} has two budgets in one list")
            limits[asset] = amount
        return limits

    limits = fields.optional(read, name) or {}
    if (sun := fields.optional(lambda value: whole_trx(value, zero=True), f"{name}_trx")) is not None:
        if TRX in limits:
            fields.note(f"{name}_trx", f"TRX has a budget in {name} already")
        limits[TRX] = sun
    return limits


def _future_ms(value: object) -> int:
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else None
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None or moment.year > 9000:
        raise InputError(f'must be a time with its offset, such as "2030-01-31T00:00:00Z", not {value!r:.60}')
    if (moment_ms := int(moment.timestamp() * 1000)) <= now_ms():
        raise InputError(f"{value} has passed")
    return moment_ms
