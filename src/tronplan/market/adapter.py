"""What the HTTP adapters share: one bounded request, and the rules by which an order is never bought twice."""

import asyncio
import base64
import hmac
import json
import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote as percent_encode

import httpx2

from tronplan.errors import ConfigError
from tronplan.market.provider import NoKey, NotOffered, ProviderError, Quote
from tronplan.market.wire import Credentials, Reply
from tronplan.model.market import HOUR_SECONDS, Need, OrderReply, OrderRequest
from tronplan.model.settings import ProviderSettings
from tronplan.tron.amounts import trx_text
from tronplan.tron.text import quoted

# No provider documents a step for orders by API; whole thousands are what their own order books use.
STEP = 1_000
# These providers keep an order's id for 24 hours. The last one is left for clocks that disagree.
DAY_WINDOW_SECONDS = 23 * HOUR_SECONDS
# A request that fails for its key, funds, permission or a rate limit is turned away before it is acted on.
TURNED_AWAY = (401, 402, 403, 429)
UNKNOWN_CALLS_PER_SECOND = Fraction(5)  # For a provider that documents no limit.
BATCH = "batch"  # In a memo: our id of the batch that the request is a row of.

# With no code of the provider's own, these come from the web server in front of it, which did not pass the request on.
_NOT_UNDERSTOOD = (400, 404, 405, 413, 415, 422)
_MAX_REPLY_BYTES = 1_000_000
_CLOCK_SLACK_SECONDS = 60
_TXID = re.compile(r"(?:0x)?([0-9a-fA-F]{64})")


class NotSent(ProviderError):
    """No connection was made, so the provider never saw the request."""


