"""The history's page, and its download."""

from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from tronplan.operations.history import csv_pieces, get_history
from tronplan.operations.operation import PERSON
from tronplan.operations.service import Service
from tronplan.web.rendering import Renderer

BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel garbles the names that are not ASCII.


async def page(service: Service, render: Renderer, request: Request) -> Response:
    filters, cursor = _filters(request), request.query_params.get("cursor")
    history = await get_history(service, {**filters, "cursor": cursor}, PERSON)
    return render(request, "history.html", history=history, filters=filters, cursor=cursor)


async def download(service: Service, request: Request) -> Response:
    pieces = csv_pieces(service, _filters(request), PERSON)
    first = await anext(pieces)  # A wrong filter gives a page that says so, and no file.

    async def whole() -> AsyncIterator[str]:
        yield BYTE_ORDER_MARK + first
        async for piece in pieces:
            yield piece

    headers = {"content-disposition": 'attachment; filename="history.csv"'}
    return StreamingResponse(whole(), media_type="text/csv", headers=headers)


def _filters(request: Request) -> dict[str, str]:
    """A form sends its empty fields too."""
    given = {name: request.query_params.get(name, "").strip() for name in ("search", "since", "until")}
    return {name: text for name, text in given.items() if text}
