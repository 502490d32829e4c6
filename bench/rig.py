"""A new sandbox behind a slow link, in this process. What is measured runs in other processes, one for each job."""

import multiprocessing
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from bench import jobs
from tests.support.proxy import Proxy, Reply
from tests.support.sandbox import Chain
from tests.support.stage import send_usdt, stranger
from tronplan.config.sandbox_accounts import account_address, account_key
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer, config_text

LATENCY_SECONDS = 0.05
SUSPENSION_SECONDS = 30
RICH = 6  # The sandbox account that can pay 10,000 people.
TREASURY_FILE = Path(__file__).parents[1] / "examples/treasury.json"


def transfers(count):
    """USDT, each to another wallet that has never held any."""
    return [send_usdt(stranger(n), f"{100 + n % 50} USDT") for n in range(count)]


@dataclass(frozen=True)
class Exchange:
    path: str
    began: float
    ended: float


class Link:
    """Delays every request. With a rate, it suspends whoever goes over it, as TronGrid does."""

    def __init__(self, latency_seconds, per_second):
        self.exchanges, self.throttled = [], 0
        self._latency_seconds, self._per_second = latency_seconds, per_second
        self._arrivals, self._suspended_until, self._lock = deque(), 0.0, Lock()

    def __call__(self, request):
        if self._per_second and _is_for_node(request.path) and self._is_over_rate():
            limit = f"The key exceeds the frequency limit({self._per_second})"
            return Reply.of({"Error": f"{limit}, and the query server is suspended for {SUSPENSION_SECONDS}s"}, 403)
        time.sleep(self._latency_seconds)
        reply = request.forward()
        self.exchanges.append(Exchange(request.path, request.at, time.monotonic()))
        return reply

    def _is_over_rate(self):
        with self._lock:
            now = time.monotonic()
            while self._arrivals and self._arrivals[0] <= now - 1:
                self._arrivals.popleft()
            self._arrivals.append(now)
            if len(self._arrivals) > self._per_second and now >= self._suspended_until:
                self._suspended_until = now + SUSPENSION_SECONDS
            self.throttled += now < self._suspended_until
            return now < self._suspended_until

    def node_requests(self):
        return sum(_is_for_node(exchange.path) for exchange in self.exchanges)

    def round_trips(self):
        """The longest series of requests, providers' too, in which each began after the one before was answered."""
        count, last_end = 0, 0.0
        for exchange in sorted(self.exchanges, key=lambda exchange: exchange.ended):
            if exchange.began >= last_end:
                count, last_end = count + 1, exchange.ended
        return count


def _is_for_node(path):
    return not path.startswith("/providers/")


@dataclass
class Rig:
    sandbox: Sandbox
    chain: Chain  # Not over the link.
    link: Link
    url: str
    home: Path
    account: int

    @property
    def wallet(self):
        return account_address(self.account)

    def measure(self, job, *arguments):
        """Runs one of `jobs` in a new process. The link then holds that job's requests alone."""
        self.link.exchanges.clear()
        # A process that is spawned from this one would report this one's peak memory as its own.
        context = multiprocessing.get_context("forkserver")
        key = account_key(self.account).hex()
        with ProcessPoolExecutor(1, context, jobs.use_home, (str(self.home), key)) as pool:
            return pool.submit(job, *arguments).result()

    def sent(self):
        """The receipts of all that the wallet has sent, from the chain."""
        return [entry.receipt for entry in self.sandbox.transactions(self.wallet)]

    def orders(self):
        """From the providers' own books."""
        with self.sandbox.session() as store:
            return list(store.orders())


@contextmanager
def new_rig(*, account=0, block_seconds=3, latency_seconds=LATENCY_SECONDS, per_second=None):
    with (
        TemporaryDirectory(prefix="tronplan-bench-") as folder,
        Sandbox(Path(folder, "chain.sqlite"), block_time_seconds=block_seconds) as sandbox,
        SandboxServer(sandbox) as server,
        Proxy(server.url) as proxy,
        Chain(server.url) as chain,
    ):
        link = Link(latency_seconds, per_second)
        proxy.on("", link)
        rate = f"requests_per_second = {per_second}\n" if per_second else ""
        Path(folder, "config.toml").write_text(config_text(proxy.url).replace("full_node =", f"{rate}full_node ="))
        yield Rig(sandbox, chain, link, proxy.url, Path(folder), account)
