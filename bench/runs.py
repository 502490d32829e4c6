"""How many blocks a run takes, counted on the chain from the call to `execute` to the last receipt."""

from bench import jobs
from bench.figure import Figure
from bench.rig import RICH, new_rig, transfers
from tests.support.stage import NON_HOLDER, intent, send_usdt, swap
from tronplan.config.sandbox_accounts import USDT
from tronplan.tron.address import Address
from tronplan.tron.amounts import to_base_units
from tronplan.tron.chain import BLOCK_MS

PAYOUT_SIZE = 500
TABLE_IN_FLIGHT = 100
TRONGRID_PER_SECOND = 15


def _run(rig, intents):
    """Begins half way between two blocks, the average case. Gives the blocks taken, and a line about the run."""
    halfway_ms = rig.chain.head().time_ms + BLOCK_MS / 2
    executed = rig.measure(jobs.execute, intents, (halfway_ms / 1000, BLOCK_MS / 1000))
    receipts = rig.sent()
    assert len(receipts) == sum(len(each["steps"]) for each in intents)
    assert all(receipt.succeeded for receipt in receipts)
    blocks = int(receipts[-1].block_time_ms - executed.began_at * 1000) // BLOCK_MS + 1
    orders = len(rig.orders())
    return blocks, f"{blocks} blocks, {executed.seconds:.1f} s, orders: {orders}, requests: {rig.link.node_requests()}"


def lone_payment():
    """one USDT withdrawal from an idle wallet, on 3-second blocks with 50 ms added to each request"""
    with new_rig() as rig:
        blocks, measured = _run(rig, [intent(*transfers(1))])
        yield Figure("From a new process", measured, "3 blocks, as before there were waves", blocks <= 3)


def transfer_then_swap():
    """a USDT transfer, then a swap, on 3-second blocks with 50 ms added to each request"""
    steps = [send_usdt(NON_HOLDER, "100 USDT"), swap("TRX", "USDT", "1000 TRX")]
    least = 1 + len(steps)
    with new_rig() as rig:
        blocks, measured = _run(rig, [intent(*steps)])
        yield Figure("As one plan", measured, f"{least + 1} blocks (the least is {least})", blocks <= least + 1)
    with new_rig() as rig:
        yield Figure("Action by action", _run(rig, [intent(step) for step in steps])[1])


def payout():
    """USDT transfers on 3-second blocks, with 50 ms added to each request"""
    steps = transfers(PAYOUT_SIZE)
    table = intent(*steps, max_in_flight=TABLE_IN_FLIGHT)
    with new_rig(account=RICH) as rig:
        blocks, measured = _run(rig, [table])
        require_paid_once(rig, steps)
        yield Figure(
            f"{PAYOUT_SIZE} in groups", measured, "12 blocks, one order", blocks <= 12 and len(rig.orders()) == 1
        )
    with new_rig(account=RICH) as rig:
        blocks, measured = _run(rig, [intent(*steps[:10], resource_strategy="no_resources")])
        yield Figure("10 by send and wait, burning", measured)
        yield Figure(f"{PAYOUT_SIZE} at that pace", f"{blocks * PAYOUT_SIZE // 10} blocks")
    with new_rig(account=RICH, per_second=TRONGRID_PER_SECOND) as rig:
        _, measured = _run(rig, [table])
        require_paid_once(rig, steps)
        name = f"{PAYOUT_SIZE} at {TRONGRID_PER_SECOND} requests a second"
        yield Figure(name, f"{measured}, refused: {rig.link.throttled}")


def require_paid_once(rig, steps):
    for step in steps:
        to, amount = Address.parse(step["params"]["to"]), step["params"]["amount"].split()[0]
        assert rig.chain.token_balance(USDT, to) == to_base_units(amount, 6)
