"""Holds a third party's adapter to the promises of the protocol, which the engine relies on."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from importlib.metadata import EntryPoint
from typing import TypeVar

import httpx2

from tronplan.errors import ConfigError
from tronplan.market.provider import NoKey, NotOffered, Provider, ProviderError, Quote
from tronplan.market.wire import Credentials
from tronplan.model.market import Need, OrderReply, OrderRequest
from tronplan.model.settings import ProviderSettings

_T = TypeVar("_T")


def load_plugin(
    entry: EntryPoint, name: str, settings: ProviderSettings, http: httpx2.AsyncClient, network: str
) -> Provider:
    credentials = Credentials(settings)
    try:
        return _Plugin(name, entry.load()(name, settings, http, network), credentials)
    except Exception as error:
        cause = credentials.scrub(f"{type(error).__name__}: {error}")
        raise ConfigError(f"[providers.{name}]: its adapter {entry.value} could not be set up ({cause})") from None


class _Plugin:
    def __init__(self, name: str, adapter: Provider, credentials: Credentials) -> None:
        self.name = name
        self.check_interval_seconds = float(adapter.check_interval_seconds)
        self.one_order_at_a_time = bool(adapter.one_order_at_a_time)
        self.reports_delivery = bool(getattr(adapter, "reports_delivery", False))
        self._adapter = adapter
        self._credentials = credentials

    async def quote(self, need: Need) -> Quote:
        quote = await self._ask(lambda: self._adapter.quote(need))
        if not isinstance(quote, Quote):
            raise ProviderError("its adapter returned no quote")
        return self._scrubbed(quote)

    async def balance_sun(self) -> int | None:
        return await self._ask(lambda: self._adapter.balance_sun())

    async def prepare(self, request: OrderRequest) -> dict[str, str]:
        return await self._ask(lambda: self._adapter.prepare(request))

    async def place(self, request: OrderRequest) -> OrderReply:
        return await self._order(lambda: self._adapter.place(request))

    async def settle(self, request: OrderRequest, last: OrderReply | None) -> OrderReply:
        return await self._order(lambda: self._adapter.settle(request, last))

    async def check(self, request: OrderRequest, last: OrderReply) -> OrderReply:
        reply = await self._order(lambda: self._adapter.check(request, last))
        return last if reply.state == "unknown" else reply

    def _text(self, text: str | None) -> str | None:
        return text and self._credentials.scrub(text)

    def _scrubbed(self, quote: Quote) -> Quote:
        return replace(
            quote,
            filled_by=self._text(quote.filled_by),
            note=self._text(quote.note),
            blocked=self._text(quote.blocked),
            other_sizes=tuple(map(self._scrubbed, quote.other_sizes)),
            other_sellers=tuple(map(self._scrubbed, quote.other_sellers)),
        )

    async def _ask(self, call: Callable[[], Awaitable[_T]]) -> _T:
        try:
            return await call()
        except ProviderError as error:
            kind = type(error) if type(error) in (NoKey, NotOffered) else ProviderError
            raise kind(self._credentials.scrub(error.message)) from None
        except (Exception, SystemExit) as error:
            cause = self._credentials.scrub(f"{type(error).__name__}: {error}")
            raise ProviderError(f"its adapter failed ({cause})") from None

    async def _order(self, call: Callable[[], Awaitable[object]]) -> OrderReply:
        try:
            reply = await self._ask(call)
        except ProviderError as error:
            return OrderReply(state="unknown", message=error.message)
        if not isinstance(reply, OrderReply):
            return OrderReply(state="unknown", message="its adapter returned no reply")
        return reply.model_copy(update={"message": self._text(reply.message), "filled_by": self._text(reply.filled_by)})
