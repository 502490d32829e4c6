"""One soak: a sandbox, every provider, workers on one database, and callers that keep every wallet busy."""

import asyncio
import os
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from random import Random

import tomli_w

from soak import treasury
from soak.audit import Findings, audit, whole_orders
from soak.chaos import Chaos
from soak.deposits import PHRASE_VARIABLE, SECRET_VARIABLE, Deposits
from soak.jobs import carry_out, make_job, make_stream
from soak.sweeps import Sweeps
from soak.workers import NAME_HEADER, NAME_VARIABLE, Workers
from tests.support.deposits import PHRASE
from tests.support.faults import JumpingSandbox
from tests.support.providers import SERVERS
from tests.support.proxy import Proxy
from tests.support.sandbox import Chain
from tronplan.config.loading import load_config
from tronplan.config.sandbox_accounts import (
    ENERGY_MARKET,
    ENERGY_MARKET_CODE,
    MARKET_MAKER,
    USDT,
    account_address,
    account_key,
)
from tronplan.operations.service import Service
from tronplan.sandbox.server import SandboxServer
from tronplan.tron import wire_pb2 as wire

BLOCK_SECONDS = 0.25
PAYERS, LENDER = (0, 6, 7, 8), 9
LENDER_STAKE_SUN = 100_000 * 10**6  # A million energy, which soon runs out, so that most is bought.
RENTER, MARKET_RATE = 6, 400_000_000  # A tenth of the usual rate, so that JustLend beats the sellers.
STREAM_CHANCE, STREAM_SECONDS = 0.3, 2
STUCK_SECONDS = 150  # With no run ending for so long, the rest count as lost.


@dataclass(frozen=True)
class Trial:
    seed: int
    payments: int
    kills: int
    workers: int
    database_url: str | None = None
    send_before_store: bool = False
    chaos: type = Chaos
    nodes: int = 1
    has_treasury: bool = False
    has_sweeps: bool = True


@dataclass(frozen=True)
class Result:
    findings: Findings
    payments: int
    deposits: int
    kills: int
    shared_orders: int  # Those for a wave.
    orders: Counter  # By provider.
    runs: Counter  # By how they ended.
    sweeps: Counter  # What they did, and what met them.
    exports: Counter  # By what was done with them.
    faults: Counter
    seconds: float

    @property
    def is_sound(self):
        return not any(vars(self.findings).values())

    def __str__(self):
        work = f"{self.payments:,} payments and {self.deposits:,} deposits"
        lines = [f"{work} under {self.kills:,} kill -9 in {self.seconds:.0f} s"]
        lines.append(f"orders that a wave shared: {self.shared_orders:,}")
        for name in ("runs", "orders", "sweeps", "exports", "faults"):
            counts = sorted((+getattr(self, name)).items())
            lines.append(f"{name}: " + ", ".join(f"{count:,} {kind}" for kind, count in counts))
        return "\n".join(f"  {line}" for line in [*lines, *self.findings.lines()])


def run_trial(trial, folder):
    began = time.monotonic()
    with ExitStack() as stack:
        sandbox = stack.enter_context(JumpingSandbox(folder / "chain.sqlite", BLOCK_SECONDS))
        node = stack.enter_context(SandboxServer(sandbox))
        _fund(chain := stack.enter_context(Chain(node.url)))
        shared = treasury.Treasury(Random(f"treasury {trial.seed}"), chain)
        deposits = Deposits(Random(f"deposits {trial.seed}"), chain, stack.enter_context(Proxy(sandbox)))
        switches = {"balance_sun": 10**12, "bandwidth_price_sun": 2_000, "stock": 10**9}
        providers = [stack.enter_context(server(node.url, **switches)) for server in SERVERS.values()]
        proxies = [stack.enter_context(Proxy(sandbox)) for _ in range(trial.nodes)]
        nodes = [{"url": proxy.url, "headers_env": {NAME_HEADER: NAME_VARIABLE}} for proxy in proxies]
        environment = _environment(folder, providers)
        (folder / "config.toml").write_text(tomli_w.dumps(_settings(trial, nodes, providers, deposits)))
        fewer_keys = environment | {_key_variable(index): "" for index in (PAYERS[-1], LENDER)} | {PHRASE_VARIABLE: ""}
        environments = [environment, fewer_keys, *[environment] * trial.workers][: trial.workers]
        workers = Workers(environments, folder / "workers.log", trial.send_before_store)
        sweeps = Sweeps(Random(f"sweeps {trial.seed}"), chain, (PAYERS[0], LENDER), lambda: workers.kills)
        chaos = trial.chaos(Random(f"faults {trial.seed}"), sandbox, providers, workers)
        for number, proxy in enumerate(proxies):
            proxy.on("", partial(chaos.on_request, node=number if trial.nodes > 1 else None))
        config = load_config(_settings(trial, node.url, providers, deposits), environment)
        with workers:
            jobs = asyncio.run(_Callers(trial, workers, chaos, shared).run(config, deposits, sweeps))
        wallets = {*map(account_address, PAYERS), treasury.ADDRESS}
        fundings = sweeps.fundings(entries := sandbox.transactions())
        others = [entry for entry in treasury.payments_among(entries) if entry.transaction.txid.hex() not in fundings]
        lender, renter, interference = *map(account_address, (LENDER, RENTER)), shared.interference(jobs, entries)
        findings = audit(jobs, others, providers, wallets, lender, renter, sweeps.reports, interference)
        deposit_count = deposits.audit(findings, entries)
        swept = sweeps.audit(findings, entries) if trial.has_sweeps else Counter()
    reports = [report for job in jobs for report in job.reports.values()]
    orders = whole_orders(reports)
    return Result(
        findings,
        sum(len(job.payments) for job in jobs),
        deposit_count,
        workers.kills,
        sum(bool(order.wave_amount) for order in orders),
        Counter(order.provider for order in orders),
        Counter(report.error or report.status for report in reports),
        swept,
        shared.courses,
        chaos.faults,
        time.monotonic() - began,
    )


