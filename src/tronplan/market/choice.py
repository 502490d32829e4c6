"""Which orders fill a need at the lowest total cost. No I/O."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from types import MappingProxyType

from tronplan.market.provider import Answer, Quote
from tronplan.model.market import Choice, MissedSaving, Need, Purchase
from tronplan.tron.amounts import trx_text

MAX_ORDERS = 100
# Each further order is one more that can go wrong, so more of them must save this much.
SPLIT_SAVING_PERCENT = 5


@dataclass(frozen=True)
class _Offer:
    provider: str
    quote: Quote
    funds_sun: int | None  # None: no limit.


@dataclass(frozen=True)
class _Order:
    offer: _Offer
    amount: int

    @property
    def total_sun(self) -> int:
        return self.offer.quote.total_sun(self.amount)


_Orders = tuple[_Order, ...]


@dataclass(frozen=True)
class _Goal:
    amount: int
    burn_price_sun: Fraction | None
    most_orders: int = MAX_ORDERS

    def uncovered(self, orders: _Orders) -> int:
        return max(0, self.amount - sum(order.amount for order in orders))

    def cost_sun(self, orders: _Orders) -> Fraction | int:
        rent_sun = sum(order.total_sun for order in orders)
        uncovered = self.uncovered(orders)
        return rent_sun + uncovered * self.burn_price_sun if uncovered and self.burn_price_sun else rent_sun

    def best(self, candidates: Sequence[_Orders]) -> _Orders:
        """At equal cost the fewest orders win, and so burning wins a tie: it needs no wait."""
        if self.burn_price_sun is None:
            candidates = [orders for orders in candidates if not self.uncovered(orders)]
        else:
            candidates = [(), *candidates]
        return min(candidates, key=lambda orders: (self.cost_sun(orders), len(orders)), default=())

    def fewer_unless_dearer(self, few: _Orders, many: _Orders) -> _Orders:
        if not (few and many):
            return few or many
        return self.best([few, many]) if self.saves_enough(few, many) or len(many) <= len(few) else few

    def saves_enough(self, usual: _Orders, other: _Orders) -> bool:
        return bool(other) and self.cost_sun(other) * 100 < self.cost_sun(usual) * (100 - SPLIT_SAVING_PERCENT)


def choose(
    need: Need,
    answers: Sequence[Answer],
    burn_price_sun: Fraction | None,
    *,
    exclude: frozenset[str] = frozenset(),
    committed_sun: Mapping[str, int] = MappingProxyType({}),
    most_orders: int = MAX_ORDERS,
) -> Choice:
    """The cheapest way to meet `need`, with burning as one more offer unless its price is None.

    Without burning, the need is covered whole or not at all; `missed` then says where a key or a deposit would
    cover it, with a saving of 0. `committed_sun` is what other planned orders will take from each balance.
    """
    if need.amount <= 0:
        return Choice()
    if need.receiver is None:
        raise ValueError("an order needs a receiver")
    goal = _Goal(need.amount, burn_price_sun, most_orders)
    usable = [answer for answer in answers if answer.provider not in exclude]
    funds_sun = {answer.provider: _funds_sun(answer, committed_sun) for answer in usable}
    offers = [
        _Offer(answer.provider, quote, funds_sun[answer.provider])
        for answer in usable
        if answer.quote and not answer.quote.blocked
        for quote in answer.quote.sizes
        if quote.duration_seconds >= need.duration_seconds
    ]
    orders = _cheapest(goal, offers)
    purchases = tuple(
        Purchase(
            provider=order.offer.provider,
            resource=need.resource,
            amount=order.amount,
            duration_seconds=order.offer.quote.duration_seconds,
            receiver=need.receiver,
            total_sun=order.total_sun,
            filled_by=order.offer.quote.filled_by,
        )
        for order in orders
    )
    uncovered = goal.uncovered(orders)
    missed = _missed(goal, offers, orders, usable) if uncovered else None
    return Choice(purchases=purchases, uncovered=uncovered, missed=missed)


def in_packages(amount: int, sizes: Sequence[Quote]) -> tuple[int, int, int]:
    """The units, the sun and the number of orders with which one provider's packages cover `amount`; zeros if none."""
    orders = _cheapest(_Goal(amount, None), [_Offer("", size, None) for size in sizes])
    return sum(order.amount for order in orders), sum(order.total_sun for order in orders), len(orders)


def _funds_sun(answer: Answer, committed_sun: Mapping[str, int]) -> int | None:
    if answer.account != "open":
        return -1  # Not even a free order.
    if answer.balance_sun is None:
        return None
    return max(0, answer.balance_sun - committed_sun.get(answer.provider, 0))


