"""The places to swap. Each is one module with the members of `Exchange`, and one entry here."""

from tronplan.actions.exchanges import sunswap_v2
from tronplan.actions.exchanges.exchange import Exchange
from tronplan.model.intent import Trade
from tronplan.model.plan import Route
from tronplan.model.view import View

EXCHANGES: dict[str, Exchange] = {sunswap_v2.VENUE: sunswap_v2}


def of(route: Route) -> Exchange:
    return EXCHANGES[route.venue]


def best_route(trade: Trade, amount: int, view: View) -> tuple[Route, int]:
    return max((each.best_route(trade, amount, view) for each in EXCHANGES.values()), key=lambda found: found[1])
