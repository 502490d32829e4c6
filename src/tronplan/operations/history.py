"""The history of payments."""

import calendar
import re
from collections.abc import AsyncIterator, Mapping
from datetime import UTC, date, datetime
from typing import Annotated, Any

from tronplan.errors import InputError
from tronplan.intent.parse import idempotency_key as read_key
from tronplan.model.clock import DAY_MS
from tronplan.model.history import Direction, History
from tronplan.model.intent import Asset
from tronplan.model.request import Read, Reading, ReadWith, Request, Spelt
from tronplan.operations.arguments import MAX_PAGE, Limit, read_account, record_id
from tronplan.operations.operation import Caller, operation
from tronplan.operations.service import Service
from tronplan.plans import history
from tronplan.plans.spreadsheet import HISTORY_COLUMNS, csv_text, history_cells
from tronplan.store.history import SORT_KEY_PATTERN, Filter
from tronplan.tron.address import Address

MAX_TEXT_BYTES = 1_000
MAX_SEARCH_BYTES = 200

# Python alone would read a week as its Monday, and 2026-03-31+02:00 as two in the morning.
_SPAN = re.compile(r"\d{4}-\d\d(?:(?P<day>-\d\d)(?P<time>[Tt ].+)?)?")


def _span_ms(value: object) -> tuple[int, int]:
    """The start and the end of a month or a day. For a moment they are the same."""
    written = value.isoformat() if isinstance(value, date) else value.strip() if isinstance(value, str) else ""
    try:
        if not (form := _SPAN.fullmatch(written)):
            raise ValueError
        start = datetime.fromisoformat(written if form["day"] else f"{written}-01")
    except ValueError:
        examples = "2026-03, 2026-03-31 or 2026-03-31T18:00:00Z"
        raise InputError(f"must be a month, a day or a time, such as {examples}, not {value!r:.60}") from None
    start_ms = round(start.replace(tzinfo=start.tzinfo or UTC).timestamp() * 1000)
    days = 0 if form["time"] else 1 if form["day"] else calendar.monthrange(start.year, start.month)[1]
    return max(0, start_ms), max(0, start_ms + days * DAY_MS)


def _cursor(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(SORT_KEY_PATTERN, value):
        raise InputError("must be the `next` of an earlier page")
    return value


def _words(max_bytes: int) -> Read:
    """A blank filter that matched everything would pass for an answer."""

    def read(value: object) -> str:
        if not (written := str(record_id(max_bytes)(value))).strip():
            raise InputError("is blank")
        return written

    return Read(read)


class HistoryRequest(Request):
    since_ms: Annotated[
        int | None, Spelt("since"), Read(lambda value: _span_ms(value)[0]), "ISO 8601 month, day or time; UTC"
    ] = None
    until_ms: Annotated[
        int | None, Spelt("until"), Read(lambda value: _span_ms(value)[1]), "A month or day is included"
    ] = None
    address: Annotated[Address | None, ReadWith(read_account), "Sender or recipient"] = None
    token: Annotated[Asset | None, ReadWith(lambda value, reading: reading.context.names.asset(value))] = None
    reference: Annotated[str | None, _words(MAX_TEXT_BYTES)] = None
    idempotency_key: Annotated[str | None, Read(read_key)] = None
    direction: Direction | None = None
    search: Annotated[str | None, _words(MAX_SEARCH_BYTES), "Part of a name, reference or address"] = None
    limit: Limit = 50
    cursor: Annotated[str | None, Spelt("cursor", "next"), Read(_cursor), "The last page's next"] = None

    def check(self, reading: Reading[Any]) -> None:
        if self.since_ms is not None and self.until_ms is not None and self.since_ms >= self.until_ms:
            reading.note("until", "is before since" if self.since_ms > self.until_ms else "ends where since begins")


@operation("List payments", "operator")
async def get_history(service: Service, request: HistoryRequest, caller: Caller) -> History:
    """Use to find past payments of all plans, and their costs, newest first. Amounts are base units. totals covers
    only this page."""
    filters = {name: value for name, value in request if name not in ("address", "limit", "cursor")}
    wanted = Filter(**filters, address=str(request.address) if request.address else None)
    return await history.page(service.runtime, wanted, request.cursor, request.limit)


async def all_pages(service: Service, arguments: Mapping[str, object], caller: Caller) -> AsyncIterator[History]:
    page = await get_history(service, {**arguments, "limit": MAX_PAGE}, caller)
    yield page
    while page.next:
        page = await get_history(service, {**arguments, "limit": MAX_PAGE, "cursor": page.next}, caller)
        yield page


async def csv_pieces(service: Service, arguments: Mapping[str, object], caller: Caller) -> AsyncIterator[str]:
    """A piece for each page, so that memory does not grow with the export."""
    heading = csv_text([HISTORY_COLUMNS])
    async for page in all_pages(service, arguments, caller):
        yield heading + csv_text(map(history_cells, page.payments))
        heading = ""
