"""The sandbox's own sellers of energy and bandwidth. They take no payment, and deliver by real delegation."""

import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field, StrictInt

from tronplan.config.sandbox_accounts import provider_address, provider_key
from tronplan.ledger import resources
from tronplan.ledger.outcome import Rejected
from tronplan.sandbox.protojson import Json
from tronplan.sandbox.records import SellerOrder, SellerTerms
from tronplan.sandbox.store import ChainStore
from tronplan.tron.address import Address
from tronplan.tron.chain import Block
from tronplan.tron.crypto import sign
from tronplan.tron.transaction import RESOURCES, Resource, Transaction, delegate, undelegate

_HOUR_SECONDS = 3_600
_MAX_DURATION_SECONDS = 30 * 24 * _HOUR_SECONDS


class OrderRefused(Exception):
    pass


class SellerRequest(BaseModel):
    client_order_id: Annotated[str, Field(min_length=1, max_length=200)]
    resource: Resource
    amount: Annotated[StrictInt, Field(gt=0)]
    duration_seconds: Annotated[StrictInt, Field(gt=0, le=_MAX_DURATION_SECONDS)]
    receiver: Address
    max_total_sun: StrictInt


class SellerBatch(BaseModel):
    orders: list[SellerRequest]


class SellerQuestion(BaseModel):
    client_order_ids: list[str]


def default_terms() -> dict[str, dict[Resource, SellerTerms]]:
    bandwidth = SellerTerms(price_sun=1_200, minimum=1_000)  # Dearer than burning, as it usually is.
    return {
        "sandbox-cheap": {"energy": SellerTerms(price_sun=30, minimum=65_000), "bandwidth": bandwidth},
        "sandbox-small": {"energy": SellerTerms(price_sun=45, minimum=32_000), "bandwidth": bandwidth},
        "sandbox-bulk": {"energy": SellerTerms(price_sun=36, minimum=50_000), "bandwidth": bandwidth},
    }


def offers(store: ChainStore, provider: str) -> Json:
    terms, promised_sun = store.meta.terms[provider], _promised_sun(store, provider)
    return {
        resource: vars(terms[resource]) | {"available": _available(store, provider, resource, promised_sun)}
        for resource in RESOURCES
    }


def _promised_sun(store: ChainStore, provider: str) -> Counter[Resource]:
    promised_sun = Counter[Resource]()
    for order in store.orders_due(0):
        promised_sun[order.resource] += order.stake_sun if order.provider == provider else 0
    return promised_sun


def _available(store: ChainStore, provider: str, resource: Resource, promised_sun: Counter[Resource]) -> int:
    state = store.state(store.head.number)
    account, pool = state.account(provider_address(provider)), state.pool(resource)
    assert account is not None
    free_sun = resources.delegatable_sun(account.meter(resource), pool, resources.slot_of(store.head.time_ms))
    units = resources.units_of(max(0, free_sun - promised_sun[resource]), pool)
    cap = store.meta.terms[provider][resource].available
    return units if cap is None else min(units, cap)


def place(store: ChainStore, provider: str, request: SellerRequest) -> SellerOrder:
    return store.order(provider, request.client_order_id) or _accept(
        store, provider, request, _promised_sun(store, provider)
    )


def place_batch(store: ChainStore, provider: str, batch: SellerBatch) -> Json:
    """A row that is refused is kept as a failed order, so that asking again gives the same answer."""
    promised_sun, rows = _promised_sun(store, provider), list[Json]()
    for request in batch.orders:
        try:
            order = store.order(provider, request.client_order_id) or _accept(store, provider, request, promised_sun)
            rows.append({"order": show(order)})
        except OrderRefused as error:
            store.save_order(replace(_order(provider, request, 0, 0), status="failed", due_ms=None))
            rows.append({"error": str(error)})
    return {"rows": rows}


def find_batch(store: ChainStore, provider: str, question: SellerQuestion) -> Json:
    orders = (store.order(provider, client_order_id) for client_order_id in question.client_order_ids)
    return {"rows": [{"order": order and show(order)} for order in orders]}


