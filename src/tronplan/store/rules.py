"""Rules and their history. Every write is made against the revision it was decided on, so one worker's stands."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from tronplan.errors import InputError, Refused
from tronplan.model.clock import DAY_MS, moment
from tronplan.model.rule import LIVE_STATUSES, Rule, RuleState, Terms
from tronplan.model.rule_results import RuleEvent, RuleKind
from tronplan.store import counts, unexecuted
from tronplan.store.database import Repository, clock_of, off_loop
from tronplan.store.notices import QueuedNotice, post
from tronplan.store.tables import plans, rule_events, rules, runs
from tronplan.tron.crypto import sha256

MAX_LIVE_RULES = 10_000
KEEP_HISTORY_MS = 400 * DAY_MS

Writer = Callable[[Rule], Iterable[QueuedNotice]]  # Gives the notices of a rule's new events.

_FIXED = ("id", "chain_id", "network", "revision", "created_ms", "followed_block")
_RULES = sa.select(*rules.c[*_FIXED, "terms", "status", "state"])


class RuleStore(Repository):
    @off_loop
    def add(self, rule: Rule, definition: object, identity: object, write: Writer) -> None:
        """Of rules that spend, no two live ones have the same `identity`."""
        terms = rule.terms.model_dump_json()
        digest = sha256(json.dumps(identity, sort_keys=True).encode()).hex()
        fixed = {name: getattr(rule, name) for name in _FIXED}
        fixed |= {"kind": rule.terms.kind, "watches": bool(rule.terms.conditions), "digest": digest, "terms": terms}
        fixed |= {"key_id": rule.terms.key_id and " ".join((rule.terms.key_id, *rule.terms.sponsored))}
        is_live = (rules.c.chain_id == rule.chain_id) & rules.c.status.in_(LIVE_STATUSES)
        with self._database.write(alone=True) as connection:
            twins = sa.select(rules.c.id).where(is_live, rules.c.digest == digest).limit(1)
            if rule.terms.action and (twin := connection.scalar(twins)):
                remedy = "Nothing was created. To really have both, give this one another `name`."
                raise Refused(f"The same rule exists already, as {twin}.", code="DUPLICATE_INTENT", remedy=remedy)
            if connection.scalars(sa.select(sa.func.count()).where(is_live)).one() >= MAX_LIVE_RULES:
                message = f"There are {MAX_LIVE_RULES:,} live rules, which is the limit."
                raise Refused(message, code="LIMIT_EXCEEDED", remedy="Cancel some first.")
            connection.execute(rules.insert(), fixed | _changing(rule) | {"definition": json.dumps(definition)})
            counts.add(connection, "rules", {f"{rule.terms.kind} {rule.status}": 1})
            _record(connection, rule, write)

    @off_loop
    def save(self, changed: Sequence[Rule], write: Writer) -> list[Rule]:
        """Those that were written, at their new revisions. Another process had changed the others first."""
        saved = []
        with self._database.write(alone=True) as connection:
            for rule in changed:
                stored = sa.select(rules.c.status, rules.c.state).filter_by(id=rule.id, revision=rule.revision)
                before = connection.execute(stored).first()
                if before is None or not _hold_plan(
                    connection, RuleState.model_validate_json(before.state), rule.state
                ):
                    continue
                if before.status != rule.status:
                    rule = rule.having(status_changes=rule.state.status_changes + 1)
                    kind = rule.terms.kind
                    counts.add(connection, "rules", {f"{kind} {before.status}": -1, f"{kind} {rule.status}": 1})
                change = rules.update().filter_by(id=rule.id)
                connection.execute(change.values(revision=rule.revision + 1, **_changing(rule)))
                _record(connection, rule, write)
                saved.append(replace(rule, revision=rule.revision + 1, events=()))
        return saved

    @off_loop
    def get(self, rule_id: str) -> Rule:
        is_possible = rule_id.isascii() and rule_id.isprintable()
        if is_possible and (found := self._load(_RULES.where(rules.c.id == rule_id))):
            return found[0]
        remedy = "Check the id, and that TRONPLAN_HOME is the same."
        raise InputError(f"There is no standing order or monitor {rule_id[:60]!r}.", code="NOT_FOUND", remedy=remedy)

    @off_loop
    def definition(self, rule_id: str) -> Any:
        (row,) = self._database.rows(sa.select(rules.c.definition).filter_by(id=rule_id))
        return json.loads(row.definition)

    @off_loop
    def page(
        self, chain_id: int, kind: RuleKind | None, status: str | None, limit: int, offset: int
    ) -> tuple[list[Rule], int]:
        """The newest first, and how many there are on all pages."""
        filters = {name: value for name, value in (("kind", kind), ("status", status)) if value}
        return self._page(_RULES.filter_by(chain_id=chain_id, **filters), limit, offset)

    @off_loop
    def troubled(self, chain_id: int, limit: int, offset: int) -> tuple[list[Rule], int]:
        return self._page(_RULES.filter_by(troubled=True, chain_id=chain_id), limit, offset)

    def _page(self, query: sa.Select[Any], limit: int, offset: int) -> tuple[list[Rule], int]:
        (counted,) = self._database.rows(query.with_only_columns(sa.func.count().label("total")))
        query = query.order_by(rules.c.created_ms.desc(), rules.c.id)
        return self._load(query.limit(limit).offset(offset)), counted.total

    @off_loop
    def due(self, chain_id: int, by_ms: int) -> list[tuple[str, list[str]]]:
        """The id of each rule that has work by then, and of the keys that it pays with, its own wallet's first."""
        query = sa.select(rules.c.id, rules.c.key_id).where(rules.c.chain_id == chain_id, rules.c.due_ms <= by_ms)
        return [(row.id, (row.key_id or "").split()) for row in self._database.rows(query.order_by(rules.c.due_ms))]

    @off_loop
    def watches_any(self, chain_id: int) -> bool:
        query = sa.select(rules.c.id).filter_by(chain_id=chain_id, status="active", watches=True)
        return bool(self._database.rows(query.limit(1)))

    @off_loop
    def watching(self, chain_id: int, *, only_unread: bool) -> list[Rule]:
        query = _RULES.filter_by(chain_id=chain_id, status="active", watches=True)
        return self._load(query.filter_by(unread=True) if only_unread else query)

    @off_loop
    def following(self, chain_id: int) -> list[Rule]:
        return self._load(_RULES.filter_by(chain_id=chain_id, status="active").where(rules.c.followed_block >= 0))

    @off_loop
    def newest_chain_id(self, network: str) -> int | None:
        query = sa.select(rules.c.chain_id).filter_by(network=network).order_by(rules.c.created_ms.desc())
        return next((row.chain_id for row in self._database.rows(query.limit(1))), None)

    @off_loop
    def history(self, rule_id: str, limit: int, offset: int) -> list[RuleEvent]:
        status = sa.case((runs.c.steps_hash != "", runs.c.status)).label("plan_status")  # A withdrawn plan never ran.
        query = (
            sa.select(*rule_events.c["at_ms", "event", "message", "plan_id"], status)
            .outerjoin_from(rule_events, runs, rule_events.c.plan_id == runs.c.id)
            .where(rule_events.c.rule_id == rule_id)
            .order_by(rule_events.c.id.desc())
        )
        rows = self._database.rows(query.limit(limit).offset(offset))
        return [RuleEvent(**row._mapping, at=moment(row.at_ms)) for row in rows]

    @off_loop
    def prune(self) -> None:
        kept_from_ms = self._database.clock.now_ms() - KEEP_HISTORY_MS
        self._database.change(rule_events.delete().where(rule_events.c.at_ms < kept_from_ms))

    def _load(self, query: sa.Select[Any]) -> list[Rule]:
        return [_rule(row._asdict()) for row in self._database.rows(query)]


