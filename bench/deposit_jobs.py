"""What a payment processor's process does."""

import asyncio
import os
import time

import tronplan
from bench.jobs import Executed, peak_mb
from tronplan.config.loading import load_config
from tronplan.plans.holders import holders
from tronplan.runtime.runtime import Runtime


def find_holders(wallet, asset):
    """As a sweep begins, deriving the addresses included."""

    async def find():
        async with Runtime(load_config(), engine="off") as runtime:
            return await holders(runtime, runtime.wallets.ranges[wallet].addresses(), asset)

    began = time.perf_counter()
    return asyncio.run(find()), time.perf_counter() - began, peak_mb()


def create_monitor(document):
    with tronplan.Client(run_engine=False) as client:
        client.create_monitor(document)


def simulate_sweep(secrets):
    os.environ.update(secrets)
    with tronplan.Client() as client:
        began, cpu_began = time.perf_counter(), time.process_time()
        plan = client.sweep("deposits", "USDT", "default", dry_run=True)
        assert plan.status == "ready_to_execute", plan.message
        return time.perf_counter() - began, time.process_time() - cpu_began, peak_mb()


def sweep(secrets, options, phase):
    """Until the run has ended, with the CPU time that took. `phase` is as for `jobs.execute`."""
    os.environ.update(secrets)
    with tronplan.Client() as client:
        moment, period = phase
        time.sleep((moment - time.time()) % period)
        began_at, cpu_began = time.time(), time.process_time()
        run = client.sweep("deposits", "USDT", "default", **options)
        assert run.status == "all_steps_completed", run.message
        executed = Executed(began_at, time.time() - began_at, run.execution.total_cost_sun)
        return executed, time.process_time() - cpu_began