def _accept(store: ChainStore, provider: str, request: SellerRequest, promised_sun: Counter[Resource]) -> SellerOrder:
    resource, amount = request.resource, request.amount
    terms = store.meta.terms[provider][resource]
    total_sun = terms.price_sun * amount * -(-request.duration_seconds // _HOUR_SECONDS)
    state = store.state(store.head.number + 1)
    receiver = state.account(request.receiver)
    if amount < terms.minimum:
        raise OrderRefused(f"the smallest order is {terms.minimum} {resource}, not {amount}")
    if amount % terms.step:
        raise OrderRefused(f"{resource} is sold in multiples of {terms.step}, which {amount} is not")
    if amount > (available := _available(store, provider, resource, promised_sun)):
        raise OrderRefused(f"only {available} {resource} is available, not {amount}")
    if total_sun > request.max_total_sun:
        raise OrderRefused(f"the order costs {total_sun} sun, above its max_total_sun of {request.max_total_sun}")
    if receiver is None:
        raise OrderRefused(f"the receiver {request.receiver} has no account; send it some TRX first")
    if receiver.is_contract:
        raise OrderRefused(f"the receiver {request.receiver} is a contract, which cannot be delegated to")
    order = _order(provider, request, resources.stake_for(amount, state.pool(resource)), total_sun)
    store.save_order(order)
    promised_sun[resource] += order.stake_sun
    return order


def _order(provider: str, request: SellerRequest, stake_sun: int, total_sun: int) -> SellerOrder:
    return SellerOrder(
        provider=provider,
        client_order_id=request.client_order_id,
        id=secrets.token_hex(8),
        resource=request.resource,
        amount=request.amount,
        stake_sun=stake_sun,
        receiver=request.receiver,
        duration_seconds=request.duration_seconds,
        total_sun=total_sun,
    )


def show(order: SellerOrder) -> Json:
    return {
        "id": order.id,
        "client_order_id": order.client_order_id,
        "status": order.status,
        "amount": order.amount,
        "total_sun": order.total_sun,
        "txid": order.txid and order.txid.hex(),
    }


def fill_orders(store: ChainStore, block: Block, include: Callable[[Transaction], None]) -> None:
    """Deliver the new orders and take back the ended ones, in the block that is being made."""
    for position, order in enumerate(store.orders_due(block.time_ms)):
        delivering = order.status == "pending"
        act = delegate if delivering else undelegate
        transaction = Transaction.build(
            act(provider_address(order.provider), order.receiver, order.resource, order.stake_sun),
            reference_block_id=store.head.id,
            expiration_ms=store.head.time_ms + store.meta.block_time_ms + 60_000,
            timestamp_ms=block.time_ms + position,  # Two equal orders must not share a txID.
        )
        try:
            include(transaction.signed_with([sign(provider_key(order.provider), transaction.txid)]))
        except Rejected:
            store.save_order(replace(order, status="failed", due_ms=None))
            continue
        if delivering:
            store.save_order(_delivered(replace(order, txid=transaction.txid), block))
        else:
            store.save_order(replace(order, status="ended", due_ms=None, ended_in=block.number))


def _delivered(order: SellerOrder, block: Block) -> SellerOrder:
    due_ms = block.time_ms + order.duration_seconds * 1000
    return replace(order, status="delivered", due_ms=due_ms, delivered_in=block.number)


def take_back(store: ChainStore, id_or_receiver: str | Address) -> None:
    orders = [
        order
        for order in store.orders()
        if order.status == "delivered" and id_or_receiver in (order.id, order.client_order_id, order.receiver)
    ]
    if not orders:
        raise LookupError(f"no delivered order has the id or the receiver {id_or_receiver}")
    for order in orders:
        store.save_order(replace(order, due_ms=store.head.time_ms))


def undo_after_head(store: ChainStore) -> None:
    """What the providers did in blocks that a fork removed, they must do again."""
    for order in store.orders():
        if order.delivered_in > store.head.number:
            store.save_order(replace(order, status="pending", due_ms=0, txid=None, delivered_in=0, ended_in=0))
        elif order.ended_in > store.head.number:
            store.save_order(replace(order, status="delivered", due_ms=store.head.time_ms, ended_in=0))
