"""Reads what rules watch: each thing once, however many rules watch it. A read that fails gives no figure."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from tronplan.automation.rentals import SAME_END_MS, ending_units, read_locks
from tronplan.errors import Error, NodeUnavailable
from tronplan.market.market import price_rows
from tronplan.model.intent import Asset
from tronplan.model.market import Need, PriceRow
from tronplan.model.rule import MILLISUN_PER_SUN, Balance, Gauge, Price, Rentals
from tronplan.node.clocks import old_head
from tronplan.node.fork import Fork
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.view import ForkView
from tronplan.tron.address import Address

_log = logging.getLogger("tronplan.automation")


@dataclass(frozen=True)
class Unread:
    cause: str


Readings = dict[Gauge, int | Unread]


async def read_gauges(runtime: Runtime, chain_id: int, gauges: Collection[Gauge]) -> Readings:
    prices = [gauge for gauge in gauges if isinstance(gauge, Price)]
    on_chain = [gauge for gauge in gauges if not isinstance(gauge, Price)]
    groups: dict[Need, list[Price]] = defaultdict(list)
    for price in prices:
        need = Need(resource=price.resource, amount=price.amount, duration_seconds=price.duration_seconds)
        groups[need].append(price)
    quoted = [(group, _prices(runtime, need, group)) for need, group in groups.items()]
    return await _together([(on_chain, _on_chain(runtime, chain_id, on_chain)), *quoted])


async def quote(runtime: Runtime, need: Need) -> list[PriceRow]:
    return price_rows(need, await runtime.market.quote(need))


async def _together(parts: Sequence[tuple[Sequence[Gauge], Awaitable[Readings]]]) -> Readings:
    found = await asyncio.gather(*(_or_unread(gauges, reading) for gauges, reading in parts))
    return {gauge: value for readings in found for gauge, value in readings.items()}


async def _or_unread(gauges: Sequence[Gauge], reading: Awaitable[Readings]) -> Readings:
    try:
        return await reading
    except Error as error:
        return dict.fromkeys(gauges, Unread(error.message))
    except Exception:  # One unreadable reply or token must not fail the other rules' readings.
        _log.warning("A reading for rules failed.", exc_info=True)
        return dict.fromkeys(gauges, Unread("The answer could not be understood; the worker's log has the cause."))


async def _prices(runtime: Runtime, need: Need, gauges: Sequence[Price]) -> Readings:
    readings: Readings = dict.fromkeys(gauges, Unread(f"No provider has a price for {need.resource}."))
    for row in reversed(await quote(runtime, need)):  # The cheapest comes last, and stands.
        lasts = (row.duration_seconds or 0) >= need.duration_seconds
        in_stock = row.available is None or row.available >= (row.amount or 0)
        if row.amount and row.total_sun is not None and lasts and in_stock:
            millisun = row.total_sun * MILLISUN_PER_SUN // row.amount
            readings |= {gauge: millisun for gauge in gauges if row.can_buy or not gauge.buyable}
    return readings


async def _on_chain(runtime: Runtime, chain_id: int, gauges: Sequence[Balance | Rentals]) -> Readings:
    if not gauges:
        return {}
    fork = await Fork.open(runtime.node, runtime.cache, None)
    if fork.chain.chain_id != chain_id:
        raise NodeUnavailable("The node is on another chain.")
    if gap := await old_head(runtime.node, fork.head):
        raise NodeUnavailable(gap.sentences)
    holdings: dict[Asset, list[Balance]] = defaultdict(list)
    resources: dict[Address, list[Balance]] = defaultdict(list)
    for gauge in (gauge for gauge in gauges if isinstance(gauge, Balance)):
        (resources[gauge.address] if gauge.asset in ("energy", "bandwidth") else holdings[gauge.asset]).append(gauge)
    rentals = [gauge for gauge in gauges if isinstance(gauge, Rentals)]
    readings = await _together(
        [(rentals, _rentals(runtime, chain_id, rentals)), *((g, _resources(runtime, g)) for g in resources.values())]
    )
    for group in holdings.values():  # One asset at a time, so that a token which cannot be read spoils no other.
        readings |= await _or_unread(group, fork.evaluate(partial(_holdings, runtime, fork, group)))
    return readings


def _holdings(runtime: Runtime, fork: Fork, gauges: Sequence[Balance]) -> Readings:
    readings: Readings = {}
    for gauge in gauges:
        held = ForkView(fork, fork, fork.head, gauge.address, runtime.names).balance(gauge.asset)
        readings[gauge] = Unread(f"The token {gauge.asset} gave no balance.") if held is None else int(held)
    return readings


async def _resources(runtime: Runtime, gauges: Sequence[Balance]) -> Readings:
    reply = await runtime.node.resources(gauges[0].address)

    def left(limit: str, used: str) -> int:
        return max(0, int(reply.get(limit, 0)) - int(reply.get(used, 0)))

    # A transaction draws on staked or on free bandwidth, never on both.
    bandwidth = max(left("NetLimit", "NetUsed"), left("freeNetLimit", "freeNetUsed"))
    return {gauge: left("EnergyLimit", "EnergyUsed") if gauge.asset == "energy" else bandwidth for gauge in gauges}


async def _rentals(runtime: Runtime, chain_id: int, gauges: Sequence[Rentals]) -> Readings:
    by_address: dict[Address, list[Rentals]] = defaultdict(list)
    for gauge in gauges:
        by_address[gauge.address].append(gauge)

    async def read(group: Sequence[Rentals]) -> Readings:
        locks, now_ms = await read_locks(runtime.node, group[0].address), runtime.clock.now_ms()
        readings: Readings = {}
        for gauge in group:
            ends_ms = {lock.ends_ms for lock in locks if lock.resource == gauge.resource and lock.ends_ms > now_ms}
            near = [(end_ms - SAME_END_MS, end_ms + SAME_END_MS) for end_ms in ends_ms]
            rentals = await runtime.store.rentals.delivered(chain_id, gauge.address, gauge.resource, near)
            readings[gauge] = ending_units(gauge, rentals, locks, now_ms)
        return readings

    return await _together([(group, read(group)) for group in by_address.values()])
