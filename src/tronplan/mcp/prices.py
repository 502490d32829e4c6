"""The tools that ask the energy market."""

from tronplan.actions.buy_resource import MAX_UNITS
from tronplan.actions.fields import integer, one_of
from tronplan.mcp.reads import open_tool
from tronplan.mcp.tool import Call, arguments_schema
from tronplan.model.market import Need, PriceRow
from tronplan.model.reads import BestPrice
from tronplan.model.results import Prices
from tronplan.operations.arguments import read_term_seconds
from tronplan.operations.prices import DEFAULT_AMOUNTS, prices_of
from tronplan.tron.transaction import Resource

_SCHEMA = arguments_schema(
    {
        "resource_type": {"enum": ["energy", "bandwidth"], "description": "Default: energy"},
        "amount": {"type": "integer", "description": "Units; default 65,000 energy or 1,500 bandwidth"},
        "duration_hours": {"type": "number", "description": "Default 1"},
        "network": {"type": "string", "description": "Default: the configured one, or mainnet if there is none"},
    }
)


async def _prices(call: Call) -> Prices:
    runtimes = {name.lower(): runtime for name, runtime in call.price_runtimes.items()}
    with call.fields() as fields:
        resource: Resource = fields.optional(one_of("energy", "bandwidth"), "resource_type", "resource") or "energy"
        amount = fields.optional(integer(1, MAX_UNITS, "INVALID_AMOUNT"), "amount", f"{resource}_amount")
        seconds = read_term_seconds(fields, "duration")
        network = fields.optional(one_of(*runtimes), "network") or next(iter(runtimes))
    need = Need(resource=resource, amount=amount or DEFAULT_AMOUNTS[resource], duration_seconds=seconds)
    prices = await prices_of(runtimes[network], need, record=call.is_operator)
    if call.is_operator:
        return prices
    return prices.model_copy(
        update={
            "prices": [_for_anyone(row) for row in prices.prices],
            "best": prices.best and _for_anyone(prices.best),
            "warnings": [*prices.warnings, "Without the token, can_buy is always false."],
        }
    )


def _for_anyone(row: PriceRow) -> PriceRow:
    """Whether the operator can buy, and why not, would tell of the deposit there."""
    return row.model_copy(update={"can_buy": False, "note": None})


async def _best_price(call: Call) -> BestPrice:
    prices = await _prices(call)
    best = prices.best
    return BestPrice(
        **prices.model_dump(include={"network", "note", "resource_type", "amount", "duration_seconds"}),
        provider=best.provider if best else None,
        best_price=best.total_trx if best else None,
        total_sun=best.total_sun if best else None,
        price_sun=best.price_sun if best else None,
        burn_cost_trx=prices.burn_cost_trx,
        all_prices=prices.prices,
        warnings=[*prices.warnings, *([] if best else ["No provider offers that amount for that term just now."])],
    )


TOOLS = (
    open_tool(
        "get_prices",
        "Compare energy prices",
        "Use to compare what every provider charges to rent energy or bandwidth with the cost of burning TRX. "
        "price_sun is for one unit, and total_trx for the amount. Needs no key.",
        _SCHEMA,
        Prices,
        _prices,
        lane="market",
    ),
    open_tool(
        "get_best_price",
        "Find the cheapest energy",
        'Use to answer "what is the cheapest energy right now?". best_price is the total in TRX, minimum order '
        "included. Needs no key.",
        _SCHEMA,
        BestPrice,
        _best_price,
        lane="market",
    ),
)
