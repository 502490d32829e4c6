"""How an operation is declared and called. Who may ask what is decided here, for every face."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_args, get_type_hints

from tronplan.errors import InputError, Refused
from tronplan.intent.limits import check_size
from tronplan.model.names import Names
from tronplan.model.request import Request
from tronplan.operations.service import Service
from tronplan.runtime.runtime import Runtime

WAIT_SECONDS = 45  # Most clients of a server give up on a call after 60 s.

# anyone: without the token. agent: with it, or on standard input. program: the operator's own code or command.
# person: whoever has answered at a terminal, or is signed in to the web page.
Role = Literal["anyone", "agent", "program", "person"]
# spending is `operator`, on a server that has a wallet. No agent may ask what is `local`, or is for a `person`.
Access = Literal["anyone", "operator", "spending", "local", "person"]
# reads: it changes nothing. records: it adds to our own records. withdraws: it ends one of those for good.
# spends: funds may move, now or later.
Effect = Literal["reads", "records", "withdraws", "spends"]
# Calls without the token take turns, each kind among itself, so that slow ones do not hold up quick ones.
Lane = Literal["quick", "market", "simulation", "waiting"]

T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    """An operation waits for a run until `deadline`, on the monotonic clock. By default it does not wait."""

    role: Role
    deadline: float = 0
    report_progress: Callable[[str], None] | None = None

    @property
    def is_operator(self) -> bool:
        return self.role != "anyone"

    @property
    def is_local(self) -> bool:
        return self.role in ("program", "person")

    def seconds_left(self, at_most_ms: int | None = None) -> float:
        seconds = max(0, self.deadline - time.monotonic())
        return seconds if at_most_ms is None else min(seconds, at_most_ms / 1_000)


PROGRAM, PERSON = Caller("program"), Caller("person")


class Lookup(NamedTuple):
    """What the fields of a request are read against."""

    names: Names
    service: Service
    caller: Caller

    @classmethod
    def of(cls, service: Service, caller: Caller) -> "Lookup":
        return cls(service.runtime.for_caller(caller.is_operator).names, service, caller)


@dataclass(frozen=True)
class Operation(Generic[T]):
    name: str
    title: str
    description: str
    request: type[Request]
    results: tuple[type, ...]
    function: Callable[..., Awaitable[T]]
    access: Access
    effect: Effect
    takes_document: bool = False  # Its function gets the arguments as written, to check against the chain and store.
    idempotent: bool = False  # One that only reads always is.
    lane: Lane = "quick"
    slow_to_parse: bool = False  # Then its request is read in a thread.
    is_listed: bool = True  # The list of tools has a limit in size. A tool that it leaves out is still answered.
    undescribed: tuple[str, ...] = ()  # Fields that need no description in its tool. A model reads every tool.

    def refusal(self, runtime: Runtime, caller: Caller) -> Refused | None:
        if self.access != "anyone" and not caller.is_operator:
            return needs_token(self.name)
        if self.access == "person" and caller.role != "person":
            return Refused("Only a person can approve, at a terminal or on the web page.", code="UNAUTHORIZED")
        if self.access == "local" and not caller.is_local:
            return Refused(f"{self.name} is not offered to agents.", code="UNAUTHORIZED")
        if self.effect != "reads" and runtime.read_only:
            remedy = "Nothing was spent. The operator can start the server without --read-only."
            return Refused(f"This server is read-only, so it has no {self.name}.", code="UNAUTHORIZED", remedy=remedy)
        if self.access == "spending" and not may_spend(runtime, caller):
            remedy = "Nothing was spent. The operator can make one with `tronplan wallet new`."
            return Refused(f"This server has no wallet, so it has no {self.name}.", code="UNAUTHORIZED", remedy=remedy)
        return None

    async def __call__(self, service: Service, arguments: object, caller: Caller = PROGRAM, **options: Any) -> T:
        """`options` are for our own faces: they go to the function, and no request can set them."""
        if refusal := self.refusal(service.runtime, caller):
            raise refusal
        if self.takes_document:
            return await self.function(service, arguments, caller, **options)
        try:
            if not caller.is_local:
                check_size(arguments)
            parse = partial(self.request.parse, arguments, Lookup.of(service, caller))
            request = await asyncio.to_thread(parse) if self.slow_to_parse else parse()
        except InputError as error:  # The usual "Nothing was spent" would be read as news of the plan that is named.
            error.remedy = "This call did nothing. Correct its arguments and try again."
            raise
        return await self.function(service, request, caller, **options)


def operation(
    title: str, access: Access, effect: Effect = "reads", *, document: type[Request] | None = None, **traits: Any
) -> Callable[[Callable[..., Awaitable[T]]], Operation[T]]:
    """Declares `async def name(service, request, caller)`. Its docstring is what a model reads of it.

    Its hints give the request and the results, unless `document` names the request and the function checks it.
    """

    def declare(function: Callable[..., Awaitable[T]]) -> Operation[T]:
        hints, description = get_type_hints(function), " ".join((function.__doc__ or "").split())
        request, results = document or hints["request"], get_args(hints["return"]) or (hints["return"],)
        return Operation(
            function.__name__, title, description, request, results, function, access, effect, bool(document), **traits
        )

    return declare


def may_spend(runtime: Runtime, caller: Caller) -> bool:
    """A local caller needs no wallet: a worker may hold the key."""
    return caller.is_local or bool(runtime.wallets.listed)


def needs_token(what: str) -> Refused:
    remedy = "Send `Authorization: Bearer TOKEN`, with the TRONPLAN_API_TOKEN that the server was started with."
    return Refused(f"{what} needs the operator's token.", code="UNAUTHORIZED", remedy=remedy)
