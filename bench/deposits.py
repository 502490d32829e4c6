"""Many deposit addresses, known only by their xpub."""

import os
import subprocess
import time

from bench import deposit_jobs
from bench.figure import Figure
from bench.rig import RICH, new_rig
from tests.support.deposits import deposit_address, deposits_table
from tests.support.proxy import Proxy, answer
from tests.support.sandbox import calldata
from tests.support.stage import COMMAND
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


def watching():
    """a worker with only an xpub, on 3-second blocks that each hold a deposit, with 50 ms added to each request"""
    with new_rig() as rig, Proxy(rig.url) as hook:
        hook.on("/notices", answer({}))
        channel = f'[channels.books]\nwebhook = "{hook.url}/notices"\nsecret_env = "BOOKS_SECRET"'
        _add_table(rig, f"{deposits_table(100_000)}{channel}")
        rig.sandbox.set_solid_lag(2)
        rig.measure(
            deposit_jobs.create_monitor, {"monitor_type": "incoming_payment", "config": {"wallets": "deposits"}}
        )
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TRON")}
        environment |= {"TRONPLAN_HOME": str(rig.home), "BOOKS_SECRET": "example-signing-secret"}
        began, worker = (
            time.monotonic(),
            subprocess.Popen([COMMAND, "worker"], env=environment, stdout=subprocess.DEVNULL),
        )
        try:
            _deposit(rig, {99_999: 1})
            rig.chain.wait_until(lambda: hook.seen("/notices"), "the first notice")
            start_seconds, first_block, indexes = (
                time.monotonic() - began,
                rig.chain.head().number,
                range(0, 100_000, 2_500),
            )
            rig.link.exchanges.clear()
            for index in indexes:
                _deposit(rig, {index: 10**6})
            rig.chain.wait_until(lambda: len(hook.seen("/notices")) > len(indexes), "the last notice")
            blocks, requests = rig.chain.head().number - first_block, rig.link.node_requests()
        finally:
            worker.terminate()
            worker.wait()
    told = [request.json["data"]["wallet"] for request in hook.seen("/notices")]
    assert told == [f"deposits/{index}" for index in (99_999, *indexes)]
    measured = f"{requests / blocks:.2f} requests a block, over {blocks} blocks"
    yield Figure("Watch 100,000 addresses", measured, "3 requests a block", requests <= 3 * blocks)
    yield Figure("From the worker's start to its first notice", f"{start_seconds:.0f} s")
