"""A real receipt, judged by the action that it is for."""

from tronplan.actions.diagnosis import StepFailed
from tronplan.engine.progress import NO_POSITION
from tronplan.market import justlend
from tronplan.model.plan import Failure, Plan
from tronplan.model.run import Attempt, Outcome
from tronplan.simulation import delivery
from tronplan.tron import wire_pb2
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, trx_text
from tronplan.tron.chain import Receipt
from tronplan.tron.crypto import SIGNATURE_BYTES
from tronplan.tron.reverts import explain_revert
from tronplan.tron.text import clean
from tronplan.tron.transaction import Transaction


def judge(plan: Plan, attempt: Attempt, receipt: Receipt) -> Outcome:
    outputs, received, paid, failure = dict[str, int](), None, None, None
    if not receipt.succeeded:
        failure = _failure(plan, attempt, receipt)
    elif attempt.purpose == "undelegate" and receipt.logs:
        call = Transaction.decode(attempt.signed).operation
        assert isinstance(call, wire_pb2.TriggerSmartContract)
        outputs = {TRX: justlend.refund_sun(receipt, Address(call.contract_address))}
    elif attempt.purpose == "step":
        step, forecast = plan.intent.steps[attempt.number - 1], attempt.signing.forecast
        sender = plan.intent.sender_of(step)
        paid = delivery.paid_on_chain(step, sender, forecast, receipt)
        try:
            outputs = delivery.on_chain(step, sender, forecast, receipt)
            if step.is_token_transfer:  # The recipient's gain is no output that a later step could spend.
                expected = forecast.received(step, sender)
                received = None if (arrived := outputs.pop(step.asset, expected)) == expected else arrived
        except StepFailed as failed:
            # Money may have moved without an event, so this must never be read as "safe to send again".
            remedy = "Check the balances on the chain before sending it again."
            failure = failed.failure.model_copy(update={"remedy": remedy})
    return Outcome(
        block=receipt.block_number,
        energy=receipt.energy_total,
        energy_from_stake=receipt.energy_from_stake,
        bandwidth=_billed_bytes(attempt, receipt),
        burn_sun=receipt.fee_sun,
        outputs=outputs,
        received=received,
        paid=paid,
        failure=failure,
        took_effect=receipt.succeeded,
    )


def _billed_bytes(attempt: Attempt, receipt: Receipt) -> int:
    """Whoever sends an exported transaction chooses how many signatures it has, and the bill tells."""
    ours = Transaction.decode(attempt.signed)
    if attempt.fate.collected is None:
        return ours.billed_bytes
    expected = attempt.signing.forecast.bandwidth
    sizes = [expected, *(ours.signed_with([bytes(SIGNATURE_BYTES)] * count).billed_bytes for count in range(1, 6))]
    return receipt.net_usage or next((size for size in sizes if receipt.net_fee_sun % size == 0), expected)


def _failure(plan: Plan, attempt: Attempt, receipt: Receipt) -> Failure:
    cost = f"it cost {trx_text(receipt.fee_sun)}"
    if receipt.vm_result == "OUT_OF_ENERGY":
        return Failure(error="OUT_OF_ENERGY", message=f"ran out of energy at {receipt.energy_total:,}; {cost}")
    if receipt.vm_result != "REVERT":
        result = clean(str(receipt.vm_result), 40)
        return Failure(error="EXECUTION_FAILED", message=f"failed on the chain with {result}; {cost}")
    reason = explain_revert(receipt.return_data)
    if attempt.purpose != "step":
        if justlend.NO_POSITION in reason:
            return Failure(error=NO_POSITION, message=f"the position was closed already; {cost}")
    elif known := plan.intent.steps[attempt.number - 1].explain_revert(
        reason, attempt.signing.forecast.route, plan.tokens
    ):
        return known.model_copy(update={"message": f"{known.message}; {cost}"})
    return Failure(error="EXECUTION_REVERT", message=f"the contract reverted on the chain: {reason}; {cost}")
