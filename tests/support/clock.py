"""Moves only our own clock, which times plans; the chain keeps its own."""

import time

from tronplan.model import clock


def later(monkeypatch, minutes):
    shifted = type("Time", (), {"time_ns": staticmethod(lambda: time.time_ns() + minutes * 60 * 10**9)})
    monkeypatch.setattr(clock, "time", shifted)
