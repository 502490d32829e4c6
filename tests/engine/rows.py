"""Stored rows, made by hand."""

from tests.support.stage import HOLDER, WALLET
from tronplan.actions.buy_resource import BuyResource
from tronplan.actions.transfer_trx import TransferTrx
from tronplan.model.intent import Intent
from tronplan.model.market import OrderReply, OrderRequest, Purchase
from tronplan.model.plan import Forecast, Plan
from tronplan.model.run import Attempt, Fate, Opening, Outcome, Rental, Run, Signing

PAY = TransferTrx(to=HOLDER, amount=1)
BUY = BuyResource(resource="energy", units=100_000, duration_seconds=3_600, target=WALLET)
OPENING = Opening(demands=(), energy_held=0, energy_held_rented=0, block=9)


def plan(*steps, **options):
    intent = Intent(sender=WALLET, steps=steps, **options)
    sums = {"burn_only_sun": 0, "max_cost_sun": 0, "steps_per_order": len(steps)}
    return Plan(id="p", network="n", chain_id=1, intent=intent, forecasts=[Forecast()] * len(steps), tokens={}, **sums)


def run(*rows, **changes):
    fields = dict.fromkeys(("settled", "approved", "cancelled", "withdrawn"), False)
    fields |= dict.fromkeys(("caps", "stop", "trouble", "worker", "resumed_by"))
    fields |= {"id": "p", "revision": 0, "phase": "active", "status": "running", "key_ids": frozenset()}
    fields |= {"created_ms": 0, "touched_ms": 0, "opening": OPENING}
    attempts = {row.txid: row for row in rows if isinstance(row, Attempt)}
    return Run(attempts=attempts, rentals=tuple(row for row in rows if isinstance(row, Rental)), **fields | changes)


def sent(number, state, *, attempt=1, purpose="step", failure=None, took_effect=None, burn_sun=0, **fate):
    took_effect = failure is None if took_effect is None else took_effect
    if state in ("included", "final"):
        fate["outcome"] = Outcome(block=10, failure=failure, took_effect=took_effect, burn_sun=burn_sun)
    signing = Signing(reference_block=1, head_block=9, head_ms=0, expires_ms=0)
    txid = f"{purpose} {number} {attempt}".encode()
    return Attempt(txid, purpose, number, attempt, b"", signing, Fate(state=state, **fate))


def rental(state="placed", amount=100_000, *, number=1, txids=(), filled=None, staker=None, deposit=None, **fields):
    terms = {"resource": "energy", "duration_seconds": 3_600, "receiver": WALLET, "total_sun": 3_000_000}
    purchase, memo = (
        Purchase(provider="acme", amount=amount, deposit=deposit, **terms),
        {"staker": staker} if staker else {},
    )
    request = OrderRequest(order_id=f"p-{number}", purchase=purchase, max_total_sun=0, memo=memo)
    reply = None if state == "unknown" else OrderReply(state="placed", filled_amount=filled, delegation_txids=txids)
    defaults = {"step": 1, "explicit": False, "limit_before": 0, "first_block": 10, "waiting_since_ms": 0}
    defaults["delivered"] = amount if state == "delivered" else 0
    return Rental(number=number, state=state, request=request, reply=reply, **defaults | fields)
