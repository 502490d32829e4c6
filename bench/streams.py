"""Withdrawals that arrive one by one, each with its own key, beside the same payments sent as one plan."""

import os
import socket
import statistics
import subprocess
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx2
import psutil

from bench import jobs, stored_runs, stream_jobs
from bench.figure import Figure, trx
from bench.rig import RICH, new_rig, transfers
from bench.runs import TRONGRID_PER_SECOND, require_paid_once
from tests.support.served import http_client
from tests.support.stage import COMMAND, intent, send_usdt, stranger
from tronplan.config.sandbox_accounts import account_key
from tronplan.tron.address import Address
from tronplan.tron.chain import BLOCK_MS

AT_ONCE, UNPAYABLE = 100, 41
PER_SECOND, SECONDS, PARTS = 10, 60, 4
TOKEN = "a-token-for-the-bench-alone-0123456789"


class Stream(NamedTuple):
    blocks: list[int]  # For each payment, from its request to its block.
    answer_seconds: list[float]
    cpu_seconds: float  # Of the server, for each payment, until all are final.
    orders: int
    requests: int  # Until the last was in a block.

    @property
    def on_time_percent(self):
        return 100 * sum(blocks <= 4 for blocks in self.blocks) / len(self.blocks)

    @property
    def backlog_blocks(self):
        """How much longer the last quarter waited than the first."""
        size = len(self.blocks) // PARTS
        return statistics.mean(self.blocks[-size:]) - statistics.mean(self.blocks[:size])

    def line(self):
        slowest = f"at most {max(self.blocks)}, last quarter {self.backlog_blocks:+.1f}"
        return f"{self.on_time_percent:.1f} % within 4 blocks, {slowest}"


def _blocks_since(seconds, receipt):
    return int(receipt.block_time_ms - seconds * 1000) // BLOCK_MS + 1


def _phase(rig):
    return (rig.chain.head().time_ms + BLOCK_MS / 2) / 1000, BLOCK_MS / 1000


def at_once():
    """100 USDT withdrawals through AsyncClient, on 3-second blocks with 50 ms added to each request"""
    steps = transfers(AT_ONCE)
    payable = steps[:UNPAYABLE] + steps[UNPAYABLE + 1 :]
    steps[UNPAYABLE] = send_usdt(stranger(UNPAYABLE), "1000000000 USDT")
    with new_rig(account=RICH) as rig:
        plan = rig.measure(jobs.execute, [intent(*payable, max_in_flight=AT_ONCE)], _phase(rig))
        blocks, requests = _blocks_since(plan.began_at, rig.sent()[-1]), rig.link.node_requests()
        yield Figure("The 99 as one plan", f"{blocks} blocks, requests: {requests}, {trx(plan.cost_sun)}")
    with new_rig(account=RICH) as rig:
        intents = [intent(step, idempotency_key=f"withdrawal-{number}") for number, step in enumerate(steps)]
        done = rig.measure(stream_jobs.at_once, intents, _phase(rig))
        require_paid_once(rig, payable)
        receipts, orders, requests = rig.sent(), rig.orders(), rig.link.node_requests()
        assert done.cost_sun == sum(each.fee_sun for each in receipts) + sum(order.total_sun for order in orders)
        blocks, percent = _blocks_since(done.began_at, receipts[-1]), 100 * done.cost_sun / plan.cost_sun - 100
        failed = [number for number, status in enumerate(done.statuses) if status != "all_steps_completed"]
        yield Figure("Blocks from the first call", str(blocks), "6", blocks <= 6)
        yield Figure("Orders", str(len(orders)), "3", len(orders) <= 3)
        yield Figure("Node requests", str(requests), "200", requests <= 200)
        yield Figure("Cost", f"{trx(done.cost_sun)}, {percent:+.2f} %", "within 3 % of one plan's", percent <= 3)
        yield Figure("Not paid", str(len(failed)), "only the one that cannot be", failed == [UNPAYABLE])


def steady():
    """10 USDT withdrawals a second for 60 s, posted to `tronplan serve`, on 3-second blocks with 50 ms added"""
    target = "95 %, and no backlog"
    with new_rig(account=RICH) as rig:
        new = _stream(rig)
    yield Figure("On a new database", new.line(), target, _keeps_up(new))
    answer_ms = 1000 * statistics.median(new.answer_seconds)
    yield Figure("  Its use", f"orders: {new.orders}, requests: {new.requests}, answered in {answer_ms:.0f} ms")
    yield Figure("  CPU for each payment", f"{new.cpu_seconds * 1000:.1f} ms")
    with new_rig(account=RICH) as rig:
        stored_runs.fill(rig)
        old = _stream(rig)
    ratio = old.cpu_seconds / new.cpu_seconds
    yield Figure("With 100,000 runs stored", old.line(), target, _keeps_up(old))
    yield Figure(
        "  CPU for each payment", f"{old.cpu_seconds * 1000:.1f} ms, {ratio:.2f} times", "1.2 times", ratio <= 1.2
    )


def steady_at_a_limit():
    """the same stream, from a node that allows 15 requests a second"""
    with new_rig(account=RICH, per_second=TRONGRID_PER_SECOND) as rig:
        stream = _stream(rig)
        yield Figure("On a new database", stream.line())
        yield Figure(
            "  Its use", f"orders: {stream.orders}, requests: {stream.requests}, refused: {rig.link.throttled}"
        )


def _keeps_up(stream):
    return stream.on_time_percent >= 95 and stream.backlog_blocks < 1


def _stream(rig):
    steps = transfers(PER_SECOND * SECONDS)
    with _serving(rig) as (url, server), http_client(url, TOKEN) as http:
        cpu_before = sum(server.cpu_times()[:2])
        posts = rig.measure(stream_jobs.post_steadily, url, TOKEN, list(map(intent, steps)), PER_SECOND)
        last, requests = {"idempotency_key": f"withdrawal-{len(steps) - 1}"}, None
        while not (execution := http.get("/v1/intents", params=last).json()["execution"])["final"]:
            requests = requests or (execution["completed_steps"] and rig.link.node_requests())
            time.sleep(1)
        cpu_seconds = (sum(server.cpu_times()[:2]) - cpu_before) / len(steps)
    require_paid_once(rig, steps)
    landed = {Address.from_word(receipt.logs[0].topics[2]): receipt for receipt in rig.sent()}
    blocks = [_blocks_since(sent_at, landed[stranger(number)]) for number, (sent_at, _) in enumerate(posts)]
    return Stream(blocks, [seconds for _, seconds in posts], cpu_seconds, len(rig.orders()), requests)


@contextmanager
def _serving(rig):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TRON")}
    environment |= {"TRONPLAN_HOME": str(rig.home), "TRON_PRIVATE_KEY": account_key(rig.account).hex()}
    command, url = [COMMAND, "serve", "--port", str(port)], f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        command, env=environment | {"TRONPLAN_API_TOKEN": TOKEN}, stdout=subprocess.DEVNULL
    ) as server:
        try:
            rig.chain.wait_until(lambda: _is_healthy(url), "the server to start")
            yield url, psutil.Process(server.pid)
        finally:
            server.terminate()


def _is_healthy(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/healthz", trust_env=False).is_success
    return False
