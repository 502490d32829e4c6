"""`tronplan prices`: prices now, beside the cost of burning, and prices over time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NoReturn

from rich.console import Group, RenderableType
from rich.text import Text

from tronplan.cli import exits, output
from tronplan.cli.session import ask
from tronplan.cli.views import components
from tronplan.config.loading import load_config
from tronplan.model.market import PriceRow
from tronplan.model.results import PriceHistory, PricePoint, Prices
from tronplan.operations.prices import get_price_history, get_prices
from tronplan.tron.amounts import trx_text

PLOT_COLUMNS = 36
LEVELS, ASCII_LEVELS = "▁▂▃▄▅▆▇█", "_.-=+*#@"


def current(network: str | None, resource: str, amount: int | None, hours: float) -> NoReturn:
    arguments = {"amount": amount, "resource_type": resource, "duration_hours": hours}
    prices = ask(get_prices, arguments, load_config().for_prices(network))
    output.show(prices, lambda: _prices_view(prices))
    exits.leave(is_done=prices.burn_price_sun is not None or any(row.status == "ok" for row in prices.prices))


def history(network: str | None, resource: str, days: int) -> None:
    prices = ask(get_price_history, {"resource_type": resource, "days": days}, load_config().for_prices(network))
    output.show(prices, lambda: _history_view(prices, is_ascii=output.console().options.ascii_only))


def _prices_view(prices: Prices) -> RenderableType:
    figures = ("Sun a unit", "Total, TRX", "Minimum", "Age")
    table = components.table("Provider", *figures, "Can buy", numbers=figures)
    for row in prices.prices:
        if row.total_sun is None:
            table.add_row(_name(row), "", "", "", "", components.status_text(row.status))
            continue
        cells = (
            f"{row.price_sun:g}",
            components.trx(row.total_sun),
            f"{row.minimum or 0:,}",
            f"{row.age_seconds or 0:,} s",
        )
        name = Text.assemble(_name(row), (" (made up)" if row.made_up else "", "dim"))
        table.add_row(name, *cells, "yes" if row.can_buy else "no", style="bold green" if row == prices.best else None)
    burn_sun = (prices.burn_price_sun or 0) * prices.amount
    if burn_sun:
        table.add_row("burning TRX", str(prices.burn_price_sun), components.trx(burn_sun), "", "", "always")
    need = f"{prices.amount:,} {prices.resource_type} for {components.term(prices.duration_seconds)}"
    views = [components.heading(prices, [("Prices of", need)]), components.section(table)]
    if notes := [(_name(row), components.line(row.note)) for row in prices.prices if row.note]:
        views.append(components.section(components.facts(notes)))
    if prices.best and prices.best.total_sun is not None:
        views.append(components.section(_verdict(_name(prices.best), prices.best.total_sun, burn_sun)))
    return Group(*views, *components.warning_lines(prices.warnings))


def _name(row: PriceRow) -> str:
    return components.line(f"{row.provider} via {row.via}" if row.via else row.provider)


def _verdict(name: str, total_sun: int, burn_sun: int) -> str:
    if 0 < burn_sun <= total_sun:
        return f"Cheapest: burning, at {trx_text(burn_sun)}."
    saving = f", {(burn_sun - total_sun) * 100 // burn_sun} % less than burning" if burn_sun else ""
    return f"Cheapest: {name}, at {trx_text(total_sun)}{saving}."


def _history_view(history: PriceHistory, *, is_ascii: bool) -> RenderableType:
    if not (points := history.points):
        return f"No price has been seen on {history.network} in that time. Each `tronplan prices` keeps those it sees."
    by_provider: defaultdict[str, list[PricePoint]] = defaultdict(list)
    for point in points:
        by_provider[point.provider].append(point)
    times, heights = sorted(point.at for point in points), sorted(point.price_sun for point in points)
    figures = ("Low", "High", "Last")
    table = components.table("Provider", "Over time", *figures, numbers=figures)
    table.columns[1].no_wrap = True
    for provider, own in sorted(by_provider.items(), key=lambda entry: entry[1][-1].price_sun):
        plot = _plot(own, (times[0], times[-1]), (heights[0], heights[-1]), ASCII_LEVELS if is_ascii else LEVELS)
        seen = [point.price_sun for point in own]
        table.add_row(
            components.line(provider), Text(plot, "cyan"), *(f"{sun:g}" for sun in (min(seen), max(seen), seen[-1]))
        )
    rows = [
        ("Prices of", f"{history.resource_type}, in sun a unit, on one scale from {heights[0]:g} to {heights[-1]:g}"),
        ("Seen", f"from {times[0]:%Y-%m-%d %H:%M} to {times[-1]:%Y-%m-%d %H:%M} UTC"),
    ]
    return Group(components.heading(history, rows), components.section(table))


def _plot(
    points: Sequence[PricePoint], span: tuple[datetime, datetime], scale: tuple[float, float], levels: str
) -> str:
    """Each column has the last price seen in its time, and stays empty if none was."""
    (start, end), (low, high) = span, scale
    columns = [" "] * PLOT_COLUMNS
    for point in points:
        position = round((point.at - start) / (end - start) * (PLOT_COLUMNS - 1)) if end > start else 0
        columns[position] = levels[
            round((point.price_sun - low) / (high - low) * (len(levels) - 1)) if high > low else 0
        ]
    return "".join(columns)