def _hold_plan(connection: sa.Connection, before: RuleState, after: RuleState) -> bool:
    """No flood can push out a plan while a rule names it. False if it is gone already, and must be made again."""
    old, new = (state.firing.plan_id if state.firing else None for state in (before, after))
    if new and new != old:
        if not connection.scalar(sa.select(plans.c.id).filter_by(id=new)):
            return False
        unexecuted.move(connection, new, "firing")
    if old and old != new:
        unexecuted.release(connection, old)
    return True


def _rule(fields: dict[str, Any]) -> Rule:
    terms, state = Terms.model_validate_json(fields.pop("terms")), RuleState.model_validate_json(fields.pop("state"))
    return Rule(terms=terms, state=state, **fields)


def _changing(rule: Rule) -> dict[str, Any]:
    return {
        "status": rule.status,
        "due_ms": rule.due_ms,
        "unread": bool(rule.terms.conditions) and rule.state.holding is None and not rule.state.failed_reads,
        "troubled": bool(rule.troubles),
        "state": rule.state.model_dump_json(exclude_defaults=True),
    }


def _record(connection: sa.Connection, rule: Rule, write: Writer) -> None:
    place = {"rule_id": rule.id, "at_ms": clock_of(connection).now_ms()}
    if rows := [place | {"event": e.event, "message": e.message, "plan_id": e.plan_id} for e in rule.events]:
        connection.execute(rule_events.insert(), rows)
        post(connection, write(rule))
