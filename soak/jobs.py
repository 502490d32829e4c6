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


def make_stream(random, wallet, first_number, most):
    """Withdrawals that are asked for at about the same time, each with its own key."""
    jobs = []
    for number in range(first_number, first_number + min(most, random.randint(5, 30))):
        to = random.choice([HOLDER, stranger(f"{number} 0")])
        payment = Payment(wallet, to, random.choice(["TRX", "USDT", "USDT"]), 1_000_000 + number * 100)
        jobs.append(Job([payment], intent(_step(payment), idempotency_key=f"job-{number}", **{"from": str(wallet)})))
    return jobs


def _step(payment):
    send = send_trx if payment.symbol == "TRX" else send_usdt
    return send(payment.to, f"{payment.amount / 1e6:.6f} {payment.symbol}")


def make_job(random, wallet, number, most):
    is_group = random.random() < 0.4
    count = min(most, random.randint(4, 20) if is_group else random.randint(1, 4))
    payments = []
    for position in range(count):
        to = random.choice([HOLDER, NON_HOLDER, stranger(f"{number} {position}")])
        fresh = Payment(wallet, to, random.choice(["TRX", "USDT"]), 1_000_000 + number * 100 + position)
        payments.append(payments[-1] if payments and random.random() < 0.05 else fresh)  # Equal ones are each paid.
    options = {
        "from": str(wallet),
        "max_in_flight": random.choice([5, 100]) if is_group else 1,
        "resource_strategy": "batch_cheapest" if is_group else random.choice(["batch_cheapest", "per_step"]),
        "confirmation": "solidified" if random.random() < 0.1 else "included",
        "on_failure": random.choice(["stop", "stop", "continue"]),
    }
    if random.random() < 0.5:
        options["idempotency_key"] = f"job-{number}"
    return Job(payments, intent(*map(_step, payments), **options))


async def carry_out(services, job, *, call_twice=False, race=False):
    """Execute it, and resume it for as long as it stops. The workers do all the sending.

    In a `race`, each of the services is asked for it at once.
    """
    service = services[0]
    starts = [partial(started, each, job, partial(execute_intent, each, job.intent, start=False)) for each in services]
    report, *_ = await asyncio.gather(*(start() for start in starts[: None if race else 1]))
    if call_twice:
        await starts[0]()
    while True:
        while not report.execution.final:
            await asyncio.sleep(POLL_SECONDS)
            report = job.reports[report.plan_id] = await status(service.runtime, report.plan_id, check=False)
        if report.status == "all_steps_completed":
            return
        report = await started(service, job, partial(resume_intent, service, {"plan_id": report.plan_id}))


async def started(service, job, prepare):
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
            if plan.plan_id == report.plan_id and hasattr(plan, "simulation"):  # Else another caller's plan won.
                job.plans[plan.plan_id] = plan
            job.reports[report.plan_id] = report
            return report
