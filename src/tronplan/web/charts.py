"""The geometry of the two charts. Positions are percentages from the top left, so labels keep their size on a phone."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from tronplan.model.results import PricePoint
from tronplan.tron.amounts import SUN_PER_TRX

MAX_LINES = 4  # As many as the style sheet has colours and dashes for.
COLUMNS = 200
LONGEST_JOIN = timedelta(hours=6)  # Nothing is known about a longer gap, so no line crosses it.

Tick = tuple[float, str]


@dataclass(frozen=True)
class Scale:
    """From a round number at or below zero to one at or above the largest value."""

    step: float
    lowest: int  # In steps.
    highest: int

    @classmethod
    def around(cls, values: Sequence[float]) -> "Scale":
        low, high = min([0, *values]), max([0, *values])
        rough = (high - low or 1) / 4
        magnitude = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= rough)
        return cls(step, math.floor(low / step), math.floor(high / step) + 1)

    def y(self, value: float) -> float:
        return round(100 * (self.highest - value / self.step) / (self.highest - self.lowest), 2)

    @property
    def ticks(self) -> list[Tick]:
        values = (index * self.step for index in range(self.lowest, self.highest + 1))
        return [(self.y(value), f"{value:,.10g}") for value in values]


@dataclass(frozen=True)
class Line:
    name: str
    path: str
    end: tuple[float, float]


@dataclass(frozen=True)
class Bar:
    x: float
    y: float
    width: float
    height: float
    day: date
    saved_sun: int


@dataclass(frozen=True)
class Chart:
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    lines: Sequence[Line] = ()
    bars: Sequence[Bar] = ()
    burn_y: float | None = None


def price_chart(points: Sequence[PricePoint], burn_price_sun: int | None, now: datetime) -> Chart:
    """The providers that were cheapest when last asked. `points` come oldest first."""
    by_provider: dict[str, list[PricePoint]] = defaultdict(list)
    for point in points:
        by_provider[point.provider].append(point)
    shown = sorted(by_provider.values(), key=lambda series: series[-1].price_sun)[:MAX_LINES]
    scale = Scale.around([burn_price_sun or 0, *(point.price_sun for series in shown for point in series)])
    start = min([now - timedelta(hours=1), *(series[0].at for series in shown)])
    length = now - start

    def line(series: Sequence[PricePoint]) -> Line:
        by_column = {round((point.at - start) / length * COLUMNS): point for point in series}
        moves, before = [], None
        for column, point in by_column.items():
            x, y = column * 100 / COLUMNS, scale.y(point.price_sun)
            moves.append(f"H{x:g}V{y:g}" if before and point.at - before <= LONGEST_JOIN else f"M{x:g} {y:g}h0")
            before = point.at
        return Line(series[0].provider, "".join(moves), (x, y))

    pattern = "%H:%M" if length < timedelta(days=1) else "%d %b %H:%M"
    x_ticks = [(float(x), f"{start + length * x / 100:{pattern}}") for x in (0, 50, 100)]
    burn_y = scale.y(burn_price_sun) if burn_price_sun else None
    return Chart(x_ticks, scale.ticks, lines=[line(series) for series in shown], burn_y=burn_y)


def savings_chart(saved_sun_by_day: Mapping[date, int]) -> Chart:
    days, width = list(saved_sun_by_day), 100 / len(saved_sun_by_day)
    scale = Scale.around([sun / SUN_PER_TRX for sun in saved_sun_by_day.values()])
    bars = []
    for index, (day, sun) in enumerate(saved_sun_by_day.items()):
        top, bottom = sorted((scale.y(0), scale.y(sun / SUN_PER_TRX)))
        if sun:
            bars.append(Bar((index + 0.15) * width, top, 0.7 * width, bottom - top, day, sun))
    x_ticks = [(float(x), f"{days[(len(days) - 1) * x // 100]:%d %b}") for x in (0, 50, 100)]
    return Chart(x_ticks, scale.ticks, bars=bars)
