"""The payments that are asked for, and a caller that sees each intent to its end as an agent would."""

import asyncio
from dataclasses import dataclass, field
from functools import partial

import tronplan
from tests.support.stage import HOLDER, NON_HOLDER, intent, send_trx, send_usdt, stranger
from tronplan.operations.plans import confirm_intent, execute_intent, resume_intent
from tronplan.plans.status import status
from tronplan.tron.address import Address

POLL_SECONDS = 0.3


@dataclass(frozen=True)
class Payment:
    sender: Address
    to: Address
    symbol: str
    amount: int


@dataclass
class Job:
    payments: list[Payment]
    intent: dict
    plans: dict = field(default_factory=dict)  # By id: the plan of its first run, and of each resume.
    reports: dict = field(default_factory=dict)


def make_job(random, wallet, number, most):
    is_group = random.random() < 0.4
    count = min(most, random.randint(4, 20) if is_group else random.randint(1, 4))
    payments = []
    for position in range(count):
        to = random.choice([HOLDER, NON_HOLDER, stranger(f"{number} {position}")])
        fresh = Payment(wallet, to, random.choice(["TRX", "USDT"]), 1_000_000 + number * 100 + position)
        payments.append(payments[-1] if payments and random.random() < 0.05 else fresh)  # Equal ones are each paid.
    steps = [
        (send_trx if each.symbol == "TRX" else send_usdt)(each.to, f"{each.amount / 1e6:.6f} {each.symbol}")
        for each in payments
    ]
    options = {
        "from": str(wallet),
        "max_in_flight": random.choice([5, 100]) if is_group else 1,
        "resource_strategy": "batch_cheapest" if is_group else random.choice(["batch_cheapest", "per_step"]),
        "confirmation": "solidified" if random.random() < 0.1 else "included",
    }
    if random.random() < 0.5:
        options["idempotency_key"] = f"job-{number}"
    return Job(payments, intent(*steps, **options))


async def carry_out(service, job, *, call_twice):
    """Execute it, and resume it for as long as it stops. The workers do all the sending."""
    report = await _started(service, job, lambda: execute_intent(service, job.intent, start=False))
    if call_twice:
        await _started(service, job, lambda: execute_intent(service, job.intent, start=False))
    while True:
        while not report.execution.final:
            await asyncio.sleep(POLL_SECONDS)
            report = job.reports[report.plan_id] = await status(service.runtime, report.plan_id, check=False)
        if report.status == "all_steps_completed":
            return
        report = await _started(service, job, partial(resume_intent, service, {"plan_id": report.plan_id}))


async def _started(service, job, prepare):
    """The report of the run, or None for a duplicate."""
    while True:
        plan = await prepare()
        while True:
            try:
                report = await confirm_intent(service, {"plan_id": plan.plan_id})
                break
            except tronplan.Error as error:
                if error.error == "DUPLICATE_INTENT" and error.plan_id in job.plans:
                    return None
                if "No engine" not in error.message:
                    raise
                await asyncio.sleep(POLL_SECONDS)  # The only worker has just been killed.
        if hasattr(report, "execution"):
            job.plans.setdefault(report.plan_id, plan)
            job.reports[report.plan_id] = report
            return report
