"""Starts a run, shows its progress until it ends, and gives the command's answer."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from tronplan.cli import asking, exits, output
from tronplan.cli.session import in_service
from tronplan.cli.views.plan import plan_view
from tronplan.cli.views.progress import ProgressView
from tronplan.cli.views.run import run_view
from tronplan.config.loading import Config
from tronplan.errors import Error
from tronplan.model.results import ExecutionResult, SimulationResult
from tronplan.operations.operation import PERSON, PROGRAM
from tronplan.operations.plans import approve_plan, cancel_intent, confirm_intent
from tronplan.operations.service import Service
from tronplan.plans.status import Report, status
from tronplan.plans.waiting import wait


def answer(report: Report, *, in_full: bool = False) -> NoReturn:
    show_report(report, in_full=in_full)
    raise typer.Exit(exits.of_report(report.status, report.error))


def show_report(report: Report, *, in_full: bool = False) -> None:
    if isinstance(report, ExecutionResult):
        output.show(report, lambda: run_view(report, in_full=in_full))
    else:
        output.show(report, lambda: plan_view(report, in_full=in_full))


def start(config: Config, plan: SimulationResult, *, approving: bool = False, **arguments: Any) -> Report:
    """Ctrl-C cancels the run: whoever presses it must not find later that another process has paid the rest."""
    operation, caller = (approve_plan, PERSON) if approving else (confirm_intent, PROGRAM)

    async def work(service: Service) -> Report:
        stop_watching = asyncio.Event()
        cancelling: list[asyncio.Task[Report]] = []

        def interrupt() -> None:
            if cancelling:
                stop_watching.set()
                return
            output.say("Stopping: what was sent is followed to its end. Ctrl-C again leaves at once.", stderr=True)
            cancelling.append(asyncio.create_task(cancel_intent(service, {"plan_id": plan.plan_id})))

        with on_signal(interrupt, signal.SIGINT):
            try:
                report = await operation(service, {"plan_id": plan.plan_id, **arguments}, caller)
                return await _follow(service, report, stop_watching)
            finally:
                await asyncio.gather(*cancelling, return_exceptions=True)

    return in_service(work, _unlocked(config, plan), engine="on")


def watch(config: Config, report: Report) -> Report:
    """Starts a worker too, which finishes a run whose process has died. Ctrl-C only stops watching."""
    if exits.of_status(report.status) != exits.NOT_KNOWN_YET or report.status == "awaiting_signatures":
        return report
    return in_service(lambda service: until_interrupted(service, report), _unlocked(config, report), engine="on")


def _unlocked(config: Config, report: Report) -> Config:
    """For the plan's wallet, and for one address of each other wallet that its steps name."""
    steps = report.execution.steps if isinstance(report, ExecutionResult) else report.simulation.steps
    senders = {step.from_name.partition("/")[0]: step.from_ for step in steps if step.from_name}
    for sender in (report.from_, *senders.values()):
        config = asking.unlocked(config, sender)
    return config


async def until_interrupted(service: Service, report: Report) -> Report:
    stop_watching = asyncio.Event()
    with on_signal(stop_watching.set, signal.SIGINT):
        return await _follow(service, report, stop_watching)


@contextmanager
def on_signal(callback: Callable[[], object], *numbers: signal.Signals) -> Iterator[None]:
    """Calls back on the running event loop."""
    loop = asyncio.get_running_loop()
    earlier = {number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(callback)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


async def _follow(service: Service, report: Report, stop_watching: asyncio.Event) -> Report:
    if not isinstance(report, ExecutionResult) or report.status == "awaiting_signatures":
        return report
    with ProgressView(report) as progress:
        waiting = asyncio.create_task(wait(service.runtime, report, on_progress=progress.update))
        stopped = asyncio.create_task(stop_watching.wait())
        await asyncio.wait([waiting, stopped], return_when=asyncio.FIRST_COMPLETED)
        stopped.cancel()
        try:
            last = await (status(service.runtime, report.plan_id, check=False) if waiting.cancel() else waiting)
        except Error as error:  # It has started, so this must not read as a failure that is safe to retry.
            cause = f"{report.plan_id} has started, and could not be followed: {error.message}"
            raise Error(
                error.message if error.plan_id else cause,
                code="OUTCOME_UNKNOWN",
                remedy=f"Do not send it again. Run `tronplan status {report.plan_id} --wait`.",
                plan_id=report.plan_id,
            ) from error
        assert isinstance(last, ExecutionResult)
        await progress.update(last)
        return last
