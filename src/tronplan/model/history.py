"""The history of payments, as users get it. A promise like `results`, and a payment is stored too: only add to it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from tronplan.model.plan import Token
from tronplan.model.results import NetworkResult, Omissible, Result
from tronplan.tron.amounts import to_whole

Direction = Literal["out", "in"]
# unknown: the chain accepted it, but its receipt does not show what was asked. not_sent: it stands for rent alone.
PaymentStatus = Literal["completed", "failed", "unknown", "not_sent"]


class Payment(Result):
    """One asset that moved one way. With an amount of 0 it stands for a step that paid nobody, such as a stake."""

    time: datetime
    direction: Direction
    from_: str = Field(validation_alias="from", serialization_alias="from")
    to: str | None
    token: str
    symbol: str
    amount: str  # In base units.
    decimals: int | None
    tx_hash: str | None
    block: int | None
    final: bool
    cost_sun: int = 0  # Burn and a share of the rent.
    status: PaymentStatus = "completed"
    action: str | None = None  # This and the next seven are of our own plans.
    plan_id: str | None = None
    step: int | None = None
    reference: str | None = None
    idempotency_key: str | None = None
    label: str | None = None
    summary: Omissible[str] = None  # Of a step on stake, votes or rewards, which has no other party.
    is_sweep: Omissible[bool] = None  # True from a derived address to a wallet of ours, so that it has not left.
    payment_id: Omissible[str] = None  # This and the rest are of what a monitor saw. It is also the id of its notice.
    wallet: Omissible[str] = None  # The name of `to`,
    from_wallet: Omissible[str] = None  # and of `from`, if it is ours too.

    @property
    def whole_amount(self) -> str:
        return to_whole(int(self.amount), self.decimals or 0)

    @property
    def amount_text(self) -> str:
        return Token(symbol=self.symbol, decimals=self.decimals).text(int(self.amount))


class TokenTotal(Result):
    token: str
    symbol: str
    decimals: int | None
    amount_out: str  # Both in base units.
    amount_in: str
    amount_swept: Omissible[str] = None  # The part of `amount_out` that only moved to another wallet of ours.


class Totals(Result):
    count: int
    cost_sun: int
    tokens: list[TokenTotal]

    @classmethod
    def of(cls, payments: Sequence[Payment]) -> Self:
        moved = [payment for payment in payments if payment.amount != "0"]
        sums: Counter[tuple[str, str]] = Counter()
        for payment in moved:
            sums[payment.token, payment.direction] += int(payment.amount)
            sums[payment.token, "swept"] += int(payment.amount) if payment.is_sweep else 0
        tokens = [
            TokenTotal(
                token=token,
                symbol=payment.symbol,
                decimals=payment.decimals,
                amount_out=str(sums[token, "out"]),
                amount_in=str(sums[token, "in"]),
                amount_swept=str(sums[token, "swept"]) if sums[token, "swept"] else None,
            )
            for token, payment in {payment.token: payment for payment in moved}.items()
        ]
        tokens.sort(key=lambda total: total.symbol)
        return cls(count=len(payments), cost_sun=sum(payment.cost_sun for payment in payments), tokens=tokens)

    def in_words(self) -> Iterator[tuple[str, str]]:
        """Such as ("Out", "12.5 USDT"), for each sum that is not zero."""
        for total in self.tokens:
            token = Token(symbol=total.symbol, decimals=total.decimals)
            sums = (("Out", total.amount_out), ("Of that, swept", total.amount_swept or "0"), ("In", total.amount_in))
            yield from ((name, token.text(int(amount))) for name, amount in sums if amount != "0")


class History(NetworkResult):
    payments: list[Payment]
    totals: Totals  # Of these payments, and not of other pages.
    next: str | None  # The `cursor` of the next page.
