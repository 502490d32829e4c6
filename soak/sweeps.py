"""Sweeps of the deposit addresses all through a soak, by two sponsors at once, and the count of what they did."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from soak.audit import differences, forced_burn_sun, payment_of, undercut_signings
from soak.deposits import ADDRESSES
from soak.jobs import POLL_SECONDS, Job, Payment, started
from tests.support.deposits import deposit_address
from tests.support.stage import stranger
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDT, account_address, account_key
from tronplan.errors import NodeUnavailable
from tronplan.operations.operation import PERSON
from tronplan.operations.plans import resume_intent
from tronplan.operations.sweep import sweep
from tronplan.plans.status import status
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.amounts import to_base_units
from tronplan.tron.transaction import transfer

COLLECTOR = stranger("collector")
MINIMUM = 3  # Whole tokens. Above what any sweep costs, so that all that hold as much must be swept.
LONGEST_PAUSE_SECONDS = 8
MORE_STAKE_SUN = 50_000 * 10**6
PATIENCE_SECONDS = 120


class _NothingToSweep(Exception):
    pass


@dataclass
class Sweeps:
    """Of the `sponsors`, one pays withdrawals meanwhile, and the last is the lender."""

    random: object
    chain: object
    sponsors: tuple[int, ...]
    count_kills: Callable[[], int]
    jobs: list = field(default_factory=list)
    kills: set = field(default_factory=set)  # The numbers of those that came while a sweep was running.

    @property
    def reports(self):
        return [report for job in self.jobs for report in job.reports.values()]

    async def sweep_until(self, service, done):
        async def again_and_again(sponsor):
            while not (await asyncio.wait([done], timeout=self.random.uniform(0, LONGEST_PAUSE_SECONDS)))[0]:
                if self.random.random() < 0.3:
                    await asyncio.to_thread(self._stake_more)
                token = self.random.choice(["USDT", "USDT", "USDT", "TRX"])
                strategy = "no_resources" if self.random.random() < 0.1 else "batch_cheapest"
                await self._sweep(service, sponsor, token, strategy, may_resume=self.random.random() < 0.5)

        sweeping = asyncio.gather(*map(again_and_again, self.sponsors))
        await asyncio.wait([done, sweeping], return_when=asyncio.FIRST_COMPLETED)
        await _patiently(sweeping)

    def _stake_more(self):
        """What the lender has is soon used up, and then the sellers' turn comes."""
        lender = account_address(self.sponsors[-1])
        stake = wire.FreezeBalanceV2Contract(owner_address=lender, frozen_balance=MORE_STAKE_SUN, resource=wire.ENERGY)
        refill = transfer(account_address(MARKET_MAKER), lender, MORE_STAKE_SUN)
        for index, operation in ((MARKET_MAKER, refill), (self.sponsors[-1], stake)):
            self.chain.broadcast(self.chain.sign(account_key(index), operation))

    async def _sweep(self, service, sponsor, token, strategy="batch_cheapest", *, may_resume=False):
        """False if there was nothing to sweep. It is resumed at most once: a fork may have taken a deposit for good."""
        arguments = {"wallet": "deposits", "token": token, "to": str(COLLECTOR), "minimum": f"{MINIMUM} {token}"}
        arguments |= {"sponsor": f"account-{sponsor}", "resource_strategy": strategy}

        async def planned(prepare):
            plan = await prepare()
            if plan.status in ("no_action_needed", "simulation_failed"):  # The other sponsor's has just taken it all.
                raise _NothingToSweep
            return plan

        self.jobs.append(job := Job([], arguments))
        try:
            report = await self._final(service, job, partial(planned, partial(sweep, service, arguments, PERSON)))
            if may_resume and report.status != "all_steps_completed":
                await self._final(
                    service, job, partial(planned, partial(resume_intent, service, {"plan_id": report.plan_id}))
                )
        except (_NothingToSweep, NodeUnavailable):
            pass
        return bool(job.reports)

    async def _final(self, service, job, prepare):
        report, kills = await started(service, job, prepare), self.count_kills()
        while not report.execution.final:
            await asyncio.sleep(POLL_SECONDS)
            earlier, kills = kills, self.count_kills()
            self.kills |= set(range(earlier, kills) if report.status in ("running", "outcome_unknown") else ())
            report = job.reports[report.plan_id] = await status(service.runtime, report.plan_id, check=False)
        return report

    async def finish(self, service):
        """Once no more deposits come, and nothing upsets the chain."""

        async def sweep_the_rest():
            while await self._sweep(service, self.sponsors[0], "USDT"):
                pass

        await _patiently(asyncio.create_task(sweep_the_rest()))

    def fundings(self, entries):
        """What the sponsors sent to activate deposit addresses, or for them to burn."""
        sponsors, addresses = set(map(account_address, self.sponsors)), _addresses()
        own = (entry for entry in entries if entry.transaction.owner in sponsors)
        return {entry.transaction.txid.hex(): entry for entry in own if _funded(entry) in addresses}

    def audit(self, found, entries):
        """Their orders and loans are counted with the payments'. Returns what the sweeps came to, by kind."""
        addresses, reports = _addresses(), self.reports
        sent = {entry.transaction.txid.hex(): entry for entry in entries if entry.transaction.owner in addresses}
        first_plans = [plan for job in self.jobs for plan in job.plans.values() if not plan.resumes]
        asked = Counter(_asked(step) for plan in first_plans for step in plan.simulation.steps)
        swept = Counter(payment_of(entry) for entry in sent.values() if entry.receipt.succeeded)
        found.swept_twice += (swept - asked).elements()
        held = {address: self.chain.token_balance(USDT, address) for address in addresses}
        found.left_unswept += [f"{units} at {address}" for address, units in held.items() if units >= MINIMUM * 10**6]
        found.left_unswept += [f"{each.plan_id} is still {each.status}" for each in reports if not each.execution.final]
        undercut = undercut_signings(reports, sent)
        for job in self.jobs:
            for plan_id, report in job.reports.items():
                found.reports_differing_from_the_chain += differences(report, sent)
                most_sun = job.plans[plan_id].simulation.max_cost_sun + forced_burn_sun(report, sent, undercut)
                if report.execution.total_cost_sun > most_sun:
                    found.runs_above_their_max_cost.append(f"{plan_id}: {report.execution.total_cost_sun} sun")
        reported = Counter(step.tx_hash for report in reports for step in report.execution.steps)
        found.swept_twice += [f"{txid} is in {reported[txid]} reports" for txid in sent if reported[txid] != 1]
        lines = [line for report in reports for line in report.execution.preparations]
        shown = Counter((each.tx_hash, each.address, each.amount, each.cost_sun) for each in lines if each.tx_hash)
        made = Counter(
            (txid, str(_funded(entry)), getattr(entry.transaction.operation, "amount", 0), entry.receipt.fee_sun)
            for txid, entry in self.fundings(entries).items()
        )
        found.fundings_unlike_the_reports += [*(made - shown).elements(), *(shown - made).elements()]
        counts = Counter(line.kind if line.tx_hash else _source(line) for line in lines)
        counts += Counter(
            f"failed on the chain ({e.receipt.vm_result})" for e in sent.values() if not e.receipt.succeeded
        )
        counts["withdrawals by a sponsor in mid-sweep"] = self._withdrawals_meanwhile(entries)
        return counts + Counter({"runs": len(reports), "balances swept": swept.total(), "kills": len(self.kills)})

    def _withdrawals_meanwhile(self, entries):
        """Those between the first funding or transfer of one of its sweeps, and the last."""
        sponsor, fundings, during = account_address(self.sponsors[0]), self.fundings(entries), set()
        blocks = {entry.transaction.txid.hex(): entry.receipt.block_number for entry in entries}
        for execution in (report.execution for report in self.reports if report.from_ == str(sponsor)):
            own = [
                blocks[each.tx_hash] for each in (*execution.preparations, *execution.steps) if each.tx_hash in blocks
            ]
            during |= set(range(min(own, default=0) + 1, max(own, default=0)))
        sent = (each.transaction.txid.hex() for each in entries if each.transaction.owner == sponsor)
        return sum(blocks[txid] in during for txid in sent if txid not in fundings)


async def _patiently(task):
    """What has not ended in time is given up, and the audit finds it."""
    await asyncio.wait([task], timeout=PATIENCE_SECONDS)
    if task.cancel():
        await asyncio.gather(task, return_exceptions=True)
    else:
        task.result()


def _addresses():
    return set(map(deposit_address, range(ADDRESSES)))


def _funded(entry):
    operation = entry.transaction.operation
    if isinstance(operation, wire.AccountCreateContract):
        return Address(operation.account_address)
    return Address(operation.to_address) if isinstance(operation, wire.TransferContract) else None


def _asked(step):
    return Payment(Address.parse(step.from_), Address.parse(step.to), step.symbol, to_base_units(step.amount, 6))


def _source(line):
    return f"{line.kind} from own stake" if line.provider == "stake" else f"{line.kind} rented"
