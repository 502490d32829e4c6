"""status, resume and cancel: what can be done with a plan that exists."""

from typing import NoReturn

from tronplan.cli import following, output
from tronplan.cli.session import call
from tronplan.cli.views.run import list_view
from tronplan.client.config import load_config


def list_plans(limit: int) -> None:
    plans = call(lambda service: service.plans.summaries(limit=limit))
    output.show(plans, lambda: list_view(plans))


def status(plan_id: str, *, wait: bool, in_full: bool) -> NoReturn:
    config = load_config()
    report = call(lambda service: service.plans.status(plan_id), config)
    following.answer(following.watch(config, report) if wait else report, in_full=in_full)
