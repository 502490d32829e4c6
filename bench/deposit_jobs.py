"""What a payment processor's process does."""

import asyncio
import time

import tronplan
from bench.jobs import peak_mb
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
