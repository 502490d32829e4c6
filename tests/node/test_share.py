"""Work that belongs to a share is charged for its time, waits off its debt, and stays out of the engine's way."""

import asyncio
import threading
import time

import httpx2
import pytest

from tronplan.errors import InputError
from tronplan.node import share as sharing
from tronplan.node.share import BURST_SECONDS, FRACTION, MeteredLoop, TimeShare, charging
from tronplan.node.transport import SHARED_AT_ONCE, Transport


class Clock:
    """It moves only by what is slept."""

    now = 0.0

    def sleep(self, seconds):
        self.now += seconds

    def share(self):
        """With nothing saved up."""
        share = TimeShare(lambda: self.now, self.sleep)
        share.charge(BURST_SECONDS)
        return share


def compute(seconds=0.02):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def run(work):
    with asyncio.Runner(loop_factory=MeteredLoop) as runner:
        return runner.run(work)


def test_a_share_pays_for_its_tasks_and_for_nobody_elses():
    async def in_a_task():
        compute()

    async def work():
        share = Clock().share()
        await asyncio.create_task(in_a_task())
        assert share.wait_seconds == 0
        with charging(share):
            task = asyncio.create_task(in_a_task())
        await task
        assert share.wait_seconds >= 0.02 / FRACTION

    run(work())


def test_a_computation_is_paused_as_it_goes_in_a_thread_that_the_engine_does_not_use():
    clock = Clock()

    def computation():
        compute(0.1)
        return clock.now, threading.current_thread().name

    async def work():
        with charging(clock.share()):
            return await asyncio.to_thread(computation)

    paused_seconds, name = run(work())
    assert paused_seconds >= 0.05 / FRACTION and name.startswith("share")


def test_an_endless_computation_is_stopped_at_the_limit_or_when_its_caller_leaves(monkeypatch):
    began, ended = threading.Event(), threading.Event()

    def endless():
        began.set()
        try:
            compute(20)
        except BaseException:
            ended.set()
            raise

    async def work():
        with charging(Clock().share()):
            monkeypatch.setattr(sharing, "MAX_COMPUTATION_SECONDS", 1_000)
            task = asyncio.create_task(asyncio.to_thread(endless))
        await asyncio.to_thread(began.wait)
        task.cancel()
        assert await asyncio.to_thread(ended.wait, 120)
        monkeypatch.setattr(sharing, "MAX_COMPUTATION_SECONDS", 0.05)
        with charging(Clock().share()), pytest.raises(InputError, match="more computing") as raised:
            await asyncio.to_thread(endless)
        assert raised.value.error == "LIMIT_EXCEEDED"

    run(work())


@pytest.mark.parametrize(("per_second", "at_once"), [(None, SHARED_AT_ONCE), (3, 1)])
def test_the_engines_request_passes_a_queue_of_strangers_at_the_node(per_second, at_once, monkeypatch):
    monkeypatch.setattr("tronplan.node.transport.LATEST_ARRIVAL_SECONDS", 3_600)  # No window passes meanwhile.
    arrived = []

    async def node(request):
        arrived.append(request.url.path)
        if request.url.path == "/stranger":
            await asyncio.Event().wait()
        return httpx2.Response(200, json={})

    async def work():
        async with httpx2.AsyncClient(transport=httpx2.MockTransport(node)) as http:
            transport = Transport(http, per_second)
            with charging(TimeShare()):
                strangers = asyncio.gather(*(transport.post("http://node/stranger", {}) for _ in range(100)))
            for _ in range(1_000):
                await asyncio.sleep(0)
            assert arrived == ["/stranger"] * at_once
            assert await transport.post("http://node/engine", {}) == {}
            strangers.cancel()

    asyncio.run(work())
