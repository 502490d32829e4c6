"""`tronplan doctor`."""

import asyncio
from typing import NoReturn

from rich.console import Group, RenderableType

from tronplan.cli import exits, output
from tronplan.cli.views import components
from tronplan.config.loading import load_config
from tronplan.operations.comparison import Comparison
from tronplan.operations.doctor import Diagnosis, diagnose
from tronplan.tron.text import clean


def run(network: str | None, calls_to_compare: int | None) -> NoReturn:
    config = load_config()
    diagnosis = asyncio.run(diagnose(config.on_network(network) if network else config, calls_to_compare))
    output.show(diagnosis, lambda: _view(diagnosis, is_configured=config.is_configured))
    exits.leave(is_done=diagnosis.status == "ok")


def _view(diagnosis: Diagnosis, *, is_configured: bool) -> RenderableType:
    file = diagnosis.config_file + ("" if is_configured else " (absent)")
    table = components.table("Check", "Result", "")
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    for check in diagnosis.checks:
        table.add_row(check.name, components.status_text(check.status), components.line(check.message))
    views = [components.heading(diagnosis, [("Config", file)]), components.section(table)]
    if (comparison := diagnosis.comparison) and (lines := _comparison_lines(comparison)):
        views.append(output.Lines("\n" + "\n".join(lines)))
    if diagnosis.starter_policy:
        lead = f"To let an agent work alone below limits of your choosing, add this to {diagnosis.config_file}:"
        views.append(output.Lines(f"\n{lead}\n\n{diagnosis.starter_policy.rstrip()}"))
    return Group(*views)


def _comparison_lines(comparison: Comparison) -> list[str]:
    lines = [
        f"The call of {each.tx_hash} to {each.contract} differs in its {each.differs_in}: "
        f"{clean(each.ours) or 'none'} here, and {clean(each.node) or 'none'} on the node."
        for each in comparison.differences
    ]
    return lines + [f"Skipped {count:,}: {reason.removesuffix('.')}." for reason, count in comparison.skipped.items()]
