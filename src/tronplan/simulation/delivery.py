"""What a step delivers: a swap or a call to the sender, a token transfer to its recipient.

The simulation measures it. A node gives no balance at a past block, so of the real transaction there is only the
receipt, which is believed as far as the simulation just before signing showed it to agree with the balances.
"""

from typing import Any

from tronplan.actions import exchanges
from tronplan.actions.diagnosis import StepFailed
from tronplan.model.intent import Asset, Step
from tronplan.model.plan import Forecast
from tronplan.simulation.trial import Trial
from tronplan.tron import trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Receipt
from tronplan.tron.crypto import sha256


def measured(trial: Trial, forecast: Forecast, reported: dict[Asset, int]) -> dict[str, Any]:
    """The fields to add to a forecast that has its changes. `reported` is what the action read in the receipt."""
    step, sender = trial.step, trial.before.sender
    outputs: dict[Asset, int] = {}
    if step.output_asset:
        outputs = {step.output_asset: trial.arrival}
    elif step.raw_call:
        outputs = {c.asset: c.delta for c in forecast.changes if c.holder == sender and c.asset != TRX and c.delta > 0}
    delivered = outputs
    if step.is_token_transfer:
        if step.payee != sender and not any(change.asset == step.asset for change in forecast.changes):
            raise StepFailed("TRANSFER_NOT_MADE", "the token reported a transfer, but no balance changed")
        delivered = {step.asset: forecast.received(step, sender)}
    fields: dict[str, Any] = {"outputs": outputs} if outputs else {}
    if misreported := {
        a: reported.get(a, 0) for a in reported | delivered if reported.get(a, 0) != delivered.get(a, 0)
    }:
        fields |= {"misreported": misreported, "receipt_digest": _digest(trial.applied.receipt)}
    return fields


def on_chain(step: Step, sender: Address, forecast: Forecast, receipt: Receipt) -> dict[Asset, int]:
    """An asset is left out if nothing tells how much of it came. Raises StepFailed as the action's judge does."""
    reported = step.judge(sender, forecast.route, receipt)
    expected = {step.asset: forecast.received(step, sender)} if step.is_token_transfer else forecast.outputs
    delivered = {}
    for asset, amount in expected.items():
        if asset not in forecast.misreported:
            if asset in reported:
                delivered[asset] = reported[asset]
        elif forecast.receipt_digest == _digest(receipt):
            delivered[asset] = amount
        elif forecast.misreported[asset]:
            delivered[asset] = amount * reported.get(asset, 0) // forecast.misreported[asset]
    return delivered


def paid_on_chain(step: Step, sender: Address, forecast: Forecast, receipt: Receipt) -> int | None:
    """What a swap for an exact output took. None for any other step, or if the events show nothing credible."""
    if not ((route := forecast.route) and route.is_exact_output):
        return None
    events = trc20.events(receipt.logs, trc20.TRANSFER_EVENT)
    moves = [(source, target, amount) for token, source, target, amount in events if token == route.path[0]]
    if step.asset == TRX:  # It has no events, so this is what reached the pools, wrapped. The rest was sent back.
        pools = exchanges.of(route).pools(receipt)
        paid = sum(amount for _, target, amount in moves if target in pools)
    else:
        paid = sum(amount * ((source == sender) - (target == sender)) for source, target, amount in moves)
    return paid if 0 < paid <= route.most_in else None


def _digest(receipt: Receipt) -> bytes:
    logs = [(bytes(log.address), log.topics, log.data) for log in receipt.logs]
    return sha256(repr((logs, receipt.return_data)).encode())
