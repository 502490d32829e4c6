"""The URLs that give one service. A later one is used while those before it are down or behind.

To the code above they are a load balancer: any two replies may come from different nodes, but never from two chains.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from tronplan.errors import NodeUnavailable
from tronplan.node.endpoint import Endpoint
from tronplan.node.share import charging
from tronplan.node.transport import EndpointMissing, Throttled

SURVEY_BLOCKS = 10  # Several nodes are compared so often, while they are in use.
BEHIND_BLOCKS = 3
GRACE_SECONDS = 1  # Once one node has answered, how long the others are waited for.

T = TypeVar("T")


class Behind(NodeUnavailable):
    def __init__(self, number: int) -> None:
        super().__init__(f"The node has not reached block {number}, which we have already seen.")


class Survey(NamedTuple):
    """How a service's nodes are compared."""

    chain_id: Callable[[Endpoint], Awaitable[int]]
    height: Callable[[Endpoint], Awaitable[int]]
    right_chain_id: Callable[[], Awaitable[int | None]]
    block_seconds: Callable[[], float]


class Failover:
    def __init__(self, endpoints: Sequence[Endpoint], survey: Survey) -> None:
        self.endpoints, self._survey = endpoints, survey
        self._probes: dict[Endpoint, asyncio.Task[bool]] = {}
        self._late_blocks: dict[Endpoint, int] = {}  # How many blocks may have come while its last probe ran.
        self._surveying, self._surveyed_at = asyncio.Lock(), -math.inf

    @property
    def preferred(self) -> Endpoint:
        return next((each for each in self.endpoints if not each.fault), self.endpoints[0])

    async def ask(self, work: Callable[[Endpoint, bool], Awaitable[T]]) -> T:
        """`work` is also told whether to retry, which is worth the wait only if no sound node is left to ask."""
        if len(self.endpoints) == 1:
            return await work(self.endpoints[0], True)
        errors: dict[Endpoint, NodeUnavailable] = {}
        for _ in range(2):  # If all the sound ones fail, a new survey may find another.
            untried = [each for each in await self.sound() if each not in errors]
            for endpoint in untried:
                try:
                    return await work(endpoint, endpoint is untried[-1])
                except NodeUnavailable as error:
                    self.blame(endpoint, error)
                    errors[endpoint] = error
        raise next((error for error in errors.values() if isinstance(error, Behind)), self._all_failed(errors))

    async def ask_all(self, work: Callable[[Endpoint], Awaitable[T]], is_enough: Callable[[T], bool]) -> list[T]:
        """Of every sound node at once. The first is always heard out, but a slow later one holds nothing up."""
        if len(self.endpoints) == 1:
            return [await work(self.endpoints[0])]
        tasks = [asyncio.ensure_future(work(endpoint)) for endpoint in await self.sound()]
        try:
            await _until_enough(tasks, tasks, is_enough)
            await tasks[0]
            return [task.result() for task in tasks if task.done()]
        finally:
            for task in tasks:
                task.cancel()

    @staticmethod
    def blame(endpoint: Endpoint, error: NodeUnavailable) -> None:
        if not isinstance(error, Throttled):
            endpoint.fault = error

    def _all_failed(self, errors: Mapping[Endpoint, NodeUnavailable]) -> NodeUnavailable:
        causes = [cause for each in self.endpoints if (cause := errors.get(each) or each.fault)]
        kind = EndpointMissing if causes and all(isinstance(c, EndpointMissing) for c in causes) else NodeUnavailable
        return kind(" ".join(["No node can be used.", *(cause.message for cause in causes)]))

    async def sound(self) -> list[Endpoint]:
        """Never empty. One that has not shown its chain is not among them."""
        seen = self._surveyed_at
        async with self._surveying:  # One survey serves all who waited for it.
            is_due = time.monotonic() - seen > SURVEY_BLOCKS * self._survey.block_seconds()
            if self._surveyed_at == seen and (is_due or not await self._judge()):
                await self._look_at_all()
        while not (sound := await self._judge()):
            if not (unfinished := [probe for probe in self._probes.values() if not probe.done()]):
                raise self._all_failed({})
            await asyncio.wait(unfinished, return_when=asyncio.FIRST_COMPLETED)
        return sound

    async def _judge(self) -> list[Endpoint]:
        if (chain_id := await self._survey.right_chain_id()) is None:
            return []
        ours = [each for each in self.endpoints if each.chain_id == chain_id]
        newest = max(((each.height or 0) - self._late_blocks.get(each, 0) for each in ours), default=0)
        for each in self.endpoints:
            if each.chain_id not in (None, chain_id):
                each.fault = NodeUnavailable(f"The node at {each.host} is on another chain.")
            elif each.height is not None and (lag := newest - each.height) > BEHIND_BLOCKS:
                each.fault = NodeUnavailable(f"The node at {each.host} is {lag:,} blocks behind.")
        return [each for each in ours if not each.fault]

    async def _look_at_all(self) -> None:
        """A probe that is slow goes on behind, and one of a node that is known to be faulty is not waited for."""
        with charging(None):  # The engine waits for this too.
            for endpoint in self.endpoints:
                if endpoint not in self._probes or self._probes[endpoint].done():
                    probe = self._probes[endpoint] = asyncio.create_task(self._probe(endpoint))
                    probe.add_done_callback(lambda task: task.cancelled() or task.exception())  # We may have closed.
        hopeful = [probe for endpoint, probe in self._probes.items() if not endpoint.fault]
        await _until_enough(self._probes.values(), hopeful, bool)
        self._surveyed_at = time.monotonic()

    async def _probe(self, endpoint: Endpoint) -> bool:
        survey, began = self._survey, time.monotonic()
        try:
            height, last = await survey.height(endpoint), endpoint.height
            # Unless it has gone on from where it was, another node may have taken its URL.
            if endpoint.fault or last is None or not 0 <= height - last <= 2 * SURVEY_BLOCKS:
                endpoint.chain_id = await survey.chain_id(endpoint)
            endpoint.height, endpoint.fault = height, None
            self._late_blocks[endpoint] = int((time.monotonic() - began) / survey.block_seconds())
        except NodeUnavailable as error:
            endpoint.height, endpoint.fault = None, error
        return endpoint.height is not None


async def _until_enough(
    tasks: Collection[asyncio.Future[T]], hopeful: Collection[asyncio.Future[Any]], is_enough: Callable[[T], bool]
) -> None:
    """Until one task has a good result, and then a little longer for those in `hopeful`."""
    pending = set(tasks)
    while pending:
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        if any(is_enough(task.result()) for task in done):
            break
    if awaited := pending.intersection(hopeful):
        await asyncio.wait(awaited, timeout=GRACE_SECONDS)
