"""Places orders and sees them through. One is marked before it is placed; whoever finds the mark only settles it."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from tronplan.engine import stake
from tronplan.engine.checks import Stop, require_not_stale
from tronplan.engine.progress import DELIVERED_PERCENT, Progress
from tronplan.market.provider import ProviderError
from tronplan.model.clock import now_ms
from tronplan.model.market import OrderReply, OrderRequest, Purchase
from tronplan.model.plan import Failure
from tronplan.model.run import Rental
from tronplan.node.api import Node
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX, trx_text
from tronplan.tron.transaction import Resource

PRICE_ROOM_PERCENT = 5
SHORT_AFTER_BLOCKS = 4
MAX_TXIDS = 20


async def resource_limit(node: Node, address: Address, resource: Resource) -> int:
    limit: int = (await node.resources(address)).get("EnergyLimit" if resource == "energy" else "NetLimit", 0)
    return limit


class Orders:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._node, self._providers = runtime.node, runtime.market.providers
        self._asked_at: dict[int, float] = {}
        self._first_seen_block: dict[int, int] = {}

    async def place(
        self,
        progress: Progress,
        purchases: Sequence[Purchase],
        step: int,
        *,
        explicit: bool,
        spare_sun: int,
        held: Mapping[Resource, int] | None = None,
    ) -> bool:
        """One after another, stopping at the first that is not surely placed. False if it must wait its turn.

        `held` is the limits already seen. Below them, a lagging node would make an older rental pass for this one.
        """
        limits = {p.resource: await resource_limit(self._node, p.receiver, p.resource) for p in purchases}
        run = progress.run
        for purchase in purchases:
            provider, number = self._providers[purchase.provider], len(run.orders) + 1
            room_sun = min(spare_sun // len(purchases), purchase.total_sun * PRICE_ROOM_PERCENT // 100)
            request = OrderRequest(
                order_id=f"{run.id.replace('_', '-')}-{number}",
                purchase=purchase,
                max_total_sun=purchase.total_sun + room_sun,
                attempted_at_ms=now_ms(),
            )
            entry = Rental(
                number=number,
                step=step,
                explicit=explicit,
                request=request,
                limit_before=max(limits[purchase.resource], (held or {}).get(purchase.resource, 0)),
                waiting_since_ms=now_ms(),
            )
            try:
                request = request.model_copy(update={"memo": await provider.prepare(request)})
                entry = entry.model_copy(update={"request": request})
            except ProviderError as error:
                entry = _with_reply(entry, OrderReply(state="refused", message=error.message))
            require_not_stale(progress)
            if not await self._runtime.store.runs.add_order(run, entry, one_at_a_time=provider.one_order_at_a_time):
                return False
            if entry.state == "refused":
                break
            entry = _with_reply(entry, await provider.place(request))
            self._asked_at[number] = time.monotonic()
            await self._runtime.store.runs.update_orders(run, [entry])
            latest = await self._runtime.store.runs.get(run.id, run)
            if entry.state != "placed" or latest is None or latest.revision != run.revision + 2:
                break
            run = latest
        return True

    async def tend(self, progress: Progress) -> bool:
        """Learn what has become of the open orders. True if anything changed."""
        run = progress.run
        before = [order for order in run.orders if order.is_open]
        if await stake.delegate_missing(self._runtime, progress, before):
            return True
        head = await self._node.head()
        orders = [stake.outcome(progress, order) if order.staker else order for order in before]
        if any(order.staker for order in before) and orders != before:
            await self._runtime.store.runs.update_orders(run, orders)
            return True
        # Settling may resend, which would buy an order that was never placed for a run that has no use for it.
        wanted = not (run.stop or run.cancelled)
        orders = list(await asyncio.gather(*(self._ask(order, may_resend=wanted) for order in orders)))
        for key in {(order.request.purchase.receiver, order.request.purchase.resource) for order in orders}:
            batch = [
                o for o in orders if o.is_open and (o.request.purchase.receiver, o.request.purchase.resource) == key
            ]
            closed = {order.number: order for order in await self._close(progress, batch, head.number)} if batch else {}
            orders = [closed.get(order.number, order) for order in orders]
        changed = [order for order, old in zip(orders, before, strict=True) if order != old]
        if changed:
            await self._runtime.store.runs.update_orders(run, changed)
        return bool(changed)

    async def _ask(self, order: Rental, *, may_resend: bool, now: bool = False) -> Rental:
        provider = self._providers.get(order.request.purchase.provider)
        last_asked = self._asked_at.get(order.number)
        if provider is None:
            return order
        if not now and last_asked and time.monotonic() - last_asked < max(0.5, provider.check_interval_seconds):
            return order
        self._asked_at[order.number] = time.monotonic()
        if order.state == "placed" and order.reply:
            return _with_reply(order, await provider.check(order.request, order.reply))
        return _with_reply(order, await provider.settle(order.request, order.reply)) if may_resend else order

    async def _close(self, progress: Progress, batch: list[Rental], head_block: int) -> list[Rental]:
        """Orders for one receiver and resource that were placed together, and so share one starting point."""
        first, purchase = batch[0], batch[0].request.purchase
        arrived = await resource_limit(self._node, purchase.receiver, purchase.resource) - first.limit_before
        arrived -= _lent_beside(progress, first)
        expected = sum(order.request.purchase.amount for order in batch)
        is_late = now_ms() > max(order.waiting_since_ms for order in batch) + self._runtime.delivery_ms
        if arrived * 100 >= expected and first.number not in self._first_seen_block:
            self._first_seen_block[first.number] = head_block
            batch = list(await asyncio.gather(*(self._ask(o, may_resend=False, now=True) for o in batch)))
        # A node shows a delegation while it is still pending, and a producer might put our transaction before it.
        in_blocks = await self._delegated_in_blocks(batch)
        blocks_seen = head_block - self._first_seen_block.get(first.number, head_block)
        arrived = max(arrived if blocks_seen or is_late else 0, in_blocks)
        is_whole = arrived * 100 >= expected * DELIVERED_PERCENT
        all_sent = all(order.reply and order.reply.filled_amount is not None for order in batch)
        if not (is_whole or is_late or (all_sent and blocks_seen >= SHORT_AFTER_BLOCKS)):
            return batch
        closed = []
        for order in sorted(batch, key=lambda order: order.state != "placed"):
            amount = order.request.purchase.amount
            share = amount if is_whole else min(amount, max(0, arrived))  # Under 1 % is only the ratio's drift.
            arrived -= share
            state = "delivered" if share * 100 >= amount else "undelivered"
            update = {"state": state, "delivered": share if state == "delivered" else 0, "closed_block": head_block}
            closed.append(order.model_copy(update=update) if order.is_open else order)
        return closed

    async def _delegated_in_blocks(self, batch: Sequence[Rental]) -> int:
        """The units that the providers' own transactions are seen on the chain to have given the receiver."""
        purchase = batch[0].request.purchase
        txids = {txid for order in batch if order.reply for txid in order.reply.delegation_txids[:MAX_TXIDS]}

        async def stake_sun(text: str) -> int:
            try:
                txid = bytes.fromhex(text.removeprefix("0x"))
            except ValueError:
                return 0
            receipt = await self._node.receipt(txid) if len(txid) == 32 else None
            if receipt is None or receipt.block_time_ms < batch[0].request.attempted_at_ms - 60_000:
                return 0
            for contract in (await self._node.transaction(txid)).get("raw_data", {}).get("contract", ()):
                value = contract.get("parameter", {}).get("value", {})
                ours = (value.get("receiver_address"), value.get("resource", "BANDWIDTH").lower())
                if contract.get("type") == "DelegateResourceContract" and ours == (
                    str(purchase.receiver),
                    purchase.resource,
                ):
                    return int(value.get("balance", 0))
            return 0

        if not (total_trx := sum(await asyncio.gather(*map(stake_sun, txids))) // SUN_PER_TRX):
            return 0
        return await stake.units_for(self._node, purchase, total_trx)


def require_delivered(progress: Progress) -> None:
    for order in progress.run.orders:
        if order.state == "undelivered":
            purchase, cost = order.request.purchase, trx_text(progress.order_cost_sun(order))
            fate = (
                "did not deliver" if order.reply and order.reply.state == "placed" else "never confirmed or delivered"
            )
            raise Stop(
                Failure(
                    error="DELEGATION_TIMEOUT",
                    message=f"{purchase.provider} {fate} {purchase.amount:,} {purchase.resource} in time; "
                    f"its price of {cost} counts as spent, and this step was not sent",
                    remedy=f"Ask {purchase.provider} about order {order.request.order_id}. "
                    "Resume the run once it has arrived, or to buy anew.",
                    step=order.step if order.step not in progress.completed else None,
                )
            )


def _lent_beside(progress: Progress, order: Rental) -> int:
    """What the user's own stake gave in the same split: it raises the same limit, and is closed first."""
    return sum(
        other.delivered
        for other in progress.run.orders
        if other.staker
        and (other.step, other.limit_before) == (order.step, order.limit_before)
        and other.request.purchase.resource == order.request.purchase.resource
    )


def _with_reply(order: Rental, reply: OrderReply) -> Rental:
    if order.state == "placed" and reply.state == "unknown":
        return order
    newly_placed = order.state == "unknown" and reply.state == "placed"
    since_ms = now_ms() if newly_placed or order.reply is None else order.waiting_since_ms
    return order.model_copy(update={"state": reply.state, "reply": reply, "waiting_since_ms": since_ms})
