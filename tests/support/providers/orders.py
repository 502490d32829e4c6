"""Needs and order requests, made as the engine makes them."""

import time
from fractions import Fraction

from tronplan.market.choice import choose
from tronplan.market.market import Market
from tronplan.model.market import Need, OrderRequest, Purchase
from tronplan.tron.address import Address

RECEIVER = Address.parse("TBXSw8fM4jpQkGc6zZjsVABFpVN7UvXPdV")
BURN_PRICE_SUN = Fraction(100)


def need(amount=130_000, resource="energy", receiver=RECEIVER, **fields):
    return Need(resource=resource, amount=amount, receiver=receiver, **fields)


def size_at(kind):
    """What a need of 130,000 buys there."""
    return 131_000 if kind == "tronbid" else 130_000


def request_for(provider, total_sun=3_900_000, max_total_sun=4_000_000, age_seconds=0):
    """For 130,000 energy or the package that holds it, with no quote asked."""
    purchase = Purchase(
        provider=provider.name,
        resource="energy",
        amount=size_at(provider.name),
        duration_seconds=3_600,
        receiver=RECEIVER,
        total_sun=total_sun,
    )
    attempted_at_ms = int((time.time() - age_seconds) * 1000)
    return OrderRequest(
        order_id="plan-0001", purchase=purchase, max_total_sun=max_total_sun, attempted_at_ms=attempted_at_ms
    )


async def prepared(provider, wanted=None, order_id="plan-0001"):
    """Quoted, chosen and prepared, with a cap of exactly the quoted total."""
    wanted = wanted or need()
    (purchase,) = choose(wanted, await Market([provider]).quote(wanted), None).purchases
    request = OrderRequest(order_id=order_id, purchase=purchase, max_total_sun=purchase.total_sun)
    memo = await provider.prepare(request)
    return request.model_copy(update={"memo": memo, "attempted_at_ms": int(time.time() * 1000)})


def requests_for(receivers, *, amount=65_000, age_seconds=0, resource="energy"):
    if isinstance(receivers, int):
        receivers = [Address(b"\x41" + number.to_bytes(20, "big")) for number in range(1, receivers + 1)]
    terms = {"provider": "", "resource": resource, "amount": amount, "duration_seconds": 3_600}
    return [
        OrderRequest(
            order_id=f"plan-{resource}-{number}",
            purchase=Purchase(**terms, receiver=receiver, total_sun=30 * amount),
            max_total_sun=31 * amount,
            attempted_at_ms=int((time.time() - age_seconds) * 1000),
        )
        for number, receiver in enumerate(receivers)
    ]
