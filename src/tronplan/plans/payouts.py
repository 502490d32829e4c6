"""What became of each payment of a plan, through all the runs that resumed it."""

from tronplan.model.results import NetworkResult, Result
from tronplan.plans import job
from tronplan.plans.job import JobStep, Paid
from tronplan.plans.status import status
from tronplan.runtime.runtime import Runtime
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
    paid: Paid = "no"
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
    whole = await job.load(runtime, plan_id)
    last = whole.runs[-1].report if whole.runs else await status(runtime, whole.first.id)
    rows = [_row(each) for each in whole.steps]
    return Payouts(network=last.network, note=last.note, plan_id=last.plan_id, status=last.status, rows=rows)


def _row(each: JobStep) -> Payout:
    step, recipient = each.report, each.report.to if each.step.payee else None
    fields = {name: value for name, value in step if name in Payout.model_fields}
    fields |= {"step": each.number, "token": step.symbol}
    if each.paid_by:
        fields["message"] = f"{each.paid_by}, another payout, has made this payment or may have."
    return Payout(
        **fields,
        recipient=recipient,
        paid=each.paid,
        cost_trx=to_whole(each.cost_sun, TRX_DECIMALS),
        plan_id=each.plan.id,
        received=(step.amount_received or step.amount) if each.paid == "yes" and recipient else None,
    )
