"""Narrowing a list: by a named filter, and by a search among the steps of one plan or job."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from starlette.requests import Request

from tronplan.errors import InputError
from tronplan.model.results import ExecutedStep, SimulatedStep, StepLabel
from tronplan.tron.text import clean

T = TypeVar("T")

MAX_LENGTH = 200


def shown_list(request: Request, filters: Mapping[str, T]) -> tuple[str, T]:
    if (name := request.query_params.get("show", "all")) not in filters:
        raise InputError(f"There is no list {name[:20]!r}.", remedy=f"There are {', '.join(filters)}.")
    return name, filters[name]


@dataclass(frozen=True)
class Choice(Generic[T]):
    name: str
    items: list[T]
    counts: dict[str, int]  # For each filter.

    @classmethod
    def asked(cls, request: Request, filters: Mapping[str, Callable[[T], bool]], items: Sequence[T]) -> Self:
        name, is_shown = shown_list(request, filters)
        return cls(name, [*filter(is_shown, items)], {each: sum(map(has, items)) for each, has in filters.items()})


@dataclass(frozen=True)
class Search:
    text: str

    @classmethod
    def asked(cls, request: Request) -> Self:
        return cls(clean(request.query_params.get("find", ""), MAX_LENGTH))

    def finds(self, step: StepLabel) -> bool:
        """In any part of an address, name, reference, memo or transaction, in upper or lower case."""
        texts = [step.to, step.to_name, step.label, step.reference, step.memo]
        if isinstance(step, ExecutedStep):
            texts.append(step.tx_hash)
        if isinstance(step, SimulatedStep):  # A contract call names none of those whom it pays.
            texts += [change.address for change in step.balance_changes if not change.delta.startswith("-")]
        return not self.text or any(self.text.casefold() in clean(t, len(t)).casefold() for t in texts if t)
