"""Finds a plan by its id or by its idempotency key."""

from tronplan.errors import InputError, NodeUnavailable
from tronplan.plans.status import Report, job_status, status
from tronplan.runtime.runtime import Runtime


async def find(runtime: Runtime, plan_id: str | None, key: str | None) -> Report:
    """An id that no plan has is tried as a key."""
    if plan_id is None:
        if key and (report := await _by_key(runtime, key)):
            return report
        raise InputError(
            f"No plan on {runtime.network_name} has the idempotency key {key!r}.",
            code="NOT_FOUND",
            remedy="Check the key and the network. Sending the intent again with the same key never pays twice.",
        )
    try:
        return await status(runtime, plan_id)
    except InputError as error:
        if error.error == "NOT_FOUND" and plan_id.isprintable() and (report := await _by_key(runtime, plan_id)):
            return report
        raise


async def _by_key(runtime: Runtime, key: str) -> Report | None:
    """A key holds for one chain. While the node cannot say which this is, the network's name stands for it."""
    if not (plans := await runtime.store.plans.with_key(key)):
        return None
    try:
        chain_id = await runtime.chain_id()
        plans = [plan for plan in plans if plan.chain_id == chain_id]
    except NodeUnavailable:
        plans = [plan for plan in plans if plan.network == runtime.network_name]
    return await job_status(runtime, plans[0].plan_id) if plans else None
