"""A run's lines in the history: a plain function of what is stored. Their costs add up to the run's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tronplan.engine.progress import Progress
from tronplan.model.clock import moment
from tronplan.model.history import Direction, Payment
from tronplan.model.intent import Asset, Step
from tronplan.model.plan import Forecast
from tronplan.model.run import Outcome
from tronplan.planner.report import label
from tronplan.plans.step_costs import step_costs_sun
from tronplan.store.history import RunLines, sort_key
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, trx_text


class _Movement(NamedTuple):
    direction: Direction
    asset: Asset
    amount: int
    account: Address  # Ours.


def lines_of(progress: Progress, position: int, idempotency_key: str | None) -> RunLines:
    plan, run, costs_sun = progress.plan, progress.run, step_costs_sun(progress)
    payments = {}
    for number, step in enumerate(plan.intent.steps, 1):
        if not (found := _happening(progress, number, costs_sun[number])):
            continue
        time_ms, fields, movements = found
        route = plan.forecasts[number - 1].route
        other = step.named_recipient or step.grantee or (route.router if route else None) or step.callee
        summary = _stake_summary(progress, number)
        for line, movement in enumerate(movements or [_Movement("out", step.asset, 0, plan.intent.sender_of(step))]):
            token, is_out = plan.token(movement.asset), movement.direction == "out"
            source, to = (movement.account, other) if is_out else (other or movement.account, movement.account)
            payments[sort_key(time_ms, position, number, line, run.id)] = Payment(
                **fields,
                time=moment(time_ms),
                direction=movement.direction,
                from_=str(source),
                to=str(to) if to else None,
                token=movement.asset,
                symbol=token.symbol,
                amount=str(movement.amount),
                decimals=token.decimals,
                cost_sun=0 if line else costs_sun[number],
                action=step.action,
                plan_id=run.id,
                step=number,
                reference=step.reference,
                idempotency_key=idempotency_key,
                label=step.label,
                summary=summary,
                is_sweep=step.is_internal or None,
            )
    return RunLines(run.id, plan.network, run.revision, run.settled, payments)


def _stake_summary(progress: Progress, number: int) -> str | None:
    attempt = progress.latest(number)
    if not (attempt and attempt.fate.outcome and (stake := attempt.signing.forecast.stake)):
        return None
    summary: str = label(progress.plan, number, attempt.signing.forecast.amount)["summary"]
    withdrawn_sun = stake.withdrawn_sun and attempt.fate.outcome.outputs.get(TRX, stake.withdrawn_sun)
    return f"{summary}; {trx_text(withdrawn_sun)} came back to the balance" if withdrawn_sun else summary


def _happening(progress: Progress, number: int, cost_sun: int) -> tuple[int, dict[str, Any], list[_Movement]] | None:
    """When the step happened, how it ended and what it moved. None if it is in no block, and has cost nothing yet."""
    run, intent, attempt = progress.run, progress.plan.intent, progress.latest(number)
    if attempt and (outcome := attempt.fate.outcome):
        status = "completed" if not outcome.failure else "unknown" if outcome.took_effect else "failed"
        fields = {"status": status, "tx_hash": attempt.txid.hex(), "block": outcome.block}
        step = intent.steps[number - 1]
        sender = intent.sender_of(step)
        moved = _movements(step, sender, attempt.effects(step, sender), outcome)
        time_ms = attempt.fate.block_time_ms or attempt.signing.head_ms
        return time_ms, fields | {"final": attempt.fate.is_proved}, [] if outcome.failure else list(moved)
    is_bought = number in progress.completed and not intent.steps[number - 1].is_empty
    if not is_bought and not (cost_sun and (run.settled or not progress.may_be_done(number))):
        return None
    fields = {"status": "completed" if is_bought else "not_sent", "tx_hash": None, "block": None, "final": run.settled}
    rentals = progress.asked_by(number) or run.rentals
    return rentals[0].request.attempted_at_ms if rentals else run.created_ms, fields, []


def _movements(step: Step, sender: Address, forecast: Forecast, outcome: Outcome) -> Iterator[_Movement]:
    """What a contract call took, and TRX that it gave, are as simulated at signing. The rest is by the receipt."""
    if step.payee:
        yield _Movement("out", step.asset, forecast.amount, sender)
        return
    if forecast.stake and (forecast.stake.withdrawn_sun or not outcome.outputs):
        return  # The wallet's own TRX, into stake or out of it, is no payment. A reward is one.
    for change in forecast.debits(sender):
        yield _Movement("out", change.asset, -change.delta, change.holder)
    gains = {c.asset: c.delta for c in forecast.changes if (c.holder, c.asset) == (sender, TRX) and c.delta > 0}
    for asset, amount in (gains | outcome.outputs).items():
        yield _Movement("in", asset, amount, sender)
