"""history: payments across all plans."""

from collections.abc import Mapping

from tronplan.cli import output
from tronplan.cli.session import ask, in_service
from tronplan.cli.views.history import history_view
from tronplan.model.history import History, Totals
from tronplan.operations.history import all_pages, get_history
from tronplan.operations.operation import PROGRAM
from tronplan.operations.service import Service
from tronplan.plans.spreadsheet import HISTORY_COLUMNS, csv_text, history_cells


def show(arguments: Mapping[str, object], *, everything: bool) -> None:
    async def gather(service: Service) -> History:
        pages = [page async for page in all_pages(service, arguments, PROGRAM)]
        payments = [payment for page in pages for payment in page.payments]
        return pages[-1].model_copy(update={"payments": payments, "totals": Totals.of(payments)})

    history = in_service(gather, None) if everything else ask(get_history, arguments)
    output.show(history, lambda: history_view(history))


def write_csv(arguments: Mapping[str, object]) -> None:
    """Page by page, so that its memory does not grow with the export."""

    async def write(service: Service) -> None:
        heading = csv_text([HISTORY_COLUMNS])
        async for page in all_pages(service, arguments, PROGRAM):
            output.write(heading + csv_text(map(history_cells, page.payments)))
            heading = ""

    output.reserve_stdout()
    in_service(write, None)
