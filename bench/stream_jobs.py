"""What an exchange's own programs do with withdrawals that arrive one by one."""

import asyncio
import time
from typing import NamedTuple

import httpx2

import tronplan


class Withdrawn(NamedTuple):
    began_at: float  # By the wall clock, which the sandbox's blocks follow too.
    statuses: list[str]
    cost_sun: int


def at_once(intents, phase):
    """`phase` is as for `jobs.execute`."""

    async def execute_all():
        async with tronplan.AsyncClient() as client:
            await asyncio.sleep((phase[0] - time.time()) % phase[1])
            began_at = time.time()
            reports = await asyncio.gather(*map(client.execute, intents))
        cost_sun = sum(report.execution.total_cost_sun for report in reports if hasattr(report, "execution"))
        return Withdrawn(began_at, [report.status for report in reports], cost_sun)

    return asyncio.run(execute_all())


def post_steadily(url, token, intents, per_second):
    """Each on time, whether the earlier ones are answered or not. When each was sent, and how long its answer took."""

    async def post(http, number, began):
        await asyncio.sleep(began + number / per_second - time.time())
        sent_at, key = time.time(), {"Idempotency-Key": f"withdrawal-{number}"}
        reply = await http.post("/v1/intents", json=intents[number] | {"auto_execute": True}, headers=key)
        assert reply.is_success and "execution" in reply.json(), reply.text
        return sent_at, time.time() - sent_at

    async def post_all():
        options = {"headers": {"Authorization": f"Bearer {token}"}, "timeout": 120, "trust_env": False}
        async with httpx2.AsyncClient(base_url=url, **options) as http:
            began = time.time()
            return await asyncio.gather(*(post(http, number, began) for number in range(len(intents))))

    return asyncio.run(post_all())
