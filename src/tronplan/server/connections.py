"""The connections of `serve`. Reading HTTP costs time before any token is seen, so it is done within a share."""

import asyncio
import socket
from collections.abc import Callable
from contextvars import Context
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from tronplan.node.share import TimeShare, charging
from tronplan.operations.tokenless import is_operators

MAX_OPEN_CONNECTIONS = (
    400  # Without the token. With the backlog, well under the usual 1,024 files that a process may have open.
)
BACKLOG = 128  # So many are accepted in one go.
PIECE_BYTES = 4096


def connection_class(share: TimeShare, shows_token: Callable[[bytes], bool]) -> type[asyncio.Protocol]:
    """What a request then does is charged to `share` too, unless its route has another or finds it the operator's.

    `shows_token` glances at a connection's first bytes, so that a client that connects for each request never waits.
    """
    by_age: dict[Any, None] = {}

    class Connection(H11Protocol):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self._unread = bytearray()
            self._reading: asyncio.Task[None] | None = None
            self._is_new = True
            self._opens_with_token = False  # Until its first request is answered. It gives no right but to be read.

        @property
        def is_operators(self) -> bool:
            """By its latest request, since a proxy sends everyone's over the same connections."""
            return self._opens_with_token or is_operators(self.scope or {})

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            # Or an answer's body waits 40 ms for its headers to be acknowledged.
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            by_age[self] = None
            if len(by_age) > MAX_OPEN_CONNECTIONS:  # The oldest goes, so that the operator can always connect.
                others = [each for each in by_age if not each.is_operators]
                for oldest in others[:-MAX_OPEN_CONNECTIONS]:
                    del by_age[oldest]
                    oldest.transport.abort()

        def connection_lost(self, exc: Exception | None) -> None:
            by_age.pop(self, None)
            if self._reading:
                self._reading.cancel()
            super().connection_lost(exc)

        def on_response_complete(self) -> None:
            self._opens_with_token = False
            super().on_response_complete()

        def data_received(self, data: bytes) -> None:
            if self._is_new:
                self._is_new, self._opens_with_token = False, shows_token(data[:PIECE_BYTES])
            self._unread += data
            self.transport.pause_reading()
            self._reading = self._reading or self.loop.create_task(self._read(), context=Context())

        async def _read(self) -> None:
            while self._unread:
                if not (is_free := self.is_operators):
                    await share.turn()
                if self.transport.is_closing():
                    return
                piece = bytes(self._unread[:PIECE_BYTES])
                del self._unread[:PIECE_BYTES]
                with charging(share):
                    if is_free:
                        super().data_received(piece)
                    else:
                        share.timed(super().data_received, piece)
            self._reading = None
            if not self.flow.read_paused:
                self.transport.resume_reading()

    return Connection
