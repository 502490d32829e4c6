"""What each way of getting energy costs. Burn comes from the chain's receipts, and rent from the providers' books."""

import json
from typing import NamedTuple

from bench import jobs
from bench.figure import Figure, trx
from bench.rig import RICH, TREASURY_FILE, new_rig, transfers
from tests.support.stage import intent

BLOCK_SECONDS = 0.1


class Bill(NamedTuple):
    cost_sun: int
    orders: int
    waits: int
    waste: float  # The share of the energy bought that no step used.

    def text(self):
        return f"{trx(self.cost_sun)}, orders: {self.orders}, waits: {self.waits}, waste: {self.waste * 100:.2f} %"


def _bill(document, strategy):
    with new_rig(account=RICH, block_seconds=BLOCK_SECONDS, latency_seconds=0) as rig:
        executed = rig.measure(jobs.execute, [document | {"resource_strategy": strategy}])
        receipts, orders = rig.sent(), rig.orders()
    assert len(receipts) == len(document["steps"])
    assert all(receipt.succeeded for receipt in receipts)
    cost_sun = sum(order.total_sun for order in orders) + sum(receipt.fee_sun for receipt in receipts)
    assert executed.cost_sun == cost_sun
    bought = sum(order.amount for order in orders if order.resource == "energy")
    unused = max(0, bought - sum(receipt.energy_from_stake for receipt in receipts))
    return Bill(cost_sun, len(orders), len({order.delivered_in for order in orders}), unused / max(1, bought))


def strategies():
    """executed on the sandbox, at its made-up prices (from 30 sun a unit, against 100 to burn)"""
    documents = {"Treasury example": json.loads(TREASURY_FILE.read_text()), "100 transfers": intent(*transfers(100))}
    for name, document in documents.items():
        batch, per_step, burned = (_bill(document, way) for way in ("batch_cheapest", "per_step", "no_resources"))
        # per_step measures again before each order, and so gains the energy that has recovered meanwhile.
        is_cheapest = batch.cost_sun * 1000 <= per_step.cost_sun * 1001 and batch.cost_sun < burned.cost_sun
        is_met = is_cheapest and (batch.orders, batch.waits) == (1, 1) and batch.waste <= 0.01
        yield Figure(f"{name}, batch_cheapest", batch.text(), "per_step + 0.1 %; 1 order, 1 wait, 1 %", is_met)
        yield Figure(f"{name}, per_step", per_step.text())
        yield Figure(f"{name}, burning", burned.text())
