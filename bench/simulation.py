"""What a simulation costs in requests, time and memory."""

import json
import subprocess
import sys

from bench import jobs
from bench.figure import Figure
from bench.rig import RICH, TREASURY_FILE, new_rig, transfers
from tests.support.stage import COMMAND, intent
from tronplan.config.sandbox_accounts import USDT
from tronplan.tron import trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import to_base_units


def _simulate(rig, document):
    simulated = rig.measure(jobs.simulate, document)
    assert simulated.error is None, simulated.error
    return simulated


def _traffic(rig, simulated):
    return f"{rig.link.node_requests()} requests in {rig.link.round_trips()} round trips, {simulated.seconds:.2f} s"


def requests():
    """simulating in a new process, with 50 ms added to each request"""
    treasury = json.loads(TREASURY_FILE.read_text())
    with new_rig() as rig:
        yield Figure("Treasury example, nothing cached", _traffic(rig, _simulate(rig, treasury)))
        warm = _simulate(rig, treasury)
        is_met = rig.link.node_requests() <= 12 and rig.link.round_trips() <= 4
        yield Figure("Treasury example, run before", _traffic(rig, warm), "12 requests in 4 round trips", is_met)

    steps = transfers(100)
    with new_rig(account=RICH) as rig:
        ours = _simulate(rig, intent(*steps))
        yield Figure(
            "100 transfers, nothing cached", _traffic(rig, ours), "14 requests", rig.link.node_requests() <= 14
        )
        seconds, energies = rig.measure(jobs.dry_run_each, rig.url, [_as_call(rig, step["params"]) for step in steps])
        assert energies == ours.energies
        measured = f"{seconds:.2f} s; ours is {seconds / ours.seconds:.1f} times faster"
        yield Figure("100 triggerconstantcontract in turn", measured, "5 times", seconds >= 5 * ours.seconds)


def _as_call(rig, params):
    data = trc20.transfer(Address.parse(params["to"]), to_base_units(params["amount"].split()[0], 6))
    return {"owner_address": rig.wallet.hex(), "contract_address": USDT.hex(), "data": data.hex()}


def scale():
    """simulating a payout in a new process, with nothing cached and 50 ms added to each request"""
    results = []
    for count in (1_000, 10_000):
        with new_rig(account=RICH) as rig:
            results.append(simulated := _simulate(rig, intent(*transfers(count), max_in_flight=100)))
            assert len(simulated.energies) == count
            measured = f"{simulated.seconds:.1f} s, {simulated.peak_mb:.0f} MB, {rig.link.node_requests()} requests"
            yield Figure(f"{count:,} transfers", measured, "under 300 MB", simulated.peak_mb < 300)
    small, large = results
    time_growth, memory_growth = large.seconds / small.seconds, large.peak_mb / small.peak_mb
    measured = f"time {time_growth:.1f} times, memory {memory_growth:.1f} times"
    yield Figure("Growth", measured, "12 times", max(time_growth, memory_growth) <= 12)


def startup():
    """what the command loads, by python -X importtime"""
    command = [sys.executable, "-X", "importtime", COMMAND, "--help"]
    rows = [
        line.split("|")
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    ]
    modules = {name.strip(): int(own.split(":")[1]) for own, _, name in rows[1:]}
    assert "tronplan.cli" in modules
    heavy = sorted({name.partition(".")[0] for name in modules} & {"dbos", "mcp"})
    measured = f"{len(modules)} modules in {sum(modules.values()) / 10**6:.2f} s; {', '.join(heavy) or 'neither'}"
    yield Figure("tronplan --help", measured, "no DBOS or MCP", not heavy)
