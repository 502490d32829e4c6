"""`Client` and `AsyncClient`. What is here is a promise to programs: only add to it.

Each method is written once, for `AsyncClient`, and runs on the library's own event loop.
"""

import asyncio
import json
import time
from collections.abc import Callable, Collection, Coroutine, Mapping
from datetime import date
from functools import wraps
from inspect import unwrap
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from tronplan.client import loop
from tronplan.config.loading import ConfigSource, load_config
from tronplan.intent.parse import tidy_intent
from tronplan.keys.signer import Signer
from tronplan.model.history import Direction, History
from tronplan.model.json_text import holds_json
from tronplan.model.results import Prices, SimulationResult
from tronplan.model.rule_results import RuleList, RuleResult
from tronplan.operations import automation, contracts, deliveries, holdings, plans, quotes, reads, signatures
from tronplan.operations.history import get_history
from tronplan.operations.operation import WAIT_SECONDS, Caller, Operation
from tronplan.operations.prices import get_best_price, get_prices
from tronplan.operations.service import Service
from tronplan.operations.sweep import NothingToSweep, sweep
from tronplan.plans import waiting
from tronplan.plans.status import Report
from tronplan.tron import portable

P = ParamSpec("P")
T = TypeVar("T")
Json = Mapping[str, Any]
Method = Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]


def _on_loop(method: Method[P, T]) -> Method[P, T]:
    @wraps(method)
    async def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> T:
        return await asyncio.wrap_future(loop.submit(method(self, *arguments, **options)))

    return call


def _blocking(method: Method[P, T]) -> Callable[Concatenate[Any, P], T]:
    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> T:
        inner: Method[P, T] = unwrap(method)
        return loop.submit(inner(self, *arguments, **options)).result()

    return call


def _read(tool: Operation[T], *positional: str) -> Method[..., T]:
    """A method that is the tool, with the same arguments. Those named here may also be given in this order."""

    async def call(self: "_BaseClient", /, *values: object, **arguments: object) -> T:
        if len(values) > len(positional) or arguments.keys() & positional[: len(values)]:
            raise TypeError(f"{tool.name}() takes only {list(positional)} by position, and each argument once")
        caller = Caller("program", deadline=time.monotonic() + WAIT_SECONDS)
        return await tool(await self._open(), dict(zip(positional, values, strict=False)) | arguments, caller)

    call.__name__, call.__qualname__, call.__doc__ = tool.name, tool.name, tool.description
    return _on_loop(call)


class _BaseClient:
    def __init__(self, config: ConfigSource = None, *, signer: Signer | None = None, run_engine: bool = True) -> None:
        """`config` is a TOML file or its contents as a mapping; by default it is found through the environment.

        `signer` replaces the default wallet's key. Without `run_engine`, runs are left to a `tronplan worker`.
        """
        self._service = Service(load_config(config), signer=signer, engine="on" if run_engine else "off")
        self._is_open = False
        self._changing = asyncio.Lock()

    async def _open(self) -> Service:
        async with self._changing:
            if not self._is_open:
                await self._service.__aenter__()
                self._is_open = True
        return self._service

    async def _close(self, *, finish_runs: bool) -> None:
        async with self._changing:
            if self._is_open:
                try:
                    if finish_runs:
                        await plans.finish_started_runs(self._service)
                finally:
                    self._is_open = False
                    await self._service.__aexit__()

    async def _ask(self, operation: Operation[T], **arguments: object) -> T:
        return await operation(await self._open(), arguments)

    async def _waited(self, report: Report, wait: bool, timeout: float | None) -> Report:
        return await waiting.wait(self._service.runtime, report, timeout=timeout) if wait else report


