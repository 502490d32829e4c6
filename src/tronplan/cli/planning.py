"""simulate, execute and approve: from a file or an id, past a person, to a run."""

import os
from contextlib import suppress
from typing import Any, NoReturn

from tronplan.cli import asking, exits, following, output
from tronplan.cli.inputs import read_intent
from tronplan.cli.rules import approval_view
from tronplan.cli.session import ask, in_service
from tronplan.cli.views.plan import cost_line, plan_view
from tronplan.config.loading import Config, load_config
from tronplan.errors import ConfigError, InputError
from tronplan.model.results import ExecutionResult, SimulationResult
from tronplan.operations.automation import approve_rule, get_standing_order
from tronplan.operations.operation import PERSON
from tronplan.operations.plans import confirm_intent, execute_intent, get_intent, simulate_intent
from tronplan.operations.sweep import NothingToSweep, sweep
from tronplan.plans.duplicates import repeats_digest
from tronplan.plans.status import Report

PLAN_PREFIX, RULE_PREFIXES = "plan_", ("order_", "monitor_")


def simulate(
    file: str, *, token: str | None, sender: str | None, trace: bool, on_failure: str | None, in_full: bool
) -> NoReturn:
    config = load_config()
    source = read_intent(file, token, config)
    document, warnings = _with_flags(source.intent, on_failure=on_failure), source.warnings
    if sender is not None and isinstance(document, dict):
        document = document | {"from": sender}
        warnings = [*warnings, f"This plan is from {sender.strip()}, and only that account's key can execute it."]
    result = ask(simulate_intent, document, config, trace=trace, problems=source.problems, warnings=warnings)
    following.answer(result, in_full=in_full)


def execute(
    target: str, *, token: str | None, yes: bool, again: bool, key: str | None, on_failure: str | None, in_full: bool
) -> NoReturn:
    config = load_config()
    if _is_plan_id(target):
        if token is not None:
            raise InputError("--token is for a payout table; a plan's tokens are fixed.")
        if on_failure is not None:
            raise InputError("--on-failure is for a file; a plan keeps what it was simulated with.")
        report = ask(get_intent, {"plan_id": target}, config)
    else:
        source = read_intent(target, token, config)
        document = _with_flags(source.intent, again, key, on_failure)
        report = ask(execute_intent, document, config, start=False, problems=source.problems, warnings=source.warnings)
        if document.get("dry_run"):
            following.answer(report, in_full=in_full)
    carry_out(config, report, yes=yes, again=again, key=key, in_full=in_full)


def sweep_wallet(arguments: dict[str, Any], *, yes: bool, in_full: bool) -> NoReturn:
    config = load_config()
    report = ask(sweep, arguments, config, start=False)
    if isinstance(report, NothingToSweep):
        lines = [report.message, *report.warnings]
        output.show(report, lambda: output.Lines("\n".join(lines)))
        exits.leave(is_done=True)
    if arguments["dry_run"]:
        following.answer(report, in_full=in_full)
    carry_out(config, report, yes=yes, key=arguments["idempotency_key"], in_full=in_full)


def carry_out(
    config: Config, report: Report, *, yes: bool, in_full: bool, again: bool = False, key: str | None = None
) -> NoReturn:
    """Asks, starts and follows. A plan that has a run already is only followed."""
    options: dict[str, Any] = {"again": again, "idempotency_key": key}
    if isinstance(report, SimulationResult):
        if report.status == "ready_to_execute" or (again and report.error == "DUPLICATE_INTENT"):
            _agree(report, yes=yes, in_full=in_full)
            following.answer(following.start(config, report, **options), in_full=in_full)
        report = _real_obstacle(config, report, options, yes=yes)
    elif not output.is_json():
        output.say("This was started before, and is not run again. Here is that run.\n")
    following.answer(following.watch(config, report), in_full=in_full)


def approve(identifier: str) -> NoReturn:
    if not asking.has_terminal():
        raise InputError(
            "Approval is a person's act, and standard input is not a terminal.",
            code="APPROVAL_REQUIRED",
            remedy="Nothing was spent. Run `tronplan approve` at a terminal, or use the web page.",
        )
    config = load_config()
    if identifier.startswith(RULE_PREFIXES):
        _approve_rule(config, identifier)
    report = ask(get_intent, {"plan_id": identifier}, config)
    if isinstance(report, ExecutionResult) or report.status not in ("needs_approval", "ready_to_execute"):
        following.answer(following.watch(config, report))
    question = f"Approve and execute {report.plan_id} {cost_line(report)}?"
    asking.confirm(plan_view(report, in_full=True, hint=False), question, plan_id=report.plan_id)
    following.answer(
        following.start(config, report, approving=True, repeats_seen=repeats_digest(report.simulation.hazards))
    )


def _approve_rule(config: Config, rule_id: str) -> NoReturn:
    rule = ask(get_standing_order, {"order_id": rule_id}, config)
    if rule.status == "needs_approval":
        asking.confirm(approval_view(rule), f"Approve {rule.id} on {rule.network}, to run without asking again?")
        rule = ask(approve_rule, {"order_id": rule_id}, config, PERSON)
    output.show(rule, lambda: output.Lines(f"{rule.id} is {rule.status}. {rule.message or ''}".rstrip()))
    exits.leave(is_done=rule.status == "active")


def _is_plan_id(target: str) -> bool:
    return target.startswith(PLAN_PREFIX) and "." not in target and not os.path.lexists(target)


def _with_flags(document: Any, again: bool = False, key: str | None = None, on_failure: str | None = None) -> Any:
    if not isinstance(document, dict):
        return document
    if key is not None and document.get("idempotency_key") not in (None, key):
        raise InputError("The file has an idempotency_key, and --idempotency-key gives another. Keep one of them.")
    flags = {"again": again or None, "idempotency_key": key, "on_failure": on_failure}
    return document | {name: value for name, value in flags.items() if value is not None}


def _agree(plan: SimulationResult, *, yes: bool, in_full: bool) -> None:
    if not yes and asking.has_terminal():
        view = plan_view(plan, in_full=in_full, hint=False)
        asking.confirm(view, f"Execute {plan.plan_id} {cost_line(plan)}?", plan_id=plan.plan_id)
        return
    if not output.is_json():
        output.say(plan_view(plan, in_full=in_full, hint=False))
    if not yes:
        raise InputError(
            "There is no terminal to ask at, and --yes was not given.",
            code="CONFIRMATION_REQUIRED",
            remedy=f"Nothing was spent. To run this plan: `tronplan execute {plan.plan_id} --yes`.",
            plan_id=plan.plan_id,
        )


def _real_obstacle(config: Config, plan: SimulationResult, options: dict[str, Any], *, yes: bool) -> Report:
    """Starting a plan that cannot run tells whether it has run before, which is often why it now fails."""
    if plan.error == "DUPLICATE_INTENT":  # That refusal may have lapsed, and starting would then run it unasked.
        return plan
    arguments = {"plan_id": plan.plan_id, **options}
    needs_engine = yes and plan.status == "needs_approval"
    with suppress(ConfigError):  # A locked key is for whoever approves the plan to mend.
        return in_service(lambda s: confirm_intent(s, arguments), config, engine="on" if needs_engine else "off")
    return plan
