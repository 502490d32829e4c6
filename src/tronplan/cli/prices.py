"""`tronplan prices`."""

from typing import NoReturn

from tronplan.cli import exits, output
from tronplan.cli.session import call
from tronplan.cli.views.prices import history_view, prices_view
from tronplan.config.loading import load_config
from tronplan.operations.prices import current_prices, price_history


def current(network: str | None, resource: str, amount: int | None, hours: float) -> NoReturn:
    config = load_config().for_prices(network)
    prices = call(lambda service: current_prices(service.runtime, amount, resource, hours), config)
    output.show(prices, lambda: prices_view(prices))
    exits.leave(is_done=prices.burn_price_sun is not None or any(row.status == "ok" for row in prices.prices))


def history(network: str | None, resource: str, days: int) -> None:
    config = load_config().for_prices(network)
    prices = call(lambda service: price_history(service.runtime, resource, days * 24), config)
    output.show(prices, lambda: history_view(prices, is_ascii=output.console().options.ascii_only))
