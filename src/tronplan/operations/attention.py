"""Whatever needs a person, and how they take it off the overview. None of it needs the node to be up."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from tronplan.errors import Error
from tronplan.model.request import Request, integer
from tronplan.model.rule import Rule
from tronplan.model.rule_results import FailingChannel, NoticeDelivery, RuleSummary
from tronplan.node.clocks import WARNING_GAP_MS, time_gap
from tronplan.operations.arguments import Limit, Offset, PlanRequest, record_id
from tronplan.operations.automation import NO_WORKER, summaries
from tronplan.operations.operation import Caller, operation
from tronplan.operations.service import Service
from tronplan.plans.obstacles import obstacle
from tronplan.runtime.runtime import Runtime
from tronplan.store import attention
from tronplan.store.listings import ListedPlan, Listing

NODE_PATIENCE_SECONDS = 3
RUNS_SHOWN = 8


@dataclass(frozen=True)
class RulePage:
    rules: list[RuleSummary]
    total: int


@dataclass(frozen=True)
class Unended:
    """The oldest runs of each kind."""

    unknown: Listing
    held_up: Listing
    moving: Listing
    unsigned: Listing
    still_valid: Listing  # Cancelled, with exported transactions that have not expired.
    causes: dict[str, str]  # Why each that is held up cannot move, by its id.


@dataclass(frozen=True)
class Overview:
    node_trouble: str | None
    worker_trouble: str | None
    failing_channels: list[FailingChannel]
    unended: Unended
    stopped: Listing
    last_stop_ms: int  # For a dismissal to hand back, so that it leaves what has stopped since.
    troubled_rules: RulePage
    waiting_plans: Listing  # Its total counts the page's blocked plans too.
    waiting_rules: RulePage
    blocked_plans: list[ListedPlan]  # They waited for approval, and cannot start,
    obstacles: dict[str, str]  # and why, by id.
    waiting_count: int
    recent: list[ListedPlan]

    @property
    def trouble_count(self) -> int:
        lists = (self.unended.unknown, self.unended.held_up, self.unended.unsigned, self.stopped, self.troubled_rules)
        others = bool(self.node_trouble) + bool(self.worker_trouble) + len(self.failing_channels)
        return sum(each.total for each in lists) + others


class OverviewRequest(Request):
    limit: Limit = 10
    stopped_offset: Offset = 0
    troubled_offset: Offset = 0
    plans_offset: Offset = 0
    orders_offset: Offset = 0


@operation("Show what needs a person", "local")
async def get_overview(service: Service, request: OverviewRequest, caller: Caller) -> Overview:
    runtime, store, limit = service.runtime, service.runtime.store, request.limit
    place = store.database, runtime.network_name
    chain_id, node_trouble = await _ask_node(runtime)
    troubled = waiting_rules = RulePage([], 0)
    worker_trouble = None
    if (rules_chain_id := chain_id or await store.rules.newest_chain_id(runtime.network_name)) is not None:
        troubled = await _page(runtime, *await store.rules.troubled(rules_chain_id, limit, request.troubled_offset))
        found = await store.rules.page(rules_chain_id, None, "needs_approval", limit, request.orders_offset)
        waiting_rules, worker_trouble = await _page(runtime, *found), await _worker_trouble(runtime, rules_chain_id)
    stopped, last_stop_ms = await attention.stopped(*place, limit, request.stopped_offset)
    undecided = await attention.undecided(*place, limit, request.plans_offset)
    expired = await attention.undecided(*place, RUNS_SHOWN, 0, expired=True)
    waiting, blocked, obstacles = [], [], {}
    for entry in undecided.entries + expired.entries:
        if reason := await obstacle(runtime, await store.plans.get(entry.plan_id), chain_id):
            obstacles[entry.plan_id] = reason
            blocked.append(entry.model_copy(update={"status": "refused", "state": "cannot_start"}))
        else:
            waiting.append(entry)
    return Overview(
        node_trouble=node_trouble,
        worker_trouble=worker_trouble,
        failing_channels=await store.channels.failing(runtime.config.settings.channels),
        unended=await _unended(runtime),
        stopped=stopped,
        last_stop_ms=last_stop_ms,
        troubled_rules=troubled,
        waiting_plans=Listing(waiting, undecided.total),
        waiting_rules=waiting_rules,
        blocked_plans=blocked,
        obstacles=obstacles,
        waiting_count=undecided.total - len(undecided.entries) + len(waiting) + waiting_rules.total,
        recent=await attention.recent(*place, RUNS_SHOWN),
    )


@operation("Show how the notices about a plan were delivered", "local")
async def list_plan_notices(service: Service, request: PlanRequest, caller: Caller) -> list[NoticeDelivery]:
    return await service.runtime.store.channels.deliveries(request.plan_id)


class DismissRunsRequest(Request):
    plan_id: Annotated[str | None, record_id(200)] = None  # Without it, all.
    ended_by_ms: Annotated[int, integer(0, 2**62)]


@operation("Leave stopped runs as they are. They can still be resumed", "person", "records")
async def dismiss_runs(service: Service, request: DismissRunsRequest, caller: Caller) -> None:
    await attention.dismiss(service.runtime.store.database, service.runtime.network_name, **dict(request))


class ChannelRequest(Request):
    name: Annotated[str, record_id(1_000)]


@operation("Try a failing channel's notices again now", "person", "records")
async def resend_notices(service: Service, request: ChannelRequest, caller: Caller) -> None:
    await service.runtime.store.channels.send_again(request.name)


@operation("Take a failing channel off the overview, until it next fails", "person", "records")
async def dismiss_channel_trouble(service: Service, request: ChannelRequest, caller: Caller) -> None:
    await service.runtime.store.channels.dismiss(request.name)


async def _ask_node(runtime: Runtime) -> tuple[int | None, str | None]:
    """Its chain's id, if it answers, and what is wrong with it."""
    try:
        async with asyncio.timeout(NODE_PATIENCE_SECONDS):
            gap = await time_gap(runtime.node, await runtime.node.head(), WARNING_GAP_MS, watch=False)
            return await runtime.chain_id(), f"The node answers, but {gap.message}." if gap else None
    except TimeoutError:
        cause = f"It gave no usable answer in {NODE_PATIENCE_SECONDS} seconds."
    except Error as error:
        cause = error.message
    return None, f"The node is not answering. Until it is back, nothing is paid and monitors are blind. {cause}"


