"""Moves only our own clock, which times plans; the chain keeps its own."""

import time

from tronplan.model import clock


def later(monkeypatch, minutes):
    shifted = type("Time", (), {"time_ns": staticmethod(lambda: time.time_ns() + minutes * 60 * 10**9)})
    monkeypatch.setattr(clock, "time", shifted)


class StoppedClock(clock.Clock):
    """It moves only when a test sets `time_ms`."""

    def __init__(self, time_ms):
        self.time_ms = time_ms

    def now_ms(self):
        return self.time_ms

    def monotonic_seconds(self):
        return self.time_ms / 1000
