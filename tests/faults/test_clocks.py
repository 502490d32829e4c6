"""A block that is far from our time is blamed on the clock or on the node, whichever is at fault."""

import asyncio
import time
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from tests.faults.scenes import amounts_paid, final_report, payments
from tests.support.stage import intent
from tronplan.node.clocks import WARNING_GAP_MS, time_gap
from tronplan.runtime.nodes import build_node
from tronplan.runtime.wiring import open_http


def shift_our_clock(monkeypatch, seconds):
    monkeypatch.setattr("tronplan.model.clock.time", SimpleNamespace(time_ns=lambda: time.time_ns() + seconds * 10**9))


@pytest.mark.parametrize(
    ("ours", "servers", "stalled", "cause", "words"),
    [
        (0, 0, False, None, ""),
        (3_600, 0, False, "clock", "clock is 60 minutes ahead"),
        (-3_600, 0, False, "clock", "clock is 60 minutes behind"),
        (-3_600, None, False, "clock", "clock is 60 minutes behind"),
        (3_600, 3_600, True, "node", "block is 60 minutes old"),
        (3_600, None, True, "node", "block is 60 minutes old"),
        (3_600, 1_200, True, "both", "40 minutes ahead of the network's, and the node's newest block is 20 minutes"),
        (3_600, 3_600, False, "either", "the node lags, or that clock is ahead"),
        (3_600, None, False, "either", "the node lags, or that clock is ahead"),
        (3_600, -9_000, False, "either", "the node lags, or that clock is ahead"),
    ],
)
def test_the_cause_of_a_gap(stage, monkeypatch, ours, servers, stalled, cause, words):
    """`ours` and `servers` are the seconds by which those clocks are ahead of the chain; None sends no Date."""

    def date(handler):
        return "" if servers is None else time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + servers))

    async def ask():
        async with AsyncExitStack() as stack:
            node = build_node(stage.config(), await open_http(stage.config(), stack))
            if stalled:
                node.block_ms = 100
                stage.sandbox.miss_slots(10_000)
            head = await node.head()
            stage.chain.wait_blocks(0 if stalled else 1)
            return await time_gap(node, head, WARNING_GAP_MS)

    monkeypatch.setattr("tests.support.proxy._Handler.date_time_string", date)
    shift_our_clock(monkeypatch, ours)
    gap = asyncio.run(ask())
    assert (gap and gap.cause) == cause and (gap is None or words in gap.message)


def test_a_run_names_a_clock_that_is_ahead_and_goes_on_once_it_is_set(stage, monkeypatch, client):
    shift_our_clock(monkeypatch, 3_600)
    run = final_report(stage, client, client.execute(intent(*payments(1))).plan_id)
    assert (run.status, run.error) == ("failed", "CONFIG_ERROR") and amounts_paid(stage) == []
    assert "clock is 60 minutes ahead" in run.message and "node" not in run.message + run.remedy
    shift_our_clock(monkeypatch, 0)
    assert client.resume(run.plan_id).status == "all_steps_completed" and amounts_paid(stage) == [1]


def test_a_clock_that_is_behind_stops_no_run(stage, monkeypatch, client):
    shift_our_clock(monkeypatch, -3_600)
    assert client.execute(intent(*payments(1))).status == "all_steps_completed"
