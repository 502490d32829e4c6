"""A wave: the runs of one account that are simulated on one fork, share a rental, and are sent at once.

Any other run is a wave of one, so the engine has one way to move both.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple, TypeVar

from tronplan.engine.checks import STALE_AFTER_MS, TOUCH_EVERY_MS
from tronplan.engine.progress import Progress
from tronplan.intent.parse import MAX_IN_FLIGHT
from tronplan.model.intent import Intent, Step
from tronplan.model.plan import Plan
from tronplan.model.run import Run
from tronplan.runtime.runtime import Runtime
from tronplan.store.holds import Accounts
from tronplan.store.lines import Trace
from tronplan.tron.address import Address

T = TypeVar("T")
Wave = Sequence[Progress]  # In the order of admission.


class Place(NamedTuple):
    """One step of one run."""

    progress: Progress
    number: int

    @property
    def step(self) -> Step:
        return self.progress.plan.intent.steps[self.number - 1]

    @property
    def sender(self) -> Address:
        return self.progress.plan.intent.sender_of(self.step)


def by_run(values: Mapping[Place, T]) -> dict[Progress, dict[int, T]]:
    found: dict[Progress, dict[int, T]] = {}
    for (progress, number), value in values.items():
        found.setdefault(progress, {})[number] = value
    return found


def most_in_flight(runtime: Runtime) -> int:
    """So many can be sent within half their life, at the node's rate."""
    rate = runtime.node.transport.pacer.per_second
    return min(MAX_IN_FLIGHT, max(1, int(rate * runtime.expiry_ms / 2_000 / 1.1) - 4)) if rate else MAX_IN_FLIGHT


def may_share(runtime: Runtime, plan: Plan) -> bool:
    """Transfers of fixed amounts only take from the wallet, so if all succeed in one order they do in any."""
    intent = plan.intent
    return (
        (intent.resource_strategy, intent.confirmation) == ("batch_cheapest", "included")
        and len(intent.steps) <= min(intent.max_in_flight, most_in_flight(runtime))
        and all(step.is_fixed_transfer and not step.sender for step in intent.steps)
        and runtime.wallets.shares_blocks(intent)
        and plan.quorum is None
    )


async def take_turn(runtime: Runtime, chain_id: int, account: str, beside: Wave = ()) -> list[Progress] | None:
    """The next wave, made active. `beside` is the one in flight, with which it must be able to share blocks.

    Empty if no run waits, and None if the first in line has to wait longer.
    """
    store = runtime.store
    if not (run_ids := await store.lines.waiting(chain_id, account, most_in_flight(runtime))):
        return []
    plans, runs = await store.plans.many(run_ids), await store.runs.many(run_ids, {})
    line = list(takewhile(lambda run: run.key_ids <= runtime.key_ids, map(runs.__getitem__, run_ids)))
    key_id, is_open = (beside[0].plan if beside else plans[run_ids[0]]).intent.key_id, not any(map(_borrows, beside))
    sharing = takewhile(lambda run: may_share(runtime, plans[run.id]) and plans[run.id].intent.key_id == key_id, line)
    wave = (list(sharing) if is_open else []) or ([] if beside else line[:1])
    own_id, active = store.workers.own_id, [progress.run for progress in beside]
    if not wave:
        return None
    intent = plans[wave[0].id].intent
    senders = {str(intent.sender_of(step)) for step in intent.steps}
    sponsored = Accounts(str(intent.sender), senders) if intent.is_sponsored else None
    if not await store.lines.take_turn(chain_id, account, wave, active, own_id, sponsored):
        if sponsored:
            await store.holds.reserve(chain_id, wave[0], sponsored)
            await _keep_fresh(runtime, chain_id, account, wave[0], sponsored)
        else:
            await _free_if_abandoned(runtime, chain_id, account)
        return None
    return await reread(runtime, [Progress(plans[run.id], run) for run in wave])


async def _keep_fresh(runtime: Runtime, chain_id: int, account: str, run: Run, needed: Accounts) -> None:
    """As in its own line, a run does not go stale while one that it waits for is moving."""
    store, now_ms = runtime.store, runtime.clock.now_ms()
    if now_ms > run.touched_ms + TOUCH_EVERY_MS and await store.holds.last_move_ms(chain_id, needed) > run.touched_ms:
        await store.lines.touch(chain_id, account, if_after_ms=now_ms - STALE_AFTER_MS)


async def _free_if_abandoned(runtime: Runtime, chain_id: int, account: str) -> None:
    """A sponsored run whose process has died may need keys that no other has. It must not stop its sponsor for good.

    It keeps the senders that it has taken, and asks for the rest again when it is carried on.
    """
    store, holder = runtime.store, await runtime.store.holds.holder(chain_id, account)
    if holder is None or not (holder.phase == "queued" or holder.line == f"{account}+"):
        return
    if runtime.clock.now_ms() < holder.touched_ms + runtime.expiry_ms or await store.workers.is_alive(holder.worker):
        return
    if holder.phase == "queued" or all(step.sender for step in (await store.plans.get(holder.id)).plan.intent.steps):
        run = await store.runs.get(holder.id)
        if run and (run.phase, run.worker) == (holder.phase, holder.worker):
            await store.holds.release(chain_id, account, run)


def _borrows(progress: Progress) -> bool:
    """A loan is undone once all the steps that it is for are final, and with it goes a part of any later energy."""
    return any(rental.is_loan and rental.state != "refused" for rental in progress.run.rentals)


async def reread(runtime: Runtime, wave: Wave) -> list[Progress]:
    known = {progress.run.id: progress.run for progress in wave}
    runs = await runtime.store.runs.many(known.keys(), known)
    return [Progress(progress.plan, runs[progress.run.id]) for progress in wave]


def as_one(wave: Wave) -> Intent:
    """The intent that the wave is simulated and priced as."""
    first = wave[0].plan
    if len(wave) == 1:
        return first.intent.model_copy(update={"max_cost_sun": first.max_cost_sun})
    steps = tuple(step for progress in wave for step in progress.plan.intent.steps)
    options = {"max_in_flight": len(steps), "on_failure": "continue"}
    max_cost_sun = sum(progress.plan.max_cost_sun for progress in wave)
    return first.intent.model_copy(update={"steps": steps, "max_cost_sun": max_cost_sun, **options})


def trace_of(wave: Wave) -> Trace:
    traces = [progress.trace for progress in wave]
    return Trace(max(trace.block for trace in traces), max(trace.signed_ms for trace in traces))


def spans(sizes: Iterable[int]) -> list[tuple[int, int]]:
    """Where each begins and ends, laid end to end."""
    ends = list(accumulate(sizes))
    return list(zip([0, *ends], ends, strict=False))
