"""How a tool is declared. Its function gets the arguments exactly as they were sent, and returns a result."""

import time
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from tronplan.actions.fields import Fields
from tronplan.errors import Error, InputError, Refused
from tronplan.model.results import Result
from tronplan.operations.arguments import reading
from tronplan.operations.service import Service
from tronplan.runtime.runtime import Runtime

# Most clients give up on a call after 60 s.
WAIT_SECONDS = 45

# public: anyone may call it. operator: over HTTP it needs the token. spending: so does this, and it is absent from a
# server that is read-only or has no wallet.
Access = Literal["public", "operator", "spending"]
# reads: it changes nothing. records: it adds to our own records. withdraws: it ends one of those for good.
# spends: funds may move, now or later.
Effect = Literal["reads", "records", "withdraws", "spends"]
# Calls without the token take turns, each kind among itself, so that slow ones do not hold up quick ones.
Lane = Literal["quick", "market", "simulation", "waiting"]


@dataclass(frozen=True)
class Call:
    service: Service
    price_runtimes: Mapping[str, Runtime]  # By network, the default first.
    arguments: dict[str, Any]
    is_operator: bool
    report_progress: Callable[[str], None]
    began: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float:
        return max(0, self.began + WAIT_SECONDS - time.monotonic())

    @contextmanager
    def fields(self) -> Iterator[Fields]:
        """Read the arguments in the block. Leaving it raises all their mistakes, unknown names included."""
        try:
            with reading(self.arguments) as fields:
                yield fields
        except InputError as error:  # The usual "Nothing was spent" would be read as news of the plan that is named.
            error.remedy = "This call did nothing. Correct its arguments and try again."
            raise


@dataclass(frozen=True)
class Tool:
    """The schema only informs the caller. `run` checks the arguments, by `Call.fields` or a parser of the library."""

    name: str
    title: str
    description: str
    input_schema: dict[str, Any]
    results: tuple[type[Result], ...]
    run: Callable[[Call], Awaitable[Result]]
    access: Access
    effect: Effect
    idempotent: bool = False  # A tool that only reads always is.
    lane: Lane = "quick"


def arguments_schema(properties: Mapping[str, Any], required: Sequence[str] = ()) -> dict[str, Any]:
    return {"type": "object", "properties": dict(properties), "required": list(required), "additionalProperties": False}


def undescribed(schema: Any, names: Collection[str]) -> Any:
    """Without the descriptions of the properties so named. A model reads every tool, so once is enough."""
    if isinstance(schema, list):
        return [undescribed(item, names) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: {k: v for k, v in value.items() if k != "description"} if key in names else undescribed(value, names)
        for key, value in schema.items()
    }


class RateLimited(Error):
    default_code = "RATE_LIMITED"
    retryable = True

    def __init__(self, wait_seconds: int) -> None:
        super().__init__("There are too many requests without the token.", remedy=f"Try again in {wait_seconds} s.")


def needs_token(what: str) -> Refused:
    return Refused(
        f"{what} needs the operator's token.",
        code="UNAUTHORIZED",
        remedy="Send `Authorization: Bearer TOKEN`, with the TRONPLAN_API_TOKEN that the server was started with.",
    )
