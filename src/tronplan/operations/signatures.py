"""Export and import for a run that waits for signatures. No agent is offered these: exported bytes can pay."""

from typing import Annotated

from tronplan.model.request import Read, integer
from tronplan.model.settings import MAX_VALID_SECONDS, MIN_VALID_SECONDS
from tronplan.operations.arguments import PlanRequest
from tronplan.operations.operation import Caller, operation
from tronplan.operations.service import Service
from tronplan.plans import signatures
from tronplan.plans.status import Report, after_admission, status
from tronplan.tron.transaction import Transaction


class ExportRequest(PlanRequest):
    valid_seconds: Annotated[int | None, integer(MIN_VALID_SECONDS, MAX_VALID_SECONDS)] = None


@operation("Export a run's transactions for signing", "local", "spends")
async def export_transactions(service: Service, request: ExportRequest, caller: Caller) -> list[Transaction]:
    return await signatures.export(service.runtime, request.plan_id, request.valid_seconds)


class ImportRequest(PlanRequest):
    transactions: Annotated[list[Transaction], Read(lambda value: value, "array")]


@operation("Import signatures", "local", "spends")
async def import_signatures(service: Service, request: ImportRequest, caller: Caller) -> Report:
    runtime = service.runtime
    progress = await signatures.collect(runtime, request.plan_id, request.transactions)
    if progress.run.phase == "queued":
        if runtime.engine != "lasting":
            service.started_run_ids.add(request.plan_id)
        service.worker.enqueue(request.plan_id, progress.plan)
    with after_admission(request.plan_id):
        return await status(runtime, request.plan_id, check=False)
