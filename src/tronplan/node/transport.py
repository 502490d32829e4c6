"""Requests to a node: paced, retried, and never mistaken for an answer when they fail."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2

from tronplan.errors import NodeUnavailable
from tronplan.node.share import current_share
from tronplan.tron.text import quoted

MAX_AT_ONCE = 16

# For all the work that belongs to a share.
SHARED_AT_ONCE = 4
SHARED_RATE_DIVISOR = 3
SHARED_PER_SECOND = 10  # If the node's rate is not known.

WINDOW_SECONDS = 1.02
LATEST_ARRIVAL_SECONDS = 0.5  # A reply that takes longer is the node's delay, not the way there.
RETRY_DELAYS_SECONDS = (0.1, 0.3, 0.9)
MAX_THROTTLED_SECONDS = 75  # How long one request sits out suspensions before it gives up.

_KEY_LIKE = re.compile(r"[\w-]{12,}")
_SUSPENSION = re.compile(r"suspended for (\d{1,6}) ?s")
_ALLOWED_RATE = re.compile(r"(?:allowed_rps|frequency limit)\(([1-9]\d{0,5})\)")
_THROTTLED = re.compile(r"request rate exceeded|frequency limit|lack of computing resources")


class EndpointMissing(NodeUnavailable):
    """Nothing listens there, or it does not serve this path."""


class Pacer:
    """Keeps requests within a rate, and holds all of them back during a suspension."""

    def __init__(self, per_second: int | None) -> None:
        self.per_second = per_second
        self._arrivals: dict[object, float] = {}  # For each recent request, the latest that it reaches the node.
        self._resume_at = 0.0
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def paced(self) -> AsyncIterator[None]:
        """The node counts arrivals, and these bunch up. Only a reply shows that a request has arrived."""
        request = object()
        async with self._turn:
            while (delay := self._next_start() - time.monotonic()) > 0:
                await asyncio.sleep(min(delay, WINDOW_SECONDS))
            self._arrivals[request] = arrival = time.monotonic() + LATEST_ARRIVAL_SECONDS
        try:
            yield
        finally:
            self._arrivals[request] = min(arrival, time.monotonic())

    def _next_start(self) -> float:
        since = time.monotonic() - WINDOW_SECONDS
        self._arrivals = {request: moment for request, moment in self._arrivals.items() if moment > since}
        if self.per_second and len(self._arrivals) >= self.per_second:
            return max(self._resume_at, sorted(self._arrivals.values())[-self.per_second] + WINDOW_SECONDS)
        return self._resume_at

    def suspend(self, seconds: float, allowed_per_second: int | None) -> None:
        self._resume_at = max(self._resume_at, time.monotonic() + seconds)
        if allowed_per_second:
            self.per_second = min(allowed_per_second, self.per_second or allowed_per_second)


class Transport:
    def __init__(self, http: httpx2.AsyncClient, requests_per_second: int | None, api_key: str | None = None) -> None:
        self.pacer = Pacer(requests_per_second)
        self._http = http
        self._secrets = {api_key} if api_key else set()
        self._headers = {"Content-Type": "application/json"} | ({"TRON-PRO-API-KEY": api_key} if api_key else {})
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        self._shared_slots, self._shared_pacer = asyncio.Semaphore(SHARED_AT_ONCE), Pacer(None)

    def hide_keys_in(self, url: str) -> None:
        """A hosted node's key is a long part of its URL, which its error pages may repeat."""
        self._secrets |= set(_KEY_LIKE.findall(url.replace(_host(url), "", 1)))

    def excerpt(self, text: str, limit: int = 160) -> str:
        """The node's own words, fit to show."""
        for secret in self._secrets:
            text = text.replace(secret, "…")
        return quoted(text, limit)

    async def post(self, url: str, body: object, *, retry: bool = True) -> Any:
        """The reply's JSON. A throttled request was not carried out, so it is sent again even without `retry`."""
        content = json.dumps(body).encode()
        delays = iter(RETRY_DELAYS_SECONDS if retry else ())
        throttled_seconds = 0.0
        while True:
            try:
                response = await self.send(url, content)
                pause_seconds = self._suspension(response, throttled_seconds)
                if pause_seconds is None:
                    return self._read(url, response)
            except NodeUnavailable:
                if (delay := next(delays, None)) is None:
                    raise
                await asyncio.sleep(delay)
                continue
            throttled_seconds += pause_seconds
            if throttled_seconds > MAX_THROTTLED_SECONDS:
                raise NodeUnavailable(
                    f"The node at {_host(url)} keeps limiting our requests: {self.excerpt(response.text)}",
                    remedy="Wait a little, set TRONGRID_API_KEY, or lower the network's requests_per_second.",
                )
            rate = _ALLOWED_RATE.search(response.text)
            self.pacer.suspend(pause_seconds, int(rate[1]) if rate else None)

    @asynccontextmanager
    async def _within_share(self) -> AsyncIterator[None]:
        """Such work waits here, in a queue of its own, so that it never fills the one that the engine stands in."""
        if (share := current_share.get()) is None:
            yield
            return
        rate = self.pacer.per_second
        self._shared_pacer.per_second = max(1, rate // SHARED_RATE_DIVISOR) if rate else SHARED_PER_SECOND
        async with self._shared_slots:
            await share.turn()
            async with self._shared_pacer.paced():
                yield

    async def send(self, url: str, content: bytes) -> httpx2.Response:
        """One paced request, with no retry, and its response whatever the status."""
        async with self._within_share(), self._slots, self.pacer.paced():
            try:
                return await self._http.post(url, content=content, headers=self._headers)
            except httpx2.ConnectError:
                raise EndpointMissing(f"Cannot connect to the node at {_host(url)}.") from None
            except httpx2.HTTPError as error:
                raise NodeUnavailable(f"No reply from the node at {_host(url)} ({type(error).__name__}).") from None

    @staticmethod
    def _suspension(response: httpx2.Response, waited_seconds: float) -> float | None:
        """How long we are told to wait, or None if this is no throttling. Some of it comes with status 200."""
        text = response.text if len(response.content) < 1000 else ""
        if response.status_code != 429 and not ('"Error"' in text and _THROTTLED.search(text)):
            return None
        if named := _SUSPENSION.search(text):
            return int(named[1]) + 0.2
        after = response.headers.get("Retry-After", "")
        if after.isdecimal():
            return int(after[:6]) + 0.2
        # With no time named, back off for a few seconds in all and then give up.
        return max(0.25, waited_seconds) if waited_seconds < 8 else MAX_THROTTLED_SECONDS

    def _read(self, url: str, response: httpx2.Response) -> Any:
        endpoint = url.rsplit("/", 1)[-1]
        what = f"The node at {_host(url)}" + (f", asked for {endpoint}," if "/wallet" in url else "")
        if response.status_code != 200:
            kind = EndpointMissing if response.status_code in (404, 405) else NodeUnavailable
            raise kind(f"{what} answered HTTP {response.status_code}: {self.excerpt(response.text)}")
        try:
            reply = json.loads(response.content)
        except ValueError:
            raise NodeUnavailable(f"{what} did not answer in JSON: {self.excerpt(response.text)}") from None
        if isinstance(reply, dict) and "Error" in reply:
            raise NodeUnavailable(f"{what} answered with an error: {self.excerpt(str(reply['Error']))}")
        return reply


def _host(url: str) -> str:
    """Hosted nodes put keys in the path or before the host, so only the host is ever named."""
    return httpx2.URL(url).netloc.decode()
