"""A rule's `constraints`."""

import re
from datetime import datetime
from typing import Annotated

from tronplan.actions.amounts import whole_trx
from tronplan.automation.parse.common import TEXTS, minutes_as_ms
from tronplan.automation.parse.section import RESOURCES, RuleScope, Section
from tronplan.errors import InputError
from tronplan.model.clock import now_ms
from tronplan.model.intent import Asset
from tronplan.model.request import HIDDEN, Read, Reading, ReadWith, Spelt, integer
from tronplan.model.rule import Constraints
from tronplan.tron.amounts import TRX


def _budget(value: object, reading: Reading[RuleScope]) -> dict[Asset, int]:
    if reading.name.endswith("_trx"):
        if TRX in reading.earlier[name := reading.name.removesuffix("_trx")]:
            raise InputError(f"TRX has a budget in {name} already")
        return {TRX: whole_trx(value, zero=True)}
    limits: dict[Asset, int] = {}
    for asset, amount in map(reading.context.quantity, value if isinstance(value, list) else [value]):
        if asset in RESOURCES:
            raise InputError(f"a budget is in TRX or a token; what {asset} costs counts as TRX")
        if asset in limits:
            raise InputError(f"{reading.context.names.symbol(asset)} has two budgets in one list")
        limits[asset] = amount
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


Budget = Annotated[dict[Asset, int], ReadWith(_budget, TEXTS)]


class Expiry(Section):
    expires_ms: Annotated[int | None, Spelt(expires_at=Read(_future_ms)), "ISO 8601, with offset"] = None


class Limits(Expiry):
    max_total_spend: Annotated[Budget, '["100 TRX", "5000 USDT"]. Fees and rent count as TRX'] = {}
    max_total_spend_trx: Annotated[Budget, HIDDEN] = {}
    max_daily_spend: Budget = {}
    max_daily_spend_trx: Annotated[Budget, HIDDEN] = {}
    max_executions: Annotated[int | None, integer(1, 10**9)] = None
    max_executions_per_day: Annotated[int | None, integer(1, 10**9)] = None
    min_interval_ms: Annotated[
        int | None, Spelt(min_interval_minutes=minutes_as_ms()), "With it, a condition that goes on holding fires again"
    ] = None

    def constraints(self) -> Constraints:
        total, daily = self.max_total_spend | self.max_total_spend_trx, self.max_daily_spend | self.max_daily_spend_trx
        return self.record(Constraints, total=total, daily=daily)

    def require_budgets(self, sent: set[Asset], root: Reading[RuleScope]) -> None:
        """In TRX and in what is `sent`, unless a budget is wrong: it may have been meant for any of them."""
        if any(re.fullmatch(r"constraints(\.max_(total|daily)_spend(_trx)?)?", p.field or "") for p in root.problems):
            return
        constraints = self.constraints()
        for asset in sorted({TRX, *sent}.difference(constraints.total, constraints.daily)):
            symbol = root.context.names.symbol(asset)
            why = "which pays its fees and rent" if asset == TRX else "which its steps spend"
            advice = f'add one such as "100 {symbol}" to max_total_spend or max_daily_spend'
            root.note("constraints", f"there is no budget in {symbol}, {why}: {advice}")
