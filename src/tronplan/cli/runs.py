"""status, resume and cancel: what can be done with a plan that exists."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

import typer

from tronplan.cli import amendments, exits, following, output
from tronplan.cli.planning import carry_out
from tronplan.cli.session import ask
from tronplan.cli.views.run import list_view
from tronplan.config.loading import load_config
from tronplan.model.results import ExecutionResult
from tronplan.operations.plans import cancel_intent, get_intent, get_payouts, list_intents, resume_intent
from tronplan.plans.payouts import Payout
from tronplan.plans.spreadsheet import csv_text
from tronplan.tron.text import counted


def list_plans(limit: int) -> None:
    plans = ask(list_intents, {"limit": limit})
    output.show(plans, lambda: list_view(plans))


def status(wanted: Mapping[str, str | None], *, wait: bool, in_full: bool) -> NoReturn:
    config = load_config()
    report = ask(get_intent, wanted, config)
    following.answer(following.watch(config, report) if wait else report, in_full=in_full)


def write_csv(wanted: Mapping[str, str | None], *, wait: bool, only_unpaid: bool) -> NoReturn:
    output.reserve_stdout()
    config = load_config()
    plan_id = ask(get_intent, wanted, config).plan_id
    result = ask(get_payouts, {"plan_id": plan_id}, config)
    if wait:
        following.watch(config, ask(get_intent, {"plan_id": result.plan_id}, config))
        result = ask(get_payouts, {"plan_id": plan_id}, config)
    unknown = sum(row.paid == "unknown" for row in result.rows)
    if only_unpaid:
        result = result.model_copy(update={"rows": [row for row in result.rows if row.paid == "no"]})
        if unknown:
            output.say(f"Left out: {counted(unknown, 'row')} that may be paid. Without --unpaid, the report says why.")
    if output.is_json():
        output.show(result, str)
    else:
        output.write(csv_text([Payout.model_fields, *(row.as_json().values() for row in result.rows)]))
    raise typer.Exit(exits.NOT_KNOWN_YET if unknown else exits.of_status(result.status))


def resume(
    plan_id: str, *, skip: Sequence[str], change: Sequence[str], max_cost_trx: str | None, yes: bool, in_full: bool
) -> NoReturn:
    config, arguments = load_config(), dict[str, object](plan_id=plan_id, max_cost_trx=max_cost_trx)
    if isinstance(report := ask(get_intent, {"plan_id": plan_id}, config), ExecutionResult):
        steps = report.execution.steps
        arguments |= {"skip": amendments.skipped_steps(skip, steps), "changes": amendments.changed_steps(change, steps)}
        if not report.execution.final and exits.of_report(report.status, report.error) == exits.FAILED:
            output.say("Waiting until the run's transactions are solidified.", stderr=True)
    carry_out(config, ask(resume_intent, arguments, config), yes=yes, in_full=in_full)


def cancel(plan_id: str) -> NoReturn:
    config = load_config()
    report = following.watch(config, ask(cancel_intent, {"plan_id": plan_id}, config))
    following.show_report(report)
    if report.status != "cancelled" and exits.of_status(report.status) != exits.NOT_KNOWN_YET:
        output.say("\nIt has ended by itself, so nothing was cancelled.", stderr=True)
    raise typer.Exit(exits.DONE if report.status == "cancelled" else exits.of_status(report.status))
