"""Waiting for rented energy or bandwidth to arrive."""

import asyncio
import re
import time
from typing import Annotated, Any

from tronplan.errors import InputError
from tronplan.model.reads import DeliveryResult
from tronplan.model.request import (
    HIDDEN,
    MAX_UNITS,
    READ_IF_ABSENT,
    Reading,
    ReadWith,
    Request,
    Spelt,
    integer,
    scaled,
    text,
)
from tronplan.model.results import ExecutionResult, RentalResult
from tronplan.operations import reads
from tronplan.operations.arguments import Account, TimeoutMs, read_account
from tronplan.operations.operation import WAIT_SECONDS, Caller, needs_token, operation
from tronplan.operations.service import Service
from tronplan.plans.status import status
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import Address

ORDER_POLL_SECONDS = 0.25

_ORDER_ID = re.compile(r"plan-([0-9a-f]+)-[0-9]+")


def _account_without_order(value: object, reading: Reading[Any]) -> Address | None:
    return None if reading.has("order_id", "plan_id") else read_account(value, reading)


class DeliveryRequest(Request):
    timeout_ms: Annotated[TimeoutMs, Spelt("timeout_sec"), f"It waits at most {WAIT_SECONDS} s"] = None
    poll_interval_sec: Annotated[int, scaled(1_000, 1, 3_600_000), HIDDEN] = 0  # MERX's. We look at every block.
    order_id: Annotated[
        str | None, Spelt("order_id", "plan_id"), text(200), "An order's id, or a plan_id for all its orders"
    ] = None
    address: Annotated[Account, Spelt("address", "target_address"), ReadWith(_account_without_order)] = READ_IF_ABSENT
    energy_minimum: Annotated[int, integer(0, MAX_UNITS), "With address, in place of order_id"] = 0
    bandwidth_minimum: Annotated[int, integer(0, MAX_UNITS)] = 0

    def check(self, reading: Reading[Any]) -> None:
        if self.order_id is not None:
            for name in {"address", "energy_minimum", "bandwidth_minimum"} & reading.used.keys():
                reading.note(name, "does not go with order_id; give one or the other")
        elif reading.is_sound and not self.energy_minimum and not self.bandwidth_minimum:
            reading.note("order_id", "is required, or else energy_minimum or bandwidth_minimum")


@operation("Wait for rented energy", "anyone", lane="waiting")
async def wait_for_delegation(service: Service, request: DeliveryRequest, caller: Caller) -> DeliveryResult:
    """Use to wait until an order is delivered, or until an address has a level of energy or bandwidth. If the status
    is still waiting, call again: do not order again."""
    until = time.monotonic() + caller.seconds_left(request.timeout_ms)
    if request.order_id is None:
        return await _wait_for_level(service.runtime, request, until)
    if not caller.is_operator:
        raise needs_token("Looking up an order")
    return await _wait_for_order(service.runtime, request.order_id, until)


async def _wait_for_level(runtime: Runtime, request: DeliveryRequest, until: float) -> DeliveryResult:
    address, energy, bandwidth = request.address, request.energy_minimum, request.bandwidth_minimum
    while True:
        held = await reads.resources(runtime, address)
        has_it = held.energy.available >= energy and held.bandwidth.available >= bandwidth
        if has_it or (left := until - time.monotonic()) <= 0:
            message = f"{address} has {held.energy.available:,} energy and {held.bandwidth.available:,} bandwidth."
            return DeliveryResult(**dict(held), status="delivered" if has_it else "waiting", message=message)
        await asyncio.sleep(min(left, runtime.node.block_ms / 1000))


async def _wait_for_order(runtime: Runtime, order_id: str, until: float) -> DeliveryResult:
    """`order_id` may be a plan's, and then stands for all its orders."""
    match = _ORDER_ID.fullmatch(order_id)
    plan_id = f"plan_{match[1]}" if match else order_id
    while True:
        report = await status(runtime, plan_id)
        if not isinstance(report, ExecutionResult):
            raise InputError(f"{plan_id} has not been executed, so it has placed no order.", code="NOT_FOUND")
        orders = [order for order in report.execution.orders if not match or order.order_id == order_id]
        is_going = report.status in ("queued", "running")
        if not orders and (match or not is_going):
            raise InputError(f"{plan_id} has placed no {'such ' if match else ''}order.", code="NOT_FOUND")
        is_open = any(order.status in ("unknown", "placed") for order in orders) or (is_going and not match)
        if not is_open or time.monotonic() >= until:
            return await _delegation(runtime, report, orders, is_open=is_open)
        await asyncio.sleep(ORDER_POLL_SECONDS)


async def _delegation(
    runtime: Runtime, report: ExecutionResult, orders: list[RentalResult], *, is_open: bool
) -> DeliveryResult:
    held = await reads.resources(runtime, Address.parse(orders[-1].target_address if orders else report.from_))
    found = dict(held) | {"plan_id": report.plan_id, "orders": orders[-20:]}
    if is_open:
        return DeliveryResult(
            **found, status="waiting", message="Not all has arrived yet. Wait again; do not order again."
        )
    # A refused order was replaced by a later one, unless it is the last.
    if orders[-1].status == "delivered" and all(order.status != "undelivered" for order in orders):
        return DeliveryResult(**found, status="delivered", message="The chain shows the delegation.")
    return DeliveryResult(**found, status="undelivered", message=report.message or "It was refused or did not arrive.")
