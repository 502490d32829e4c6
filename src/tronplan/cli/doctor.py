"""`tronplan doctor`."""

import asyncio
from typing import NoReturn

from rich.console import Group, RenderableType

from tronplan.cli import exits, output
from tronplan.cli.views import components
from tronplan.config.loading import load_config
from tronplan.operations.doctor import Diagnosis, diagnose


def run(network: str | None) -> NoReturn:
    config = load_config()
    diagnosis = asyncio.run(diagnose(config.on_network(network) if network else config))
    output.show(diagnosis, lambda: _view(diagnosis, is_configured=config.is_configured))
    exits.leave(is_done=diagnosis.status == "ok")


def _view(diagnosis: Diagnosis, *, is_configured: bool) -> RenderableType:
    file = diagnosis.config_file + ("" if is_configured else " (absent)")
    table = components.table("Check", "Result", "")
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    for check in diagnosis.checks:
        table.add_row(check.name, components.status_text(check.status), components.line(check.message))
    views = [components.heading(diagnosis, [("Config", file)]), components.section(table)]
    if diagnosis.starter_policy:
        lead = f"To let an agent work alone below limits of your choosing, add this to {diagnosis.config_file}:"
        views.append(output.Lines(f"\n{lead}\n\n{diagnosis.starter_policy.rstrip()}"))
    return Group(*views)
