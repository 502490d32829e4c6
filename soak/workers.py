"""`tronplan worker` processes, each replaced as soon as it has been killed."""

import asyncio
import threading

import httpx2

from tests.support import processes
from tronplan.config.loading import load_config
from tronplan.store.runs import RunStore

NAME_PREFIX = "example-worker-"
NAME_HEADER, NAME_VARIABLE = "x-worker", "SOAK_WORKER"  # So that a proxy knows whose request it holds.


def work(send_before_store):
    if send_before_store:
        _send_before_storing()
    processes.command("worker")


def _send_before_storing():
    store, config = RunStore.add_attempts, load_config()
    url, headers = (
        f"{config.network.urls('full_node')[0].url}/wallet/broadcasthex",
        {NAME_HEADER: config.secret(NAME_VARIABLE)},
    )

    async def add_attempts(self, attempts):
        async with httpx2.AsyncClient(headers=headers, trust_env=False, verify=False) as http:
            sends = (http.post(url, json={"transaction": attempt.signed.hex()}) for _, attempt in attempts)
            await asyncio.gather(*sends, return_exceptions=True)
        await store(self, attempts)

    RunStore.add_attempts = add_attempts


class Workers:
    def __init__(self, environments, log, send_before_store):
        self.kills = 0
        self._environments, self._log, self._send_before_store = environments, log, send_before_store
        self._living = {}
        self._lock = threading.Lock()

    def __enter__(self):
        for number, environment in enumerate(self._environments):
            self._start(number, environment)
        return self

    def __exit__(self, *_):
        with self._lock:
            while self._living:
                processes.kill(self._living.popitem()[1])

    def kill(self, name):
        """False if that one is gone already."""
        with self._lock:
            if name not in self._living:
                return False
            processes.kill(victim := self._living.pop(name))
            self._start(len(self._environments) + self.kills, victim.environment)
            self.kills += 1
            return True

    def require_alive(self):
        with self._lock:
            if not all(process.is_alive() for process in self._living.values()):
                raise RuntimeError(f"A worker ended by itself; see {self._log}")

    def _start(self, number, environment):
        name = f"{NAME_PREFIX}{number}"
        environment = environment | {NAME_VARIABLE: name}
        self._living[name] = processes.spawn(work, self._send_before_store, log=self._log, environment=environment)
        self._living[name].environment = environment
