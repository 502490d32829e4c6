"""Counts what happened, from the blocks and from the providers' own books, and holds the reports against it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from soak.jobs import Payment
from tronplan.config.sandbox_accounts import ENERGY_MARKET, USDT
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.abi import word_at
from tronplan.tron.address import Address

EXAMPLES_SHOWN = 5
ENERGY_PRICE_SUN = 100


@dataclass
class Findings:
    """Each is a list of the cases found."""

    paid_twice: list = field(default_factory=list)
    lost: list = field(default_factory=list)
    orders_placed_twice: list = field(default_factory=list)
    reports_differing_from_the_chain: list = field(default_factory=list)
    runs_above_their_max_cost: list = field(default_factory=list)
    loans_not_returned: list = field(default_factory=list)
    swept_twice: list = field(default_factory=list)
    left_unswept: list = field(default_factory=list)
    fundings_unlike_the_reports: list = field(default_factory=list)
    deposits_missed: list = field(default_factory=list)
    deposits_told_twice_or_never_made: list = field(default_factory=list)

    def lines(self):
        for name, cases in vars(self).items():
            yield f"{name.replace('_', ' ')}: {len(cases)}"
            yield from (f"  {case}" for case in cases[:EXAMPLES_SHOWN])


class Interference(NamedTuple):
    """What a third party did to a run, by sending exported transactions."""

    was_sent: bool = False  # Some of the run's own, which no cap could hold back.
    taken_energy: int = 0  # Used by those of other runs, after this one may have rented and before its last step.


def audit(jobs, entries, providers, wallets, lender, renter, sweep_reports=(), interference=None):
    """`entries` is every transaction that is in a block, but for what prepared a sweep's senders."""
    found = Findings()
    at_market = [entry for entry in entries if entry.receipt.contract_address == ENERGY_MARKET]
    sent = {e.transaction.txid.hex(): e for e in entries if e.transaction.owner in wallets and e not in at_market}
    asked = Counter(payment for job in jobs for payment in job.payments)
    paid = Counter(payment_of(entry) for entry in sent.values() if entry.receipt.succeeded)
    found.paid_twice += (paid - asked).elements()
    found.lost += (asked - paid).elements()
    reports = [report for job in jobs for report in job.reports.values()]
    found.lost += [f"{report.plan_id} is still {report.status}" for report in reports if not report.execution.final]
    undercut = undercut_signings(reports, sent)
    for job in jobs:
        for plan_id, report in job.reports.items():
            simulation, execution = job.plans[plan_id].simulation, report.execution
            found.reports_differing_from_the_chain += differences(report, sent)
            was_sent, taken_energy = (interference or {}).get(plan_id, Interference())
            excused_sun = forced_burn_sun(report, sent, undercut)
            excused_sun += taken_energy * ENERGY_PRICE_SUN * _warns(report, "more than its cap")
            if execution.total_cost_sun > simulation.max_cost_sun + excused_sun and not was_sent:
                found.runs_above_their_max_cost.append(f"{plan_id}: {execution.total_cost_sun} sun")
            energy = (order for order in execution.orders if order.resource_type == "energy")
            # A share is of what a wave lacked, of which a seller's minimum or another plan may make any multiple.
            bought = [o.amount for o in energy if o.status != "refused" and o.provider != "stake" and not o.wave_amount]
            if bought[1:] and sum(bought[:-1]) >= simulation.total_energy + taken_energy:
                found.orders_placed_twice.append(f"{plan_id} bought {bought} for {simulation.total_energy} energy")
    reported = Counter(step.tx_hash for report in reports for step in report.execution.steps)
    found.reports_differing_from_the_chain += [
        f"{txid} is in {reported[txid]} reports" for txid in sent if reported[txid] != 1
    ]
    _audit_orders(found, [*reports, *sweep_reports], providers)
    _audit_stake(found, [*reports, *sweep_reports], [entry for entry in entries if entry.transaction.owner == lender])
    _audit_market(found, reports, [entry for entry in at_market if entry.transaction.owner == renter])
    return found


def _signings(report, sent):
    """The steps of a wave that were signed together have one sender and one expiration."""
    own = (sent[step.tx_hash] for step in report.execution.steps if step.tx_hash in sent)
    return [((entry.transaction.owner, entry.transaction.raw.expiration), entry.receipt) for entry in own]


def undercut_signings(reports, sent):
    return {key for each in reports if _warns(each, "A fork undid the") for key, _ in _signings(each, sent)}


def _warns(report, words):
    return any(words in warning for warning in report.execution.warnings)


def forced_burn_sun(report, sent, undercut):
    """No run chooses to burn for energy that a fork takes from under its signed steps, but it must say so."""
    burns_sun = (receipt.energy_fee_sun for signing, receipt in _signings(report, sent) if signing in undercut)
    return sum(burns_sun) if _warns(report, "more than its cap") else 0


