"""Requests to a node: paced, retried, and never mistaken for an answer when they fail."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx2

from tronplan.config.quiet import quiet_libraries
from tronplan.errors import NodeUnavailable
from tronplan.node.pacing import Pacer
from tronplan.node.share import current_share
from tronplan.tron.text import quoted

MAX_AT_ONCE = 16

# For all the work that belongs to a share.
SHARED_AT_ONCE = 4
SHARED_RATE_DIVISOR = 3
SHARED_PER_SECOND = 10  # If the node's rate is not known.

LATEST_ARRIVAL_SECONDS = 0.5  # A reply that takes longer is the node's delay, not the way there.
RETRY_DELAYS_SECONDS = (0.1, 0.3, 0.9)
MAX_THROTTLED_SECONDS = 75  # How long one request sits out suspensions before it gives up.

SHORTEST_KEY = 4

_KEY_LIKE = re.compile(r"[\w-]{12,}")
_SUSPENSION = re.compile(r"suspended for (\d{1,6}) ?s")
_ALLOWED_RATE = re.compile(r"(?:allowed_rps|frequency limit)\(([1-9]\d{0,5})\)")
_OF_ONE_METHOD = re.compile(r"request rate of \(")
_THROTTLED = re.compile(r"request rate (?:exceeded|of \()|frequency limit|lack of computing resources")


class EndpointMissing(NodeUnavailable):
    """Nothing listens there, or it does not serve this path."""


class Declined(NodeUnavailable):
    """The node is there, and did not serve this request."""


class Throttled(NodeUnavailable):
    """The node is there, and has limited us for longer than we wait."""


_KINDS = dict.fromkeys((502, 503, 504), NodeUnavailable) | dict.fromkeys((404, 405), EndpointMissing)


class Transport:
    def __init__(self, http: httpx2.AsyncClient, requests_per_second: int | None) -> None:
        self.pacer = Pacer(requests_per_second)
        self._http = http
        self._secrets: set[str] = set()
        self._methods = defaultdict[str, tuple[asyncio.Lock, Pacer]](lambda: (asyncio.Lock(), Pacer(None)))
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        self._shared_slots, self._shared_pacer = asyncio.Semaphore(SHARED_AT_ONCE), Pacer(None)

    def hide_keys_in(self, url: str, headers: Mapping[str, str]) -> None:
        """A hosted node's key is in a header, or in a part of the URL that is no word. Its errors may repeat it."""
        parts = urlsplit(url)
        keys = [*_KEY_LIKE.findall(url.replace(host_of(url), "", 1)), parts.password or parts.username or ""]
        keys += [part for part in parts.path.split("/") if any(map(str.isdigit, part))]
        keys += [pair.split("=", 1)[-1] for pair in parts.query.split("&")]
        keys += [value.rpartition(" ")[2] for value in headers.values()]  # As after "Bearer".
        self._secrets |= {form for key in keys for form in (key, unquote(key)) if len(form) >= SHORTEST_KEY}

    def excerpt(self, text: str, limit: int = 160) -> str:
        """The node's own words, fit to show."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "…")
        return quoted(text, limit)

    async def post(
        self, url: str, body: object, headers: Mapping[str, str] | None = None, *, name: str = "", retry: bool = True
    ) -> Any:
        """The reply's JSON. A throttled request was not carried out, so it is sent again even without `retry`."""
        content = json.dumps(body).encode()
        delays = iter(RETRY_DELAYS_SECONDS if retry else ())
        throttled_seconds = 0.0
        while True:
            try:
                response = await self.send(url, content, headers or {})
                pause_seconds = self._suspension(response, throttled_seconds)
                if pause_seconds is None:
                    return self._read(url, name, response)
            except NodeUnavailable:
                if (delay := next(delays, None)) is None:
                    raise
                await asyncio.sleep(delay)
                continue
            throttled_seconds += pause_seconds
            if throttled_seconds > MAX_THROTTLED_SECONDS:
                raise Throttled(
                    f"The node at {host_of(url)} keeps limiting our requests: {self.excerpt(response.text)}",
                    remedy="Wait a little, give the node a key, or lower the network's requests_per_second.",
                )
            rate = _ALLOWED_RATE.search(response.text)
            pacer = self._methods[url][1] if _OF_ONE_METHOD.search(response.text) else self.pacer
            pacer.suspend(pause_seconds, int(rate[1]) if rate else None)

    @asynccontextmanager
    async def _within_share(self) -> AsyncIterator[None]:
        """Such work waits here, in a queue of its own, so that it never fills the one that the engine stands in."""
        if (share := current_share.get()) is None:
            yield
            return
        rate = self.pacer.per_second
        self._shared_pacer.most_per_second = max(1, rate // SHARED_RATE_DIVISOR) if rate else SHARED_PER_SECOND
        async with self._shared_slots:
            await share.turn()
            async with self._shared_pacer.paced(LATEST_ARRIVAL_SECONDS):
                yield

    @asynccontextmanager
    async def _turn(self, url: str) -> AsyncIterator[None]:
        """A method's requests queue apart, so that its own limit holds back all of them and nothing else."""
        queue, pacer = self._methods[url]
        async with AsyncExitStack() as stack:
            async with queue:
                await stack.enter_async_context(pacer.paced())
                await stack.enter_async_context(self._slots)
                await stack.enter_async_context(self.pacer.paced(LATEST_ARRIVAL_SECONDS))
            yield

    async def send(self, url: str, content: bytes, headers: Mapping[str, str]) -> httpx2.Response:
        """One paced request, with no retry, and its response whatever the status."""
        async with self._within_share(), self._turn(url):
            try:
                with quiet_libraries() if self._secrets else nullcontext():
                    return await self._http.post(
                        url, content=content, headers={"content-type": "application/json", **headers}
                    )
            except httpx2.ConnectError:
                raise EndpointMissing(f"Cannot connect to the node at {host_of(url)}.") from None
            except httpx2.HTTPError as error:
                raise NodeUnavailable(f"No reply from the node at {host_of(url)} ({type(error).__name__}).") from None

    @staticmethod
    def _suspension(response: httpx2.Response, waited_seconds: float) -> float | None:
        """How long we are told to wait, or None if this is no throttling. Some of it comes with status 200."""
        text = response.text if len(response.content) < 1000 else ""
        if response.status_code != 429 and not (
            (response.status_code == 403 or '"Error"' in text) and _THROTTLED.search(text)
        ):
            return None
        if named := _SUSPENSION.search(text):
            return int(named[1]) + 0.2
        after = response.headers.get("Retry-After", "")
        if after.isdecimal():
            return int(after[:6]) + 0.2
        # With no time named, back off for a few seconds in all and then give up.
        return max(0.25, waited_seconds) if waited_seconds < 8 else MAX_THROTTLED_SECONDS

    def _read(self, url: str, name: str, response: httpx2.Response) -> Any:
        what = f"The node at {host_of(url)}" + (f", asked for {name}," if name else "")
        if response.status_code != 200:
            kind = _KINDS.get(response.status_code, Declined)
            raise kind(f"{what} answered HTTP {response.status_code}: {self.excerpt(response.text)}")
        try:
            reply = json.loads(response.content)
        except ValueError:
            raise Declined(f"{what} did not answer in JSON: {self.excerpt(response.text)}") from None
        if isinstance(reply, dict) and "Error" in reply:
            raise Declined(f"{what} answered with an error: {self.excerpt(str(reply['Error']))}")
        return reply


def host_of(url: str) -> str:
    """Hosted nodes put keys in the path or before the host, so only the host is ever named."""
    return httpx2.URL(url).netloc.decode()