def _cheapest(goal: _Goal, offers: Sequence[_Offer]) -> _Orders:
    """All from one provider if any one order fills the need for less than burning; only otherwise a split."""
    whole = [(order,) for order in _next_orders(offers, (), goal.amount) if order.amount >= goal.amount]
    series = list(_series(goal, offers))
    if single := goal.best(whole):
        if not series:
            return single
        covering = goal.fewer_unless_dearer(single, goal.best([each for each in series if not goal.uncovered(each)]))
        # The next package may be twice the size, and burning what the smaller one leaves far cheaper.
        short = goal.best([each for each in series if each[0].offer.quote.minimum == each[0].offer.quote.maximum])
        return short if goal.saves_enough(covering, short) else covering
    splits = list(_splits(goal, offers, _unit_price_sun))
    few = goal.best([*series, *(each for each in splits if len(each) == 1)]) if series else ()
    return goal.fewer_unless_dearer(few, goal.best(splits))


def _series(goal: _Goal, offers: Sequence[_Offer]) -> Iterator[_Orders]:
    """At each provider that has packages or a maximum below the need: the largest orders first, so they are few."""
    limited = (offer.provider for offer in offers if (offer.quote.maximum or goal.amount) < goal.amount)
    for provider in dict.fromkeys(limited):
        own = [offer for offer in offers if offer.provider == provider]
        yield from _splits(goal, own, lambda order: (-order.amount, order.total_sun))


def _unit_price_sun(order: _Order) -> tuple[Fraction, int]:
    return Fraction(order.total_sun, order.amount), -order.amount


def _splits(
    goal: _Goal, offers: Sequence[_Offer], rank: Callable[[_Order], tuple[Fraction | int, int]]
) -> Iterator[_Orders]:
    """Takes all of the first offer by `rank`, again and again, and yields each way to stop after one more order."""
    taken: _Orders = ()
    while len(taken) < goal.most_orders:
        wanted = goal.uncovered(taken)
        options = list(_next_orders(offers, taken, wanted))
        for order in options:
            yield _trimmed((*taken, order), goal.amount)
        partial = [order for order in options if order.amount < wanted]
        if not partial:
            return
        taken = (*taken, min(partial, key=rank))


def _next_orders(offers: Sequence[_Offer], taken: _Orders, wanted: int) -> Iterator[_Order]:
    """At each offer, the order that comes nearest to `wanted` with the stock and funds that `taken` leaves."""
    for offer in offers:
        quote = offer.quote
        earlier = [order for order in taken if order.offer.provider == offer.provider]
        covering = quote.covering(wanted)
        limits = [covering]
        if quote.maximum is not None:
            limits.append(quote.maximum)
        if quote.available is not None:
            limits.append(quote.available - sum(order.amount for order in earlier))
        if offer.funds_sun is not None:
            left_sun = offer.funds_sun - sum(order.total_sun for order in earlier) - quote.flat_sun
            if left_sun < 0:
                continue
            if quote.price_sun:
                limits.append(left_sun // quote.price_sun)
        limit = min(limits)
        amount = covering if limit == covering else max(quote.minimum, limit - limit % quote.step)
        if 0 < amount <= limit:
            yield _Order(offer, amount)


def _trimmed(orders: _Orders, needed: int) -> _Orders:
    """Where the last order's minimum overshoots, the ones before it give the excess back, dearest first."""
    excess = sum(order.amount for order in orders) - needed
    kept = []
    for order in reversed(orders):
        amount = min(order.amount, order.offer.quote.covering(order.amount - excess)) if excess > 0 else order.amount
        excess -= order.amount - amount
        if amount:
            kept.append(_Order(order.offer, amount))
    return tuple(reversed(kept))


def _missed(goal: _Goal, offers: Sequence[_Offer], chosen: _Orders, answers: Sequence[Answer]) -> MissedSaving | None:
    """Chooses again with each provider in turn fully funded, and names the one that would save most."""
    found: list[tuple[Fraction | int, MissedSaving]] = []
    for answer in answers:
        own = next((offer for offer in offers if offer.provider == answer.provider), None)
        if own is None or own.funds_sun is None or answer.account == "unreadable":
            continue
        funded = [replace(offer, funds_sun=None) if offer.provider == own.provider else offer for offer in offers]
        orders = _cheapest(goal, funded)
        spent_sun = sum(order.total_sun for order in orders if order.offer.provider == own.provider)
        held_sun = max(0, own.funds_sun)
        saving_sun = max(0, int(goal.cost_sun(chosen) - goal.cost_sun(orders)))
        if spent_sun <= held_sun or (goal.burn_price_sun is not None and not saving_sun):
            continue
        missed = MissedSaving(
            provider=own.provider,
            saving_sun=saving_sun,
            deposit_sun=max(spent_sun - held_sun, own.quote.minimum_deposit_sun),
            reason=answer.note or f"the balance there has only {trx_text(held_sun)} to spend",
        )
        found.append((goal.cost_sun(orders), missed))
    return min(found, key=lambda pair: pair[0])[1] if found else None
