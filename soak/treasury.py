"""A 2-of-3 account with one key at the workers. Whoever holds the other two sometimes sends its exports too."""

import asyncio
import itertools
import math
import time
from collections import Counter
from contextlib import suppress

from soak.audit import Interference
from soak.jobs import POLL_SECONDS, carry_out, make_job
from tests.support.sandbox import address_of
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDT, account_key
from tronplan.errors import Error, Refused
from tronplan.operations.plans import cancel_intent
from tronplan.operations.signatures import export_transactions, import_signatures
from tronplan.plans.status import status
from tronplan.tron.crypto import sha256, sign

_OWN_KEY, _HERE, *_ELSEWHERE = (sha256(f"example treasury key {number}".encode()) for number in range(4))
ADDRESS = address_of(_OWN_KEY)
KEY_VARIABLE = "TRONPLAN_SOAK_SIGNER"
WALLETS = {
    "signer": {"key_env": KEY_VARIABLE},
    "treasury": {"address": str(ADDRESS), "permission_id": 2, "signers": ["signer"]},
}
ENVIRONMENT = {KEY_VARIABLE: _HERE.hex()}
FIRST_JOB = 100_000  # Past those of the other wallets, so that no idempotency key is shared.
JOBS_AT_ONCE = 3
VALID_SECONDS = range(40, 120)  # Of the chain, whose missed slots make its time pass several times as fast.
# What the treasurer and the third party do after an export, in this order.
COURSES = [
    ("send some", "import"),
    ("import", "send some"),
    ("import",),
    ("cancel", "send some"),
    ("send all",),
    ("send some",),
]


def open_account(chain):
    chain.pay(account_key(MARKET_MAKER), ADDRESS, 50_000 * 10**6)
    chain.call(account_key(MARKET_MAKER), USDT, "transfer(address,uint256)", ADDRESS, 10**11)
    chain.require_signatures(_OWN_KEY, 2, [address_of(key) for key in (_HERE, *_ELSEWHERE)])


class Treasury:
    def __init__(self, random, chain):
        self._random, self._chain = random, chain
        self.courses, self.moved_at = Counter(), 0.0
        self._sent_by_others = {}  # The ids of plans, by those of their transactions.
        self._imported_at_block = {}  # By plan. Nothing is rented for it before.

    async def pay_until(self, done, services, jobs):
        """Adds to `jobs`. Several wait at once, so each also shows that it holds up no other."""
        numbers = itertools.count(FIRST_JOB)
        await asyncio.gather(*(self._pay(numbers, done, services, jobs) for _ in range(JOBS_AT_ONCE)))

    async def _pay(self, numbers, done, services, jobs):
        for number in numbers:
            jobs.append(job := make_job(self._random, ADDRESS, number, 4))
            async with asyncio.TaskGroup() as tasks:
                paying = tasks.create_task(carry_out(services, job, call_twice=True))
                tasks.create_task(self._attend(services[1], job, paying))
            if done.done():
                return

    async def _attend(self, service, job, paying):
        """To its first run, and to each resume. From the third on they are simply signed, so that a job ends."""
        attended = set()
        while not paying.done():
            for plan_id in job.reports.keys() - attended:
                course = COURSES[self.courses.total() % len(COURSES)] if len(attended) < 2 else ("import",)
                self.courses[", then ".join(course)] += 1
                attended.add(plan_id)
                seconds = self._random.choice(VALID_SECONDS) * min(len(attended), 3)
                await self._see_through(service, plan_id, course, seconds)
                self.moved_at = time.monotonic()
            await asyncio.sleep(POLL_SECONDS)

    async def _see_through(self, service, plan_id, course, seconds):
        random, plan = self._random, {"plan_id": plan_id}
        exported = await _patiently(export_transactions, service, plan | {"valid_seconds": seconds})
        for action in course:
            await asyncio.sleep(random.random())
            if action == "import":
                signed = _signed(exported, [random.choice(_ELSEWHERE)])
                self._imported_at_block[plan_id] = (await asyncio.to_thread(self._chain.head)).number
                with suppress(Refused):  # They have expired.
                    await _patiently(import_signatures, service, plan | {"transactions": signed})
            elif action == "cancel":
                await cancel_intent(service, plan)
            else:
                count = len(exported) if action == "send all" else random.randint(1, max(1, len(exported) - 1))
                chosen = random.sample(exported, count)
                self._sent_by_others |= {each.txid: plan_id for each in chosen}
                await self._send(chosen)
        while not (await status(service.runtime, plan_id)).execution.final:
            await asyncio.sleep(POLL_SECONDS)
        await self._send(exported)  # If one was taken for dead too soon, it lands beside its resume.

    async def _send(self, transactions):
        for each in _signed(transactions, _ELSEWHERE):
            await asyncio.to_thread(self._chain.broadcast, each)

    def interference(self, jobs, entries):
        """By plan. What others sent had no rented energy of its own, so it used any that the account held."""
        theirs = [(self._sent_by_others.get(each.transaction.txid), each.receipt) for each in entries]
        theirs = [(plan_id, receipt) for plan_id, receipt in theirs if plan_id]
        found = {}
        for plan_id, report in (pair for job in jobs for pair in job.reports.items()):
            first = self._imported_at_block.get(plan_id, math.inf)
            last = max(step.block or 0 for step in report.execution.steps)
            meanwhile = (
                receipt for other, receipt in theirs if other != plan_id and first <= receipt.block_number <= last
            )
            taken_energy = sum(receipt.energy_from_stake for receipt in meanwhile)
            found[plan_id] = Interference(any(other == plan_id for other, _ in theirs), taken_energy)
        return found


def payments_among(entries):
    """Without the one that set the account's permissions."""
    return [each for each in entries if each.transaction.owner != ADDRESS or each.transaction.signers != (ADDRESS,)]


def _signed(transactions, keys):
    return [each.signed_with([sign(key, each.txid) for key in keys]) for each in transactions]


async def _patiently(operation, service, arguments):
    """Through a fork, or the moment in which the only worker has been killed."""
    while True:
        try:
            return await operation(service, arguments)
        except Error as error:
            if not error.retryable and "No engine" not in error.message:
                raise
            await asyncio.sleep(POLL_SECONDS)
