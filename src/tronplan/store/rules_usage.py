"""What rules and their runs have used, and counts for the metrics. It only reads."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from tronplan.model.clock import DAY_MS
from tronplan.model.intent import Asset
from tronplan.model.rule import Rule
from tronplan.store import counts
from tronplan.store import spending as run_spending
from tronplan.store.database import Repository, clock_of, off_loop
from tronplan.store.tables import rule_events, runs, spending

LONGEST_RUN_MS = 2 * DAY_MS


@dataclass
class RuleUsage:
    """With what unsettled runs have reserved."""

    total: Counter[Asset] = field(default_factory=Counter)
    today: Counter[Asset] = field(default_factory=Counter)
    executions_today: int = 0


class UsageStore(Repository):
    @off_loop
    def of(self, wanted: Sequence[Rule], since_ms: int | None = None) -> list[RuleUsage]:
        """With `since_ms`, the day holds the firings from then on, and not those of the last 24 hours."""
        with self._database.read() as connection:
            return [_usage(connection, rule, since_ms) for rule in wanted]

    @off_loop
    def runs_by_status(self) -> dict[str, int]:
        with self._database.read(snapshot=True) as connection:
            untallied = Counter(connection.scalars(sa.select(runs.c.status).where(~runs.c.tallied)).all())
            return dict(untallied + Counter(counts.of(connection, "runs")))

    @off_loop
    def rules_by_status(self) -> Collection[tuple[str, str, int]]:
        with self._database.read() as connection:
            found = [(name.partition(" "), count) for name, count in counts.of(connection, "rules").items()]
        return [(kind, status, count) for (kind, _, status), count in found]


def _usage(connection: sa.Connection, rule: Rule, since_ms: int | None) -> RuleUsage:
    """A run counts against a day's budget until 24 hours after its end, as it does against the policy."""
    now, usage = clock_of(connection).now_ms(), RuleUsage(Counter(rule.state.spent))
    if not rule.state.executions:
        return usage
    for run_id in rule.state.running:
        usage.total.update(run_spending.of_runs(connection, [run_id])[run_id])
    fired = (rule_events.c.rule_id == rule.id) & (rule_events.c.event == "fired")
    began_today = rule_events.c.at_ms >= (since_ms or now - DAY_MS)
    usage.executions_today = connection.scalars(sa.select(sa.func.count()).where(fired, began_today)).one()
    recent = sa.select(rule_events.c.plan_id).where(
        fired, began_today if since_ms else rule_events.c.at_ms > now - DAY_MS - LONGEST_RUN_MS
    )
    query = sa.select(spending.c.asset, spending.c.amount).join_from(spending, runs, spending.c.run_id == runs.c.id)
    query = query.where(runs.c.id.in_(recent), runs.c.ended_ms.is_(None) | (runs.c.ended_ms > now - DAY_MS))
    for asset, amount in connection.execute(query).all():
        usage.today[asset] += int(amount)
    return usage
