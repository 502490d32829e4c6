"""`Client` and `AsyncClient`. What is here is a promise to programs: only add to it."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from concurrent.futures import Future
from typing import Any, Self, TypeVar

from tronplan.client import loop
from tronplan.config.loading import ConfigSource, load_config
from tronplan.errors import InputError
from tronplan.keys.signer import Signer
from tronplan.model.results import Prices, SimulationResult
from tronplan.model.rule_results import RuleList, RuleResult
from tronplan.operations.prices import current_prices
from tronplan.operations.service import Service
from tronplan.plans.status import Report

T = TypeVar("T")
Json = Mapping[str, Any]


class _Session:
    """Opens the service on the library's loop at first use, and hands work over to it."""

    def __init__(self, config: ConfigSource = None, *, signer: Signer | None = None, run_engine: bool = True) -> None:
        """`config` is a TOML file or its contents as a mapping; by default it is found through the environment.

        `signer` replaces the default wallet's key. Without `run_engine`, runs are left to a `tronplan worker`.
        """
        self._service = Service(load_config(config), signer=signer, engine="on" if run_engine else "off")
        self._is_open = False
        self._changing = asyncio.Lock()

    def _submit(self, work: Callable[[Service], Awaitable[T]]) -> Future[T]:
        async def run() -> T:
            async with self._changing:
                if not self._is_open:
                    await self._service.__aenter__()
                    self._is_open = True
            return await work(self._service)

        return loop.submit(run())

    def _open(self) -> Future[None]:
        return self._submit(lambda _: asyncio.sleep(0))

    def _close(self, *, drain: bool) -> Future[None]:
        async def close() -> None:
            async with self._changing:
                if self._is_open:
                    try:
                        if drain:
                            await self._service.plans.drain()
                    finally:
                        self._is_open = False
                        await self._service.__aexit__()

        return loop.submit(close())

    def _simulate(self, intent: Json, trace: bool) -> Future[SimulationResult]:
        return self._submit(lambda service: service.plans.simulate(intent, trace=trace))

    def _waited(
        self, begin: Callable[[Service], Awaitable[Report]], wait: bool, timeout: float | None
    ) -> Future[Report]:
        async def work(service: Service) -> Report:
            report = await begin(service)
            return await service.plans.wait(report, timeout=timeout) if wait else report

        return self._submit(work)

    def _execute(self, what: Json | str, wait: bool, timeout: float | None, again: bool) -> Future[Report]:
        if isinstance(what, str):
            return self._waited(lambda service: service.plans.start(what, again=again), wait, timeout)
        intent = {**what, "again": True} if again and isinstance(what, Mapping) else what
        return self._waited(lambda service: service.plans.execute(intent), wait, timeout)

    def _status(self, plan_id: str, wait: bool, timeout: float | None) -> Future[Report]:
        return self._waited(lambda service: service.plans.status(_plan_id(plan_id)), wait, timeout)

    def _resume(self, plan_id: str, wait: bool, timeout: float | None, dry_run: bool, **changes: Any) -> Future[Report]:
        async def begin(service: Service) -> Report:
            report = await service.plans.prepare_resume(_plan_id(plan_id), **changes)
            return report if dry_run else await service.plans.start(report.plan_id)

        return self._waited(begin, wait, timeout)

    def _cancel(self, plan_id: str, wait: bool, timeout: float | None) -> Future[Report]:
        return self._waited(lambda service: service.plans.cancel(_plan_id(plan_id)), wait, timeout)

    def _prices(self, amount: int | None, resource_type: str, duration_hours: float) -> Future[Prices]:
        return self._submit(lambda service: current_prices(service.runtime, amount, resource_type, duration_hours))