def payment_of(entry):
    operation, sender = entry.transaction.operation, entry.transaction.owner
    if isinstance(operation, wire.TransferContract):
        return Payment(sender, Address(operation.to_address), "TRX", operation.amount)
    (log,) = entry.receipt.logs
    assert log.address == USDT
    return Payment(sender, Address.from_word(log.topics[2]), "USDT", int.from_bytes(log.data))


def differences(report, sent):
    execution = report.execution
    for step in execution.steps:
        entry = sent.get(step.tx_hash)
        shown = (step.status == "completed", step.block, step.energy_used, step.burn_sun)
        real = (False, None, 0, 0)
        if entry:
            receipt = entry.receipt
            real = (receipt.succeeded, receipt.block_number, receipt.energy_total, receipt.fee_sun)
        if shown != real or (step.tx_hash and not (entry and step.final)):
            yield f"{report.plan_id} step {step.step} says {shown}, and the chain {real}"
        elif step.status == "completed":
            payment = payment_of(entry)
            if (step.to, step.symbol, round(float(step.amount) * 1e6)) != (
                str(payment.to),
                payment.symbol,
                payment.amount,
            ):
                yield f"{report.plan_id} step {step.step} names the transaction of {payment}"
    completed = sum(step.status == "completed" for step in execution.steps)
    cost_sun = sum(step.burn_sun for step in execution.steps) + sum(order.cost_sun for order in execution.orders)
    cost_sun += sum(line.cost_sun for line in execution.preparations if line.tx_hash)
    is_complete = report.status == "all_steps_completed"
    if (execution.completed_steps, execution.total_cost_sun, is_complete) != (
        completed,
        cost_sun,
        completed == len(execution.steps),
    ):
        yield f"{report.plan_id}: its status and totals are not those of its steps and orders"


def whole_orders(reports):
    """Each order once, with the shares of all the plans that it was for added up."""
    orders = {}
    for share in (order for report in reports for order in report.execution.orders):
        if others := orders.get(share.order_id):
            sums = {"amount": share.amount + others.amount, "cost_sun": share.cost_sun + others.cost_sun}
            share = share.model_copy(update=sums)
        orders[share.order_id] = share
    return list(orders.values())


def _audit_orders(found, reports, providers):
    """Each order that a provider charged for is one in a report. One that was never confirmed may be in no book."""
    for provider in providers:
        charged = Counter((order.receiver, order.amount) for order in provider.orders)
        ours = [order for order in whole_orders(reports) if order.provider == provider.kind]
        counted = Counter((order.target_address, order.amount) for order in ours if order.status != "refused")
        found.orders_placed_twice += [f"{provider.kind}: {each}" for each in (charged - counted).elements()]
        book = {order.id: order for order in provider.orders}
        for order in ours:
            real = book.get(order.provider_order_id)
            is_unbooked = order.status == "delivered" and not charged[order.target_address, order.amount]
            if is_unbooked or (real and order.status != "refused" and real.total_sun != order.cost_sun):
                found.reports_differing_from_the_chain.append(
                    f"{order.order_id} is not so in {provider.kind}'s book: {order} {real}"
                )


def _audit_stake(found, reports, entries):
    lent, burned_sun = Counter(), 0
    for entry in entries:
        operation = entry.transaction.operation
        if sign := {wire.DelegateResourceContract: 1, wire.UnDelegateResourceContract: -1}.get(type(operation)):
            lent[Address(operation.receiver_address)] += sign * operation.balance
            burned_sun += entry.receipt.fee_sun
    found.loans_not_returned += [f"{sun} sun with {receiver}" for receiver, sun in lent.items() if sun]
    orders = (order for report in reports for order in report.execution.orders if order.provider == "stake")
    if (shown_sun := sum(order.cost_sun for order in orders)) != burned_sun:
        found.reports_differing_from_the_chain.append(f"lending burned {burned_sun} sun, not {shown_sun}")


def _audit_market(found, reports, entries):
    rented_sun, cost_sun = 0, sum(entry.receipt.fee_sun for entry in entries)
    for entry in (entry for entry in entries if entry.receipt.succeeded):
        call = entry.transaction.operation
        rented_sun += word_at(call.data[4:], 1) * (1 if call.call_value else -1)
        cost_sun += call.call_value - word_at(entry.receipt.return_data, 0)
    found.loans_not_returned += [f"{rented_sun} sun at JustLend"] if rented_sun else []
    orders = (order for report in reports for order in report.execution.orders if order.provider == "justlend")
    if (shown_sun := sum(order.cost_sun for order in orders)) != cost_sun:
        found.reports_differing_from_the_chain.append(f"JustLend cost {cost_sun} sun, not {shown_sun}")
