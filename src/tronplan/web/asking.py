"""How a page asks for what it shows, and how a button asks for a change."""

from typing import Any, TypeVar

from starlette.requests import Request

from tronplan.operations.operation import PERSON, Operation
from tronplan.operations.service import Service
from tronplan.web.paging import Page
from tronplan.web.rendering import Renderer

T = TypeVar("T")


class Asking:
    def __init__(self, service: Service, render: Renderer) -> None:
        self._service, self._render = service, render

    async def _ask(self, operation: Operation[T], page: Page | None = None, **arguments: Any) -> T:
        paging = {"limit": page.size, "offset": page.offset} if page else {}
        return await operation(self._service, paging | arguments, PERSON)

    async def _act(self, operation: Operation[T], request: Request, **arguments: Any) -> T:
        """What a button does. Its address carries the state in which the operator saw the record."""
        return await operation(self._service, arguments, PERSON, seen=request.query_params.get("state"))