class Adapter(ABC):
    urls: ClassVar[Mapping[str, str]] = {}  # By network.
    prefix: ClassVar[str] = ""
    header_prefix: ClassVar[str] = ""  # Of the headers of a signed request.
    envelope: ClassVar[str] = ""  # If replies are wrapped, with `code` 0 for success: the key of their content.
    needs_secret: ClassVar[bool] = False
    resend_window_seconds: ClassVar[int] = 0  # How long the same id surely returns the first order; 0: never resend.
    check_interval_seconds: float = 1.0
    calls_per_second: Fraction = UNKNOWN_CALLS_PER_SECOND  # About orders.
    one_order_at_a_time: bool = False
    reports_delivery = True
    timeout_seconds: float = 10.0

    def __init__(
        self, name: str, settings: ProviderSettings, http: httpx2.AsyncClient, network: str, cache: Path | None = None
    ) -> None:
        """`cache` is a folder for what other processes should not have to ask again."""
        self.name = name
        self._http = http
        self._credentials = Credentials(settings)
        self._variable = f"TRONPLAN_{re.sub('[^A-Z0-9]', '_', name.upper())}"
        self._base_url = self._root(settings.base_url, network) + self.prefix
        self._signed_at = datetime.min.replace(tzinfo=UTC)
        if not re.fullmatch(r"[ -~]*", self._credentials.key):
            raise ConfigError(f"{self._variable}_KEY has a character that no API key has; copy it again")

    def _root(self, base_url: str | None, network: str) -> str:
        if base_url is None and network not in self.urls:
            raise ConfigError(
                f"the provider {self.name} does not serve the network {network}",
                remedy=f"Give [providers.{self.name}] a base_url, or set enabled = false there.",
            )
        root = (self.urls[network] if base_url is None else base_url).strip().rstrip("/").removesuffix(self.prefix)
        try:
            url = httpx2.URL(root)
        except httpx2.InvalidURL:
            url = httpx2.URL()
        if url.scheme not in ("http", "https") or not url.host or url.query or url.fragment or url.userinfo:
            raise ConfigError(f"providers.{self.name}.base_url must look like https://host or http://host:port/path")
        return root

    @abstractmethod
    async def quote(self, need: Need) -> Quote: ...

    @abstractmethod
    async def balance_sun(self) -> int | None: ...

    @abstractmethod
    async def _send_order(self, request: OrderRequest) -> Reply: ...

    @abstractmethod
    def _is_refusal(self, reply: Reply) -> bool:
        """Whether this answer to an order is one that is known to mean that nothing was done."""

    @abstractmethod
    def _read_order(self, request: OrderRequest, reply: Reply) -> OrderReply:
        """The order in this answer. Raises ProviderError if it holds none."""

    async def _fetch_order(self, request: OrderRequest, provider_order_id: str) -> OrderReply:
        return await self._find_order(request)

    @abstractmethod
    async def _find_order(self, request: OrderRequest) -> OrderReply:
        """Looks for an order whose id there we never learned. Raises ProviderError if it is not found."""

    async def prepare(self, request: OrderRequest) -> dict[str, str]:
        return {}

    async def place(self, request: OrderRequest) -> OrderReply:
        try:
            reply = await self._send_order(request)
            if self._is_refusal(reply):
                return OrderReply(state="refused", message=self._failure(reply).message)
            return self._read_order(request, reply)
        except (NotSent, NoKey) as error:
            return OrderReply(state="refused", message=error.message)
        except Exception as error:
            return unknown(error)

    async def settle(self, request: OrderRequest, last: OrderReply | None) -> OrderReply:
        try:
            if last and last.provider_order_id:
                return await self._fetch_order(request, last.provider_order_id)
            return await self._find_order(request)
        except Exception as error:
            if not self._may_resend(request):
                return unknown(error)
        try:
            reply = await self._send_order(request)
            if self._is_refusal(reply):  # It says nothing about the first attempt.
                return unknown(self._failure(reply))
            return await self._read_resent(request, reply)
        except Exception as error:
            return unknown(error)

    async def check(self, request: OrderRequest, last: OrderReply) -> OrderReply:
        try:
            if last.provider_order_id is None:
                return await self._find_order(request)
            return await self._fetch_order(request, last.provider_order_id)
        except Exception:
            return last

    async def _read_resent(self, request: OrderRequest, reply: Reply) -> OrderReply:
        return self._read_order(request, reply)

    def _may_resend(self, request: OrderRequest) -> bool:
        # The provider never saw a row's own id, and so would take it for a new order.
        return BATCH not in request.memo and self._is_younger(request, self.resend_window_seconds)

    @staticmethod
    def _is_younger(request: OrderRequest, seconds: int) -> bool:
        return seconds > 0 and -_CLOCK_SLACK_SECONDS < time.time() - request.attempted_at_ms / 1000 < seconds

    async def _send(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str] | None = None,
        body: str = "",
        *,
        prefix: str | None = None,
    ) -> Reply:
        """One request, with no retry and no redirect, bounded in time and size."""
        base_url = self._base_url if prefix is None else self._base_url.removesuffix(self.prefix) + prefix
        connect_seconds = self.timeout_seconds / 2
        try:
            async with (
                asyncio.timeout(self.timeout_seconds),
                self._http.stream(
                    method,
                    base_url + path,
                    headers={"Content-Type": "application/json", "Accept": "application/json", **(headers or {})},
                    content=body.encode() or None,
                    follow_redirects=False,
                    # Connecting gives up first, so that a request that never left is known as such.
                    timeout=httpx2.Timeout(self.timeout_seconds, connect=connect_seconds, pool=connect_seconds),
                ) as response,
            ):
                received = bytearray()
                async for chunk in response.aiter_bytes():
                    received += chunk
                    if len(received) > _MAX_REPLY_BYTES:
                        raise ProviderError(f"its reply is longer than {_MAX_REPLY_BYTES:,} bytes")
                return Reply(response.status_code, received.decode("utf-8-sig", errors="replace"))
        # The library's own messages may quote a header, so only the kind of failure is kept.
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError) as error:
            raise NotSent(f"it could not be reached ({type(error).__name__})") from None
        except (TimeoutError, httpx2.TimeoutException):
            raise ProviderError(f"no answer within {self.timeout_seconds:g} s") from None
        except httpx2.HTTPError as error:
            raise ProviderError(f"its reply was cut off ({type(error).__name__})") from None

    @property
    def _has_key(self) -> bool:
        return bool(self._credentials.key and (self._credentials.secret or not self.needs_secret))

    def _key(self) -> str:
        if not self._has_key:
            secret = f" and {self._variable}_SECRET" if self.needs_secret else ""
            raise NoKey(f"no key: set {self._variable}_KEY{secret}")
        return self._credentials.key

    async def _send_signed(self, method: str, path: str, body: str = "") -> Reply:
        """With the key, a timestamp and an HMAC. No two timestamps are alike, since a signature may work only once."""
        self._signed_at = max(datetime.now(UTC), self._signed_at + timedelta(milliseconds=1))
        timestamp = self._signed_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        message = timestamp + method + self.prefix + path + body
        signature = base64.b64encode(hmac.digest(self._credentials.secret.encode(), message.encode(), "sha256"))
        values = {"KEY": self._key(), "TIMESTAMP": timestamp, "SIGN": signature.decode()}
        return await self._send(method, path, {self.header_prefix + name: text for name, text in values.items()}, body)

    def _failure(self, reply: Reply) -> ProviderError:
        text = reply.text if reply.json is None else json.dumps(reply.json, default=str, ensure_ascii=False)
        return ProviderError(f"it answered HTTP {reply.status} {quoted(self._credentials.scrub(text))}")

    def _body(self, reply: Reply) -> Any:
        """What a successful reply carries."""
        if not reply.ok or reply.json is None or (self.envelope and reply.code("code") != "0"):
            raise self._failure(reply)
        return reply.at(self.envelope) if self.envelope else reply.json

    def _placed(
        self,
        provider_order_id: str,
        *,
        cost_sun: int | None = None,
        filled_amount: int | None = None,
        filled_by: str | None = None,
        txids: Iterable[str | None] = (),
    ) -> OrderReply:
        matches = (_TXID.fullmatch(self._credentials.scrub(txid)) for txid in txids if txid)
        return OrderReply(
            state="placed",
            provider_order_id=self._credentials.scrub(provider_order_id),
            cost_sun=cost_sun,
            filled_amount=filled_amount,
            filled_by=filled_by,
            delegation_txids=tuple(match[1].lower() for match in matches if match),
        )

    def _failed(self, provider_order_id: str | None, status: str) -> OrderReply:
        return OrderReply(
            state="refused",
            message=f"the order ended as {quoted(self._credentials.scrub(status))}",
            provider_order_id=provider_order_id and self._credentials.scrub(provider_order_id),
        )


