"""Which provider serves which of many receivers. No I/O."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from tronplan.market.choice import choose
from tronplan.market.provider import Answer
from tronplan.model.market import Choice, Need, Purchase

_Limits = tuple[int | None, ...]  # Of units, sun and orders. None: no limit.


@dataclass
class _Kind:
    """Needs that differ only in their receiver, and are not served yet."""

    need: Need
    burn_price_sun: Fraction | None
    positions: list[int]
    choice: Choice | None = None

    @property
    def purchase(self) -> Purchase | None:
        return self.choice.purchases[0] if self.choice and self.choice.purchases else None

    def cost(self, choice: Choice) -> tuple[Fraction, Fraction]:
        """The units that can be neither rented nor burned, and then the sun."""
        rent_sun = Fraction(sum(purchase.total_sun for purchase in choice.purchases))
        if self.burn_price_sun is None:
            return Fraction(choice.uncovered), rent_sun
        return Fraction(0), rent_sun + choice.uncovered * self.burn_price_sun


class _Room:
    """What is left of each provider's stock, of our balance there, and of the orders that it can take in time."""

    def __init__(self, answers: Sequence[Answer], orders: Mapping[str, int]) -> None:
        self._answers = answers
        self.left: dict[str, _Limits] = {
            answer.provider: (_stock(answer), answer.balance_sun, orders.get(answer.provider)) for answer in answers
        }
        self.unspent: frozenset[str] = frozenset()  # Providers whose stock no order uses up.
        self._shown: tuple[dict[str, _Limits], list[Answer]] = {}, []  # The answers as they stood with so much left.

    def choose(self, kind: _Kind, without: str = "") -> Choice:
        if self._shown[0] != self.left:
            open_ = (answer for answer in self._answers if self.left[answer.provider][2] != 0)
            self._shown = dict(self.left), [self._as_left(answer) for answer in open_]
        answers = self._shown[1]
        return choose(kind.need, answers, kind.burn_price_sun, exclude=frozenset({without}), most_orders=1)

    def _as_left(self, answer: Answer) -> Answer:
        assert answer.quote is not None
        units, sun, _ = self.left[answer.provider]
        # A provider's least deposit is paid once, and so is no part of what one of the needs misses.
        first, *others = (replace(size, available=units, minimum_deposit_sun=0) for size in answer.quote.sizes)
        return replace(answer, quote=replace(first, other_sizes=tuple(others)), balance_sun=sun)

    def use(self, purchase: Purchase) -> tuple[int, int, int]:
        return 0 if purchase.provider in self.unspent else purchase.amount, purchase.total_sun, 1

    def fitting(self, purchase: Purchase, wanted: int) -> int:
        pairs = zip(self.left[purchase.provider], self.use(purchase), strict=True)
        return min([wanted, *(left // used for left, used in pairs if left is not None and used)])

    def take(self, purchase: Purchase, count: int) -> None:
        pairs = zip(self.left[purchase.provider], self.use(purchase), strict=True)
        self.left[purchase.provider] = tuple(None if left is None else left - count * used for left, used in pairs)

    def scarcest(self, provider: str, rivals: Sequence[tuple[_Kind, Purchase]]) -> int | None:
        """The position of the limit that these would pass by most, if they pass any."""
        loads = {
            at: Fraction(sum(self.use(purchase)[at] * len(kind.positions) for kind, purchase in rivals), left)
            for at, left in enumerate(self.left[provider])
            if left
        }
        return max((at for at in loads if loads[at] > 1), key=loads.__getitem__, default=None)


def spread(
    needs: Sequence[Need],
    answers: Sequence[Answer],
    burn_prices_sun: Sequence[Fraction | None],
    *,
    exclude: frozenset[str] = frozenset(),
    rates: Mapping[str, Fraction | None],
    within_seconds: int,
    returning: frozenset[str] = frozenset(),
) -> list[Choice]:
    """One choice for each need, of at most one order, so that together they cost least and can be placed in time.

    `rates` are receivers a second. A need that nobody can take in time, but that a later wave would rent for less than
    it costs now, is uncovered and has that order as `later`. The stock of those in `returning` is whole again by then.
    """
    usable = [each for each in answers if each.quote and each.provider not in exclude and rates.get(each.provider) != 0]
    room = _Room(usable, {name: max(1, int(rate * within_seconds)) for name, rate in rates.items() if rate})
    chosen = dict(_share_out(room, _kinds(needs, burn_prices_sun, range(len(needs)))))

    room.left = {name: (units, sun, None) for name, (units, sun, _) in room.left.items()}
    room.left |= {
        each.provider: (_stock(each), each.balance_sun, None) for each in usable if each.provider in returning
    }
    room.unspent = returning
    short = [position for position in range(len(needs)) if chosen[position].uncovered]
    later = dict(_share_out(room, _kinds(needs, burn_prices_sun, short)))

    choices = []
    for position, need in enumerate(needs):
        now, then = chosen[position], later.get(position)
        kind = _Kind(need, burn_prices_sun[position], [])
        if then and then.purchases and kind.cost(then) < kind.cost(now):
            now = Choice(uncovered=need.amount, later=_for(need, then.purchases[0]))
        elif now.purchases:
            now = now.model_copy(update={"purchases": (_for(need, now.purchases[0]),)})
        choices.append(now)
    return choices


def _stock(answer: Answer) -> int | None:
    sizes = answer.quote.sizes if answer.quote else ()
    return min((size.available for size in sizes if size.available is not None), default=None)


def _for(need: Need, purchase: Purchase) -> Purchase:
    if need.receiver is None:
        raise ValueError("an order needs a receiver")
    return purchase.model_copy(update={"receiver": need.receiver})


def _kinds(needs: Sequence[Need], burn_prices_sun: Sequence[Fraction | None], positions: Sequence[int]) -> list[_Kind]:
    kinds: dict[object, _Kind] = {}
    for position in positions:
        need, price_sun = needs[position], burn_prices_sun[position]
        key = (need.amount, need.duration_seconds, price_sun)
        kinds.setdefault(key, _Kind(need, price_sun, [])).positions.append(position)
    return list(kinds.values())


def _share_out(room: _Room, kinds: list[_Kind]) -> Iterator[tuple[int, Choice]]:
    """Each takes its best offer. Where too many do, those that gain most from what is scarce stay."""
    while kinds := [kind for kind in kinds if kind.positions]:
        wanting = defaultdict(list)
        for kind in kinds:
            if kind.choice is None or (kind.purchase and not room.fitting(kind.purchase, 1)):
                kind.choice = room.choose(kind)
            if kind.purchase:
                wanting[kind.purchase.provider].append((kind, kind.purchase))
        scarce = {name: at for name, rivals in wanting.items() if (at := room.scarcest(name, rivals)) is not None}
        served = kinds
        if scarce:
            # The cheapest first, since those that it turns away compete at the dearer ones.
            name = min(scarce, key=lambda name: min(Fraction(p.total_sun, p.amount) for _, p in wanting[name]))
            served = _by_gain(room, wanting[name], scarce[name])
        for kind in served:
            assert kind.choice is not None
            count = len(kind.positions)
            if kind.purchase:
                count = room.fitting(kind.purchase, count)
                room.take(kind.purchase, count)
            yield from ((position, kind.choice) for position in kind.positions[:count])
            del kind.positions[:count]


def _by_gain(room: _Room, rivals: Sequence[tuple[_Kind, Purchase]], scarcest: int) -> list[_Kind]:
    def gain(rival: tuple[_Kind, Purchase]) -> tuple[Fraction, ...]:
        kind, purchase = rival
        assert kind.choice is not None
        costs = zip(kind.cost(room.choose(kind, without=purchase.provider)), kind.cost(kind.choice), strict=True)
        return tuple((other - own) / max(1, room.use(purchase)[scarcest]) for other, own in costs)

    return [kind for kind, _ in sorted(rivals, key=gain, reverse=True)]
