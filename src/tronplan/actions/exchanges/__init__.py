"""The places to swap. Each is one module with the members of `Exchange`, and one entry here."""

from tronplan.actions.exchanges import sunswap_v2, sunswap_v3
from tronplan.actions.exchanges.exchange import Exchange
from tronplan.model.plan import Route

EXCHANGES: dict[str, Exchange] = {sunswap_v2.VENUE: sunswap_v2, sunswap_v3.VENUE: sunswap_v3}


def of(route: Route) -> Exchange:
    return EXCHANGES[route.venue]
