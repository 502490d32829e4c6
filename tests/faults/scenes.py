"""What these tests stage again and again, and how they count on the chain."""

from tests.support.faults import transaction_of
from tests.support.stage import HOLDER, WALLET, send_trx
from tronplan.config.sandbox_accounts import STAKER, account_address, account_key
from tronplan.sandbox import blocks

BLOCK_SECONDS = 0.1
EXPIRY_SECONDS = 120
PATIENCE_SECONDS = 90

LENDER = account_address(STAKER)


def payments(count, first=1):
    """Each is known on the chain by its amount: 1 TRX, 2 TRX, and so on."""
    return [send_trx(HOLDER, f"{amount} TRX") for amount in range(first, first + count)]


def amounts_paid(stage, sender=WALLET):
    """In whole TRX, in the chain's order."""
    return [entry.transaction.operation.amount // 10**6 for entry in stage.sandbox.transactions(sender)]


def broadcast_ids(stage):
    """Of every transaction that was ever offered to the node."""
    return {transaction_of(request).txid.hex() for request in stage.proxy.seen("broadcasthex")}


def pays(amount_trx):
    """For a proxy's `when`."""
    return lambda request: getattr(transaction_of(request).operation, "amount", None) == amount_trx * 10**6


def undo_from(stage, block_number):
    with stage.sandbox.session(write=True) as store:
        blocks.fork(store, store.head.number - block_number + 1, keep_transactions=False)


def expire(stage):
    stage.sandbox.skip(EXPIRY_SECONDS + 30)


def report_when(stage, client, plan_id, condition):
    def check():
        report = client.status(plan_id)
        return report if condition(report) else None

    return stage.chain.wait_until(check, f"a change in {plan_id}")


def await_proofs(stage, proxy, entry):
    """Until the block that holds this transaction has been read again and again, or else it has been signed anew."""
    wanted = {"id_or_num": str(entry.receipt.block_number), "detail": True}

    def reads():
        return sum(request.json == wanted for request in proxy.seen("solidity/getblock"))

    stage.chain.wait_until(lambda: reads() >= 3 or len(broadcast_ids(stage)) > 1, "attempts at the proof")


def is_unknown(report):
    return report.status == "outcome_unknown"


def final_report(stage, client, plan_id, *, among_others=False):
    """Once nothing can change any more. It must then say exactly what the chain does."""
    report = report_when(stage, client, plan_id, lambda report: report.execution.final)
    shown = {
        step.tx_hash: (step.status == "completed", step.block, step.energy_used, step.burn_sun, step.final)
        for step in report.execution.steps
        if step.tx_hash
    }
    real = {
        entry.receipt.txid.hex(): (receipt.succeeded, receipt.block_number, receipt.energy_total, receipt.fee_sun, True)
        for entry in stage.sandbox.transactions()
        if (receipt := entry.receipt) and str(entry.transaction.owner) == report.from_
    }
    assert shown == ({txid: real.get(txid) for txid in shown} if among_others else real)
    return report


def lend_own_stake(stage):
    stage.set_environment(STAKE_KEY=account_key(STAKER).hex())
    stage.configure('[wallets.cold]\nkey_env = "STAKE_KEY"\n[providers.stake]\nwallet = "cold"', url=stage.proxy.url)


def stake_moves(stage):
    """What the lender delegated, and as negative amounts what it took back."""
    operations = (entry.transaction.operation for entry in stage.sandbox.transactions(LENDER))
    return [each.balance * (-1 if type(each).__name__.startswith("Un") else 1) for each in operations]


def energy_burned_sun(stage):
    return sum(entry.receipt.energy_fee_sun for entry in stage.sandbox.transactions(WALLET))


def orders_placed(stage):
    with stage.sandbox.session() as store:
        return [order.amount for order in store.orders()]