async def _unended(runtime: Runtime) -> Unended:
    store, network = runtime.store, runtime.network_name
    runs = await attention.unended(store.database, network)
    other_keys = {run.key_ids for run in runs if not run.key_ids <= runtime.key_ids}
    absent_keys = {key_ids for key_ids in other_keys if not await store.workers.holding(key_ids, network)}
    by_status: dict[str, list[str]] = {"outcome_unknown": [], "awaiting_signatures": [], "cancelled": []}
    moving, causes = [], {}
    for run in runs:
        if run.status in by_status:
            by_status[run.status].append(run.id)
        elif run.key_ids in absent_keys:
            causes[run.id] = "No running process has the keys that it needs."
        elif run.trouble:
            causes[run.id] = run.trouble.message
        else:
            moving.append(run.id)
    first = partial(attention.first, store.database, limit=RUNS_SHOWN)
    unknown, unsigned, still_valid = [await first(run_ids) for run_ids in by_status.values()]
    return Unended(unknown, await first(list(causes)), await first(moving), unsigned, still_valid, causes)


async def _worker_trouble(runtime: Runtime, chain_id: int) -> str | None:
    if any(worker.serves(runtime.network_name) for worker in await runtime.store.workers.alive()):
        return None
    _, active_count = await runtime.store.rules.page(chain_id, None, "active", 0, 0)
    return NO_WORKER if active_count else None


async def _page(runtime: Runtime, rules: list[Rule], total: int) -> RulePage:
    return RulePage(await summaries(runtime, rules) if rules else [], total)
