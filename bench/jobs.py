"""What a user's process does, through the public library. It imports no more than such a process would."""

import os
import resource
import sys
import time
from typing import NamedTuple

import httpx2

import tronplan


class Simulated(NamedTuple):
    error: str | None
    seconds: float
    peak_mb: float
    energies: list[int]


class Executed(NamedTuple):
    began_at: float  # By the wall clock, which the sandbox's blocks follow too.
    seconds: float
    cost_sun: int


def use_home(home, key):
    for name in [name for name in os.environ if name.startswith("TRON")]:
        del os.environ[name]
    os.environ.update(TRONPLAN_HOME=home, TRON_PRIVATE_KEY=key)


def simulate(intent):
    with tronplan.Client() as client:
        began, energies = time.perf_counter(), []
        try:
            plan = client.simulate(intent)
            error, energies = plan.error, [step.energy_required for step in plan.simulation.steps]
        except tronplan.Error as refusal:
            error = refusal.error
        seconds = time.perf_counter() - began
    return Simulated(error, seconds, peak_mb(), energies)


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6


def dry_run_each(url, calls):
    """The usual way to estimate: one `triggerconstantcontract` after another, on a connection that is kept open."""
    with httpx2.Client(base_url=url, trust_env=False) as http:
        began = time.perf_counter()
        energies = [http.post("/wallet/triggerconstantcontract", json=call).json()["energy_used"] for call in calls]
        return time.perf_counter() - began, energies


def execute(intents, phase=None):
    """One after another. `phase` is a moment and a period: it begins a whole number of periods after that moment."""
    with tronplan.Client() as client:
        if phase:
            moment, period = phase
            time.sleep((moment - time.time()) % period)
        began_at, cost_sun = time.time(), 0
        for intent in intents:
            run = client.execute(intent)
            assert run.status == "all_steps_completed", run.message
            cost_sun += run.execution.total_cost_sun
        return Executed(began_at, time.time() - began_at, cost_sun)
