"""Waiting for rented energy or bandwidth to arrive."""

import asyncio
import re
import time

from tronplan.errors import InputError
from tronplan.model.reads import DeliveryResult
from tronplan.model.results import ExecutionResult, RentalResult
from tronplan.operations import reads
from tronplan.operations.service import Service
from tronplan.tron.address import Address

ORDER_POLL_SECONDS = 0.25

_ORDER_ID = re.compile(r"plan-([0-9a-f]+)-[0-9]+")


async def wait_for_resources(
    service: Service, address: Address, *, energy: int, bandwidth: int, seconds: float
) -> DeliveryResult:
    until = time.monotonic() + seconds
    while True:
        held = await reads.resources(service.runtime, address)
        has_it = held.energy.available >= energy and held.bandwidth.available >= bandwidth
        if has_it or (left := until - time.monotonic()) <= 0:
            message = f"{address} has {held.energy.available:,} energy and {held.bandwidth.available:,} bandwidth."
            return DeliveryResult(**dict(held), status="delivered" if has_it else "waiting", message=message)
        await asyncio.sleep(min(left, service.runtime.node.block_ms / 1000))


async def wait_for_order(service: Service, order_id: str, *, seconds: float) -> DeliveryResult:
    """`order_id` may be a plan's, and then stands for all its orders."""
    match = _ORDER_ID.fullmatch(order_id)
    plan_id, until = f"plan_{match[1]}" if match else order_id, time.monotonic() + seconds
    while True:
        report = await service.plans.status(plan_id)
        if not isinstance(report, ExecutionResult):
            raise InputError(f"{plan_id} has not been executed, so it has placed no order.", code="NOT_FOUND")
        orders = [order for order in report.execution.orders if not match or order.order_id == order_id]
        is_going = report.status in ("queued", "running")
        if not orders and (match or not is_going):
            raise InputError(f"{plan_id} has placed no {'such ' if match else ''}order.", code="NOT_FOUND")
        is_open = any(order.status in ("unknown", "placed") for order in orders) or (is_going and not match)
        if not is_open or time.monotonic() >= until:
            return await _delegation(service, report, orders, is_open=is_open)
        await asyncio.sleep(ORDER_POLL_SECONDS)


async def _delegation(
    service: Service, report: ExecutionResult, orders: list[RentalResult], *, is_open: bool
) -> DeliveryResult:
    held = await reads.resources(service.runtime, Address.parse(orders[-1].target_address if orders else report.from_))
    found = dict(held) | {"plan_id": report.plan_id, "orders": orders[-20:]}
    if is_open:
        return DeliveryResult(
            **found, status="waiting", message="Not all has arrived yet. Wait again; do not order again."
        )
    # A refused order was replaced by a later one, unless it is the last.
    if orders[-1].status == "delivered" and all(order.status != "undelivered" for order in orders):
        return DeliveryResult(**found, status="delivered", message="The chain shows the delegation.")
    return DeliveryResult(**found, status="undelivered", message=report.message or "It was refused or did not arrive.")
