"""Why a plan that waits for approval could not start if it were approved now. It only reads; admission decides."""

import asyncio

from tronplan.model.run import StoredPlan
from tronplan.plans.duplicates import steps_hash
from tronplan.runtime.runtime import Runtime


async def obstacle(runtime: Runtime, stored: StoredPlan, chain_id: int | None) -> str | None:
    """`chain_id` is the node's, or None if it is not answering."""
    plan, intent, store = stored.plan, stored.plan.intent, runtime.store
    if runtime.clock.now_ms() >= stored.expires_ms:
        return "It expired before anyone approved it."
    if chain_id not in (None, plan.chain_id):
        return "It was made on another chain than this node's."
    if plan.resumes and (stopped := await store.runs.get(plan.resumes)) and stopped.resumed_by:
        return f"The run that it continues has been resumed already, as {stopped.resumed_by}."
    if intent.idempotency_key:
        for bound_chain_id, run_id, _ in await store.admission.bound_to(intent.idempotency_key):
            if bound_chain_id == plan.chain_id:
                return f"Another plan with its idempotency key has started, as {run_id}."
    elif not (intent.again or plan.resumes):
        digest = await asyncio.to_thread(steps_hash, intent.sender, intent.steps)
        if twin := await store.admission.twin(plan.chain_id, digest):
            return f"The same steps have just run as {twin}, and cannot be repeated until 10 minutes after its end."
    verdict = runtime.policy.judge(plan, await store.runs.spent_today(plan.chain_id))
    return denial.message if (denial := verdict.blocks(approved=True)) else None
