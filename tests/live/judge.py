"""Compares what a plan predicted, before anything was sent, with the node's own receipts and balances."""

from collections import Counter

from tronplan.tron.address import Address
from tronplan.tron.transaction import RESULT_BYTES, Transaction

tally = Counter()
tables = {}  # Rows by their title, printed when the tests are over.


def execute_and_compare(client, chain, intent):
    plan = client.simulate(intent)
    assert plan.status == "ready_to_execute", plan.message
    changes = {(change.address, change.token): int(change.delta) for change in plan.simulation.balance_changes}
    changes.setdefault((plan.from_, "TRX"), 0)
    changes[plan.from_, "TRX"] -= sum(step.burn_sun for step in plan.simulation.steps)
    before = _balances(chain, changes)

    run = client.execute(plan.plan_id)

    assert run.status == "all_steps_completed", run.message
    compare(chain, plan, run)
    assert {key: held - before[key] for key, held in _balances(chain, changes).items()} == changes
    return plan, run


def compare(chain, plan, run):
    """Every step that the run completed."""
    predictions, facts = {}, {}
    for step, reported in zip(plan.simulation.steps, run.execution.steps, strict=True):
        if reported.status != "completed":
            continue
        receipt = chain.receipt(reported.tx_hash)
        assert (reported.block, reported.burn_sun) == (receipt.block_number, receipt.fee_sun)
        predictions[step.step] = {
            "energy": step.energy_required,
            "owner's share": step.energy_paid_by_contract,
            "bandwidth": step.bandwidth_required,
            "fee": step.burn_sun,
            "return data": step.return_data,
            "output": step.estimated_output and step.estimated_output.split()[0],
        }
        facts[step.step] = {
            "energy": receipt.energy_total,
            "owner's share": receipt.energy_from_origin,
            "bandwidth": _billed_bytes(chain, receipt),
            "fee": receipt.fee_sun,
            "return data": receipt.return_data.hex() if step.action == "call_contract" else None,
            "output": reported.output_amount,
        }
        tally["compared"] += 1
        tally["equal"] += predictions[step.step] == facts[step.step]
    assert predictions
    assert predictions == facts, f"predicted {predictions}, but the receipts say {facts}"


def _billed_bytes(chain, receipt):
    if receipt.net_fee_sun != chain.parameters["getCreateAccountFee"]:
        return receipt.net_usage + receipt.net_fee_sun // chain.parameters["getTransactionFee"]
    # An activation pays a flat fee for its bytes, so only the transaction itself shows how many they were.
    sent = chain.post("/wallet/gettransactionbyid", value=receipt.txid)
    signed = Transaction(bytes.fromhex(sent["raw_data_hex"]), tuple(map(bytes.fromhex, sent["signature"])))
    return len(signed.encode()) + RESULT_BYTES


def _balances(chain, keys):
    def held(holder, token):
        return chain.trx_balance(holder) if token == "TRX" else chain.token_balance(Address.parse(token), holder)

    return {(holder, token): held(Address.parse(holder), token) for holder, token in keys}