class Client(_Session):
    """Simulates and executes intents. Leaving its `with` block waits for the runs that it started."""

    def __enter__(self) -> Self:
        self._open().result()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._close(drain=error_type is None).result()

    def close(self) -> None:
        self._close(drain=True).result()

    def simulate(self, intent: Json, *, trace: bool = False) -> SimulationResult:
        """The plan and its id. Spends nothing."""
        return self._simulate(intent, trace).result()

    def execute(
        self, intent_or_plan_id: Json | str, wait: bool = True, *, timeout: float | None = None, again: bool = False
    ) -> Report:
        """Run a plan, once. One that may not run comes back as its simulation, with `error` and `message`."""
        return self._execute(intent_or_plan_id, wait, timeout, again).result()

    def status(self, plan_id: str, wait: bool = False, *, timeout: float | None = None) -> Report:
        """The plan's run, or its simulation if it has none."""
        return self._status(plan_id, wait, timeout).result()

    def resume(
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
        return self._resume(
            plan_id, wait, timeout, dry_run, skip=skip, changes=changes, max_cost_trx=max_cost_trx
        ).result()

    def cancel(self, plan_id: str, wait: bool = True, *, timeout: float | None = None) -> Report:
        """Stop a run between two steps, or withdraw a plan that has not started."""
        return self._cancel(plan_id, wait, timeout).result()

    def prices(self, amount: int | None = None, *, resource_type: str = "energy", duration_hours: float = 1) -> Prices:
        """Every provider's price on the client's network, beside the cost of burning."""
        return self._prices(amount, resource_type, duration_hours).result()

    def create_standing_order(self, order: Json) -> RuleResult:
        """Store a trigger, an action and its limits. It fires in a `tronplan worker` or `tronplan serve`, not here."""
        return self._submit(lambda service: service.rules.create_standing_order(order)).result()

    def create_monitor(self, monitor: Json) -> RuleResult:
        """Store a condition to be alerted about. It too is watched by a worker."""
        return self._submit(lambda service: service.rules.create_monitor(monitor)).result()

    def list_standing_orders(self, status: str | None = None, *, limit: int = 100, offset: int = 0) -> RuleList:
        """The newest first."""
        return self._submit(lambda service: service.rules.standing_orders(status, limit, offset)).result()

    def list_monitors(self, status: str | None = None, *, limit: int = 100, offset: int = 0) -> RuleList:
        """The newest first."""
        return self._submit(lambda service: service.rules.monitors(status, limit, offset)).result()

    def get_rule(self, rule_id: str, *, limit: int = 50, offset: int = 0) -> RuleResult:
        """A standing order or a monitor, with a page of its history."""
        return self._submit(lambda service: service.rules.get(rule_id, limit, offset)).result()

    def pause_standing_order(self, order_id: str, paused: bool = True) -> RuleResult:
        """With `paused=False` it goes on, from now. A monitor's id is taken too."""
        return self._submit(lambda service: service.rules.pause(order_id, paused)).result()

    def cancel_standing_order(self, order_id: str) -> RuleResult:
        """For good. A run that has started goes on."""
        return self._submit(lambda service: service.rules.cancel(order_id)).result()

    def cancel_monitor(self, monitor_id: str) -> RuleResult:
        """For good."""
        return self._submit(lambda service: service.rules.cancel(monitor_id)).result()


class AsyncClient(_Session):
    """`Client`, for asyncio. Cancelling a call never cancels a run."""

    async def __aenter__(self) -> Self:
        await asyncio.wrap_future(self._open())
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await asyncio.wrap_future(self._close(drain=error_type is None))

    async def close(self) -> None:
        await asyncio.wrap_future(self._close(drain=True))

    async def simulate(self, intent: Json, *, trace: bool = False) -> SimulationResult:
        return await asyncio.wrap_future(self._simulate(intent, trace))

    async def execute(
        self, intent_or_plan_id: Json | str, wait: bool = True, *, timeout: float | None = None, again: bool = False
    ) -> Report:
        return await asyncio.wrap_future(self._execute(intent_or_plan_id, wait, timeout, again))

    async def status(self, plan_id: str, wait: bool = False, *, timeout: float | None = None) -> Report:
        return await asyncio.wrap_future(self._status(plan_id, wait, timeout))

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
        future = self._resume(plan_id, wait, timeout, dry_run, skip=skip, changes=changes, max_cost_trx=max_cost_trx)
        return await asyncio.wrap_future(future)

    async def cancel(self, plan_id: str, wait: bool = True, *, timeout: float | None = None) -> Report:
        return await asyncio.wrap_future(self._cancel(plan_id, wait, timeout))

    async def prices(
        self, amount: int | None = None, *, resource_type: str = "energy", duration_hours: float = 1
    ) -> Prices:
        return await asyncio.wrap_future(self._prices(amount, resource_type, duration_hours))

    async def create_standing_order(self, order: Json) -> RuleResult:
        return await asyncio.wrap_future(self._submit(lambda service: service.rules.create_standing_order(order)))

    async def create_monitor(self, monitor: Json) -> RuleResult:
        return await asyncio.wrap_future(self._submit(lambda service: service.rules.create_monitor(monitor)))

    async def list_standing_orders(self, status: str | None = None, *, limit: int = 100, offset: int = 0) -> RuleList:
        return await asyncio.wrap_future(
            self._submit(lambda service: service.rules.standing_orders(status, limit, offset))
        )

    async def list_monitors(self, status: str | None = None, *, limit: int = 100, offset: int = 0) -> RuleList:
        return await asyncio.wrap_future(self._submit(lambda service: service.rules.monitors(status, limit, offset)))

    async def get_rule(self, rule_id: str, *, limit: int = 50, offset: int = 0) -> RuleResult:
        return await asyncio.wrap_future(self._submit(lambda service: service.rules.get(rule_id, limit, offset)))

    async def pause_standing_order(self, order_id: str, paused: bool = True) -> RuleResult:
        return await asyncio.wrap_future(self._submit(lambda service: service.rules.pause(order_id, paused)))

    async def cancel_standing_order(self, order_id: str) -> RuleResult:
        return await asyncio.wrap_future(self._submit(lambda service: service.rules.cancel(order_id)))

    async def cancel_monitor(self, monitor_id: str) -> RuleResult:
        return await asyncio.wrap_future(self._submit(lambda service: service.rules.cancel(monitor_id)))


def _plan_id(value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"A plan's id is text, such as result.plan_id, not a {type(value).__name__}.")
    return value
