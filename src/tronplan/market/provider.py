"""What every provider of energy or bandwidth answers to, ours or a third party's."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, Protocol

from tronplan.errors import Error
from tronplan.model.market import Need, OrderReply, OrderRequest
from tronplan.tron.amounts import ceil_div


class ProviderError(Error):
    """A provider gave no usable answer to a question. Nothing was bought."""

    default_code = "NO_PROVIDER"
    default_remedy = "Nothing was bought there. `tronplan doctor` checks each provider's key and balance."
    retryable = True
    status: Literal["slow", "error", "no_key", "not_offered"] = "error"


class NoKey(ProviderError):
    retryable = False
    status = "no_key"


class NotOffered(ProviderError):
    """The provider does not rent this resource, or not for so long."""

    status = "not_offered"


@dataclass(frozen=True, kw_only=True)
class Quote:
    """The terms of one order: it costs `flat_sun`, plus `price_sun` for each unit."""

    price_sun: Fraction  # Per unit, for the whole term.
    duration_seconds: int
    flat_sun: int = 0
    minimum: int = 1
    step: int = 1
    maximum: int | None = None  # Of one order.
    available: int | None = None  # The stock, over all orders; None if the provider does not say.
    minimum_deposit_sun: int = 0
    age_seconds: int = 0
    made_up: bool = False
    filled_by: str | None = None  # The seller to which an aggregator would pass the order.
    note: str | None = None
    blocked: str | None = None  # Why this price can be shown but not bought, whatever our key and balance.
    other_sizes: tuple["Quote", ...] = ()  # The same provider's terms for smaller or larger orders.
    other_sellers: tuple["Quote", ...] = ()  # The rest of an aggregator's list: shown, never chosen.

    def __post_init__(self) -> None:
        counts = (self.flat_sun, self.minimum, self.maximum or 0, self.available or 0, self.minimum_deposit_sun)
        if any(type(count) is not int or count < 0 for count in (*counts, self.step, self.duration_seconds)):
            raise ValueError("a quote's amounts, sun and seconds are whole numbers and not negative")
        if not isinstance(self.price_sun, int | Fraction) or self.price_sun < 0 or self.step == 0:
            raise ValueError("a quote's price is a Fraction and not negative, and its step is at least 1")

    @property
    def sizes(self) -> tuple["Quote", ...]:
        return (self, *self.other_sizes)

    def covering(self, amount: int) -> int:
        """The smallest order that gives at least `amount`, whatever the maximum and the stock."""
        return order_size(amount, self.minimum, self.step)

    def total_sun(self, amount: int) -> int:
        return self.flat_sun + ceil_div(self.price_sun.numerator * amount, self.price_sun.denominator)


def order_size(amount: int, minimum: int, step: int) -> int:
    return minimum if amount <= minimum else ceil_div(amount, step) * step


def terms_for(amount: int, sizes: Sequence[Quote]) -> Quote:
    """Of one provider's terms, the cheapest that take `amount` in one order, or else those for the largest order."""
    fitting = [quote for quote in sizes if quote.maximum is None or quote.covering(amount) <= quote.maximum]
    if not fitting:
        return max(sizes, key=lambda quote: quote.maximum or 0)
    return min(fitting, key=lambda quote: quote.total_sun(quote.covering(amount)))


@dataclass(frozen=True)
class Answer:
    """What came back from one provider. There is a quote exactly when the status is `ok`."""

    provider: str
    status: Literal["ok", "slow", "error", "no_key", "not_offered"]
    quote: Quote | None = None
    account: Literal["open", "no_key", "unreadable"] = "open"
    balance_sun: int | None = None  # None for an open account means that it needs no deposit.
    note: str | None = None  # Why there is no quote, or no open account.


class Provider(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def check_interval_seconds(self) -> float:
        """The least time between two calls of `settle` or `check`."""

    @property
    def one_order_at_a_time(self) -> bool:
        """True if an unknown order can be recognised only while no other is being placed."""

    async def quote(self, need: Need) -> Quote:
        """Raises ProviderError."""

    async def balance_sun(self) -> int | None:
        """Our deposit, or None if none is needed. Raises ProviderError, and NoKey without a key."""

    async def prepare(self, request: OrderRequest) -> dict[str, str]:
        """Only reads. The result is stored as `request.memo` before the attempt. Raises ProviderError."""

    async def place(self, request: OrderRequest) -> OrderReply:
        """Sends the order at most once. Never raises."""

    async def settle(self, request: OrderRequest, last: OrderReply | None) -> OrderReply:
        """Learns the fate of an order that may have been placed, without ever buying twice. Never raises.

        Neither a refused resend nor "not found" makes it `refused`: only the order itself, found and failed.
        """

    async def check(self, request: OrderRequest, last: OrderReply) -> OrderReply:
        """The present state of a placed order, or `last` if it cannot be read. Never raises."""
