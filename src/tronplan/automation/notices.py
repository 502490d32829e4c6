"""What the operator is told, about a rule, a plan or a payment."""

import secrets
from collections.abc import Collection

from pydantic import JsonValue

from tronplan.automation.descriptions import headline
from tronplan.model.clock import moment, now_ms
from tronplan.model.history import Payment
from tronplan.model.results import ExecutionResult, SimulationResult
from tronplan.model.rule import Rule
from tronplan.notify import Notice
from tronplan.store.notices import QueuedNotice
from tronplan.tron.amounts import trx_text
from tronplan.tron.text import quoted

PAYMENT_FIELDS = (
    *("payment_id", "wallet", "to", "from", "from_wallet", "token", "symbol", "amount", "decimals"),
    *("tx_hash", "block", "time"),
)


def rule_notices(all_channels: Collection[str], rule: Rule) -> list[QueuedNotice]:
    terms, notices = rule.terms, []
    for event in rule.events:
        if not event.notifies:
            continue
        # A rule's maker chooses its channels, but cannot keep a request for approval from the others.
        channels = all_channels if event.event == "needs_approval" else terms.channels or all_channels
        named = f"{rule.id} {quoted(terms.name)}" if terms.name else rule.id
        lines = [event.message, f"The rule: {headline(terms)}."]
        lines += [f"Its maker wrote: {quoted(terms.message, 1_000)}"] if terms.message else []
        lines += [f"Its plan: {event.plan_id}"] if event.plan_id else []
        notice = Notice(
            id=f"notice_{secrets.token_hex(10)}",
            event=f"{terms.kind}.{event.event}",
            title=f"tronplan on {rule.network}: {event.event.replace('_', ' ')}, {named}",
            body="\n".join(lines),
            data={"rule_id": rule.id, "network": rule.network, "status": rule.status, "plan_id": event.plan_id},
            created_at=moment(now_ms()),
        )
        notices += _addressed(notice, rule.id, channels)
    return notices


def payment_text(payment: Payment) -> str:
    to = f"{payment.wallet} ({payment.to})" if payment.wallet else payment.to
    source = f"our own {payment.from_wallet} ({payment.from_})" if payment.from_wallet else payment.from_
    return f"{payment.amount_text} came to {to} from {source}, in transaction {payment.tx_hash}."


def payment_notices(all_channels: Collection[str], rule: Rule, payment: Payment) -> list[QueuedNotice]:
    assert payment.payment_id is not None
    terms, fields = rule.terms, payment.as_json()
    data: dict[str, JsonValue] = {"rule_id": rule.id, "network": rule.network, "status": rule.status, "plan_id": None}
    notice = Notice(
        id=payment.payment_id,
        event="monitor.payment",
        title=f"tronplan on {rule.network}: {payment.amount_text} to {payment.wallet or payment.to}",
        body=payment_text(payment) + (f"\nIts maker wrote: {quoted(terms.message, 1_000)}" if terms.message else ""),
        data=data | {name: fields.get(name) for name in PAYMENT_FIELDS},
        created_at=moment(now_ms()),
    )
    return _addressed(notice, rule.id, terms.channels or all_channels)


def plan_notices(
    report: SimulationResult | ExecutionResult, event: str, key: str | None, channels: Collection[str]
) -> list[QueuedNotice]:
    """`event` is the report's status, or `final`."""
    lines = [report.message, report.remedy]
    data: dict[str, JsonValue] = {"plan_id": report.plan_id, "network": report.network, "status": report.status}
    data |= {"error": report.error, "idempotency_key": key, "resumes": report.resumes}
    if isinstance(report, ExecutionResult):
        run = report.execution
        lines.insert(0, f"{run.completed_steps:,} of {run.step_count:,} steps completed.")
        lines.append(f"It {'cost' if run.final else 'has cost so far'} {trx_text(run.total_cost_sun)}.")
        data["tx_hashes"] = [step.tx_hash for step in run.steps if step.status == "completed" and step.tx_hash]
        data |= run.model_dump(include={"step_count", "completed_steps", "total_cost_sun", "final"})
    lines.append(key and f"Its idempotency key: {quoted(key, 1_000)}")
    what = f"{report.status} and final" if event == "final" else event
    notice = Notice(
        id=f"{report.plan_id}:{event}",
        event=f"plan.{event}",
        title=f"tronplan on {report.network}: {what.replace('_', ' ')}, {report.plan_id}",
        body="\n".join(filter(None, lines)),
        data=data,
        created_at=moment(now_ms()),
    )
    return _addressed(notice, report.plan_id, channels)


def _addressed(notice: Notice, subject: str, channels: Collection[str]) -> list[QueuedNotice]:
    return [QueuedNotice(notice.id, channel, subject, notice.model_dump_json()) for channel in channels]
