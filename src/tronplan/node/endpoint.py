"""One URL of a node, with its own keys, and what is known of it."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2

from tronplan.errors import NodeUnavailable
from tronplan.model.clock import now_ms
from tronplan.node.cache import digest_of, write_whole
from tronplan.node.transport import Transport, host_of


class Endpoint:
    def __init__(self, url: str, headers: Mapping[str, str], transport: Transport, folder: Path) -> None:
        self.url, self.host, self.transport = url, host_of(url), transport
        self.chain_id: int | None = None  # As it last gave it.
        self.height: int | None = None  # As it last gave it, unless it has failed to since.
        self.fault: NodeUnavailable | None = None  # Why it is passed over.
        self.sizing = asyncio.Lock()  # Held while the size of its batches is being found.
        self._headers, self._file = headers, folder / f"endpoint-{digest_of(url)[:16]}"
        self._notes: dict[str, tuple[int, int]] = {}  # By name: a figure, and when it was noted.
        transport.hide_keys_in(url, headers)
        with suppress(OSError, ValueError, TypeError, AttributeError):
            notes = json.loads(self._file.read_bytes()).items()
            self._notes = {name: (int(figure), int(at_ms)) for name, (figure, at_ms) in notes}

    async def post(self, path: str, body: object, *, retry: bool = True) -> Any:
        name = path.rpartition("/")[2]
        return await self.transport.post(joined(self.url, path), body, self._headers, name=name, retry=retry)

    async def send(self, path: str, content: bytes) -> httpx2.Response:
        return await self.transport.send(joined(self.url, path), content, self._headers)

    def recall(self, name: str, within_ms: float) -> int | None:
        figure, at_ms = self._notes.get(name, (None, 0))
        return figure if abs(now_ms() - at_ms) < within_ms else None

    def note(self, name: str, figure: int) -> None:
        """For later commands too."""
        self._notes[name] = figure, now_ms()
        write_whole(self._file, json.dumps(self._notes))


def joined(url: str, path: str) -> str:
    """The path goes before the query, which may hold a key."""
    base, mark, query = url.partition("?")
    return f"{base.rstrip('/')}/{path}{mark}{query}" if path else url
