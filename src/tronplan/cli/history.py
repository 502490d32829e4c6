"""history: payments across all plans."""

from collections.abc import Mapping

from tronplan.cli import output
from tronplan.cli.session import ask, in_service
from tronplan.cli.views.history import history_view
from tronplan.model.history import History, Totals
from tronplan.operations.history import all_pages, csv_pieces, get_history
from tronplan.operations.operation import PROGRAM
from tronplan.operations.service import Service


def show(arguments: Mapping[str, object], *, everything: bool) -> None:
    async def gather(service: Service) -> History:
        pages = [page async for page in all_pages(service, arguments, PROGRAM)]
        payments = [payment for page in pages for payment in page.payments]
        return pages[-1].model_copy(update={"payments": payments, "totals": Totals.of(payments)})

    history = in_service(gather, None) if everything else ask(get_history, arguments)
    output.show(history, lambda: history_view(history))


def write_csv(arguments: Mapping[str, object]) -> None:
    async def write(service: Service) -> None:
        async for piece in csv_pieces(service, arguments, PROGRAM):
            output.write(piece)

    output.reserve_stdout()
    in_service(write, None)
