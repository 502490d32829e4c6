"""Many deposit addresses, known only by their xpub."""

from bench import deposit_jobs
from bench.figure import Figure
from bench.rig import RICH, new_rig
from tests.support.deposits import deposit_address, deposits_table
from tests.support.sandbox import calldata
from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.tron.transaction import call


def _add_table(rig, text):
    with (rig.home / "config.toml").open("a") as config:
        config.write(f"\n{text}\n")


def _deposit(rig, amounts):
    """By index, all at once. Returns when the last is in a block."""
    for index, amount in amounts.items():
        data = calldata("transfer(address,uint256)", deposit_address(index), amount)
        transaction = rig.chain.sign(account_key(RICH), call(account_address(RICH), USDT, data))
        assert rig.chain.broadcast(transaction)["result"]
    rig.chain.wait_until(lambda: rig.chain.receipt(transaction.txid), "the last deposit")


def holders():
    """in a new process, with nothing cached and 50 ms added to each request"""
    amounts = {index: 10**6 + index for index in range(0, 10_000, 33)}
    with new_rig() as rig:
        _add_table(rig, deposits_table(10_000))
        _deposit(rig, amounts)
        found, seconds, peak_mb = rig.measure(deposit_jobs.find_holders, "deposits", str(USDT))
        assert found == {deposit_address(index): amount for index, amount in amounts.items()}
        requests = rig.link.node_requests()
        yield Figure(
            "Find which of 10,000 addresses hold USDT",
            f"{requests} requests, {peak_mb:.0f} MB, {seconds:.1f} s; {len(found)} found",
            "120 requests, under 300 MB",
            requests <= 120 and peak_mb < 300,
        )
