"""Every provider's price beside the cost of burning, and the prices seen before."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from tronplan.errors import NodeUnavailable
from tronplan.market.market import price_rows
from tronplan.model.clock import DAY_MS, now_ms
from tronplan.model.market import HOUR_SECONDS, Need
from tronplan.model.reads import BestPrice
from tronplan.model.request import (
    READ_IF_ABSENT,
    Reading,
    ReadWith,
    Request,
    Spelt,
    integer,
    one_of,
    resource_units,
    term,
)
from tronplan.model.results import PriceHistory, Prices
from tronplan.operations.operation import Caller, operation
from tronplan.operations.reads import heading
from tronplan.operations.service import Service
from tronplan.runtime.runtime import Runtime
from tronplan.tron.amounts import trx_number
from tronplan.tron.transaction import Resource

DEFAULT_AMOUNTS: dict[Resource, int] = {"energy": 65_000, "bandwidth": 1_500}
NODE_DEADLINE_SECONDS = 5


def _price_runtime(network: object, reading: Reading[Any]) -> Any:
    runtimes = reading.context.service.price_runtimes
    return runtimes[next(iter(runtimes)) if network is None else one_of(*runtimes)(network)]


class PriceRequest(Request):
    resource: Annotated[Resource, Spelt("resource_type", "resource"), "Default: energy"] = "energy"
    amount: Annotated[
        int | None,
        Spelt("amount", "energy_amount", "bandwidth_amount"),
        resource_units,
        "Units; default 65,000 energy or 1,500 bandwidth",
    ] = None
    seconds: Annotated[int, term("duration_hours", "duration"), "Default 1"] = HOUR_SECONDS
    runtime: Annotated[
        Runtime, Spelt("network"), ReadWith(_price_runtime), "Default: the configured one, or mainnet if there is none"
    ] = READ_IF_ABSENT

    def check(self, reading: Reading[Any]) -> None:
        other = "energy" if self.resource == "bandwidth" else "bandwidth"
        if reading.has(f"{other}_amount"):
            reading.note(f"{other}_amount", f"is for {other}; use amount")


@operation("Compare energy prices", "anyone", lane="market")
async def get_prices(service: Service, request: PriceRequest, caller: Caller) -> Prices:
    """Use to compare what every provider charges to rent energy or bandwidth with the cost of burning TRX. price_sun
    is for one unit, and total_trx for the amount. Needs no key."""
    runtime, resource = request.runtime, request.resource
    need = Need(resource=resource, amount=request.amount or DEFAULT_AMOUNTS[resource], duration_seconds=request.seconds)
    answers, burn_price_sun = await asyncio.gather(runtime.market.quote(need), _burn_price_sun(runtime, resource))
    rows = price_rows(need, answers)
    warnings = [] if burn_price_sun else ["The node did not answer, so the cost of burning is unknown."]
    if not rows:
        warnings.append(f"No provider is configured on {runtime.network_name}.")
    if caller.is_operator:  # Nobody else may take the database's write lock.
        await runtime.store.prices.add(runtime.network_name, resource, rows)
    else:  # Whether the operator can buy, and why not, would tell of the deposit there.
        rows = [row.model_copy(update={"can_buy": False, "note": None}) for row in rows]
        warnings.append("Without the token, can_buy is always false.")
    in_stock = (row for row in rows if row.status == "ok" and (row.available is None or row.available >= need.amount))
    return Prices(
        **heading(runtime),
        resource_type=resource,
        amount=need.amount,
        duration_seconds=need.duration_seconds,
        prices=rows,
        best=next((row for row in in_stock if (row.duration_seconds or 0) >= need.duration_seconds), None),
        burn_price_sun=burn_price_sun,
        burn_cost_trx=trx_number(burn_price_sun * need.amount) if burn_price_sun else None,
        warnings=warnings,
    )


@operation("Find the cheapest energy", "anyone", lane="market", undescribed=("resource_type", "network"))
async def get_best_price(service: Service, request: PriceRequest, caller: Caller) -> BestPrice:
    """Use to answer "what is the cheapest energy right now?". best_price is the total in TRX, minimum order included.
    Needs no key."""
    prices = await get_prices.function(service, request, caller)
    best = prices.best
    return BestPrice(
        **prices.model_dump(
            include={"network", "note", "resource_type", "amount", "duration_seconds", "burn_cost_trx"}
        ),
        provider=best.provider if best else None,
        best_price=best.total_trx if best else None,
        total_sun=best.total_sun if best else None,
        price_sun=best.price_sun if best else None,
        all_prices=prices.prices,
        warnings=[*prices.warnings, *([] if best else ["No provider offers that amount for that term just now."])],
    )


class PriceHistoryRequest(Request):
    resource_type: Resource = "energy"
    days: Annotated[int, integer(1, 90)]


@operation("List the prices seen before", "local")
async def get_price_history(service: Service, request: PriceHistoryRequest, caller: Caller) -> PriceHistory:
    runtime, resource = service.runtime, request.resource_type
    points = await runtime.store.prices.since(runtime.network_name, resource, now_ms() - request.days * DAY_MS)
    return PriceHistory(**heading(runtime), resource_type=resource, points=points)


async def _burn_price_sun(runtime: Runtime, resource: Resource) -> int | None:
    with suppress(NodeUnavailable, TimeoutError):
        parameters = await asyncio.wait_for(runtime.node.parameters(), NODE_DEADLINE_SECONDS)
        return parameters["getEnergyFee" if resource == "energy" else "getTransactionFee"]
    return None