class _Callers:
    """One for each wallet. They go on until both the payments and the kills are made up."""

    def __init__(self, trial, workers, chaos, shared):
        self._shared = shared
        self._trial, self._workers, self._chaos, self._jobs = trial, workers, chaos, []
        self._asked = self._busy = 0
        self._moved_at = time.monotonic()
        chaos.may_kill = lambda: self._busy and workers.kills < trial.kills * min(1, self._asked / trial.payments)

    async def run(self, config, deposits, sweeps):
        async with Service(config, engine="off") as service, Service(config, engine="off") as rival:
            await deposits.watch(service)
            with self._chaos:
                paying = asyncio.create_task(self._pay([service, rival]))
                sweeping = [sweeps.sweep_until(service, paying)] if self._trial.has_sweeps else []
                await asyncio.gather(paying, deposits.pay_until(paying), *sweeping)
            await deposits.finish(service)
            if sweeping:
                await sweeps.finish(service)
        return self._jobs

    async def _pay(self, services):
        callers = asyncio.gather(*(self._call(services, index) for index in PAYERS))
        if self._trial.has_treasury:
            callers = asyncio.gather(callers, self._shared.pay_until(callers, services, self._jobs))
        while not callers.done() and time.monotonic() - max(self._moved_at, self._shared.moved_at) < STUCK_SECONDS:
            await asyncio.wait([callers], timeout=1)
            self._workers.require_alive()
        callers.cancel()
        with suppress(asyncio.CancelledError):
            await callers

    async def _call(self, services, index):
        trial, random = self._trial, Random(f"payments {self._trial.seed} {index}")
        while self._asked < trial.payments or self._workers.kills < trial.kills:
            most = max(trial.payments - self._asked, 4)
            terms = random, account_address(index), len(self._jobs), most
            if random.random() < STREAM_CHANCE:
                jobs = make_stream(*terms)
                calls = [_after(random.random() * STREAM_SECONDS, carry_out, services, job, race=True) for job in jobs]
            else:
                jobs = [make_job(*terms)]
                calls = [carry_out(services, *jobs, call_twice=random.random() < 0.3)]
            self._jobs += jobs
            self._asked += sum(len(job.payments) for job in jobs)
            self._busy += 1
            await asyncio.gather(*calls)
            self._busy -= 1
            self._moved_at = time.monotonic()


async def _after(seconds, call, *arguments, **options):
    await asyncio.sleep(seconds)
    await call(*arguments, **options)


def _fund(chain):
    for index in (0, 8):
        chain.call(account_key(MARKET_MAKER), USDT, "transfer(address,uint256)", account_address(index), 10**12)
    stake = wire.FreezeBalanceV2Contract(
        owner_address=account_address(LENDER), frozen_balance=LENDER_STAKE_SUN, resource=wire.ENERGY
    )
    chain.send(account_key(LENDER), stake)
    configure, rent = "configure(address,uint256,bool)", "rentResource(address,uint256,uint256)"
    chain.call(account_key(MARKET_MAKER), ENERGY_MARKET, configure, ENERGY_MARKET_CODE, MARKET_RATE, False)
    for index in set(PAYERS) - {RENTER}:  # A rental of their own keeps the others to the sellers.
        chain.call(account_key(index), ENERGY_MARKET, rent, account_address(index), 10**6, 1, value=21 * 10**6)
    treasury.open_account(chain)
    chain.wait_blocks(4)


def _key_variable(index):
    return f"TRONPLAN_SOAK_{index}"


def _environment(folder, providers):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TRON")}
    environment |= {_key_variable(index): account_key(index).hex() for index in (*PAYERS, LENDER)}
    environment |= treasury.ENVIRONMENT
    for provider in providers:
        environment |= provider.environment()
    return environment | {
        "TRONPLAN_HOME": str(folder),
        SECRET_VARIABLE: "example-signing-secret",
        PHRASE_VARIABLE: PHRASE,
    }


def _settings(trial, full_node, providers, deposits):
    return {
        "network": "soak",
        "delivery_timeout_seconds": 8,
        **({"database_url": trial.database_url} if trial.database_url else {}),
        "networks": {"soak": {"full_node": full_node, "tokens": {"USDT": str(USDT)}}},
        "wallets": {
            f"account-{index}": {"key_env": _key_variable(index), "address": str(account_address(index))}
            for index in (*PAYERS, LENDER)
        }
        | deposits.wallets
        | treasury.WALLETS,
        "channels": deposits.channels,
        "providers": {"stake": {"wallet": f"account-{LENDER}"}, "justlend": {}}
        | {p.kind: {"base_url": p.url} for p in providers},
    }