class AsyncClient(_BaseClient):
    """`Client`, for asyncio. Cancelling a call never cancels a run."""

    @_on_loop
    async def __aenter__(self) -> Self:
        await self._open()
        return self

    @_on_loop
    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self._close(finish_runs=error_type is None)

    @_on_loop
    async def close(self) -> None:
        await self._close(finish_runs=True)

    @_on_loop
    async def simulate(self, intent: Json, *, trace: bool = False) -> SimulationResult:
        """The plan and its id. Spends nothing."""
        return await plans.simulate_intent(await self._open(), intent, trace=trace)

    @_on_loop
    async def execute(
        self, intent_or_plan_id: Json | str, wait: bool = True, *, timeout: float | None = None, again: bool = False
    ) -> Report:
        """Run a plan, once. One that may not run comes back as its simulation, with `error` and `message`."""
        if isinstance(what := intent_or_plan_id, str) and not holds_json(what):
            report = await self._ask(plans.confirm_intent, plan_id=what, again=bool(again))
        else:
            tidy = tidy_intent(what) if again else what
            intent = {**tidy, "again": True} if again and isinstance(tidy, Mapping) else tidy
            report = await plans.execute_intent(await self._open(), intent, start=True)
        return await self._waited(report, wait, timeout)

    @_on_loop
    async def sweep(
        self,
        /,
        wallet: str,
        token: str,
        to: str,
        *,
        minimum: str | None = None,
        sponsor: str | None = None,
        wait: bool = True,
        timeout: float | None = None,
        **options: object,
    ) -> Report | NothingToSweep:
        """Collect a token from a wallet's many addresses. `options` are an intent's, such as `dry_run`."""
        arguments = {"wallet": wallet, "token": token, "to": to, "minimum": minimum, "sponsor": sponsor, **options}
        report = await sweep(await self._open(), arguments, start=True)
        return report if isinstance(report, NothingToSweep) else await self._waited(report, wait, timeout)

    @_on_loop
    async def status(
        self,
        plan_id: str | None = None,
        wait: bool = False,
        *,
        timeout: float | None = None,
        idempotency_key: str | None = None,
    ) -> Report:
        """The plan's run, or its simulation if it has none. A key stands for its run's latest resume."""
        report = await self._ask(plans.get_intent, plan_id=plan_id, idempotency_key=idempotency_key)
        return await self._waited(report, wait, timeout)

    @_on_loop
    async def resume(
        self,
        plan_id: str,
        wait: bool = True,
        *,
        skip: Collection[int] = (),
        changes: Mapping[int, Json] | None = None,
        max_cost_trx: float | str | None = None,
        dry_run: bool = False,
        timeout: float | None = None,
    ) -> Report:
        """Run, as a new plan, the steps that a stopped run did not do. `changes` gives new parameters by step."""
        amendments = {"skip": skip, "changes": changes, "max_cost_trx": max_cost_trx}
        report = await self._ask(plans.resume_intent, plan_id=plan_id, auto_execute=not dry_run, **amendments)
        return await self._waited(report, wait, timeout)

    @_on_loop
    async def cancel(self, plan_id: str, wait: bool = True, *, timeout: float | None = None) -> Report:
        """Stop a run between two steps, or withdraw a plan that has not started."""
        return await self._waited(await self._ask(plans.cancel_intent, plan_id=plan_id), wait, timeout)

    @_on_loop
    async def export_signatures(self, plan_id: str, *, valid_seconds: int | None = None) -> dict[str, Any]:
        """`{"transactions": […]}` of a run that awaits signatures. From now on they count as possibly sent."""
        exported = await self._ask(signatures.export_transactions, plan_id=plan_id, valid_seconds=valid_seconds)
        return {"transactions": list(map(portable.as_json, exported))}

    @_on_loop
    async def import_signatures(
        self, plan_id: str, signed: Json | str | bytes, wait: bool = True, *, timeout: float | None = None
    ) -> Report:
        """`signed` is an export with signatures added, or a file's content. With enough of them the run goes on."""
        transactions = portable.read(signed if isinstance(signed, str | bytes) else json.dumps(signed, default=repr))
        report = await self._ask(signatures.import_signatures, plan_id=plan_id, transactions=transactions)
        return await self._waited(report, wait, timeout)

    @_on_loop
    async def history(
        self,
        *,
        since: date | str | None = None,
        until: date | str | None = None,
        address: str | None = None,
        token: str | None = None,
        reference: str | None = None,
        idempotency_key: str | None = None,
        direction: Direction | None = None,
        search: str | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> History:
        """A page of the payments of all plans, newest first. Its `next` is the `cursor` of the page after it."""
        filters = {"since": since, "until": until, "address": address, "token": token, "reference": reference}
        filters |= {"idempotency_key": idempotency_key, "direction": direction, "search": search}
        return await self._ask(get_history, **filters, limit=limit, cursor=cursor)

    @_on_loop
    async def prices(
        self, amount: int | None = None, *, resource_type: str = "energy", duration_hours: float = 1
    ) -> Prices:
        """Every provider's price on the client's network, beside the cost of burning."""
        return await self._ask(get_prices, amount=amount, resource_type=resource_type, duration_hours=duration_hours)

    @_on_loop
    async def create_standing_order(self, order: Json) -> RuleResult:
        """Store a trigger, an action and its limits. It fires in a `tronplan worker` or `tronplan serve`, not here."""
        return await automation.create_standing_order(await self._open(), order)

    @_on_loop
    async def create_monitor(self, monitor: Json) -> RuleResult:
        """Store a condition to be alerted about. It too is watched by a worker."""
        return await automation.create_monitor(await self._open(), monitor)

    @_on_loop
    async def list_standing_orders(self, status: str | None = None, *, limit: int = 100, offset: int = 0) -> RuleList:
        """The newest first."""
        return await self._ask(automation.list_standing_orders, status=status, limit=limit, offset=offset)

    @_on_loop
    async def list_monitors(self, status: str | None = None, *, limit: int = 100, offset: int = 0) -> RuleList:
        """The newest first."""
        return await self._ask(automation.list_monitors, status=status, limit=limit, offset=offset)

    @_on_loop
    async def get_rule(self, rule_id: str, *, limit: int = 50, offset: int = 0) -> RuleResult:
        """A standing order or a monitor, with a page of its history."""
        return await self._ask(automation.get_standing_order, order_id=rule_id, limit=limit, offset=offset)

    @_on_loop
    async def pause_standing_order(self, order_id: str, paused: bool = True) -> RuleResult:
        """With `paused=False` it goes on, from now. A monitor's id is taken too."""
        return await self._ask(automation.pause_standing_order, order_id=order_id, paused=bool(paused))

    @_on_loop
    async def cancel_standing_order(self, order_id: str) -> RuleResult:
        """For good. A run that has started goes on."""
        return await self._ask(automation.cancel_standing_order, order_id=order_id)

    @_on_loop
    async def cancel_monitor(self, monitor_id: str) -> RuleResult:
        """For good."""
        return await self._ask(automation.cancel_monitor, monitor_id=monitor_id)

    list_intents = _read(plans.list_intents, "status")
    get_best_price = _read(get_best_price, "amount")
    get_swap_quote = _read(quotes.get_swap_quote, "from_token", "to_token", "amount")
    estimate_transaction_cost = _read(quotes.estimate_transaction_cost, "operation")
    check_address_resources = _read(reads.check_address_resources, "address")
    get_trx_balance = _read(reads.get_trx_balance, "address")
    get_trc20_balance = _read(reads.get_trc20_balance, "address", "token")
    get_transaction = _read(reads.get_transaction, "tx_hash")
    list_contacts = _read(reads.list_contacts)
    get_portfolio = _read(holdings.get_portfolio, "address")
    get_allowances = _read(holdings.get_allowances, "address")
    describe_contract = _read(contracts.describe_contract, "contract_address")
    read_contract = _read(contracts.read_contract, "contract_address", "function_selector", "parameters")
    wait_for_delegation = _read(deliveries.wait_for_delegation, "order_id")


class Client(_BaseClient):
    """Simulates and executes intents. Leaving its `with` block waits for the runs that it started."""

    def __enter__(self) -> Self:
        loop.submit(self._open()).result()
        return self

    __exit__ = _blocking(AsyncClient.__aexit__)
    close = _blocking(AsyncClient.close)
    simulate = _blocking(AsyncClient.simulate)
    execute = _blocking(AsyncClient.execute)
    sweep = _blocking(AsyncClient.sweep)
    status = _blocking(AsyncClient.status)
    resume = _blocking(AsyncClient.resume)
    cancel = _blocking(AsyncClient.cancel)
    export_signatures = _blocking(AsyncClient.export_signatures)
    import_signatures = _blocking(AsyncClient.import_signatures)
    history = _blocking(AsyncClient.history)
    prices = _blocking(AsyncClient.prices)
    create_standing_order = _blocking(AsyncClient.create_standing_order)
    create_monitor = _blocking(AsyncClient.create_monitor)
    list_standing_orders = _blocking(AsyncClient.list_standing_orders)
    list_monitors = _blocking(AsyncClient.list_monitors)
    get_rule = _blocking(AsyncClient.get_rule)
    pause_standing_order = _blocking(AsyncClient.pause_standing_order)
    cancel_standing_order = _blocking(AsyncClient.cancel_standing_order)
    cancel_monitor = _blocking(AsyncClient.cancel_monitor)
    list_intents = _blocking(AsyncClient.list_intents)
    get_best_price = _blocking(AsyncClient.get_best_price)
    get_swap_quote = _blocking(AsyncClient.get_swap_quote)
    estimate_transaction_cost = _blocking(AsyncClient.estimate_transaction_cost)
    check_address_resources = _blocking(AsyncClient.check_address_resources)
    get_trx_balance = _blocking(AsyncClient.get_trx_balance)
    get_trc20_balance = _blocking(AsyncClient.get_trc20_balance)
    get_transaction = _blocking(AsyncClient.get_transaction)
    list_contacts = _blocking(AsyncClient.list_contacts)
    get_portfolio = _blocking(AsyncClient.get_portfolio)
    get_allowances = _blocking(AsyncClient.get_allowances)
    describe_contract = _blocking(AsyncClient.describe_contract)
    read_contract = _blocking(AsyncClient.read_contract)
    wait_for_delegation = _blocking(AsyncClient.wait_for_delegation)