def is_turned_away(reply: Reply, code: str | None) -> bool:
    """Whether the HTTP status alone shows that nothing was done. `code` is the provider's own, if the reply has one."""
    is_plain = code in (None, str(reply.status))
    return reply.status in TURNED_AWAY or (is_plain and reply.status in _NOT_UNDERSTOOD)


def unknown(error: BaseException) -> OrderReply:
    message = str(error) if isinstance(error, ProviderError) else f"its adapter failed with {type(error).__name__}"
    return OrderReply(state="unknown", message=message)


def compact(fields: Mapping[str, object]) -> str:
    return json.dumps(fields, separators=(",", ":"))


def segment(text: str) -> str:
    return percent_encode(text, safe="")


def require_one_hour(need: Need) -> None:
    if need.duration_seconds > HOUR_SECONDS:
        raise NotOffered("it rents for one hour only")


def require_within_cap(request: OrderRequest, total_sun: int) -> None:
    """For providers that take no price cap: the last look at the price before ordering."""
    if total_sun > request.max_total_sun:
        raise ProviderError(f"its price is now {trx_text(total_sun)}, above {trx_text(request.max_total_sun)}")


def unit_cap(request: OrderRequest, units: Fraction, *, exclusive: bool = False) -> int | float:
    """The request's cap as a price per unit: whole if that admits the quoted price, else to a millionth of a sun.

    An `exclusive` cap is one that the price must stay below. The float only carries these few digits into JSON.
    """
    cap, quoted_price = request.max_total_sun / units, request.purchase.total_sun / units
    whole = math.floor(cap)
    if whole > quoted_price or (whole == quoted_price and not exclusive):
        return whole
    return (math.floor(cap * 10**6) + exclusive) / 10**6
