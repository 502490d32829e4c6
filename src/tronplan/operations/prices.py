"""Every provider's price beside the cost of burning, and the prices seen before."""

import asyncio
from contextlib import suppress
from typing import Any

from tronplan.actions.buy_resource import MAX_TERM_SECONDS, MAX_UNITS
from tronplan.actions.fields import Fields, integer, one_of, scaled
from tronplan.errors import InputError, NodeUnavailable, Problem
from tronplan.market.market import price_rows
from tronplan.model.clock import now_ms
from tronplan.model.market import HOUR_SECONDS, Need
from tronplan.model.results import PriceHistory, Prices
from tronplan.runtime.runtime import Runtime
from tronplan.tron.amounts import trx_number
from tronplan.tron.transaction import Resource

DEFAULT_AMOUNTS: dict[Resource, int] = {"energy": 65_000, "bandwidth": 1_500}
NODE_DEADLINE_SECONDS = 5


async def current_prices(
    runtime: Runtime, amount: int | None = None, resource_type: str = "energy", duration_hours: float = 1
) -> Prices:
    need = _need({"amount": amount, "resource_type": resource_type, "duration_hours": duration_hours})
    return await prices_of(runtime, need)


async def prices_of(runtime: Runtime, need: Need, *, record: bool = True) -> Prices:
    """`record` adds them to the history, which takes the database's write lock."""
    answers, burn_price_sun = await asyncio.gather(runtime.market.quote(need), _burn_price_sun(runtime, need.resource))
    rows = price_rows(need, answers)
    if record:
        await runtime.store.prices.add(runtime.network_name, need.resource, rows)
    warnings = [] if burn_price_sun else ["The node did not answer, so the cost of burning is unknown."]
    if not rows:
        warnings.append(f"No provider is configured on {runtime.network_name}.")
    in_stock = (row for row in rows if row.status == "ok" and (row.available is None or row.available >= need.amount))
    return Prices(
        network=runtime.network_name,
        note=runtime.network.note,
        resource_type=need.resource,
        amount=need.amount,
        duration_seconds=need.duration_seconds,
        prices=rows,
        best=next((row for row in in_stock if (row.duration_seconds or 0) >= need.duration_seconds), None),
        burn_price_sun=burn_price_sun,
        burn_cost_trx=trx_number(burn_price_sun * need.amount) if burn_price_sun else None,
        warnings=warnings,
    )


async def price_history(runtime: Runtime, resource_type: str = "energy", hours: int = 7 * 24) -> PriceHistory:
    resource = _need({"resource_type": resource_type}).resource
    points = await runtime.store.prices.since(runtime.network_name, resource, now_ms() - hours * HOUR_SECONDS * 1000)
    return PriceHistory(network=runtime.network_name, note=runtime.network.note, resource_type=resource, points=points)


def _need(arguments: dict[str, Any]) -> Need:
    problems: list[Problem] = []
    fields = Fields(arguments, problems)
    resource: Resource = fields.optional(one_of("energy", "bandwidth"), "resource_type") or "energy"
    amount = fields.optional(integer(1, MAX_UNITS, "INVALID_AMOUNT"), "amount")
    seconds = fields.optional(scaled(HOUR_SECONDS, 180, MAX_TERM_SECONDS), "duration_hours")
    if problems:
        raise InputError.of(problems)
    return Need(resource=resource, amount=amount or DEFAULT_AMOUNTS[resource], duration_seconds=seconds or HOUR_SECONDS)


async def _burn_price_sun(runtime: Runtime, resource: Resource) -> int | None:
    with suppress(NodeUnavailable, TimeoutError):
        parameters = await asyncio.wait_for(runtime.node.parameters(), NODE_DEADLINE_SECONDS)
        return parameters["getEnergyFee" if resource == "energy" else "getTransactionFee"]
    return None
