"""One page of a long list, chosen by a query parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from starlette.requests import Request

from tronplan.errors import InputError
from tronplan.tron.amounts import ceil_div

T = TypeVar("T")

PAGE_SIZE = 50


@dataclass(frozen=True)
class Page:
    request: Request
    name: str  # Of the query parameter, and of the section that the links return to.
    number: int
    size: int = PAGE_SIZE

    @classmethod
    def asked(cls, request: Request, name: str, default: int = 1) -> Self:
        text = request.query_params.get(name, str(default))
        if not (text.isascii() and text.isdecimal() and len(text) <= 6 and int(text) >= 1):
            raise InputError(f"{text[:20]!r} is not a page number.", remedy="Pages count from 1.")
        return cls(request, name, int(text))

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    def last(self, total: int) -> int:
        return max(1, ceil_div(total, self.size))

    def cut(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.offset : self.offset + self.size]

    def link(self, number: int) -> str:
        return f"?{self.request.url.include_query_params(**{self.name: number}).query}#{self.name}"
