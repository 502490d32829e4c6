"""The two kinds of channel. Each makes one attempt, and repeats no library's message, which may hold the URL."""

import asyncio
import hmac
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tronplan.config.quiet import quiet_libraries
from tronplan.config.tls import tls_context
from tronplan.notify.notice import DeliveryFailed, Notice

_TIMEOUT_SECONDS = 20.0
_PASSING_REFUSALS = {408, 425, 429}


@dataclass(frozen=True)
class Webhook:
    at_once = 32

    name: str
    url: str = field(repr=False)
    secret: str = field(repr=False)

    async def send(self, notice: Notice) -> None:
        # The time of sending is signed too, so that a receiver can refuse a replay and still take a late retry.
        fields = notice.model_dump(mode="json") | {"timestamp": int(datetime.now(UTC).timestamp())}
        status = await self._post(json.dumps(fields, separators=(",", ":")).encode())
        if 300 <= status < 400:
            raise _failed(self.name, f"it answered with a redirect (HTTP {status}), which is never followed", False)
        if not 200 <= status < 300:
            raise _failed(self.name, f"it answered HTTP {status}", status >= 500 or status in _PASSING_REFUSALS)

    async def _post(self, body: bytes) -> int:
        import httpx2

        headers = {
            "Content-Type": "application/json",
            "X-Tronplan-Signature": hmac.new(self.secret.encode(errors="surrogateescape"), body, "sha256").hexdigest(),
        }
        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                httpx2.AsyncClient(timeout=None, verify=tls_context()) as client,
            ):
                with quiet_libraries():
                    # Streamed, because the answer's body is of no use and may be of any size.
                    async with client.stream("POST", self.url, content=body, headers=headers) as response:
                        return response.status_code
        except TimeoutError:
            failure = _failed(self.name, f"it gave no answer in {_TIMEOUT_SECONDS:g} seconds", True)
        except httpx2.InvalidURL:
            failure = _failed(self.name, "its webhook is not a valid URL", False)
        except httpx2.HTTPError as error:
            failure = _failed(self.name, f"it could not be reached ({type(error).__name__})", True)
        raise failure  # Outside the handlers, so that the library's error is not chained to it.


@dataclass(frozen=True)
class AppriseChannel:
    at_once = 4  # Each holds one of the threads that queries run in.

    name: str
    url: str = field(repr=False)

    async def send(self, notice: Notice) -> None:
        await asyncio.to_thread(self._send, notice)

    def _send(self, notice: Notice) -> None:
        import apprise

        services = apprise.Apprise()
        with quiet_libraries():
            if not services.add(self.url):
                raise _failed(self.name, "Apprise does not accept its URL", False)
        with quiet_libraries():  # Anew, for the libraries that the service has just imported.
            delivered = services.notify(
                title=notice.title,
                body=notice.body or notice.title,
                body_format=apprise.NotifyFormat.TEXT,
                timeout=_TIMEOUT_SECONDS,
            )
        if not delivered:
            raise _failed(self.name, "the service refused it or could not be reached", True)


def _failed(channel: str, cause: str, retryable: bool) -> DeliveryFailed:
    return DeliveryFailed(f"the notice was not delivered to the channel {channel!r}: {cause}", retryable, cause)
