"""A limit that a node names holds for what it names, and for a while."""

import asyncio
import time

import httpx2
import pytest

from tronplan.node.pacing import Pacer
from tronplan.node.transport import Transport

OF_ONE_METHOD = "request rate of (getAccount) exceeded the allowed_rps(1), and the query server is suspended for {} s"


@pytest.mark.parametrize("status", [429, 403, 200])
def test_one_methods_suspension_holds_back_its_requests_and_no_others(status):
    arrived = []

    async def node(request):
        arrived.append(request.url.path)
        if request.url.path == "/getaccount":
            return httpx2.Response(status, json={"Error": OF_ONE_METHOD.format(70)})
        return httpx2.Response(200, json={})

    async def work():
        async with httpx2.AsyncClient(transport=httpx2.MockTransport(node)) as http:
            transport = Transport(http, None)
            waiting = [asyncio.create_task(transport.post("http://node/getaccount", {}, retry=False))]
            while not arrived:
                await asyncio.sleep(0)
            waiting += [asyncio.create_task(transport.post("http://node/getaccount", {})) for _ in range(40)]
            others = asyncio.gather(*(transport.post("http://node/getblock", {}) for _ in range(100)))
            await asyncio.wait_for(others, 60)
            assert (arrived.count("/getaccount"), transport.pacer.per_second) == (1, None)
            assert not any(task.done() for task in waiting)

    asyncio.run(work())


def test_one_methods_rate_is_kept_to():
    arrivals = []

    def node(request):
        arrivals.append(time.monotonic())
        is_first = len(arrivals) == 1
        return (
            httpx2.Response(403, json={"Error": OF_ONE_METHOD.format(0)}) if is_first else httpx2.Response(200, json=1)
        )

    async def work():
        async with httpx2.AsyncClient(transport=httpx2.MockTransport(node)) as http:
            return await Transport(http, None).post("http://node/getaccount", {}, retry=False)

    assert asyncio.run(work()) == 1 and arrivals[1] - arrivals[0] >= 1


def test_a_named_rate_lapses_and_holds_longer_each_time_that_it_is_soon_named_again():
    now = 0
    pacer = Pacer(15, clock=lambda: now)

    def seconds_held():
        nonlocal now
        for _ in range(3):  # Requests that were sent together are refused together.
            pacer.suspend(0, 5)
        began = now
        while pacer.per_second == 5:
            now += 60
        assert pacer.per_second == 15
        return now - began

    assert [seconds_held() for _ in range(8)] == [60, 120, 240, 480, 960, 1_920, 3_600, 3_600]
    now += 3_600
    assert seconds_held() == 60
    pacer.suspend(0, 100)
    assert pacer.per_second == 15
