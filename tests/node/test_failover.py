"""How several nodes are judged. Every request is answered in this process."""

import asyncio

import httpx2
import pytest

from tronplan.config.loading import load_config
from tronplan.node import failover, transport
from tronplan.runtime.nodes import build_node


class Imitation:
    def __init__(self):
        self.chain, self.fork, self.height, self.is_down = "11", "aa", 1_000, False
        self.may_give_chain, self.may_give_head = asyncio.Event(), asyncio.Event()
        self.may_give_chain.set()
        self.may_give_head.set()

    async def answer(self, request):
        if self.is_down:
            return httpx2.Response(502)
        asked = httpx2.Response(200, content=request.content).json().get("id_or_num")
        if asked in (None, "0"):
            await (self.may_give_chain if asked else self.may_give_head).wait()
        number = int(asked or self.height)
        header = {"number": number, "timestamp": number, "parentHash": "00" * 32, "witness_address": "41" + "00" * 20}
        block_id = f"{number:016x}" + (self.fork if number else self.chain) * 24
        return httpx2.Response(200, json={"blockID": block_id, "block_header": {"raw_data": header}})


@pytest.fixture
def play(tmp_path, monkeypatch):
    monkeypatch.setattr(transport, "RETRY_DELAYS_SECONDS", ())
    monkeypatch.setattr(failover, "GRACE_SECONDS", 0.01)
    nodes = {"first.example": Imitation(), "second.example": Imitation()}
    settings = {"network": "mine", "networks": {"mine": {"full_node": [f"http://{host}" for host in nodes]}}}

    async def run(scene):
        mock = httpx2.MockTransport(lambda request: nodes[request.url.host].answer(request))
        async with httpx2.AsyncClient(transport=mock) as http:
            await scene(build_node(load_config(settings, {"TRONPLAN_HOME": str(tmp_path)}), http), *nodes.values())

    return lambda scene: asyncio.run(run(scene))


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        seconds = 0

        def monotonic(self):
            return self.seconds

    monkeypatch.setattr(failover, "time", clock := Clock())
    return clock


async def surveyed(service):
    await service.sound()
    await asyncio.gather(*service._probes.values())
    return [endpoint.host for endpoint in await service.sound()]


def test_a_node_that_has_disputed_a_block_does_so_until_it_agrees(play):
    async def scene(node, first, second):
        second.fork = "bb"
        await surveyed(node.solid)
        block = await node.block(900, solid=True)
        assert not await node.is_undisputed(block)
        second.is_down = True
        assert not await node.is_undisputed(block)
        assert await node.is_undisputed(await node.block(901, solid=True))  # It has said nothing of this one.
        second.is_down, second.fork = False, "aa"
        assert await node.is_undisputed(block)

    play(scene)


def test_a_node_may_dispute_a_block_unless_it_is_known_to_be_on_another_chain(play):
    async def scene(node, first, second):
        second.fork = second.chain = "bb"
        second.may_give_chain.clear()
        block = await node.block(900, solid=True)
        assert not await node.is_undisputed(block)
        second.may_give_chain.set()
        await surveyed(node.solid)
        assert await node.is_undisputed(block)

    play(scene)


def test_a_node_that_comes_back_on_another_chain_between_two_surveys_is_not_used(play, clock):
    async def scene(node, first, second):
        assert len(await surveyed(node.full)) == 2
        second.chain, second.height = "22", 5_000
        clock.seconds += 3_600
        assert await surveyed(node.full) == ["first.example"]

    play(scene)


def test_a_late_answer_does_not_make_the_prompt_node_look_behind(play, clock):
    async def scene(node, first, second):
        second.may_give_head.clear()
        await node.head()
        clock.seconds += 21
        first.height = second.height = 1_007
        second.may_give_head.set()
        assert await surveyed(node.full) == ["first.example", "second.example"]

    play(scene)
