"""What became of each payment of a plan, through all the runs that resumed it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

from tronplan.engine.progress import Progress
from tronplan.model.plan import Plan
from tronplan.model.results import ExecutionResult, NetworkResult, Result, StepLabel
from tronplan.planner.report import label
from tronplan.plans.duplicates import Payment, other_payouts, payment_of
from tronplan.plans.status import status
from tronplan.plans.step_costs import step_costs_sun
from tronplan.runtime.runtime import Runtime
from tronplan.store.store import Store
from tronplan.tron.amounts import TRX_DECIMALS, to_whole


class Payout(Result):
    """The names are those of a payout table, so that the unpaid rows can be read as one."""

    row: int | None
    step: int  # In the first plan.
    action: str
    recipient: str | None  # Of a transfer only: read as a table, an approval would pay its spender.
    amount: str | None
    token: str | None
    memo: str | None
    reference: str | None
    paid: Literal["yes", "no", "unknown"] = "no"  # Only "no" is safe to pay in another way.
    status: str = "not_started"
    tx_hash: str | None = None
    block: int | None = None
    final: bool = False
    energy_used: int = 0
    cost_trx: str = "0"  # Burn and a share of the rent, in every run that tried it.
    error: str | None = None
    message: str | None = None
    plan_id: str
    received: str | None = None  # Of a paid transfer. With "amount" in its name, a table would have two to pay.
    label: str | None = None


class Payouts(NetworkResult):
    plan_id: str  # The latest run.
    status: str
    rows: list[Payout]


async def payouts(runtime: Runtime, plan_id: str) -> Payouts:
    """The same answer for the first run and for any resume of it."""
    store = runtime.store
    plan = (await store.plans.get(plan_id)).plan
    while plan.resumes:
        plan = (await store.plans.get(plan.resumes)).plan
    firsts = list(range(1, len(plan.intent.steps) + 1))  # For each step of `plan`, its number in the first one.
    rows = {number: _unsent(plan, StepLabel(**label(plan, number, None)), number) for number in firsts}
    costs_sun: Counter[int] = Counter()
    line, payments = [plan.id], {number: payment_of(step) for number, step in enumerate(plan.intent.steps, 1)}
    while isinstance(report := await status(runtime, plan.id), ExecutionResult):
        run = await store.runs.get(plan.id)
        assert run is not None
        progress = Progress(plan, run)
        run_costs_sun = step_costs_sun(progress)
        for first, step in zip(firsts, report.execution.steps, strict=True):
            costs_sun[first] += run_costs_sun[step.step]
            fate = step.model_dump(include={"status", "tx_hash", "block", "final", "energy_used"})
            paid = "yes" if step.status == "completed" else "unknown" if progress.may_be_done(step.step) else "no"
            cost_trx = to_whole(costs_sun[first], TRX_DECIMALS)
            row = _unsent(plan, step, first)
            received = (step.amount_received or step.amount) if paid == "yes" and row.recipient else None
            rows[first] = row.model_copy(update=fate | {"paid": paid, "cost_trx": cost_trx, "received": received})
        if not run.resumed_by:
            break
        plan = (await store.plans.get(run.resumed_by)).plan
        firsts = [firsts[number - 1] for number in plan.resumed_steps]
        line.append(plan.id)
        payments |= zip(firsts, map(payment_of, plan.intent.steps), strict=True)
    if unpaid := {number: payments[number] for number, row in rows.items() if row.paid == "no" and row.recipient}:
        for number, run_id in (await _paid_elsewhere(store, line, unpaid)).items():
            message = f"{run_id}, another payout, has made this payment or may have."
            rows[number] = rows[number].model_copy(update={"paid": "unknown", "message": message})
    return Payouts(network=plan.network, note=plan.note, plan_id=plan.id, status=report.status, rows=[*rows.values()])


async def _paid_elsewhere(store: Store, line: Sequence[str], unpaid: Mapping[int, Payment]) -> dict[int, str]:
    """`line` is a plan and its resumes. Counts payouts made after it began or, if it never ran, any that it repeats."""
    stored, run = await store.plans.get(line[0]), await store.runs.get(line[0])
    began_ms = run.created_ms if run and not run.withdrawn else 0
    found: dict[int, str] = {}
    async for other, paid in other_payouts(store, stored.plan, all_since_ms=stored.created_ms):
        if other.run.id not in line and other.run.created_ms >= began_ms:
            found |= {number: other.run.id for number, payment in unpaid.items() if payment in paid}
    return found


def _unsent(plan: Plan, step: StepLabel, first_number: int) -> Payout:
    same = step.model_dump(include={"row", "action", "amount", "memo", "reference", "label", "error", "message"})
    absent = dict.fromkeys(("row", "amount", "memo", "reference"))
    recipient = step.to if plan.intent.steps[step.step - 1].payee else None
    return Payout(**absent | same, step=first_number, recipient=recipient, token=step.symbol, plan_id=plan.id)
