"""Asks every provider at once, and lays their answers out as a price list."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from tronplan.market.choice import in_packages
from tronplan.market.provider import Answer, NoKey, Provider, ProviderError, Quote, terms_for
from tronplan.model.market import Need, PriceRow
from tronplan.tron.amounts import trx_number, trx_text
from tronplan.tron.text import clean

_NOTE_LENGTH = 300


class _Slow(ProviderError):
    status = "slow"


class Market:
    def __init__(self, providers: Sequence[Provider], *, deadline_seconds: float = 5.0) -> None:
        self.providers: Mapping[str, Provider] = {provider.name: provider for provider in providers}
        self._deadline_seconds = deadline_seconds

    async def quote(self, need: Need) -> list[Answer]:
        """One answer for each provider, in their order, within the deadline."""
        if not self.providers:
            return []
        asked = {
            name: (_start(partial(provider.quote, need)), _start(provider.balance_sun))
            for name, provider in self.providers.items()
        }
        tasks = [task for pair in asked.values() for task in pair]
        try:
            await asyncio.wait(tasks, timeout=self._deadline_seconds)
            return [_answer(name, *map(self._outcome, pair)) for name, pair in asked.items()]
        finally:
            for task in tasks:
                task.cancel()  # Not awaited: an adapter that ignores it must not hold up the rest.

    def _outcome(self, task: "asyncio.Task[object]") -> object:
        if not task.done():
            return _Slow(f"no answer within {self._deadline_seconds:g} s")
        return ProviderError("its adapter gave up") if task.cancelled() else task.result()


def _start(ask: Callable[[], Awaitable[object]]) -> "asyncio.Task[object]":
    async def outcome() -> object:
        try:
            return await ask()
        except ProviderError as error:
            return error
        except (Exception, SystemExit) as error:
            # Its text is left out, since it could hold a key.
            return ProviderError(f"its adapter failed with {type(error).__name__}")

    return asyncio.create_task(outcome())


def _answer(name: str, quote: object, balance: object) -> Answer:
    if isinstance(quote, ProviderError):
        return Answer(name, quote.status, note=clean(quote.message, _NOTE_LENGTH))
    if not isinstance(quote, Quote):
        return Answer(name, "error", note="its adapter returned no quote")
    if isinstance(balance, NoKey):
        return Answer(name, "ok", quote, "no_key", note=clean(balance.message, _NOTE_LENGTH))
    if balance is None or type(balance) is int:
        return Answer(name, "ok", quote, balance_sun=balance)
    cause = balance.message if isinstance(balance, ProviderError) else "its adapter returned no whole number"
    return Answer(name, "ok", quote, "unreadable", note=clean(f"the balance could not be read: {cause}", _NOTE_LENGTH))


def price_rows(need: Need, answers: Sequence[Answer]) -> list[PriceRow]:
    """The cheapest total first, and providers with no price last."""
    rows = [row for answer in answers for row in _rows(need, answer)]
    return sorted(rows, key=lambda row: (row.total_sun is None, row.total_sun, not row.can_buy))


def _rows(need: Need, answer: Answer) -> Iterator[PriceRow]:
    if answer.quote is None:
        yield PriceRow(provider=answer.provider, status=answer.status, note=answer.note)
        return
    yield _row(need, answer, _terms_shown(need, answer.quote))
    for seller in answer.quote.other_sellers:
        yield _row(need, answer, seller)


def _terms_shown(need: Need, quote: Quote) -> Quote:
    """Several packages are shown as one, since no one of them says what would be paid."""
    terms = terms_for(need.amount, quote.sizes)
    if terms.minimum != terms.maximum:
        return terms
    sizes = [size for size in quote.sizes if size.duration_seconds == terms.duration_seconds]
    units, total_sun, count = in_packages(need.amount, sizes)
    if count < 2:
        return terms
    together = replace(terms, price_sun=Fraction(total_sun, units), flat_sun=0, minimum=units, maximum=units)
    return replace(together, note=f"in {count} packages")


def _row(need: Need, answer: Answer, quote: Quote) -> PriceRow:
    amount = quote.covering(need.amount)
    total_sun = quote.total_sun(amount)
    obstacle = quote.blocked or answer.note or _obstacle(need, answer, quote)
    several = quote.maximum is not None and amount > quote.maximum
    notes = [obstacle, f"one order takes at most {quote.maximum:,}" if several else None, quote.note]
    return PriceRow(
        provider=quote.filled_by or answer.provider,
        via=answer.provider if quote.filled_by else None,
        status="ok",
        price_sun=round(total_sun / amount if quote.flat_sun and amount else float(quote.price_sun), 4),
        amount=amount,
        total_sun=total_sun,
        total_trx=trx_number(total_sun),
        minimum=quote.minimum,
        available=quote.available,
        duration_seconds=quote.duration_seconds,
        age_seconds=quote.age_seconds,
        can_buy=obstacle is None and answer.account == "open",
        made_up=quote.made_up,
        note="; ".join(note for note in notes if note) or None,
    )


def _obstacle(need: Need, answer: Answer, quote: Quote) -> str | None:
    amount = quote.covering(need.amount)
    if quote.duration_seconds < need.duration_seconds:
        return f"it rents for only {quote.duration_seconds:,} s"
    if quote.available is not None and quote.available < amount:
        return f"it has only {quote.available:,} in stock"
    if answer.balance_sun is not None and answer.balance_sun < quote.total_sun(amount):
        return f"the balance there is only {trx_text(answer.balance_sun)}"
    return None
